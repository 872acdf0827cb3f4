// What `heapmon attach` and the library that it has loaded say to each other.
//
// They share one small mapping. `window` is a robust futex that the command owns for as long as recording should
// last, so the kernel gives it up for a command that is killed. Either way the library wakes, and detaches.
#pragma once

#include <linux/futex.h>

#include <cstdint>
#include <string_view>

#include "core/format/layout.h"

namespace heapmon::format {

inline constexpr std::string_view kOwnThreadName = "heapmon";

// int heapmon_attach(uint64_t version, int attachment, int profile) returns an AttachResult or a negative errno value.
// It keeps neither descriptor.
inline constexpr std::string_view kAttachFunction = "heapmon_attach";
inline constexpr uint64_t kAttachVersion = uint64_t{kMappedVersion} << 32 | 1;

enum class AttachResult : int32_t { attached, other_version, already_recording, preloaded, cannot_redirect };

struct Attachment {
  uint32_t window;
  uint32_t is_over;  // Set by the library once it has left the profile alone for good.
  uint32_t pid;      // As the command sees it.
  decltype(Process::program) program;
  decltype(Process::command) command;
  decltype(Process::start_folder) start_folder, executable;
  decltype(Process::start_folder) path;  // Of the profile. The process may be unable to open it.
  Settings settings;
};

constexpr bool is_open(uint32_t window) { return (window & FUTEX_TID_MASK) != 0; }

}  // namespace heapmon::format

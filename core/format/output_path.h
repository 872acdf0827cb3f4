// Turns the HEAPMON_OUTPUT pattern into a path prefix. Allocates nothing.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/base/fixed_text.h"

namespace heapmon {

struct OutputFacts {
  std::string_view start_folder;  // Absolute; where the first process started.
  std::string_view program;
  std::string_view host;
  int pid = 0;
  const char* const* environment = nullptr;
};

// Whether every '%' starts one of %e, %p, %h, %q{NAME} and %%.
bool is_output_pattern(std::string_view pattern);

// Writes an absolute, NUL-terminated prefix; a folder (one that exists, or a pattern that ends in '/') gets the
// default name inside it. Substituted text cannot add a path separator. Returns false if it does not fit.
bool expand_output(std::string_view pattern, const OutputFacts& facts, std::span<char> prefix);

// Whether an expanded prefix names a device or lies directly in /dev, where no file may be made. The text is changed
// meanwhile, and put back.
bool is_among_devices(char* prefix);

// Without the last slash.
inline std::string_view parent_folder(std::string_view path) {
  return {path.data(), std::min(path.rfind('/'), path.size())};
}

// Where a run's files go if its working folder cannot be written, in order of preference. `chosen` is TMPDIR, or null.
// A container with a read-only root often has nothing but /dev/shm.
inline std::array<const char*, 4> temporary_folders(const char* chosen) {
  return {chosen != nullptr ? chosen : "", "/tmp", "/var/tmp", "/dev/shm"};
}

// The run's folder in one of them, up to the user's number, which ends it.
PathText& name_spare_folder(PathText& folder, std::string_view temporary, uint64_t session);

}  // namespace heapmon

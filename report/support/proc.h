// The command's way to /proc: the parsers of core/os, with results that own their text.
#pragma once

#include <string>
#include <string_view>
#include <vector>
#include "core/os/proc_files.h"
#include "core/os/process_status.h"

namespace heapmon {

// Of a process, or of any of its threads.
std::string proc_folder(int64_t id);

// A path that opens the file of one of our descriptors, whatever has become of its name.
std::string descriptor_path(int descriptor);

// All zero if there is no such thread.
ProcessStatus status_of(int64_t id);
std::string thread_name(int64_t id);

struct Mapping : MapsLine {
  std::string path;  // In the place of `name`, without the kernel's escapes.
};

std::vector<Mapping> parse_maps(const std::string& text);
// Empty if the file cannot be read, and errno then says why.
std::vector<Mapping> read_maps(int64_t id);

// The kernel escapes a newline in a mapping's name, and nothing else.
std::string unescaped_path(std::string path);

}  // namespace heapmon

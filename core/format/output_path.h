// Turns the HEAPMON_OUTPUT pattern into a path prefix. Allocates nothing.
#pragma once

#include <span>
#include <string_view>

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

}  // namespace heapmon

// Suppression files in LeakSanitizer's syntax: a line is `leak:PATTERN`, a `#` comment or empty.
//
// A pattern matches anywhere in a name; `*` stands for any text, a leading `^` for the start and a final `$` for the
// end. It is tried on the function, source file and module of every frame of a stack.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heapmon {

// The patterns. Throws Error, naming the file and line.
std::vector<std::string> read_suppressions(const std::string& path);
std::vector<std::string> parse_suppressions(std::string_view text, const std::string& path);

bool matches_suppression(std::string_view pattern, std::string_view name);

// People copy C++ names from LeakSanitizer with their parameters, which heapmon's names lack: those are ignored.
bool matches_function(std::string_view pattern, std::string_view function);

}  // namespace heapmon

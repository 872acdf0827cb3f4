// Builds fmt's formatting code into the command. Distributions ship it only as a shared library, which is slow to load
// (see report/meson.build), and fmt's header-only mode would compile it again in every file that formats something.
//
// So only this file uses the header-only mode. For strings and numbers, fmt::format() calls nothing but the public
// fmt::vformat(), and keeping its address here makes the compiler emit it for the other files.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

#include <string>

namespace heapmon {

[[gnu::used]] std::string (*const kVformat)(fmt::string_view, fmt::format_args) = fmt::vformat;

}  // namespace heapmon

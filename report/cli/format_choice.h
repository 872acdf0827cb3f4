// Without --format, the ending of `-o FILE` chooses the format. An ending that heapmon does not know is refused, since
// text in a file named x.svg helps nobody.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace heapmon::cli {

// An index into `endings`. The first format is text, which is also for a name that asks for no format. Throws Error.
size_t format_for_file(const std::string& path, std::span<const std::string_view> endings);

}  // namespace heapmon::cli

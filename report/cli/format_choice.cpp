#include "report/cli/format_choice.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "report/support/error.h"
#include "report/support/text.h"

namespace heapmon::cli {
namespace {

constexpr std::array<std::string_view, 4> kOtherTextEndings{".text", ".log", ".out", ".tmp"};

// Dates, versions and pids follow a dot too.
bool names_a_format(std::string_view ending) {
  const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
  return std::ranges::count_if(ending, is_letter) >= 2 && is_letter(ending[1]) &&
         std::ranges::find(kOtherTextEndings, ending) == kOtherTextEndings.end();
}

// A device or a pipe, or the empty file tmp.XXXXXXXXXX from mktemp.
bool has_arbitrary_name(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (!S_ISREG(status.st_mode) || base_name(path).starts_with("tmp."));
}

}  // namespace

size_t format_for_file(const std::string& path, std::span<const std::string_view> endings) {
  const std::string name = lower_case(base_name(path));
  const auto known = std::ranges::find_if(endings, [&](std::string_view ending) { return name.ends_with(ending); });
  if (known != endings.end()) return known - endings.begin();
  const size_t dot = name.rfind('.');
  if (dot == 0 || dot == std::string::npos || !names_a_format(name.substr(dot)) || has_arbitrary_name(path)) return 0;
  throw Error(fmt::format("no format has the ending {}: end the name with one of {}, or give --format",
                          name.substr(dot), join(endings, ", ")));
}

}  // namespace heapmon::cli

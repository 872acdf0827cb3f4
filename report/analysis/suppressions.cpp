#include "report/analysis/suppressions.h"

#include <algorithm>
#include <fstream>

#include "report/support/error.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr size_t kLargestFile = size_t{4} << 20;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// A `#` in the middle of a word belongs to the pattern, as in {lambda()#1}.
std::string_view without_comment(std::string_view line) {
  if (line.starts_with('#')) return {};
  return trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

std::string pattern_of(std::string_view line, const std::string& place) {
  if (line == "{") throw Error(place + ": this is Valgrind's syntax; write each suppression as leak:FUNCTION");
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos || lower_case(trimmed(line.substr(0, colon))) != "leak") {
    throw Error(place + ": expected leak:PATTERN or a # comment, not \"" + shortened(valid_utf8(line), 60) + '"');
  }
  const std::string_view pattern = trimmed(line.substr(colon + 1));
  if (pattern.empty()) throw Error(place + ": a function, file or module must follow leak:");
  return std::string(pattern);
}

}  // namespace

std::vector<std::string> parse_suppressions(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error(path + " holds NUL bytes, as UTF-16 does: save the suppressions as UTF-8");
  }
  std::vector<std::string> patterns;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    // On any line, since files get joined.
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    line = without_comment(trimmed(line));
    if (!line.empty()) patterns.push_back(pattern_of(line, path + ":" + std::to_string(number)));
  }
  return patterns;
}

std::vector<std::string> read_suppressions(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLargestFile + 1, '\0');
  if (!file || file.read(text.data(), static_cast<std::streamsize>(text.size())).bad()) {
    throw system_failure("cannot read the suppressions in " + path);
  }
  text.resize(static_cast<size_t>(file.gcount()));
  if (text.size() > kLargestFile) throw Error(path + " is too large for a suppression file: the limit is 4 MiB");
  return parse_suppressions(text, path);
}

bool matches_suppression(std::string_view pattern, std::string_view name) {
  if (name.empty()) return false;
  bool at_start = pattern.starts_with('^');
  if (at_start) pattern.remove_prefix(1);
  const bool at_end = pattern.ends_with('$');
  if (at_end) pattern.remove_suffix(1);
  for (;; at_start = false) {
    const size_t star = pattern.find('*');
    const std::string_view piece = pattern.substr(0, star);
    const bool is_last = star == std::string_view::npos;
    if (is_last && at_end) return at_start ? name == piece : name.ends_with(piece);
    const size_t found = name.find(piece);
    if (found == std::string_view::npos || (at_start && found != 0)) return false;
    if (is_last) return true;
    name.remove_prefix(found + piece.size());
    pattern.remove_prefix(star + 1);
  }
}

bool matches_function(std::string_view pattern, std::string_view function) {
  if (matches_suppression(pattern, function)) return true;
  for (size_t open = 0; (open = pattern.find('(', open + 1)) != std::string_view::npos;) {
    const std::string_view name = pattern.substr(0, open);
    if (pattern.substr(open).starts_with("(anon") || name.ends_with("operator")) continue;
    // In main()::{lambda()#1}::operator() the parameters are not the end of the name.
    if (pattern.find(")::", open) != std::string_view::npos || name.find_first_not_of("^*") == std::string_view::npos)
      break;
    return matches_suppression(std::string(name) + '$', function);
  }
  return false;
}

}  // namespace heapmon

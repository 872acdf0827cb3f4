#include "report/cli/verb.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "core/format/settings.h"
#include "report/support/error.h"
#include "report/support/text.h"

namespace heapmon::cli {
namespace {

using Parser = std::function<std::optional<uint64_t>(std::string_view)>;

Option parsed_option(Option option, std::string accepted, Parser parse, NumberSetter set) {
  // With no comma, npos + 1 is 0.
  option.assign = [name = option.names.substr(option.names.rfind(',') + 1), accepted = std::move(accepted),
                   parse = std::move(parse), set = std::move(set)](const std::string& value) {
    const std::optional<uint64_t> number = parse(trimmed(value));
    if (!number) throw Error(fmt::format("{} cannot be '{}': it takes {}", name, value, accepted));
    set(*number);
  };
  return option;
}

}  // namespace

Option flag_option(std::string names, std::string help, bool& target) {
  return {std::move(names), "", std::move(help), [&target](const std::string&) { target = true; }, Arity::flag};
}

Option text_option(std::string names, std::string value_name, std::string help, std::string& target) {
  return {std::move(names), std::move(value_name), std::move(help),
          [&target](const std::string& value) { target = value; }};
}

Option bytes_option(std::string names, std::string help, NumberSetter set) {
  return parsed_option({std::move(names), "SIZE", std::move(help), {}}, "a size such as 65536, 64k or 1.5MB",
                       parse_bytes, std::move(set));
}

Option count_option(std::string names, std::string help, NumberSetter set) {
  return parsed_option({std::move(names), "N", std::move(help), {}}, "a whole number, 0 or more", parse_count,
                       std::move(set));
}

Option milliseconds_option(std::string names, std::string help, NumberSetter set) {
  return parsed_option({std::move(names), "TIME", std::move(help), {}}, "a time such as 10 (seconds), 500ms or 2m",
                       parse_milliseconds, std::move(set));
}

Option choice_option(std::string names, std::string value_name, std::string help,
                     std::span<const std::string_view> choices, NumberSetter set) {
  const std::vector<std::string> words(choices.begin(), choices.end());
  const auto parse = [words](std::string_view value) -> std::optional<uint64_t> {
    const auto found = std::find(words.begin(), words.end(), lower_case(value));
    if (found == words.end()) return std::nullopt;
    return found - words.begin();
  };
  return parsed_option({std::move(names), std::move(value_name), std::move(help), {}, Arity::optional, words},
                       fmt::format("one of {}", join(words, ", ")), parse, std::move(set));
}

Option required(Option option) {
  option.arity = Arity::required;
  return option;
}

}  // namespace heapmon::cli

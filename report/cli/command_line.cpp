#include "report/cli/command_line.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "report/cli/help.h"
#include "report/cli/verb.h"
#include "report/model/error.h"
#include "report/model/output.h"
#include "report/model/text.h"

namespace heapmon::cli {
namespace {

using Words = std::vector<std::string>;

int print(const std::string& text) {
  write_result("-", [&](Output& out) { out << text; });
  return 0;
}

const Verb& find_verb(const std::vector<Verb>& verbs, const std::string& word) {
  std::string names;
  for (const Verb& verb : verbs) {
    if (verb.name == lower_case(word)) return verb;
    if (!verb.is_hidden) names += (names.empty() ? "" : ", ") + verb.name;
  }
  throw Error("there is no command '" + word + "': the commands are " + names);
}

bool is_yes_or_no(const std::string& word) {
  constexpr std::array kWords{"0", "1", "yes", "no", "on", "off", "true", "false"};
  return std::ranges::find(kWords, lower_case(word)) != kWords.end();
}

// Splits off a program and its arguments, which the parser must not look into.
Words take_rest(const Verb& verb, const CLI::App& parser, Words& words) {
  auto word = words.begin();
  while (word != words.end() && word->starts_with('-') && *word != "--") {
    const auto is_toggle = [&](const Option& option) { return option.arity == Arity::toggle && option.names == *word; };
    if (std::ranges::any_of(verb.options, is_toggle)) {
      const bool has_value =
          words.end() - word > 2 && (word[2] == "--" ? !word[1].starts_with('-') : is_yes_or_no(word[1]));
      word = has_value ? word + 2 : words.insert(word + 1, "1") + 1;
      continue;
    }
    const CLI::Option* option = parser.get_option_no_throw(*word++);
    if (option != nullptr && option->get_items_expected_min() > 0 && word != words.end()) ++word;
  }
  Words rest(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
  return rest;
}

void declare(CLI::App& parser, const Option& option) {
  if (option.arity == Arity::flag) {
    parser.add_flag_callback(option.names, [&option] { option.assign(""); });
    return;
  }
  // A plain callback, because CLI11's own conversions read "[a,b]" as a list.
  CLI::Option* added = parser.add_option(option.names, [&option](const CLI::results_t& values) {
    for (const std::string& value : values) option.assign(value);
    return true;
  });
  const bool is_positional = !option.names.starts_with('-');
  if (option.arity == Arity::many) {
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (is_positional) added->expected(1, -1)->allow_extra_args();
  } else if (!is_positional) {
    added->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
  added->required(option.arity == Arity::required || (option.arity == Arity::many && is_positional));
}

int run_verb(const Verb& verb, Words words) {
  CLI::App parser;
  const Option* rest_option = nullptr;
  for (const Option& option : verb.options) {
    if (option.arity == Arity::rest) {
      rest_option = &option;
    } else {
      declare(parser, option);
    }
  }
  const Words rest = rest_option != nullptr ? take_rest(verb, parser, words) : Words{};
  const std::string advice = "; see 'heapmon " + verb.name + " --help'";
  try {
    std::reverse(words.begin(), words.end());
    parser.parse(words);
  } catch (const CLI::CallForHelp&) {
    return print(help_of(verb));
  } catch (const CLI::ParseError& error) {
    throw Error(error.what() + advice);
  }
  if (rest_option != nullptr) {
    if (rest.empty()) throw Error(rest_option->names + " is required" + advice);
    for (const std::string& word : rest) rest_option->assign(word);
  }
  return verb.run();
}

}  // namespace

int run_command_line(int argc, char** argv) {
  const std::vector<Verb> verbs = all_verbs();
  const Words words(argv + std::min(argc, 1), argv + argc);
  if (words.empty()) {
    Output out(2, "to standard error");
    (out << help_of(verbs)).flush();
    return 2;
  }
  const std::string& first = words[0];
  if (first == "--version" || first == "-V") return print("heapmon " HEAPMON_VERSION "\n");
  if (first == "--help" || first == "-h" || first == "help") {
    return print(words.size() > 1 ? help_of(find_verb(verbs, words[1])) : help_of(verbs));
  }
  return run_verb(find_verb(verbs, first), {words.begin() + 1, words.end()});
}

}  // namespace heapmon::cli

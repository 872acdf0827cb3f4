#include "report/cli/command_line.h"

#include <fmt/core.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "core/format/nearest_name.h"
#include "report/cli/help.h"
#include "report/cli/verb.h"
#include "report/support/error.h"
#include "report/support/output.h"
#include "report/support/text.h"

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
  if (word.ends_with(".heapmon")) throw Error("to read that profile, use 'heapmon report " + word + "'");
  if (word.find('/') != std::string::npos) throw Error("to profile that program, use 'heapmon run -- " + word + "'");
  throw Error("there is no command '" + word + "': the commands are " + names);
}

bool is_yes_or_no(const std::string& word) {
  constexpr std::array kWords{"0", "1", "yes", "no", "on", "off", "true", "false"};
  return std::ranges::find(kWords, lower_case(word)) != kWords.end();
}

// CLI11 would give "--skip=" the next word as its value.
void split_empty_values(Words& words) {
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    if (!word->starts_with("--") || word->find('=') != word->size() - 1) continue;
    word->pop_back();
    word = words.insert(word + 1, "");
  }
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

bool takes_the_remaining_words(const Option& option) {
  return option.arity == Arity::many && !option.names.starts_with('-');
}

std::string advice_on(const Verb& verb) { return "; see 'heapmon " + verb.name + " --help'"; }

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
  added->multi_option_policy(option.arity == Arity::many ? CLI::MultiOptionPolicy::TakeAll
                                                         : CLI::MultiOptionPolicy::TakeLast);
  added->required(option.arity == Arity::required || takes_the_remaining_words(option));
}

std::string unknown_option(const Verb& verb, std::string_view word) {
  const std::string_view typed = word.substr(0, word.find('='));
  spelling::NearestName nearest(typed.substr(std::min(typed.find_first_not_of('-'), typed.size())));
  for (const Option& option : verb.options) {
    const size_t dashes = option.names.find("--");
    if (dashes != std::string::npos) nearest.consider(std::string_view(option.names).substr(dashes + 2));
  }
  const std::string complaint = fmt::format("{} has no option {}", verb.name, typed);
  if (!nearest.name().empty()) return fmt::format("{}: did you mean --{}?", complaint, nearest.name());
  return complaint + advice_on(verb);
}

void assign_remaining(const Verb& verb, const Words& words) {
  const auto taker = std::ranges::find_if(verb.options, takes_the_remaining_words);
  bool may_be_option = true;
  for (const std::string& word : words) {
    if (may_be_option && word == "--") {
      may_be_option = false;
    } else if (may_be_option && word.size() > 1 && word.starts_with('-')) {
      throw Error(unknown_option(verb, word));
    } else if (taker == verb.options.end()) {
      throw Error(fmt::format("'{}' is one argument too many for {}", word, usage_of(verb)));
    } else {
      taker->assign(word);
    }
  }
}

int run_verb(const Verb& verb, Words words) {
  CLI::App parser;
  parser.allow_extras();
  const Option* rest_option = nullptr;
  for (const Option& option : verb.options) {
    if (option.arity == Arity::rest) {
      rest_option = &option;
    } else {
      declare(parser, option);
    }
  }
  const Words rest = rest_option != nullptr ? take_rest(verb, parser, words) : Words{};
  split_empty_values(words);
  const std::string last_word = words.empty() ? "" : words.back();
  try {
    std::reverse(words.begin(), words.end());
    parser.parse(words);
  } catch (const CLI::CallForHelp&) {
    return print(help_of(verb));
  } catch (const CLI::ArgumentMismatch&) {
    throw Error(last_word + " needs a value" + advice_on(verb));
  } catch (const CLI::ParseError& error) {
    throw Error(error.what() + advice_on(verb));
  }
  assign_remaining(verb, parser.remaining());
  if (rest_option != nullptr) {
    if (rest.empty()) throw Error(rest_option->names + " is required" + advice_on(verb));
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
  if (first == "--version" || first == "-V" || first == "version") return print("heapmon " HEAPMON_VERSION "\n");
  if (first == "--help" || first == "-h" || first == "help") {
    return print(words.size() > 1 ? help_of(find_verb(verbs, words[1])) : help_of(verbs));
  }
  return run_verb(find_verb(verbs, first), {words.begin() + 1, words.end()});
}

}  // namespace heapmon::cli

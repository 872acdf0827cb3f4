// Answers scripts/install/completion.bash from the verbs' own options.
#include <algorithm>
#include <memory>

#include "report/cli/verb.h"
#include "report/support/output.h"

namespace heapmon::cli {
namespace {

using Words = std::vector<std::string>;

Words answer(std::string kind, Words choices = {}) {
  choices.insert(choices.begin(), std::move(kind));
  return choices;
}

bool is_named(const Option& option) { return option.names.starts_with('-'); }
std::string long_name(const Option& option) { return option.names.substr(option.names.rfind(',') + 1); }

const Option* find_option(const Verb& verb, const std::string& name) {
  const auto found = std::ranges::find_if(verb.options, [&](const Option& option) {
    return is_named(option) && (long_name(option) == name || option.names.starts_with(name + ','));
  });
  return found == verb.options.end() ? nullptr : &*found;
}

Words values_of(const Option& option) {
  if (!option.choices.empty()) return answer("words", option.choices);
  if (option.arity == Arity::toggle) return answer("words", {"0", "1"});
  const std::string& kind = is_named(option) ? option.value_name : option.names;
  if (kind == "PID") return answer("pids");
  if (kind == "FOLDER") return answer("folders");
  if (kind == "FILE" || kind == "PREFIX") return answer("files");
  if (kind == "PROFILE" || !is_named(option)) return answer("profiles");
  return answer("nothing");
}

Words option_names(const Verb& verb) {
  Words names{"--help"};
  for (const Option& option : verb.options) {
    if (is_named(option)) names.push_back(long_name(option));
  }
  return answer("words", names);
}

// `words` follow the command's name: the verb is first, and the word being typed is last. "--name=" awaits its value.
Words complete_within(const Verb& verb, const Words& words) {
  const auto is_positional = [](const Option& option) { return !is_named(option); };
  auto positional = std::ranges::find_if(verb.options, is_positional);
  const auto is_at_program = [&] { return positional != verb.options.end() && positional->arity == Arity::rest; };
  const auto program_at = [](size_t index) { return answer("program", {std::to_string(index + 1)}); };
  const size_t last = words.size() - 1;
  for (size_t i = 1; i < last; ++i) {
    const std::string& word = words[i];
    const bool has_equals = word.ends_with('=');
    if (const Option* option = find_option(verb, word.substr(0, word.size() - (has_equals ? 1 : 0)))) {
      const bool stands_alone = option->arity == Arity::flag || option->arity == Arity::toggle;
      if (stands_alone && !has_equals) continue;
      if (++i == last) return values_of(*option);
    } else if (is_at_program() && (word == "--" || !word.starts_with('-'))) {
      return program_at(word == "--" ? i + 1 : i);
    } else if (!word.starts_with('-') && positional != verb.options.end() && positional->arity != Arity::many) {
      positional = std::find_if(positional + 1, verb.options.end(), is_positional);
    }
  }
  if (words[last].starts_with('-') || positional == verb.options.end()) return option_names(verb);
  return is_at_program() ? program_at(last) : values_of(*positional);
}

Words complete(const Words& words) {
  Words names;
  for (const Verb& verb : all_verbs()) {
    if (verb.is_hidden) continue;
    if (words.size() > 1 && verb.name == words[0]) return complete_within(verb, words);
    names.push_back(verb.name);
  }
  if (words.size() == 1) names.insert(names.end(), {"--help", "--version"});
  return words.size() == 1 || words[0] == "help" ? answer("words", names) : answer("nothing");
}

}  // namespace

Verb complete_verb() {
  const auto words = std::make_shared<Words>();
  const auto run = [words] {
    write_result("-", [&](Output& out) {
      for (const std::string& line : complete(*words)) out << line << '\n';
    });
    return 0;
  };
  const Option typed{"WORD", "WORD", "What follows the command's name, up to the word being typed",
                     [words](const std::string& word) { words->push_back(word); }, Arity::rest};
  return {"complete", "Say what a shell may offer next", "", {typed}, {}, run, true};
}

}  // namespace heapmon::cli

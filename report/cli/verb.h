// Describes a command as plain data, from which come its parser, help, manual page and completion.
//
// A verb is a file with one function that returns its Verb, listed in verbs.cpp. Its options assign to state that the
// function shares with `run` (a shared_ptr to a struct). `assign` and `run` throw Error for exit status 2.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace heapmon::cli {

enum class Arity : uint8_t {
  flag,      // An option without a value; `assign` gets "".
  toggle,    // --leaks, --leaks=0 or --leaks 0; alone, `assign` gets "1". Only beside an option of arity `rest`.
  optional,  // At most one value.
  required,  // Exactly one.
  many,      // One or more; `assign` is called for each.
  rest,      // A program and its arguments: everything from the first word that is no option, or after "--".
};

struct Option {
  std::string names;       // "-o,--output"; or "PROFILE", without a dash, for a positional argument.
  std::string value_name;  // FILE
  std::string help;
  std::function<void(const std::string& value)> assign;
  Arity arity = Arity::optional;
  std::vector<std::string> choices{};  // For help and completion.
};

struct Example {
  std::string command;
  std::string purpose;
};

struct Verb {
  std::string name;
  std::string summary;      // One line.
  std::string description;  // A paragraph for its own help, or empty.
  std::vector<Option> options;
  std::vector<Example> examples;
  std::function<int()> run;  // Returns the exit status.
  bool is_hidden = false;
};

std::vector<Verb> all_verbs();

// Options of the usual kinds. Values are read as people type them; a bad one is refused with what is accepted.
using NumberSetter = std::function<void(uint64_t)>;
Option flag_option(std::string names, std::string help, bool& target);
Option text_option(std::string names, std::string value_name, std::string help, std::string& target);
Option bytes_option(std::string names, std::string help, NumberSetter set);
Option count_option(std::string names, std::string help, NumberSetter set);
Option milliseconds_option(std::string names, std::string help, NumberSetter set);
// `set` gets the index of the choice, which may be typed in any letter case.
Option choice_option(std::string names, std::string value_name, std::string help,
                     std::span<const std::string_view> choices, NumberSetter set);
Option required(Option option);

}  // namespace heapmon::cli

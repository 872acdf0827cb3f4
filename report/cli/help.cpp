#include "report/cli/help.h"
#include "report/support/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>

namespace heapmon::cli {
namespace {

constexpr size_t kWidth = 100;

bool is_positional(const Option& option) { return !option.names.starts_with('-'); }

// Starts with `label`, and wraps `text` in a column at `indent`.
std::string paragraph(const std::string& label, size_t indent, std::string_view text) {
  std::string lines = label;
  if (!label.empty() && label.size() + 2 > indent) lines += '\n';
  while (!text.empty()) {
    size_t end = text.size() <= kWidth - indent ? text.size() : text.rfind(' ', kWidth - indent);
    end = std::min({end, text.find('\n'), text.size()});
    lines.resize(lines.rfind('\n') + 1 + indent, ' ');
    lines.append(text.substr(0, end)).push_back('\n');
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return lines.ends_with('\n') ? lines : lines + '\n';
}

std::string option_help(const Option& option) {
  std::string label = fmt::format("  {}", option.names);
  if (const size_t comma = label.find(','); comma != std::string::npos) label.insert(comma + 1, 1, ' ');
  if (option.arity == Arity::toggle) {
    label += fmt::format("[={}]", option.value_name);
  } else if (!is_positional(option) && option.arity != Arity::flag) {
    label += fmt::format(" {}", option.value_name);
  }
  if (option.choices.empty()) return paragraph(label, 26, option.help);
  return paragraph(label, 26, fmt::format("{} [{}]", option.help, join(option.choices, ", ")));
}

}  // namespace

std::string usage_of(const Verb& verb) {
  std::string usage = "heapmon " + verb.name;
  if (!std::ranges::all_of(verb.options, is_positional)) usage += " [OPTIONS]";
  for (const Option& option : verb.options) {
    if (!is_positional(option)) {
      if (option.arity != Arity::required) continue;
      usage += fmt::format(" {} {}", option.names.substr(0, option.names.find(',')), option.value_name);
    } else if (option.arity == Arity::rest) {
      usage += fmt::format(" -- {}...", option.names);
    } else if (option.arity == Arity::optional) {
      usage += fmt::format(" [{}]", option.names);
    } else {
      usage += fmt::format(" {}{}", option.names, option.arity == Arity::many ? "..." : "");
    }
  }
  return usage;
}

std::string help_of(const Verb& verb) {
  std::string help = fmt::format("{}\n\nUsage: {}\n\n", verb.summary, usage_of(verb));
  if (!verb.description.empty()) help += paragraph("", 0, verb.description) + '\n';
  help += "Arguments and options:\n";
  for (const Option& option : verb.options) help += option_help(option);
  help += paragraph("  -h, --help", 26, "Print this help");
  if (!verb.examples.empty()) help += "\nExamples:\n";
  for (const Example& example : verb.examples) {
    help += fmt::format("  {}\n{}", example.command, paragraph("", 6, example.purpose));
  }
  return help;
}

std::string help_of(std::span<const Verb> verbs) {
  std::string help = "heapmon: a heap profiler for Linux\n\nUsage: heapmon COMMAND [ARGUMENTS]\n\nCommands:\n";
  for (const Verb& verb : verbs) {
    if (!verb.is_hidden) help += paragraph("  " + verb.name, 14, verb.summary);
  }
  help += "\nExamples:\n  LD_PRELOAD=libheapmon.so ./app\n";
  for (const Verb& verb : verbs) {
    if (!verb.is_hidden && !verb.examples.empty()) help += fmt::format("  {}\n", verb.examples[0].command);
  }
  return help +
         "\n'heapmon COMMAND --help' describes a command, and 'heapmon --version' gives the version.\n"
         "Exit status: 0 done, 1 a budget was exceeded, 2 bad usage or unreadable input.\n";
}

}  // namespace heapmon::cli

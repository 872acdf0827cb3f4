#include "report/cli/setting_options.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <utility>

#include "report/support/error.h"
#include "report/support/text.h"

namespace heapmon::cli {
namespace {

// The parser is built without exceptions, so the first complaint is kept and thrown afterwards.
void keep_first(void* kept, std::string_view line) {
  auto& complaint = *static_cast<std::string*>(kept);
  if (complaint.empty()) complaint = line;
}

void set_variable(const SettingSpec& spec, const std::string& flag, const std::string& value) {
  Settings scratch;
  std::string complaint;
  if (!apply_setting(spec, flag, value, scratch, keep_first, &complaint)) throw Error(complaint);
  const std::string variable(spec.variable);
  unsetenv(variable.c_str());
  if (!trimmed(value).empty()) setenv(variable.c_str(), value.c_str(), 1);
}

Option option_for(const SettingSpec& spec) {
  Option option;
  option.names = fmt::format("--{}", spec.flag);
  option.assign = [&spec, flag = option.names](const std::string& value) { set_variable(spec, flag, value); };
  if (spec.flag == "output") option.names.insert(0, "-o,");
  option.value_name = spec.value_name;
  option.help = spec.help;
  if (!spec.default_text.empty()) option.help += fmt::format(" (default {})", spec.default_text);
  if (spec.value_name == "BOOL") option.arity = Arity::toggle;
  if (spec.value_name.find('|') != std::string_view::npos) {
    std::istringstream choices(std::exchange(option.value_name, "NAME"));
    for (std::string choice; std::getline(choices, choice, '|');) option.choices.push_back(choice);
  }
  return option;
}

}  // namespace

void add_setting_options(Verb& verb, std::initializer_list<std::string_view> left_out) {
  for (const SettingSpec& spec : setting_specs()) {
    if (std::ranges::find(left_out, spec.flag) == left_out.end()) verb.options.push_back(option_for(spec));
  }
}

Settings checked_settings() {
  Settings settings;
  std::string complaint;
  if (!read_settings(environ, settings, keep_first, &complaint)) throw Error(complaint);
  const char* suppressions = settings.suppressions.data();
  if (*suppressions != '\0' && access(suppressions, R_OK) != 0) {
    throw system_failure(fmt::format("cannot read the suppressions in {}", suppressions));
  }
  return settings;
}

}  // namespace heapmon::cli

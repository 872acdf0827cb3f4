// Reads the settings from an environment, and words the complaints.
#include <algorithm>

#include "core/format/nearest_name.h"
#include "core/format/settings.h"
#include "core/format/spelling.h"

namespace heapmon {
namespace {

using namespace spelling;

constexpr std::string_view kPrefix = "HEAPMON_";
constexpr size_t kLineBytes = 400;
constexpr size_t kQuotedBytes = 60;

// Keeps what was typed short, on one line, and unable to drive a terminal.
void put_typed(Writer& line, std::string_view typed) {
  const std::string_view shown = whole_characters(typed, kQuotedBytes);
  for (size_t i = 0; i < shown.size(); ++i) {
    const bool is_c1_control =
        shown[i] == '\xc2' && i + 1 < shown.size() && static_cast<unsigned char>(shown[i + 1]) < 0xa0;
    line.put(is_control(shown[i]) || is_c1_control ? '?' : shown[i]);
    if (is_c1_control) ++i;
  }
  if (shown.size() < typed.size()) line.put("...");
}

[[gnu::noinline]] void complain_of_name(std::string_view name, Complaint complain, void* context) {
  std::array<char, kLineBytes> buffer{};
  Writer line(buffer);
  put_typed(line, name);
  line.put(" is not a setting");
  NearestName nearest(after(name, kPrefix.size()));
  for (const SettingSpec& spec : setting_specs()) nearest.consider(after(spec.variable, kPrefix.size()));
  if (!nearest.name().empty()) {
    line.put(": did you mean HEAPMON_");
    line.put(nearest.name());
    line.put('?');
  } else {
    std::string_view separator = ": after HEAPMON_ use one of ";
    for (const SettingSpec& spec : setting_specs()) {
      line.put(separator);
      line.put(after(spec.variable, kPrefix.size()));
      separator = ", ";
    }
  }
  complain(context, line.text());
}

[[gnu::noinline]] void complain_of_value(const SettingSpec& spec, std::string_view name, std::string_view value,
                                         Complaint complain, void* context) {
  std::array<char, kLineBytes> buffer{};
  Writer line(buffer);
  line.put(name);
  line.put('=');
  put_typed(line, value);
  line.put(" is not accepted: use ");
  line.put(spec.accepted);
  if (!spec.default_text.empty()) {
    line.put(" (the default is ");
    line.put(spec.default_text);
    line.put(')');
  }
  complain(context, line.text());
}

// Docker's --env-file and the lists of Compose keep the quotes that a shell would remove.
std::string_view unquoted(std::string_view value) {
  value = trim(value);
  const bool is_quoted = value.size() >= 2 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
  return is_quoted ? trim(after(head(value, value.size() - 1), 1)) : value;
}

// Variables such as heapmon_dir are none of our business, but heapmon_top was meant for us.
bool is_meant_for_us(std::string_view name) {
  if (name == kSessionVariable) return false;
  return head(name, kPrefix.size()) == kPrefix ||
         std::ranges::any_of(setting_specs(), [&](const SettingSpec& spec) { return same_word(name, spec.variable); });
}

}  // namespace

bool apply_setting(const SettingSpec& spec, std::string_view name, std::string_view value, Settings& settings,
                   Complaint complain, void* context) {
  value = unquoted(value);
  if (value.empty() || spec.assign(settings, value)) return true;
  if (complain != nullptr) complain_of_value(spec, name, value, complain, context);
  return false;
}

bool read_settings(const char* const* environment, Settings& settings, Complaint complain, void* context) {
  const std::span<const SettingSpec> specs = setting_specs();
  bool clean = true;
  uint64_t seen = 0;  // Of two entries with one name the first counts, as it does for getenv.
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (lower(**environment) != 'h') continue;
    const std::string_view entry = *environment;
    const size_t equals = head(entry, entry.find('=')).size();
    const std::string_view name = trim(head(entry, equals));
    const std::string_view value = after(entry, equals + 1);
    if (!is_meant_for_us(name) || trim(value).empty()) continue;

    const auto spec = std::ranges::find(specs, name, &SettingSpec::variable);
    if (spec == specs.end()) {
      if (complain != nullptr) complain_of_name(name, complain, context);
      clean = false;
      continue;
    }
    const uint64_t bit = uint64_t{1} << (spec - specs.begin());
    if ((seen & bit) == 0 && !apply_setting(*spec, name, value, settings, complain, context)) clean = false;
    seen |= bit;
  }
  return clean;
}

}  // namespace heapmon

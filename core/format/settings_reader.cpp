// Reads the settings from an environment, and words the complaints.
#include <algorithm>
#include <numeric>

#include "core/format/settings.h"
#include "core/format/spelling.h"

namespace heapmon {
namespace {

using namespace spelling;

constexpr std::string_view kPrefix = "HEAPMON_";
constexpr size_t kLineBytes = 400;
constexpr size_t kQuotedBytes = 60;
constexpr size_t kLongestName = 32;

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

// Levenshtein's, ignoring case; `known` is shorter than kLongestName.
size_t edit_distance(std::string_view typed, std::string_view known) {
  std::array<uint8_t, kLongestName> row{};
  std::iota(row.begin(), row.end(), 0);
  for (const char c : head(typed, kLongestName)) {
    uint8_t diagonal = row[0]++;
    for (size_t j = 1; j <= known.size(); ++j) {
      const int replaced = diagonal + (lower(c) == lower(known[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = static_cast<uint8_t>(std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row[known.size()];
}

// Near means a slip or two (TRESHOLD), or the same beginning (OUT, LOG_LEVEL).
const SettingSpec* nearest_setting(std::string_view name) {
  const std::string_view typed = after(name, kPrefix.size());
  const SettingSpec* nearest = nullptr;
  size_t least = SIZE_MAX;
  for (const SettingSpec& spec : setting_specs()) {
    const std::string_view known = after(spec.variable, kPrefix.size());
    const size_t shared = std::min(typed.size(), known.size());
    const size_t distance = edit_distance(typed, known);
    const bool begins_alike = shared >= 3 && same_word(head(typed, shared), head(known, shared));
    if (!begins_alike && distance > (known.size() > 3 ? 2U : 1U)) continue;
    const size_t rank = begins_alike || distance <= 1 ? distance : kLongestName + distance;
    if (rank < least) {
      nearest = &spec;
      least = rank;
    }
  }
  return nearest;
}

[[gnu::noinline]] void complain_of_name(std::string_view name, Complaint complain, void* context) {
  std::array<char, kLineBytes> buffer{};
  Writer line(buffer);
  put_typed(line, name);
  line.put(" is not a setting");
  if (const SettingSpec* nearest = nearest_setting(name)) {
    line.put(": did you mean ");
    line.put(nearest->variable);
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

// Variables such as heapmon_dir are none of our business, but heapmon_top was meant for us.
bool is_meant_for_us(std::string_view name) {
  if (name == kSessionVariable) return false;
  return head(name, kPrefix.size()) == kPrefix ||
         std::ranges::any_of(setting_specs(), [&](const SettingSpec& spec) { return same_word(name, spec.variable); });
}

}  // namespace

bool apply_setting(const SettingSpec& spec, std::string_view name, std::string_view value, Settings& settings,
                   Complaint complain, void* context) {
  value = trim(value);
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

// The table of settings.
#include "core/format/settings.h"

#include <limits>
#include <type_traits>

#include "core/format/output_path.h"
#include "core/format/spelling.h"

namespace heapmon {
namespace {

using namespace spelling;

// In the order of their enumerators.
constexpr std::string_view kSortKeys = "total|live|peak|allocations|growth";
constexpr std::string_view kUnwinders = "cached|libunwind|verify";
constexpr std::string_view kLogLevels = "off|error|warn|info|debug";

constexpr uint64_t kNoLimit = std::numeric_limits<uint64_t>::max();
constexpr uint64_t kMaxSampleBytes = uint64_t{1} << 40;
constexpr uint64_t kMaxExportKeep = 100'000;

std::optional<uint8_t> position_in(std::string_view choices, std::string_view word) {
  for (uint8_t position = 0; !choices.empty(); ++position) {
    const std::string_view choice = head(choices, choices.find('|'));
    if (same_word(word, choice)) return position;
    choices = after(choices, choice.size() + 1);
  }
  return std::nullopt;
}

template <auto Member>
using TypeOf = std::remove_reference_t<decltype(std::declval<Settings&>().*Member)>;

template <auto Member, auto Parse, uint64_t Least = 0, uint64_t Most = kNoLimit>
bool assign_number(Settings& settings, std::string_view value) {
  static_assert(Most <= std::numeric_limits<TypeOf<Member>>::max());
  const std::optional<uint64_t> number = Parse(value);
  if (!number || std::clamp(*number, Least, Most) != *number) return false;
  settings.*Member = static_cast<TypeOf<Member>>(*number);
  return true;
}

template <auto Member, const std::string_view& Choices>
bool assign_choice(Settings& settings, std::string_view value) {
  const std::optional<uint8_t> position = position_in(Choices, value);
  if (position) settings.*Member = static_cast<TypeOf<Member>>(*position);
  return position.has_value();
}

template <bool Settings::*Member>
bool assign_switch(Settings& settings, std::string_view value) {
  const std::optional<uint8_t> position = position_in("0|1|false|true|no|yes|off|on|n|y", value);
  if (position) settings.*Member = *position % 2 == 1;
  return position.has_value();
}

template <SettingText Settings::*Member>
bool assign_text(Settings& settings, std::string_view value) {
  SettingText& text = settings.*Member;
  if (value.size() >= text.size()) return false;
  text.fill('\0');
  Writer(text).put(value);
  return true;
}

bool assign_output(Settings& settings, std::string_view value) {
  return is_output_pattern(value) && assign_text<&Settings::output>(settings, value);
}

bool assign_log(Settings& settings, std::string_view value) {
  return assign_choice<&Settings::log, kLogLevels>(settings, same_word(value, "warning") ? "warn" : value);
}

constexpr std::string_view kSwitch = "1, true, yes or on, or 0, false, no or off";
constexpr std::string_view kPath = "a path of at most 1023 bytes";

constexpr std::array kSpecs{
    SettingSpec{"HEAPMON_OUTPUT", "output", "PREFIX", "heapmon.%e.%p",
                "a path of at most 1023 bytes, in which % starts %e, %p, %h, %q{VAR} or %%",
                "Path prefix or folder for the files: %e program, %p pid, %h host, %q{VAR} a variable", assign_output},
    SettingSpec{"HEAPMON_THRESHOLD", "threshold", "SIZE", "1MiB", "a size such as 65536, 64k, 64KiB or 1.5MB",
                "List a row when its total bytes are at least this",
                assign_number<&Settings::threshold_bytes, parse_bytes>},
    SettingSpec{"HEAPMON_INTERVAL", "interval", "TIME", "0", "a time such as 10 (seconds), 500ms or 2m, or 0",
                "Also report this often; 0 is at exit only", assign_number<&Settings::interval_ms, parse_milliseconds>},
    SettingSpec{"HEAPMON_TOP", "top", "N", "0", "a whole number, or 0 for all", "At most this many sites; 0 is all",
                assign_number<&Settings::top, parse_count>},
    SettingSpec{"HEAPMON_SORT", "sort", kSortKeys, "total", "total, live, peak, allocations or growth",
                "The figure that orders the rows, largest first", assign_choice<&Settings::sort, kSortKeys>},
    SettingSpec{"HEAPMON_DETAIL", "detail", "BOOL", "1", kSwitch, "Write the stacks beneath each site",
                assign_switch<&Settings::detail>},
    SettingSpec{"HEAPMON_DEPTH", "depth", "N", "256", "a whole number from 1 to 4096", "Frames kept, innermost first",
                assign_number<&Settings::depth, parse_count, 1, kMaxDepth>},
    SettingSpec{"HEAPMON_SKIP", "skip", "GLOBS", "", "globs separated by commas, at most 1023 bytes in all",
                "More functions, files or libraries to look past, separated by commas", assign_text<&Settings::skip>},
    SettingSpec{"HEAPMON_OWN", "own", "GLOBS", "", "globs separated by commas, at most 1023 bytes in all",
                "Functions, files or libraries that count as your own code, separated by commas",
                assign_text<&Settings::own>},
    SettingSpec{"HEAPMON_SAMPLE", "sample", "SIZE", "0", "a size up to 1TiB such as 512k or 1.5MB, or 0 for exact",
                "Mean bytes between samples; 0 is exact",
                assign_number<&Settings::sample_bytes, parse_bytes, 0, kMaxSampleBytes>},
    SettingSpec{"HEAPMON_SEED", "seed", "N", "0", "a whole number below 2^63", "Seed of the sampler; 0 draws one",
                assign_number<&Settings::seed, parse_count>},
    SettingSpec{"HEAPMON_COLLECT", "collect", "BOOL", "1", kSwitch, "Collect from the start; 0 starts paused",
                assign_switch<&Settings::collect>},
    SettingSpec{"HEAPMON_FOLLOW", "follow", "BOOL", "1", kSwitch, "Profile child processes too",
                assign_switch<&Settings::follow>},
    SettingSpec{"HEAPMON_KEEP", "keep", "N", "256", "a whole number, or 0 for all",
                "Ended children that keep files of their own; smaller ones are merged, and 0 keeps all",
                assign_number<&Settings::keep, parse_count>},
    SettingSpec{"HEAPMON_WATCH", "watch", "BOOL", "1", kSwitch,
                "Start a watcher, which writes the reports however the program ends", assign_switch<&Settings::watch>},
    SettingSpec{"HEAPMON_LEAKS", "leaks", "BOOL", "0", kSwitch, "Scan for unreachable blocks at exit",
                assign_switch<&Settings::leaks>},
    SettingSpec{"HEAPMON_SUPPRESSIONS", "suppressions", "FILE", "", kPath,
                "Leaks to leave out, in LeakSanitizer's syntax", assign_text<&Settings::suppressions>},
    SettingSpec{"HEAPMON_EXPORT", "export", "FOLDER", "", kPath,
                "Keep Prometheus and pprof files up to date here at each interval",
                assign_text<&Settings::export_folder>},
    SettingSpec{"HEAPMON_EXPORT_KEEP", "export-keep", "N", "60", "a whole number from 0 to 100000",
                "How many exported pprof files to keep",
                assign_number<&Settings::export_keep, parse_count, 0, kMaxExportKeep>},
    SettingSpec{"HEAPMON_SYMBOLS", "symbols", "FOLDERS", "", "folders separated by colons, at most 1023 bytes in all",
                "Folders to search for binaries and debug files, separated by colons", assign_text<&Settings::symbols>},
    SettingSpec{"HEAPMON_DEBUGINFOD", "debuginfod", "BOOL", "0", kSwitch,
                "Fetch missing debug information from DEBUGINFOD_URLS", assign_switch<&Settings::debuginfod>},
    SettingSpec{"HEAPMON_MEMORY", "memory", "SIZE", "32MiB", "a size such as 8MiB or 1GB, or 0 for no limit",
                "Memory for stacks; past it, those that hold nothing are folded. 0 is no limit",
                assign_number<&Settings::memory_bytes, parse_bytes>},
    SettingSpec{"HEAPMON_MAX_STACKS", "max-stacks", "N", "4000000", "a whole number from 1 to 4000000",
                "Whole stacks kept; past it, those that hold nothing are folded",
                assign_number<&Settings::max_stacks, parse_count, 1, kMaxStacks>},
    SettingSpec{"HEAPMON_UNWINDER", "unwinder", kUnwinders, "cached", "cached, libunwind or verify",
                "How stacks are taken; verify runs both ways and counts disagreements",
                assign_choice<&Settings::unwinder, kUnwinders>},
    SettingSpec{"HEAPMON_LOG", "log", kLogLevels, "info", "off, error, warn, info or debug",
                "What is said on standard error; info is the exit summary", assign_log},
};

}  // namespace

std::span<const SettingSpec> setting_specs() { return kSpecs; }

std::optional<SortKey> parse_sort_key(std::string_view text) {
  const std::optional<uint8_t> position = position_in(kSortKeys, trim(text));
  if (!position) return std::nullopt;
  return static_cast<SortKey>(*position);
}

}  // namespace heapmon

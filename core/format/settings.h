// The settings, as plain data that is stored in the profile's header.
//
// One table defines the variables and the flags of `heapmon run`. Nothing here allocates, blocks or reads
// `environ`, so the library may call it before libc is initialised.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace heapmon {

enum class SortKey : uint8_t { total, live, peak, allocations, growth };
enum class UnwinderKind : uint8_t { cached, libunwind, verify };
enum class LogLevel : uint8_t { off, error, warn, info, debug };

// Text settings end with a NUL; a longer value is refused.
using SettingText = std::array<char, 1024>;

struct Settings {
  uint64_t threshold_bytes = uint64_t{1} << 20;
  uint64_t interval_ms = 0;
  uint64_t top = 0;
  uint64_t sample_bytes = 0;
  uint64_t seed = 0;  // Of the sampler; 0 draws one.
  uint32_t depth = 256;
  uint32_t max_stacks = 4'000'000;
  uint32_t export_keep = 60;
  SortKey sort = SortKey::total;
  UnwinderKind unwinder = UnwinderKind::cached;
  LogLevel log = LogLevel::info;
  bool detail = true;
  bool collect = true;
  bool follow = true;
  bool leaks = false;
  bool debuginfod = false;
  bool watch = true;
  std::array<uint8_t, 27> reserved{};
  SettingText output{"heapmon.%e.%p"};
  SettingText skip{};
  SettingText suppressions{};   // A file in LeakSanitizer's syntax.
  SettingText export_folder{};  // Kept up to date with Prometheus and pprof files at each interval.
  uint64_t keep = 256;          // Ended children with files of their own.
  SettingText symbols{};        // Folders, separated by colons.
  // For what grows with the run; 0 is no limit.
  uint64_t memory_bytes = uint64_t{32} << 20;
  SettingText own{};
};

inline constexpr uint32_t kMaxDepth = 4096;
inline constexpr uint32_t kMaxStacks = 4'000'000;

// Passed by the first process to its descendants; not a setting.
inline constexpr std::string_view kSessionVariable = "HEAPMON_SESSION";

// `heapmon run` draws the session itself, and puts the pid of the program that it starts in the low half. That process
// is a first process in all its images, but leaves the summary to the command.
constexpr bool is_started_by_run(uint64_t session, uint32_t pid) { return static_cast<uint32_t>(session) == pid; }

// In a session that the library draws, the pid is in the high half, and the low half is too large to be one.
constexpr uint32_t first_pid_of(uint64_t session) {
  return static_cast<uint32_t>((session & 1U << 31) != 0 ? session >> 32 : session);
}

struct SettingSpec {
  std::string_view variable;    // HEAPMON_THRESHOLD
  std::string_view flag;        // threshold
  std::string_view value_name;  // SIZE, BOOL, FILE, or the choices: total|live
  std::string_view default_text;
  std::string_view accepted;  // What a message offers after a bad value.
  std::string_view help;
  // Takes a value that is trimmed and not empty. On failure the settings are unchanged.
  bool (*assign)(Settings& settings, std::string_view value);
};

std::span<const SettingSpec> setting_specs();

// Receives one line, without the "heapmon: " prefix or a newline.
using Complaint = void (*)(void* context, std::string_view line);

// Applies a value as it was typed; an empty one changes nothing. A complaint calls the setting `name`.
bool apply_setting(const SettingSpec& spec, std::string_view name, std::string_view value, Settings& settings,
                   Complaint complain, void* context);

// Applies every HEAPMON_ entry of a null-terminated environment. Returns whether there was nothing to complain of.
bool read_settings(const char* const* environment, Settings& settings, Complaint complain, void* context);

// Each takes text as it was typed. A result always fits an int64_t, and a time does so in nanoseconds too.
std::optional<uint64_t> parse_bytes(std::string_view text);
std::optional<uint64_t> parse_milliseconds(std::string_view text);
std::optional<uint64_t> parse_count(std::string_view text);
std::optional<SortKey> parse_sort_key(std::string_view text);

}  // namespace heapmon

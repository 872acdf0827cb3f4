#include "report/support/log.h"

// Built from its headers: see report/meson.build.
#undef SPDLOG_COMPILED_LIB
#undef SPDLOG_SHARED_LIB
#define FMT_HEADER_ONLY
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>
#include <string>

#include "report/support/progress.h"
#include "report/support/text.h"

namespace heapmon::log {
namespace {

// Made on first use: most runs of the command have nothing to say.
spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("heapmon", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("%v", spdlog::pattern_time_type::utc);
    made.set_level(spdlog::level::debug);
    return made;
  }();
  return instance;
}

void say(LogLevel level, spdlog::level::level_enum severity, std::string_view message) {
  if (!is_enabled(level)) return;
  const auto hidden = Progress::hide();
  logger().log(severity, "heapmon: " + terminal_safe(message));
}

}  // namespace

void error(std::string_view message) { say(LogLevel::error, spdlog::level::err, message); }
void warn(std::string_view message) { say(LogLevel::warn, spdlog::level::warn, message); }
void info(std::string_view message) { say(LogLevel::info, spdlog::level::info, message); }
void debug(std::string_view message) { say(LogLevel::debug, spdlog::level::debug, message); }

void block(std::string_view lines) {
  if (lines.ends_with('\n')) lines.remove_suffix(1);
  if (!is_enabled(LogLevel::info)) return;
  const auto hidden = Progress::hide();
  logger().log(spdlog::level::info, lines);
}

}  // namespace heapmon::log

// How much the command says on standard error, in messages and in its line of progress.
#pragma once

#include <atomic>
#include "core/format/settings.h"

namespace heapmon::log {

inline std::atomic<LogLevel> current_level = LogLevel::info;

inline void set_level(LogLevel level) { current_level = level; }
inline bool is_enabled(LogLevel level) { return level <= current_level; }

}  // namespace heapmon::log

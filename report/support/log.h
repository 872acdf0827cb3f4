// Messages on standard error, through spdlog, whose headers stay out of every other file.
// Each message is one line, gets the prefix "heapmon: " and is made safe for a terminal.
#pragma once

#include <string_view>

#include "report/support/log_level.h"

namespace heapmon::log {

void error(std::string_view message);
void warn(std::string_view message);
void info(std::string_view message);
void debug(std::string_view message);

// Several lines at the level `info`, in one write and exactly as given.
void block(std::string_view lines);

}  // namespace heapmon::log

// A program that takes a password as an argument often overwrites it, so that ps does not show it. The profile has
// the command line from before that, and must forget the same bytes. Nothing announces the wipe, so the arguments are
// compared with a copy whenever there is an occasion: at each new call stack, at each report and at the end.
#pragma once

#include <string_view>

#include "core/format/layout.h"

namespace heapmon {

// As the program starts.
void remember_arguments(const char* const* arguments);

// Instead, for `heapmon attach`: what ps shows now, which has been masked.
void adopt_command(std::string_view command);

// For a new profile, before another thread can record into it.
void describe_command(format::Header& header);

// Any thread may call, in a signal handler too. It makes no system call.
void honour_wiped_arguments(format::Header& header);

}  // namespace heapmon

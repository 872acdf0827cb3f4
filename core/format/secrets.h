// A profile keeps the program's command line, and profiles and reports get passed around. A command line may hold
// passwords, so the values that look like one are replaced before it is stored. It masks too much rather than too
// little. Allocates nothing.
#pragma once

#include <span>
#include <string_view>

namespace heapmon {

inline constexpr std::string_view kMask = "***";

// `arguments` are separated by NULs, as in /proc/PID/cmdline. Fills all of `command`: with as much of them as fits,
// separated by spaces, and then with NULs. Text that has been masked comes through unchanged.
//
// Masked are the value of a flag, variable, query parameter or header whose name is like "password" or "token"; the
// password in user:password@host or after --user; and the short password flags of well-known clients.
void mask_secrets(std::string_view arguments, std::span<char> command);

}  // namespace heapmon

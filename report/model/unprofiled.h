// The descendants of a process that left no profile, so that the figures lack them.
#pragma once

#include <span>
#include <string>

#include "report/model/profile.h"

namespace heapmon {

inline bool has_unprofiled(const Process& process) { return !process.unprofiled.empty(); }

// Adds to those of the same program and obstacle. The list stays short: what finds no room loses its name.
void add_unprofiled(std::vector<UnprofiledChildren>& list, const UnprofiledChildren& more);

// Such as "gzip[412] (statically linked), ls 20 times (started without LD_PRELOAD)". Empty if there are none.
std::string list_unprofiled(std::span<const Process> processes);

std::string_view key_of(format::Obstacle obstacle);  // As in JSON: static_link.

// Whether a child that has ended keeps its files; see core/format/kept_profiles.h. Its totals must be complete.
bool is_worth_keeping(const Process& process);

}  // namespace heapmon

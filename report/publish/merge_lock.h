// Merging children replaces several files by one. Two processes that did so at once would lose a child, and a command
// that read the folder meanwhile would count one twice, or not find it.
//
// They keep out of each other's way with locks on the folder itself, so that no lock file is left behind, and a reader
// needs no right to write. A folder takes only shared locks, so each side sets its own and then looks for the other's.
#pragma once

#include <chrono>
#include <string>

#include "report/support/descriptor.h"

namespace heapmon {

// The lock lasts as long as the descriptor, which is empty if the folder stayed busy.
Descriptor lock_for_merging(const std::string& folder, std::chrono::milliseconds patience, bool yields_to_readers);

// For a command that is about to list and read the folder's profiles. It waits for a merge that is under way, and holds
// off others until this process ends.
void hold_off_merging(const std::string& folder);

}  // namespace heapmon

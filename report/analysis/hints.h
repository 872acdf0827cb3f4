// One short piece of advice for a row, where its figures support one.
#pragma once

#include <string>

#include "report/analysis/chains.h"
#include "report/analysis/mistake_hints.h"
#include "report/model/table.h"

namespace heapmon {

// The row has its growth and keeper already.
std::string hint_for(const Profile& profile, const TableRow& row, const Chains& chains, const MistakeHints& mistakes);

}  // namespace heapmon

// A program may make new stacks for as long as it runs, and nearly all of them soon hold nothing. A *fold* makes room:
// it cuts those stacks down to the frames that fold_plan.h chooses, merges the rows that then agree, and frees the
// rows, frames and unloaded modules that nothing uses any more.
//
// A row with live blocks is never touched, so the block table need not change. The profile is sound after every
// instruction: rows are merged through the journal, and nothing is freed while a row still leads to it.
// One thread calls, in a shield, while the others are held and no buffer waits to be drained.
#pragma once

#include "core/track/tracker.h"

namespace heapmon {

// Afterwards the threads must forget every row that they have cached. False if there was no memory to work in.
bool fold_stacks(Tracker& tracker, Aggregator& books);

}  // namespace heapmon

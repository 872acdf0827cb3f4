// What an inspection is told about the process. Its caller holds the Tracker, and has its signals blocked.
#pragma once

#include <span>

#include "core/host/address_space.h"
#include "core/track/tracker.h"

namespace heapmon::inspect {

struct InspectedProcess {
  Tracker& tracker;
  std::span<const Claim> own_memory;
  pid_t reader_tid;        // heapmon's own thread, or 0.
  bool knows_every_block;  // Nothing was inherited, cleared, lost, or allocated during a pause.
  bool may_fork;
  bool has_whole_run;  // Nothing was inherited, cleared or allocated during a pause.
};

inline bool add_finding(ProfileFile& profile, const format::Finding& finding) {
  const uint32_t before = profile.size<TableId::findings>();
  profile.append<TableId::findings>(finding);
  return profile.size<TableId::findings>() > before;
}

}  // namespace heapmon::inspect

#include "preload/inspect/survey.h"

#include <dlfcn.h>

#include "preload/inspect/program_mappings.h"
#include "preload/inspect/recording.h"

namespace heapmon::inspect {
namespace {

// A module's zeroed data has no file, and is often joined to the heap or to the mapping above.
void claim_modules(std::span<const Area> areas, LastingVector<Claim>& claims) {
  uintptr_t claimed_end = 0;
  for (const Area& area : areas) {
    dl_find_object module{};
    if (area.backing != Backing::file || area.start < claimed_end ||
        _dl_find_object(reinterpret_cast<void*>(area.start), &module) != 0) {
      continue;
    }
    claimed_end = (reinterpret_cast<uintptr_t>(module.dlfo_map_end) + kPageBytes - 1) / kPageBytes * kPageBytes;
    const auto own_code = reinterpret_cast<uintptr_t>(&claim_modules);
    const bool is_own = own_code >= area.start && own_code < claimed_end;
    claims.push_back({area.start, claimed_end, is_own ? Owner::heapmon : Owner::code});
  }
}

}  // namespace

bool Survey::take(std::span<const Claim> scratch) {
  if (!read_memory_map(folder_, areas_)) return false;
  ScratchVector<Claim> claims;
  claims.push_back({areas_.mapping_start(), areas_.mapping_end(), Owner::heapmon});
  for (const Claim& claim : scratch) claims.push_back(claim);
  claim_own_mappings(claims);
  claim_known_mappings(claims);
  claim_modules(areas_, claims);
  return !claims.has_failed() && divide_address_space(areas_, claims, memory_, pieces_);
}

}  // namespace heapmon::inspect

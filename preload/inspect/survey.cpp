#include "preload/inspect/survey.h"

#include "core/host/module_lookup.h"

namespace heapmon::inspect {
namespace {

// A module's zeroed data has no file, and is often joined to the heap or to the mapping above.
void claim_modules(std::span<const Area> areas, LastingVector<Claim>& claims) {
  uintptr_t claimed_end = 0;
  for (const Area& area : areas) {
    if (area.backing != Backing::file || area.start < claimed_end) continue;
    const FoundModule module = find_module(area.start);
    if (module.map == nullptr) continue;
    claimed_end = round_up(module.mapped.end, page_bytes());
    const auto own_code = reinterpret_cast<uintptr_t>(&claim_modules);
    const bool is_own = own_code >= area.start && own_code < claimed_end;
    claims.push_back({area.start, claimed_end, is_own ? MemoryOwner::heapmon : MemoryOwner::code});
  }
}

}  // namespace

bool Survey::take(const InspectedProcess& inspected, const MappingsLock& lock, std::span<const Claim> scratch) {
  MappingTable* table = lock.table();
  if (table == nullptr || !read_memory_map(kFolder, areas_)) return false;
  ScratchVector<Claim> claims;
  claims.push_back({areas_.mapping_start(), areas_.mapping_end(), MemoryOwner::heapmon});
  const auto own_claims = reinterpret_cast<uintptr_t>(inspected.own_memory.data());
  claims.push_back({own_claims, own_claims + inspected.own_memory.size_bytes(), MemoryOwner::heapmon});
  claims.push_back({table->mapping_start(), table->mapping_end(), MemoryOwner::heapmon});
  for (const Claim& claim : scratch) claims.push_back(claim);
  for (const Claim& claim : inspected.own_memory) claims.push_back(claim);
  table->for_each([&](const MappingTable::Range& range) {
    claims.push_back({range.start, range.end, range.payload.owner});
  });
  claim_modules(areas_, claims);
  return !claims.has_failed() && divide_address_space(areas_, claims, memory_, pieces_);
}

}  // namespace heapmon::inspect

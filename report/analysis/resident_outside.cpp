// The resident size of a running process. From here the program's mappings and those of an allocator other than
// glibc's look alike, and are shared out by what the profile says.
#include <sys/stat.h>

#include <algorithm>
#include <string>

#include "core/host/allocators.h"
#include "core/host/resident_size.h"
#include "report/analysis/large_blocks.h"
#include "report/analysis/resident.h"
#include "report/model/local_pid.h"
#include "report/support/proc.h"

namespace heapmon {
namespace {

// The pid may mean another process here, if the profile is from another namespace or machine.
bool maps_profile(std::span<const Area> areas, const Process& process) {
  struct stat status {};
  return stat(process.path.c_str(), &status) == 0 &&
         std::ranges::any_of(areas, [&](const Area& area) { return area.is_shared && area.inode == status.st_ino; });
}

// A module's claim includes its zeroed data, which has no file.
std::vector<Claim> claims_in(std::span<const Area> areas, const Profile& profile) {
  std::vector<Claim> claims;
  for (const Area& area : areas) {
    if (area.has_own_flags) claims.push_back({area.start, area.end, MemoryOwner::heapmon});
  }
  for (const Module& module : profile.modules) {
    const Area* first = area_at(areas, module.real_start);
    if (first == nullptr || first->backing != Backing::file || first->inode != module.inode) continue;
    const uint64_t real_end = module.real_start + (module.end - module.start);
    claims.push_back({module.real_start, round_up(real_end, page_bytes()), MemoryOwner::code});
  }
  return claims;
}

uint64_t live_bytes_of(const Profile& profile, Kind kind) {
  uint64_t bytes = 0;
  for (const Row& row : profile.rows) bytes += row.kind == kind ? static_cast<uint64_t>(row.figures.live_bytes) : 0;
  return bytes;
}

uint64_t glibc_overhead(const Profile& profile) {
  uint64_t bytes = 0;
  for (const Row& row : profile.rows) {
    const Figures& live = row.figures;
    if (row.kind != Kind::heap || live.live_allocations <= 0 || live.live_bytes <= 0) continue;
    bytes += overhead_of(static_cast<uint64_t>(live.live_allocations), static_cast<uint64_t>(live.live_bytes),
                         row.first_size, glibc_room_for);
  }
  return bytes;
}

// Shares out the memory whose owner does not show from outside, as far as the profile allows.
HeapFacts heap_facts(const Profile& profile, bool sees_glibc_heaps, ResidentByOwner& owned) {
  const Process& process = profile.processes.front();
  const bool knows_every_block = tracks_every_block(process.gaps, process.statistics);
  HeapFacts heap{.live_bytes = live_bytes_of(profile, Kind::heap),
                 .untouched_bytes = owned.untouched_in_large_blocks,
                 .inherited_bytes = process.inherited_bytes};
  const uint64_t mapped = live_bytes_of(profile, Kind::anonymous_mapping);
  // Mappings need not be resident, so only small ones can be taken at their size.
  if (sees_glibc_heaps || (knows_every_block && mapped <= owned[MemoryOwner::unknown] / 20)) {
    owned[MemoryOwner::program_mapping] += owned.take(MemoryOwner::unknown, mapped);
    if (!sees_glibc_heaps) owned[MemoryOwner::allocator] += owned.take(MemoryOwner::unknown, UINT64_MAX);
    if (knows_every_block) heap.overhead_bytes = glibc_overhead(profile);
  }
  return heap;
}

}  // namespace

void measure_running_process(Profile& profile) {
  Process& process = profile.processes.front();
  if (process.ending != Ending::running || profile.is_compact) return;
  const std::string folder = proc_folder(local_pid(process));
  ScratchVector<Area> areas;
  if (!read_memory_map(folder, areas) || !maps_profile(areas, process)) return;
  const ProcessMemory memory(folder);
  std::vector<Claim> claims = claims_in(areas, profile);
  ScratchVector<Piece> pieces;
  if (!divide_address_space(areas, claims, memory, pieces)) return;
  ResidentByOwner owned = resident_by_owner(pieces, memory);
  const auto blocks = read_large_blocks(process, memory);
  const bool is_glibc = process.allocator == kGlibcAllocator.name && memory.can_read();
  const auto is_unrecognised = [&](const LargeBlock& block) {
    return is_unrecognised_chunk(pieces, block.address, block.size, memory);
  };
  if (is_glibc && blocks && std::ranges::any_of(*blocks, is_unrecognised)) process.gaps |= format::kGapUnknownLayout;
  HeapFacts heap = heap_facts(profile, is_glibc && (process.gaps & format::kGapUnknownLayout) == 0, owned);
  if (blocks) {
    const auto for_each_block = [&](const auto& visit) {
      for (const LargeBlock& block : *blocks) visit(block.address, block.size, block.weight);
    };
    heap.untouched_bytes = untouched_bytes(for_each_block, areas, memory);
  }
  process.resident = divide_resident_size(folder, areas, owned, heap);
  process.resident.time_ms = process.end_ms;
  process.resident.from_outside = 1;
}

}  // namespace heapmon

// The resident size of a running process. From here the program's mappings and those of an allocator other than
// glibc's look alike, and are shared out by what the profile says.
#include <sys/stat.h>

#include <algorithm>
#include <string>

#include "core/host/address_space.h"
#include "report/analysis/resident.h"
#include "report/model/local_pid.h"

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
    claims.push_back({module.real_start, round_up(real_end, kPageBytes), MemoryOwner::code});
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

// What is left in `owned` as unknown stays unexplained.
void divide_heap(const Profile& profile, bool sees_glibc_heaps, ResidentByOwner& owned, format::Resident& resident) {
  const Process& process = profile.processes.front();
  constexpr uint32_t kUntracked = format::kGapPaused | format::kGapCleared | format::kGapAttached;
  const bool knows_every_block = (process.gaps & kUntracked) == 0;
  const uint64_t mapped = live_bytes_of(profile, Kind::anonymous_mapping);
  // Mappings need not be resident, so only small ones can be taken at their size.
  if (sees_glibc_heaps || (knows_every_block && mapped <= owned[MemoryOwner::unknown] / 20)) {
    resident.program_mappings = owned.take(MemoryOwner::unknown, mapped);
    if (!sees_glibc_heaps) owned[MemoryOwner::allocator] += owned.take(MemoryOwner::unknown, UINT64_MAX);
    resident.allocator_known = knows_every_block ? 1 : 0;
  }
  uint64_t live = live_bytes_of(profile, Kind::heap);
  resident.untouched_heap = std::min(live, owned.untouched_in_large_blocks);
  live -= resident.untouched_heap;
  for (const MemoryOwner owner : {MemoryOwner::large_block, MemoryOwner::allocator, MemoryOwner::unknown}) {
    resident.live_heap += owned.take(owner, live - resident.live_heap);
  }
  if (resident.allocator_known != 0) {
    resident.allocator_overhead = owned.take(MemoryOwner::allocator, glibc_overhead(profile));
    resident.allocator_free = owned.take(MemoryOwner::allocator, UINT64_MAX);
  }
  resident.allocator_overhead += owned[MemoryOwner::allocator] + owned[MemoryOwner::large_block];
}

}  // namespace

void measure_running_process(Profile& profile) {
  Process& process = profile.processes.front();
  if (process.ending != Ending::running || profile.is_compact) return;
  const std::string folder = "/proc/" + std::to_string(local_pid(process));
  ScratchVector<Area> areas;
  if (!read_memory_map(folder, areas) || !maps_profile(areas, process)) return;
  const ProcessMemory memory(folder);
  std::vector<Claim> claims = claims_in(areas, profile);
  ScratchVector<Piece> pieces;
  if (!divide_address_space(areas, claims, memory, pieces)) return;
  ResidentByOwner owned = resident_by_owner(pieces, memory);

  format::Resident resident{};
  resident.time_ms = process.end_ms;
  resident.from_outside = 1;
  for (const Area& area : areas) resident.total += area.resident;
  resident.peak = std::max(resident.total, peak_resident_bytes(folder));
  resident.thread_stacks = owned[MemoryOwner::stack];
  resident.code_and_files = owned[MemoryOwner::code];
  resident.program_files = owned[MemoryOwner::program_file];
  resident.heapmon = owned[MemoryOwner::heapmon];
  divide_heap(profile, process.allocator == "glibc" && memory.can_read(), owned, resident);
  process.resident = resident;
}

}  // namespace heapmon

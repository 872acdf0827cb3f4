// The resident size of a running process, which only it can place exactly: heapmon's own mappings, the program's and
// those of an allocator other than glibc's all look alike from here, and are shared out by what the profile says.
#include <sys/stat.h>

#include <algorithm>
#include <string>

#include "core/base/address_space.h"
#include "report/analysis/resident.h"

namespace heapmon {
namespace {

// The pid may mean another process here, if the profile is from another namespace or machine.
bool maps_profile(std::span<const Area> areas, const Process& process) {
  struct stat status {};
  return stat(process.path.c_str(), &status) == 0 &&
         std::ranges::any_of(areas, [&](const Area& area) { return area.is_shared && area.inode == status.st_ino; });
}

// They include the zeroed data, which has no file.
std::vector<Claim> module_claims(const Profile& profile, std::span<const Area> areas) {
  std::vector<Claim> claims;
  for (const Module& module : profile.modules) {
    const Area* first = area_at(areas, module.start);
    if (first == nullptr || first->backing != Backing::file || first->inode != module.inode) continue;
    claims.push_back({module.start, (module.end + kPageBytes - 1) / kPageBytes * kPageBytes, MemoryOwner::code});
  }
  return claims;
}

uint64_t live_bytes_of(const Profile& profile, Kind kind) {
  uint64_t bytes = 0;
  for (const Row& row : profile.rows) bytes += row.kind == kind ? static_cast<uint64_t>(row.figures.live_bytes) : 0;
  return bytes;
}

uint64_t take(uint64_t& from, uint64_t wanted) {
  const uint64_t taken = std::min(from, wanted);
  from -= taken;
  return taken;
}

}  // namespace

void measure_running_process(Profile& profile) {
  Process& process = profile.processes.front();
  if (process.ending != Ending::running || profile.is_compact) return;
  const std::string folder = "/proc/" + std::to_string(process.pid);
  ScratchVector<Area> areas;
  if (!read_memory_map(folder, areas) || !maps_profile(areas, process)) return;
  const ProcessMemory memory(folder);
  std::vector<Claim> claims = module_claims(profile, areas);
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

  uint64_t live = live_bytes_of(profile, Kind::heap);
  resident.untouched_heap = take(live, owned.untouched_in_large_blocks);
  uint64_t heap = owned[MemoryOwner::allocator] + owned[MemoryOwner::large_block];
  const bool sees_whole_heap = process.allocator == "glibc" && memory.can_read();
  resident.live_heap = take(heap, live);
  if (!sees_whole_heap) resident.live_heap += take(owned[MemoryOwner::unknown], live - resident.live_heap);
  constexpr uint32_t kUntracked = format::kGapPaused | format::kGapCleared | format::kGapAttached;
  if (sees_whole_heap && (process.gaps & kUntracked) == 0) {
    resident.allocator_known = 1;
    resident.allocator_free = heap;
    resident.heapmon += take(owned[MemoryOwner::unknown], process.statistics[format::Statistic::own_memory_bytes]);
    resident.program_mappings = take(owned[MemoryOwner::unknown], live_bytes_of(profile, Kind::anonymous_mapping));
  }
  process.resident = resident;
}

}  // namespace heapmon

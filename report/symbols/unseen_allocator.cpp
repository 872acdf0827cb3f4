#include "report/symbols/unseen_allocator.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "report/symbols/elf_file.h"

namespace heapmon::symbols {
namespace {

// The allocators map at least this much at a time. Python's own arenas are smaller, and its file has mimalloc in it.
constexpr uint64_t kLeastAllocatorMapping = uint64_t{2} << 20;
constexpr size_t kDeepestMappingCall = 4;

bool has_text(const ElfFile& file, std::string_view text) {
  return std::ranges::any_of(file.sections(), [&](const ElfFile::Section& section) {
    const auto bytes = section.name == ".rodata" ? file.bytes_at(section.header.sh_addr) : std::span<const uint8_t>();
    return !bytes.empty() && memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
  });
}

// As far as its stack and size tell.
bool may_be_made_by(const KnownAllocator& allocator, const Profile& profile, const Row& row) {
  Node node = profile.nodes[row.node];
  if (profile.addresses[node.address].frame_count == 0) return row.first_size >= kLeastAllocatorMapping;
  for (size_t depth = 0; depth < kDeepestMappingCall; ++depth, node = profile.nodes[node.parent]) {
    const auto is_its = [&](const Frame& frame) { return is_frame_of(allocator, profile, frame); };
    if (std::ranges::any_of(profile.frames_of(profile.addresses[node.address]), is_its)) return true;
  }
  return false;
}

}  // namespace

bool is_frame_of(const KnownAllocator& allocator, const Profile& profile, const Frame& frame) {
  return is_internal_to(allocator, profile.strings[frame.function]) ||
         is_internal_to(allocator, profile.strings[frame.linkage_name]);
}

void find_unseen_allocator(Profile& profile, ProfileModules& modules) {
  if (profile.processes.size() != 1) return;
  Process& process = profile.processes.front();
  for (const KnownAllocator& allocator : kKnownAllocators) {
    // One that is counted maps a little before the hooks can tell that it is the allocator that asks.
    if (allocator.own_text.empty() || process.allocator == allocator.name) continue;
    std::map<ModuleId, Figures> mapped;
    for (const Row& row : profile.rows) {
      if (row.kind != format::Kind::anonymous_mapping || !may_be_made_by(allocator, profile, row)) continue;
      mapped[profile.addresses[profile.nodes[row.node].address].module] += row.figures;
    }
    for (const auto& [module, figures] : mapped) {
      const auto bytes = static_cast<uint64_t>(std::max(figures.live_bytes, figures.bytes_at_peak));
      const ElfFile* file = module != 0 && bytes > process.unseen.mapped_bytes ? modules.of(module).binary() : nullptr;
      if (file == nullptr || !has_text(*file, allocator.own_text)) continue;
      process.unseen = {std::string(allocator.name), std::string(profile.strings[profile.modules[module].name]), bytes};
    }
  }
}

}  // namespace heapmon::symbols

#include "report/symbols/unseen_allocator.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "report/symbols/debug_info.h"
#include "report/symbols/elf_file.h"
#include "report/symbols/symbol_table.h"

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

// Whether the compiler has copied the function into one that is no part of the allocator.
bool is_inlined_into_program(DebugInfo& info, const Die& function) {
  struct Search {
    DebugInfo& info;
    bool is_found;
  } search{info, false};
  const auto visit = [](Dwarf_Die* copy, void* context) -> int {
    Search& it = *static_cast<Search*>(context);
    Die(*copy).for_each_range([&](uint64_t start, uint64_t /*end*/) {
      const std::string_view host = it.info.function_at(start).name();
      it.is_found |=
          !host.starts_with("operator ") && std::ranges::count(kStandardFunctions, host, &AllocatorFunction::name) == 0;
    });
    return DWARF_CB_OK;
  };
  if (const Die origin = function.reference(DW_AT_abstract_origin))
    dwarf_func_inline_instances(origin.raw(), visit, &search);
  return search.is_found;
}

// The library cannot tell this of an allocator that it does not know. Without debug information, the only sign is that
// the executable never seemed to call its own malloc.
bool is_own_allocator_inlined(const Profile& profile, ProfileModules& modules) {
  const auto program =
      static_cast<ModuleId>(std::ranges::find(profile.modules, true, &Module::is_program) - profile.modules.begin());
  if (program == profile.modules.size()) return false;
  const ModuleSymbols& symbols = modules.of(program);
  if (DebugInfo* info = symbols.debug_info()) {
    return std::ranges::any_of(std::array{"malloc", "calloc", "realloc", "free"}, [&](const char* name) {
      const SymbolTable::Symbol* symbol = symbols.symbol_table().named(name);
      return symbol != nullptr && is_inlined_into_program(*info, info->function_at(symbol->start));
    });
  }
  const Process& process = profile.processes.front();
  return process.ending == Ending::exited && std::ranges::none_of(profile.rows, [&](const Row& row) {
           return row.kind == format::Kind::heap &&
                  profile.addresses[profile.nodes[row.node].address].module == program;
         });
}

}  // namespace

bool is_frame_of(const KnownAllocator& allocator, const Profile& profile, const Frame& frame) {
  return is_internal_to(allocator, profile.strings[frame.function]) ||
         is_internal_to(allocator, profile.strings[frame.linkage_name]);
}

void find_unseen_allocator(Profile& profile, ProfileModules& modules) {
  if (profile.processes.size() != 1) return;
  Process& process = profile.processes.front();
  if (process.allocator == kUnknownAllocatorInProgram && is_own_allocator_inlined(profile, modules))
    process.gaps |= format::kGapUnhookedCalls;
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

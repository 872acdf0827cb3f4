#include "core/unwind/module_frames.h"

#include <algorithm>
#include <utility>

#include "core/host/module_file.h"
#include "core/os/own_descriptors.h"

namespace heapmon {
namespace {

// Calls `visit(address, code)` for each description in the section. `is_sized` if its end is known: otherwise the
// first empty entry ends it.
template <class Visit>
void for_each_description(UnwindTables section, bool is_sized, Visit visit) {
  for (uintptr_t at = section.readable.start; section.readable.contains(at);) {
    const AddressRange entry = entry_at(section.readable, at);
    if (entry.end == 0 || (is_terminator(entry) && !is_sized)) return;
    if (const AddressRange code = described_code(section.with_description(at)); code.start != code.end) visit(at, code);
    at = entry.end;
  }
}

// From where the header says that .eh_frame starts, to its terminator.
AddressRange section_from_header(const link_map* map, const UnwindTables& loaded) {
  const uintptr_t start = start_of_eh_frame(loaded);
  UnwindTables section{{start, std::max(start, segment_at(map, start, PF_R).end)}, 0};
  uintptr_t end = start;
  for_each_description(section, false, [&](uintptr_t at, AddressRange) { end = entry_at(section.readable, at).end; });
  return {start, end};
}

}  // namespace

AddressRange segment_at(const link_map* map, uintptr_t address, uint32_t flags) {
  for (const ElfW(Phdr) & segment : LoadedObject(map).segments()) {
    const AddressRange range{map->l_addr + segment.p_vaddr, map->l_addr + segment.p_vaddr + segment.p_memsz};
    if (segment.p_type == PT_LOAD && (segment.p_flags & flags) == flags && range.contains(address)) return range;
  }
  return {};
}

void ModuleFrames::read(uint16_t module, const link_map* map, const UnwindTables& loaded, const char* path) {
  AddressRange eh_frame{};
  const auto read_file = [&] {
    const ModuleFile file(map, path);
    if (const ElfW(Shdr)* section = file.section(".eh_frame")) {
      const uintptr_t start = map->l_addr + section->sh_addr;
      const AddressRange segment = segment_at(map, start, PF_R);
      if (segment.end != 0) eh_frame = {start, start + std::min(section->sh_size, segment.end - start)};
    }
    const ElfW(Shdr)* section = file.section(".debug_frame");
    if (section == nullptr || section->sh_type == SHT_NOBITS || (section->sh_flags & SHF_COMPRESSED) != 0) return;
    const std::span<const uint8_t> bytes = file.array_at<uint8_t>(section->sh_offset, section->sh_size);
    const auto start = reinterpret_cast<uintptr_t>(bytes.data());
    add_index(module, map,
              {.readable = {start, start + bytes.size()}, .header = 0, .is_debug_frame = true, .bias = map->l_addr});
  };
  if (path != nullptr) without_racing_for_descriptors(read_file);
  if (has_search_table(loaded)) return;
  add_index(module, map, {eh_frame.end != 0 ? eh_frame : section_from_header(map, loaded), 0});
}

void ModuleFrames::add_index(uint16_t module, const link_map* map, UnwindTables section) {
  const AddressRange extent = LoadedObject(map).extent();
  const size_t section_bytes = section.readable.end - section.readable.start;
  if (section_bytes > UINT32_MAX || extent.end - extent.start > UINT32_MAX) return;
  size_t count = 0;
  for_each_description(section, true, [&](uintptr_t, AddressRange) { ++count; });
  if (count == 0) return;
  const size_t copied_bytes = section.is_debug_frame ? section_bytes : 0;
  auto* index = static_cast<Index*>(memory_->map(sizeof(Index) + count * sizeof(Entry) + copied_bytes));
  if (index == nullptr) return;
  auto* entries = reinterpret_cast<Entry*>(index + 1);
  if (section.is_debug_frame) {
    std::memcpy(entries + count, reinterpret_cast<const void*>(section.readable.start), copied_bytes);
    section.readable.start = reinterpret_cast<uintptr_t>(entries + count);
    section.readable.end = section.readable.start + copied_bytes;
  }
  size_t used = 0;
  for_each_description(section, true, [&](uintptr_t at, AddressRange code) {
    // The linker leaves the descriptions of discarded functions at address 0, where a module has its header.
    if (used == count || !extent.contains(code.start) || code.start - extent.start < sizeof(ElfW(Ehdr))) return;
    entries[used++] = {static_cast<uint32_t>(code.start - extent.start),
                       static_cast<uint32_t>(at - section.readable.start)};
  });
  *index = {first_, module, extent.start, section, {entries, used}};
  std::ranges::sort(index->entries, {}, &Entry::code);
  first_ = index;
}

void ModuleFrames::forget(uint16_t module) {
  for (Index** link = &first_; *link != nullptr;) {
    if ((*link)->module == module) {
      memory_->unmap(std::exchange(*link, (*link)->next));
    } else {
      link = &(*link)->next;
    }
  }
}

UnwindTables ModuleFrames::find(uint16_t module, uintptr_t pc) const {
  for (const Index* index = first_; index != nullptr; index = index->next) {
    if (index->module != module) continue;
    const auto after = std::ranges::upper_bound(index->entries, pc - index->module_start, {}, &Entry::code);
    if (after == index->entries.begin()) continue;
    const UnwindTables tables = index->section.with_description(index->section.readable.start + after[-1].description);
    if (described_code(tables).contains(pc)) return tables;
  }
  return {};
}

}  // namespace heapmon

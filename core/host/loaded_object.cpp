#include "core/host/loaded_object.h"

#include <sys/auxv.h>

#include <algorithm>
#include <cstring>

#include "core/os/system.h"

namespace heapmon {
namespace {

// Without libc's string functions: a sanitizer's versions start it up, and it calls malloc, which is being looked for.
bool is_named(const char* text, std::string_view name) {
  for (const char letter : name) {
    if (*text++ != letter) return false;
  }
  return *text == '\0';
}

struct GnuHashTable {
  explicit GnuHashTable(const uint32_t* table)
      : buckets(table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof(uint32_t)), table[0]), first_hashed(table[1]) {}

  // A symbol's hash. The lowest bit says that its chain ends there.
  [[nodiscard]] uint32_t listed(uint32_t index) const { return buckets.data()[buckets.size() + index - first_hashed]; }

  std::span<const uint32_t> buckets;
  uint32_t first_hashed;
};

template <class Visit>
void for_each_gnu_candidate(const uint32_t* table, std::string_view name, Visit visit) {
  uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
  // Every process looks for a thousand names as it starts, and the table's Bloom filter rules out most of them.
  constexpr uint32_t kBits = 8 * sizeof(ElfW(Addr));
  const ElfW(Addr) filter = reinterpret_cast<const ElfW(Addr)*>(table + 4)[hash / kBits & (table[2] - 1)];
  if ((filter >> hash % kBits & filter >> (hash >> table[3]) % kBits & 1U) == 0) return;
  const GnuHashTable hashes(table);
  const auto bucket_count = static_cast<uint32_t>(hashes.buckets.size());
  for (uint32_t index = bucket_count != 0 ? hashes.buckets[hash % bucket_count] : 0; index != 0; ++index) {
    const uint32_t listed = hashes.listed(index);
    if ((listed | 1U) == (hash | 1U)) visit(index);
    if ((listed & 1U) != 0) break;
  }
}

template <class Visit>
void for_each_sysv_candidate(const uint32_t* table, std::string_view name, Visit visit) {
  uint32_t hash = 0;
  for (const char letter : name) {
    hash = (hash << 4) + static_cast<unsigned char>(letter);
    hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
  }
  const uint32_t* chains = table + 2 + table[0];
  for (uint32_t index = table[0] != 0 ? table[2 + hash % table[0]] : 0; index != 0; index = chains[index]) visit(index);
}

}  // namespace

std::span<const ElfW(Phdr)> LoadedObject::segments() const {
  // The program's segments may lie apart, and then the loader does not say where its header is.
  if (map_ == first()) return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  const FoundModule found = find_module(reinterpret_cast<uintptr_t>(map_->l_ld));
  const uintptr_t start = found.map != nullptr && !is_loader(map_) ? found.mapped.start : map_->l_addr;
  const auto* header = reinterpret_cast<const ElfW(Ehdr)*>(start);
  if (!is_readable(start) || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return {};
  const uintptr_t list = start + header->e_phoff;
  if (!is_readable(list) || !is_readable(list + header->e_phnum * sizeof(ElfW(Phdr)) - sizeof(uint64_t))) return {};
  return {reinterpret_cast<const ElfW(Phdr)*>(list), header->e_phnum};
}

AddressRange LoadedObject::extent() const {
  AddressRange range{UINTPTR_MAX, 0};
  for (const ElfW(Phdr) & segment : segments()) {
    if (segment.p_type != PT_LOAD) continue;
    range.start = std::min(range.start, map_->l_addr + segment.p_vaddr);
    range.end = std::max(range.end, map_->l_addr + segment.p_vaddr + segment.p_memsz);
  }
  return range.end != 0 ? range : AddressRange{};
}

std::span<const uint8_t> LoadedObject::build_id() const {
  for (const ElfW(Phdr) & segment : segments()) {
    uintptr_t at = map_->l_addr + segment.p_vaddr;
    if (segment.p_type != PT_NOTE || !is_readable(at)) continue;
    const size_t alignment = segment.p_align == 8 ? 8 : 4;
    for (const uintptr_t end = at + segment.p_memsz; at + sizeof(ElfW(Nhdr)) <= end;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(at);
      const uintptr_t contents = at + round_up(sizeof *note + note->n_namesz, alignment);
      if (contents + note->n_descsz > end) break;
      if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == 4 && std::memcmp(note + 1, "GNU", 4) == 0) {
        return {reinterpret_cast<const uint8_t*>(contents), note->n_descsz};
      }
      at = contents + round_up(note->n_descsz, alignment);
    }
  }
  return {};
}

bool LoadedObject::needs(std::string_view library) const {
  for (const ElfW(Dyn)* entry = map_->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && is_named(table<char>(DT_STRTAB) + entry->d_un.d_val, library)) return true;
  }
  return false;
}

uintptr_t LoadedObject::dynamic_value(ElfW(Sxword) tag) const {
  for (const ElfW(Dyn)* entry = map_->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

ElfW(Sym) * LoadedObject::symbol(std::string_view name, SymbolVersion version) const {
  ElfW(Sym)* best = nullptr;
  const auto consider = [&](uint32_t index) {
    ElfW(Sym)& candidate = table<ElfW(Sym)>(DT_SYMTAB)[index];
    if (candidate.st_shndx == SHN_UNDEF || !is_named(table<char>(DT_STRTAB) + candidate.st_name, name)) return;
    const auto* versions = table<const ElfW(Half)>(DT_VERSYM);
    const bool is_old_version = versions != nullptr && (versions[index] & 0x8000U) != 0;
    if (best == nullptr || is_old_version == (version == SymbolVersion::old)) best = &candidate;
  };
  if (const auto* hashes = table<const uint32_t>(DT_GNU_HASH)) {
    for_each_gnu_candidate(hashes, name, consider);
  } else if (const auto* old_hashes = table<const uint32_t>(DT_HASH)) {
    for_each_sysv_candidate(old_hashes, name, consider);
  }
  return best;
}

// Only the hash table tells how many there are: in GNU's, the last chain ends with the last symbol.
std::span<const ElfW(Sym)> LoadedObject::symbols() const {
  uint32_t count = 0;
  if (const auto* gnu = table<const uint32_t>(DT_GNU_HASH)) {
    const GnuHashTable hashes(gnu);
    for (const uint32_t first : hashes.buckets) count = std::max(count, first);
    while (count != 0 && (hashes.listed(count++) & 1U) == 0) {
    }
  } else if (const auto* old_hashes = table<const uint32_t>(DT_HASH)) {
    count = old_hashes[1];
  }
  return {table<const ElfW(Sym)>(DT_SYMTAB), count};
}

std::span<const ElfW(Sym)> LoadedObject::undefined_symbols() const {
  const auto* gnu = table<const uint32_t>(DT_GNU_HASH);
  return gnu != nullptr ? std::span(table<const ElfW(Sym)>(DT_SYMTAB), GnuHashTable(gnu).first_hashed) : symbols();
}

void* LoadedObject::address_of(std::string_view name, SymbolVersion version) const {
  const ElfW(Sym)* found = symbol(name, version);
  if (found == nullptr) return nullptr;
  void* address = reinterpret_cast<void*>(map_->l_addr + found->st_value);
  return ELF64_ST_TYPE(found->st_info) == STT_GNU_IFUNC ? reinterpret_cast<void* (*)()>(address)() : address;
}

bool LoadedObject::is_import(const ElfW(Rela) & relocation) {
  return stores_symbol_address(ELF64_R_TYPE(relocation.r_info)) && ELF64_R_SYM(relocation.r_info) != 0;
}

std::span<const ElfW(Rela)> LoadedObject::relocations_in(ElfW(Sxword) start_tag, ElfW(Sxword) size_tag) const {
  return {table<const ElfW(Rela)>(start_tag), dynamic_value(size_tag) / sizeof(ElfW(Rela))};
}

// The linker puts those that name no symbol first, and they are most.
std::span<const ElfW(Rela)> LoadedObject::symbolic_relocations() const {
  const std::span<const ElfW(Rela)> all = relocations_in(DT_RELA, DT_RELASZ);
  return all.subspan(std::min(dynamic_value(DT_RELACOUNT), all.size()));
}

const link_map* find_definer(const link_map* map, std::string_view name) {
  while (map != nullptr && LoadedObject(map).symbol(name) == nullptr) map = map->l_next;
  return map;
}

void* find_definition(const link_map* map, std::string_view name) {
  map = find_definer(map, name);
  return map != nullptr ? LoadedObject(map).address_of(name) : nullptr;
}

}  // namespace heapmon

// Reads a module that the dynamic loader has mapped. It stands in for dlsym and dl_iterate_phdr, which allocate and
// take the loader's lock. Any thread may call; nothing blocks. The caller sees to it that the module stays loaded.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "core/host/module_lookup.h"
#include "core/os/environment.h"

namespace heapmon {

// The least range that holds both. An empty one adds nothing.
inline AddressRange span_of_both(AddressRange one, AddressRange other) {
  if (one.start == one.end || other.start == other.end) return one.start == one.end ? other : one;
  return {one.start < other.start ? one.start : other.start, one.end > other.end ? one.end : other.end};
}

enum class SymbolVersion : uint8_t { current, old };

class LoadedObject {
 public:
  explicit LoadedObject(const link_map* map) : map_(map) {}

  static const link_map* first() { return first_module(); }
  // Calls `visit(module)` for the modules of every namespace, in the loader's order.
  template <class Visit>
  static void for_each_module(Visit visit) {
    for (unsigned index = 0; index < kMostNamespaces; ++index) {
      for (const link_map* map = first_in_namespace(index); map != nullptr; map = map->l_next) visit(map);
    }
  }
  static const link_map* containing(const void* address) {
    return find_module(reinterpret_cast<uintptr_t>(address)).map;
  }

  [[nodiscard]] std::span<const ElfW(Phdr)> segments() const;
  [[nodiscard]] AddressRange extent() const;
  [[nodiscard]] std::span<const uint8_t> build_id() const;
  [[nodiscard]] bool needs(std::string_view library) const;  // Directly, by that name.

  // This module's own definition of a dynamic symbol, in that version if there is a choice. Null if none.
  [[nodiscard]] ElfW(Sym) * symbol(std::string_view name, SymbolVersion version = SymbolVersion::current) const;
  // As symbol(), with an indirect function resolved.
  [[nodiscard]] void* address_of(std::string_view name, SymbolVersion version = SymbolVersion::current) const;

  [[nodiscard]] std::span<const ElfW(Sym)> symbols() const;
  [[nodiscard]] std::span<const ElfW(Sym)> undefined_symbols() const;  // It may include others.
  [[nodiscard]] const char* name_of(const ElfW(Sym) & symbol) const { return table<char>(DT_STRTAB) + symbol.st_name; }

  // Calls `visit(name, word)` for each word that the loader fills with a named symbol's address.
  template <class Visit>
  void for_each_import(Visit visit) const {
    const auto* symbols = table<ElfW(Sym)>(DT_SYMTAB);
    const auto* names = table<char>(DT_STRTAB);
    for (const auto relocations : {symbolic_relocations(), relocations_in(DT_JMPREL, DT_PLTRELSZ)}) {
      for (const ElfW(Rela) & relocation : relocations) {
        if (!is_import(relocation)) continue;
        visit(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name,
              reinterpret_cast<void**>(map_->l_addr + relocation.r_offset));
      }
    }
  }

 private:
  static bool is_import(const ElfW(Rela) & relocation);
  [[nodiscard]] uintptr_t dynamic_value(ElfW(Sxword) tag) const;
  [[nodiscard]] std::span<const ElfW(Rela)> relocations_in(ElfW(Sxword) start_tag, ElfW(Sxword) size_tag) const;
  [[nodiscard]] std::span<const ElfW(Rela)> symbolic_relocations() const;

  template <class T>
  [[nodiscard]] T* table(ElfW(Sxword) tag) const {
    // The loader adds the bias in place, unless the dynamic section is read-only, as the vDSO's is.
    const uintptr_t value = dynamic_value(tag);
    return reinterpret_cast<T*>(value != 0 && value < map_->l_addr ? value + map_->l_addr : value);
  }

  const link_map* map_;
};

// The first module, from `map` on, that defines the symbol. Null if none.
const link_map* find_definer(const link_map* map, std::string_view name);
// The address of that definition.
void* find_definition(const link_map* map, std::string_view name);

}  // namespace heapmon

#include "preload/bind/redirect.h"

#include <sys/mman.h>

#include "core/base/atomic.h"
#include "core/os/system.h"
#include "preload/bind/real.h"

namespace heapmon {
namespace {

int protection_of(const link_map* map, uintptr_t page) {
  int protection = 0;
  for (const ElfW(Phdr) & segment : LoadedObject(map).segments()) {
    const uintptr_t start = (map->l_addr + segment.p_vaddr) / page_bytes() * page_bytes();
    const uintptr_t end = map->l_addr + segment.p_vaddr + segment.p_memsz;
    // The loader protects only the whole pages of this segment.
    if (segment.p_type == PT_GNU_RELRO && start <= page && page + page_bytes() <= end) return PROT_READ;
    if (segment.p_type != PT_LOAD || page < start || page >= end) continue;
    protection =
        PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) | ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  }
  return protection;
}

template <class Word>
bool overwrite(const link_map* map, Word& word, std::type_identity_t<Word> value) {
  const uintptr_t page = reinterpret_cast<uintptr_t>(&word) / page_bytes() * page_bytes();
  const int protection = protection_of(map, page);
  const bool is_protected = (protection & PROT_WRITE) == 0;
  if (protection == 0) return false;
  if (is_protected && system_call(SYS_mprotect, page, page_bytes(), protection | PROT_WRITE) != 0) return false;
  store_release(word, value);
  if (is_protected) system_call(SYS_mprotect, page, page_bytes(), protection);
  return true;
}

bool redirect_symbols(const link_map* map, std::span<const Redirection> redirections) {
  bool is_complete = true;
  for (const Redirection& redirection : redirections) {
    ElfW(Sym)* symbol = LoadedObject(map).symbol(redirection.name);
    if (symbol == nullptr || map->l_addr + symbol->st_value != reinterpret_cast<uintptr_t>(redirection.from)) continue;
    is_complete &= overwrite(map, symbol->st_value, reinterpret_cast<uintptr_t>(redirection.to) - map->l_addr);
  }
  return is_complete;
}

bool redirect_imports(const link_map* map, std::span<const Redirection> redirections) {
  bool is_complete = true;
  LoadedObject(map).for_each_import([&](const char* name, void** word) {
    for (const Redirection& redirection : redirections) {
      if (*word == redirection.from && redirection.name == name) is_complete &= overwrite(map, *word, redirection.to);
    }
  });
  return is_complete;
}

// The loader keeps its own pointers to malloc and free among its read-only data, with no relocation to find them by.
bool redirect_loader(const link_map* map, std::span<const Redirection> redirections) {
  bool is_complete = true;
  for (const ElfW(Phdr) & segment : LoadedObject(map).segments()) {
    if (segment.p_type != PT_GNU_RELRO) continue;
    auto* words = reinterpret_cast<void**>(round_up(map->l_addr + segment.p_vaddr, sizeof(void*)));
    for (void*& word : std::span(words, segment.p_memsz / sizeof(void*))) {
      for (const Redirection& redirection : redirections) {
        if (word == redirection.from) is_complete &= overwrite(map, word, redirection.to);
      }
    }
  }
  return is_complete;
}

}  // namespace

bool redirect(std::span<const Redirection> redirections) {
  bool is_complete = true;
  for (const link_map* map = LoadedObject::first(); map != nullptr; map = map->l_next) {
    if (map != real.own_module) is_complete &= redirect_symbols(map, redirections);
  }
  for (const link_map* map = LoadedObject::first(); map != nullptr; map = map->l_next) {
    if (map != real.own_module) is_complete &= redirect_imports(map, redirections);
    if (reinterpret_cast<uintptr_t>(map->l_ld) - real.loader_start < real.loader_bytes) {
      is_complete &= redirect_loader(map, redirections);
    }
  }
  return is_complete;
}

void hide_export(std::string_view name) {
  if (ElfW(Sym)* symbol = LoadedObject(real.own_module).symbol(name)) overwrite(real.own_module, symbol->st_value, 0);
}

}  // namespace heapmon

#include "preload/bind/redirect.h"

#include <sys/mman.h>

#include <algorithm>

#include "core/base/atomic.h"
#include "core/os/sandbox.h"
#include "core/os/system.h"
#include "preload/bind/real.h"

namespace heapmon {
namespace {

// Writes to a module's memory. It keeps a stretch writable until it needs another, since most words lie close together.
class ModuleWriter {
 public:
  explicit ModuleWriter(const link_map* map) : map_(map) {}
  ~ModuleWriter() { close(); }
  ModuleWriter(const ModuleWriter&) = delete;
  ModuleWriter& operator=(const ModuleWriter&) = delete;

  template <class Word>
  bool write(Word& word, std::type_identity_t<Word> value) {
    const auto address = reinterpret_cast<uintptr_t>(&word);
    if (!open_.contains(address) && !open_around(address)) return false;
    store_release(word, value);
    return true;
  }

 private:
  static constexpr uintptr_t kReach = 128 << 10;

  bool open_around(uintptr_t address) {
    close();
    const uintptr_t page = address / page_bytes() * page_bytes();
    AddressRange pages{};
    for (const ElfW(Phdr) & segment : LoadedObject(map_).segments()) {
      const uintptr_t start = (map_->l_addr + segment.p_vaddr) / page_bytes() * page_bytes();
      const uintptr_t end = map_->l_addr + segment.p_vaddr + segment.p_memsz;
      // The loader protects only the whole pages of this segment.
      if (const AddressRange whole{start, end / page_bytes() * page_bytes()};
          segment.p_type == PT_GNU_RELRO && whole.contains(page)) {
        pages = whole;
        protection_ = PROT_READ;
        break;
      }
      if (segment.p_type != PT_LOAD || page < start || page >= end) continue;
      protection_ = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                    ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
      // A writable segment may begin with pages that the loader has protected.
      pages =
          is_protected() ? AddressRange{start, round_up(end, page_bytes())} : AddressRange{page, page + page_bytes()};
    }
    if (pages.end == 0 || ((protection_ & PROT_EXEC) != 0 && !may_ask_to_change_code())) return false;
    pages = {std::max(pages.start, page - std::min(page, kReach)), std::min(pages.end, page + kReach)};
    if (is_protected() &&
        system_call(SYS_mprotect, pages.start, pages.end - pages.start, protection_ | PROT_WRITE) != 0)
      return false;
    open_ = pages;
    return true;
  }

  void close() {
    if (open_.end != 0 && is_protected()) system_call(SYS_mprotect, open_.start, open_.end - open_.start, protection_);
    open_ = {};
  }

  [[nodiscard]] bool is_protected() const { return (protection_ & PROT_WRITE) == 0; }

  const link_map* map_;
  AddressRange open_{};
  int protection_ = 0;
};

bool redirect_symbols(const link_map* map, std::span<const Redirection> redirections) {
  ModuleWriter writer(map);
  bool is_complete = true;
  for (const Redirection& redirection : redirections) {
    ElfW(Sym)* symbol = redirection.definer == map ? LoadedObject(map).symbol(redirection.name) : nullptr;
    if (symbol == nullptr || map->l_addr + symbol->st_value != reinterpret_cast<uintptr_t>(redirection.from)) continue;
    is_complete &= writer.write(symbol->st_value, reinterpret_cast<uintptr_t>(redirection.to) - map->l_addr);
  }
  return is_complete;
}

// `sources` holds every address that is redirected.
bool redirect_imports(const link_map* map, std::span<const Redirection> redirections, AddressRange sources) {
  ModuleWriter writer(map);
  bool is_complete = true;
  LoadedObject(map).for_each_import([&](const char* name, void** word) {
    if (!sources.contains(reinterpret_cast<uintptr_t>(*word))) return;
    for (const Redirection& redirection : redirections) {
      if (*word == redirection.from && redirection.name == name) is_complete &= writer.write(*word, redirection.to);
    }
  });
  return is_complete;
}

// The loader keeps its own pointers to malloc and free among its read-only data, with no relocation to find them by.
bool redirect_loader(const link_map* map, std::span<const Redirection> redirections, AddressRange sources) {
  ModuleWriter writer(map);
  bool is_complete = true;
  for (const ElfW(Phdr) & segment : LoadedObject(map).segments()) {
    if (segment.p_type != PT_GNU_RELRO) continue;
    auto* words = reinterpret_cast<void**>(round_up(map->l_addr + segment.p_vaddr, sizeof(void*)));
    for (void*& word : std::span(words, segment.p_memsz / sizeof(void*))) {
      if (!sources.contains(reinterpret_cast<uintptr_t>(word))) continue;
      for (const Redirection& redirection : redirections) {
        if (word == redirection.from) is_complete &= writer.write(word, redirection.to);
      }
    }
  }
  return is_complete;
}

}  // namespace

bool redirect(std::span<const Redirection> redirections) {
  if (redirections.empty()) return true;
  const auto [lowest, highest] = std::ranges::minmax(redirections, {}, &Redirection::from);
  const AddressRange sources{reinterpret_cast<uintptr_t>(lowest.from), reinterpret_cast<uintptr_t>(highest.from) + 1};
  bool is_complete = true;
  LoadedObject::for_each_module([&](const link_map* map) { is_complete &= redirect_symbols(map, redirections); });
  LoadedObject::for_each_module([&](const link_map* map) {
    if (map != real.own_module) is_complete &= redirect_imports(map, redirections, sources);
    if (reinterpret_cast<uintptr_t>(map->l_ld) - real.loader_start < real.loader_bytes) {
      is_complete &= redirect_loader(map, redirections, sources);
    }
  });
  return is_complete;
}

void hide_unused_operators() {
  ModuleWriter writer(real.own_module);
  for (size_t form = 0; form < kOperatorNames.size(); ++form) {
    ElfW(Sym)* symbol = LoadedObject(real.own_module).symbol(kOperatorNames[form]);
    if (symbol != nullptr && real.operators[form] == nullptr) writer.write(symbol->st_value, 0);
  }
}

}  // namespace heapmon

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

bool imports_weakly(const link_map* map, std::span<const Redirection> redirections) {
  const LoadedObject module(map);
  return std::ranges::any_of(module.undefined_symbols(), [&](const ElfW(Sym) & symbol) {
    return ELF64_ST_BIND(symbol.st_info) == STB_WEAK && symbol.st_shndx == SHN_UNDEF &&
           std::ranges::count(redirections, std::string_view(module.name_of(symbol)), &Redirection::name) != 0;
  });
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
    if (is_loader(map) && !real.has_sanitizer) {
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

void match_exports_to_libc() {
  static std::array<Redirection, kHookCount> withdrawn;
  size_t count = 0;
  const LoadedObject own(real.own_module);
  ModuleWriter writer(real.own_module);
  const auto match = [&](std::string_view name, bool is_in_libc) {
    ElfW(Sym)* symbol = own.symbol(name);
    // The loader passes over a local symbol.
    const unsigned char info = ELF64_ST_INFO(is_in_libc ? STB_GLOBAL : STB_LOCAL, STT_FUNC);
    if (symbol == nullptr || symbol->st_info == info) return;
    writer.write(symbol->st_info, info);
    if (!is_in_libc) withdrawn[count++] = {name, own.address_of(name), nullptr, real.own_module};
  };
#define HEAPMON_MATCH(result, name, parameters) match(#name, real.name != nullptr);
  HEAPMON_PROCESS_HOOKS(HEAPMON_MATCH)
#undef HEAPMON_MATCH
  const std::span<const Redirection> missing(withdrawn.data(), count);
  for (const link_map* map = LoadedObject::first(); map != nullptr && count != 0; map = map->l_next) {
    if (imports_weakly(map, missing)) redirect_imports(map, missing, own.extent());
  }
}

}  // namespace heapmon

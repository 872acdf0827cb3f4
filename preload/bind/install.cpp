#include "preload/bind/install.h"

#include "core/base/hash.h"
#include "core/os/sandbox.h"
#include "core/os/single_threaded.h"
#include "preload/bind/allocator_symbols.h"
#include "preload/bind/discover.h"
#include "preload/bind/real.h"
#include "preload/bind/redirect.h"

namespace heapmon {
namespace {

using namespace std::string_view_literals;

template <size_t kCapacity>
class Redirections {
 public:
  void clear() { count_ = 0; }
  void add(const Redirection& redirection) {
    if (count_ < kCapacity) list_[count_] = redirection;
    ++count_;
  }
  void reverse() {
    for (Redirection& redirection : all()) std::swap(redirection.from, redirection.to);
  }
  bool make() { return redirect(all()) && count_ <= kCapacity; }

 private:
  std::span<Redirection> all() { return {list_.data(), std::min(count_, kCapacity)}; }

  size_t count_ = 0;
  std::array<Redirection, kCapacity> list_{};
};

constinit Redirections<kHookCount> to_exports{};
constinit Redirections<2 * kThunksOfAKind> to_entries{};
bool is_install_prepared, is_installed, is_glibc_postponed;

bool is_found_before_ours(const link_map* definer) {
  const link_map* map = LoadedObject::first()->l_next;
  while (map != definer && map != real.own_module) map = map->l_next;
  return definer != nullptr && map == definer;
}

void list_exports() {
  const auto add = [&](std::string_view name, void* function) {
    const link_map* definer = function != nullptr ? LoadedObject::containing(function) : nullptr;
    if (is_found_before_ours(definer))
      to_exports.add({name, function, LoadedObject(real.own_module).address_of(name), definer});
  };
#define HEAPMON_ADD(result, name, parameters) add(#name, reinterpret_cast<void*>(real.name));
  HEAPMON_ALLOCATOR_HOOKS(HEAPMON_ADD)
  HEAPMON_PROCESS_HOOKS(HEAPMON_ADD)
#undef HEAPMON_ADD
  for (size_t form = 0; form < kOperatorNames.size(); ++form) {
    if (real.is_operator_plain[form]) add(kOperatorNames[form], real.operators[form]);
  }
}

// Of the libraries' allocators. A name that already leads elsewhere is left out.
bool redirect_entries(bool is_on) {
  to_entries.clear();
  for (Allocator& allocator : used_allocators()) {
    if (allocator.module == nullptr || allocator.is_in_program()) continue;
    allocator.is_counted = true;
    if (allocator.is_glibc() && is_glibc_postponed) continue;
    for_each_function(allocator, ModuleSymbols(allocator.module), [&](const NamedFunction& named) {
      void* now = reinterpret_cast<void*>(named.symbol.range.start);
      for (const Entry& entry : used_entries()) {
        void* function = reinterpret_cast<void*>(entry.site.function.start);
        if (entry.allocator != &allocator || now != (is_on ? function : entry.hook())) continue;
        to_entries.add({named.symbol.name, now, is_on ? entry.hook() : function, allocator.module});
      }
    });
  }
  return to_entries.make();
}

bool is_loaded(const link_map* module) {
  bool is_there = false;
  LoadedObject::for_each_module([&](const link_map* map) { is_there |= map == module; });
  return is_there;
}

void forget_unloaded() {
  for (Allocator& allocator : used_allocators()) {
    if (allocator.module == nullptr) continue;
    if (!is_loaded(allocator.module) || LoadedObject(allocator.module).extent() != allocator.extent) forget(allocator);
  }
}

Allocator* allocator_in(const link_map* module) {
  const auto found = std::ranges::find(used_allocators(), module, &Allocator::module);
  return found != used_allocators().end() ? &*found : nullptr;
}

// Before glibc 2.32 the loader exports a malloc, which it uses only while it starts the program.
bool is_library(const link_map* map) { return map != LoadedObject::first() && !is_loader(map) && !is_heapmon(map); }

// Without these the figures would be far off. The others are rare, and mostly call one of them.
bool is_essential(const Entry& entry) {
  const Allocator& allocator = *entry.allocator;
  // Programs hardly keep pointers to an allocator that stands beside malloc.
  if (!allocator.is_in_program() && !allocator.has_plain_names) return false;
  return &entry == allocator.malloc || &entry == allocator.free || entry.function->name == "realloc"sv ||
         (allocator.is_in_program() && entry.function->name == "sdallocx"sv);
}

// Returns format::Gap bits. An allocator in the executable is patched in all its essential entries, or in none.
uint32_t patch(Allocator& allocator) {
  const auto for_each_entry = [&](auto visit) {
    for (Entry& entry : used_entries()) {
      if (entry.allocator == &allocator) visit(entry);
    }
  };
  const bool is_in_program = allocator.is_in_program();
  const uint32_t forbidden = is_in_program ? format::kGapPatchForbidden : format::kGapUnhookedCalls;
  if (!may_ask_to_change_code()) return forbidden;

  uint32_t gaps = 0;
  PatchPlanner planner(!real.is_preloaded || !is_single_threaded());
  for_each_entry([&](Entry& entry) {
    if (entry.patch.trampoline != nullptr || planner.plan(entry.patch, entry.site, entry.hook())) return;
    if (is_essential(entry) && is_in_program) gaps |= format::kGapPatchUnsafe;
    if (is_essential(entry) || (is_in_program && entry.function->effect != Effect::own_work))
      gaps |= format::kGapUnhookedCalls;
  });
  if (!planner.finish()) {
    for_each_entry([](Entry& entry) {
      if (entry.real != entry.patch.trampoline) entry.patch = {};
    });
    return forbidden;
  }
  if ((gaps & format::kGapPatchUnsafe) != 0) return format::kGapPatchUnsafe;

  for_each_entry([](Entry& entry) {
    if (entry.patch.trampoline == nullptr) return;
    replace_real(entry.real, entry.patch.trampoline);
    // A hook reads this relaxed: it runs only once the patch has been fetched, and the patch is stored after this.
    store_release(entry.real, entry.patch.trampoline);
  });
  bool is_applied = true;
  for_each_entry([&](const Entry& entry) { is_applied = is_applied && apply(entry.patch); });
  if (!is_applied) for_each_entry([](const Entry& entry) { revert(entry.patch); });
  allocator.is_counted |= is_applied;
  return is_applied ? gaps : forbidden;
}

// The exports pass some calls on without recording them, and those must reach the entries' hooks.
void pass_on_through_entries() {
  const auto through_entry = [](auto*& function) {
    const Entry* entry = entry_at(reinterpret_cast<void*>(function));
    if (entry == nullptr || entry->allocator->is_in_program()) return;
    function = reinterpret_cast<std::remove_reference_t<decltype(function)>>(entry->hook());
  };
  through_entry(real.earlier_free);
  through_entry(real.earlier_realloc);
  for (size_t form = 0; form < kOperatorNames.size(); ++form) {
    if (!real.is_operator_plain[form]) through_entry(real.operators[form]);
  }
}

// The profile names the one that the program is most likely to use.
void choose_main_allocator() {
  real.main_allocator = allocator_in(real.allocator_module);
  for (const Allocator& allocator : used_allocators()) {
    if (!allocator.is_in_program() || !allocator.is_counted) continue;
    real.main_allocator = &allocator;
    real.allocator_name = allocator.known != nullptr ? allocator.known->name : kUnknownAllocatorInProgram;
    return;
  }
}

// Tells one load from the next. The loader maps all of a load's modules before it checks the first.
uint64_t identity_of_last_modules() {
  uint64_t identity = 0;
  LoadedObject::for_each_module([&](const link_map* map) {
    if (map->l_next != nullptr) return;
    identity = mix(mix(identity, reinterpret_cast<uintptr_t>(map)), reinterpret_cast<uintptr_t>(map->l_ld));
    for (const char letter : std::string_view(map->l_name)) identity = mix(identity, static_cast<uint8_t>(letter));
  });
  return identity;
}

bool is_redirected(const Allocator& allocator) {
  return !allocator.extent.contains(ModuleSymbols(allocator.module).address_of(allocator.prefix.view(), "malloc"sv));
}

}  // namespace

bool install_hooks() {
  real.gaps = real.has_unknown_chunks ? uint32_t{format::kGapUnknownLayout} : 0;
  bool is_whole = true;
  const bool is_first_time = !exchange(is_install_prepared, true);
  if (is_first_time) {
    list_exports();
    is_whole = discover_in_program();
  }
  forget_unloaded();
  LoadedObject::for_each_module([&](const link_map* map) {
    if (is_library(map) && allocator_in(map) == nullptr) is_whole &= discover_in_library(map);
  });
  if (is_first_time) pass_on_through_entries();

  for (Allocator& allocator : used_allocators()) {
    const bool is_wanted = allocator.is_in_program() ? !allocator.is_left_alone : !real.is_preloaded;
    if (allocator.module != nullptr && is_wanted) real.gaps |= patch(allocator);
    const bool replaces_malloc =
        allocator.has_plain_names && LoadedObject(LoadedObject::first()).symbol("malloc"sv) != nullptr;
    if (allocator.is_in_program() && replaces_malloc && !allocator.is_counted)
      real.gaps |= format::kGapAllocatorInProgram;
  }
  const bool are_exports_reached = to_exports.make();
  if (!redirect_entries(true) || !is_whole) real.gaps |= format::kGapUnhookedCalls;
  choose_main_allocator();
  set_loader_frees_hooked(are_exports_reached && real.earlier_free == nullptr);
  store_release(is_installed, true);
  return are_exports_reached;
}

bool remove_hooks() {
  if (!exchange(is_installed, false)) return true;
  set_loader_frees_hooked(false);
  forget_unloaded();
  to_exports.reverse();
  bool is_whole = to_exports.make();
  to_exports.reverse();
  is_whole &= redirect_entries(false);
  for (const Entry& entry : used_entries()) is_whole &= revert(entry.patch);
  return is_whole;
}

void postpone_glibcs_entries() { is_glibc_postponed = true; }

uint32_t hook_glibcs_entries() {
  return !exchange(is_glibc_postponed, false) || redirect_entries(true) ? 0 : uint32_t{format::kGapUnhookedCalls};
}

uint32_t hook_new_modules() {
  static uint64_t last_without_allocator;
  const uint64_t identity = identity_of_last_modules();
  if (!load_acquire(is_installed) || identity == last_without_allocator) return 0;
  bool is_whole = true;
  bool has_any = false;
  bool has_new = false;
  LoadedObject::for_each_module([&](const link_map* map) {
    if (map->l_ld == nullptr || is_relocated(map) || !is_library(map)) return;
    if (const Allocator* known = allocator_in(map);
        known == nullptr || LoadedObject(map).extent() != known->extent || !is_redirected(*known)) {
      while (Allocator* earlier = allocator_in(map)) forget(*earlier);
      forget_unloaded();
      is_whole &= discover_in_library(map);
      has_new |= allocator_in(map) != nullptr;
    }
    has_any |= allocator_in(map) != nullptr;
  });
  if (!has_any) last_without_allocator = identity;
  if (has_new) is_whole &= redirect_entries(true);
  return is_whole ? 0 : uint32_t{format::kGapUnhookedCalls};
}

}  // namespace heapmon

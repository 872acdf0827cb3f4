#include "preload/bind/real.h"

#include <algorithm>

#include "core/base/fixed_text.h"
#include "core/host/libc.h"
#include "core/host/resident_size.h"
#include "core/os/sandbox.h"
#include "core/unwind/module_frames.h"

namespace heapmon {

constinit Real real{};

namespace {

using namespace std::string_view_literals;

constexpr std::string_view kOwnSymbol = "heapmon_is_loaded";

const link_map* find_own_module() {
  const link_map* map = LoadedObject::first();
  while (map != nullptr && map->l_ld != _DYNAMIC) map = map->l_next;
  return map;
}

bool defines(const link_map* map, std::string_view name) {
  return map != nullptr && LoadedObject(map).symbol(name) != nullptr;
}

// Null for any other, which may be a wrapper.
const KnownAllocator* known_allocator_in(const link_map* map) {
  return find_allocator([map](const KnownAllocator& row) {
    return std::ranges::any_of(row.markers, [map](const AllocatorMarker& marker) {
      return !marker.name.empty() && defines(map, marker.plain_name().view());
    });
  });
}

const link_map* find_other_definer(const link_map* map, std::string_view name) {
  if (map != nullptr && map == real.own_module) map = map->l_next;
  map = find_definer(map, name);
  while (is_heapmon(map)) map = find_definer(map->l_next, name);
  return map;
}

void* find_other(const link_map* start, std::string_view name, SymbolVersion version = SymbolVersion::current) {
  const link_map* map = find_other_definer(start, name);
  return map != nullptr ? LoadedObject(map).address_of(name, version) : nullptr;
}

template <class Function>
void find(Function*& function, const link_map* start, std::string_view name,
          SymbolVersion version = SymbolVersion::current) {
  function = reinterpret_cast<Function*>(find_other(start, name, version));
}

// Returns where the search for the allocator's functions starts.
const link_map* choose_allocator() {
  const link_map* first = find_definer(LoadedObject::first(), "malloc"sv);
  const bool is_in_program = first == LoadedObject::first();
  if (first == real.own_module || (!real.is_preloaded && !is_in_program)) return real.search_start;
  // An allocator that was preloaded ahead of us would never call us, so its callers are redirected.
  if (!is_in_program && known_allocator_in(first) != nullptr) return first;
  find(real.earlier_realloc, LoadedObject::first(), "realloc"sv);
  find(real.earlier_free, LoadedObject::first(), "free"sv);
  return real.is_preloaded ? real.search_start : first->l_next;
}

// The quick path reads a block's size from the word before it. Asking glibc costs more, but holds for any layout.
bool has_known_chunk_headers(size_t (*usable_size)(void*)) {
  if (libc.version <= kNewestKnownGlibc) return true;
  return std::ranges::all_of(std::array<size_t, 3>{1, 200, 5000}, [&](size_t size) {
    void* block = real.malloc(size);
    const bool is_known = block != nullptr && usable_size(block) + sizeof(size_t) == glibc_room_for(size) &&
                          glibc_span(block) / 8 * 8 == glibc_room_for(size);
    real.free(block);
    return is_known;
  });
}

void describe_allocator(const link_map* start) {
  const link_map* module = real.allocator_module = find_other_definer(start, "malloc"sv);
  const KnownAllocator* known = known_allocator_in(module);
  const bool is_whole =
      std::ranges::all_of(std::array{"calloc"sv, "realloc"sv, "free"sv, "posix_memalign"sv, "aligned_alloc"sv,
                                     "memalign"sv, "malloc_usable_size"sv},
                          [&](std::string_view name) { return find_other_definer(start, name) == module; });
  real.is_glibc = known == &kGlibcAllocator;
  if (is_whole && known != nullptr) {
    find(real.sizes.usable, start, "malloc_usable_size"sv);
    real.has_unknown_chunks = real.is_glibc && !has_known_chunk_headers(real.sizes.usable);
    const bool reads_headers = real.is_glibc && !real.has_unknown_chunks;
    real.span_source = reads_headers ? SpanSource::glibc_header : SpanSource::usable_size;
    real.sizes.span = reads_headers ? glibc_span : real.sizes.usable;
    real.sizes.may_allocate = known->allocates_for_itself;
  }
  if (known != nullptr) real.allocator_name = known->name;
  if (known == nullptr && !real.has_sanitizer) real.allocator_name = base_name(module->l_name);
}

void find_operators(const link_map* start) {
  const auto is_cxx_runtime = [](const link_map* map) {
    return map != LoadedObject::first() && (defines(map, "_ZSt15get_new_handlerv"sv) || defines(map, "_ZSt4cout"sv));
  };
  // The runtime's forms call one another and malloc, and must go on reaching any that the program has replaced.
  const bool is_runtime_plain =
      real.earlier_free == nullptr && std::ranges::all_of(kOperatorNames, [&](std::string_view name) {
        const link_map* definer = find_other_definer(LoadedObject::first(), name);
        return is_cxx_runtime(definer) || definer == real.allocator_module;
      });
  // The runtime's aligned forms call one of these, and ours another; partial_allocator.cpp.
  const bool is_aligned_plain = std::ranges::all_of(std::array{"posix_memalign"sv, "aligned_alloc"sv}, [&](auto name) {
    return find_other_definer(LoadedObject::first(), name) == real.allocator_module;
  });
  for (size_t form = 0; form < kOperatorNames.size(); ++form) {
    const bool is_known = is_aligned_plain || kOperatorNames[form].find("align_val_t"sv) == std::string_view::npos;
    const link_map* definer = find_other_definer(start, kOperatorNames[form]);
    real.operators[form] = find_other(start, kOperatorNames[form]);
    const bool is_allocators = definer == real.allocator_module && real.span_source != SpanSource::none;
    real.is_operator_plain[form] =
        !real.has_sanitizer && (is_allocators || (is_runtime_plain && is_known && is_cxx_runtime(definer)));
  }
}

}  // namespace

bool is_heapmon(const link_map* module) { return defines(module, kOwnSymbol); }

void replace_real(const void* function, void* trampoline) {
  const auto replace = [&]<class Function>(Function*& pointer) {
    if (reinterpret_cast<void*>(pointer) == function) store_release(pointer, reinterpret_cast<Function*>(trampoline));
  };
#define HEAPMON_REPLACE(result, name, parameters) replace(real.name);
  HEAPMON_ALLOCATOR_HOOKS(HEAPMON_REPLACE)
#undef HEAPMON_REPLACE
  for (size_t form = 0; form < kOperatorNames.size(); ++form) {
    if (real.is_operator_plain[form]) replace(real.operators[form]);
  }
}

bool is_preloaded() {
  const link_map* own = find_own_module();
  return own != nullptr && find_other_definer(own, "__libc_start_main"sv) != nullptr;
}

bool find_late_functions() {
  const auto before = real.pthread_create;
#define HEAPMON_FIND(name) find(real.name, real.search_start, #name##sv);
  HEAPMON_LIBPTHREAD_HOOKS(HEAPMON_FIND)
#undef HEAPMON_FIND
  return real.pthread_create != before;
}

void find_real_functions() {
  find_libc();
  find_inherited_filter(libc.version);
  real.own_module = find_own_module();
  real.is_preloaded = is_preloaded();
  real.is_second_copy = find_definer(LoadedObject::first(), kOwnSymbol) != real.own_module;
  real.search_start = real.is_preloaded ? real.own_module : LoadedObject::first();
  real.has_sanitizer = std::ranges::any_of(
      std::array{"__asan_init"sv, "__tsan_init"sv, "__lsan_init"sv, "__msan_init"sv, "__hwasan_init"sv},
      [](std::string_view name) { return find_definer(LoadedObject::first(), name) != nullptr; });

  const link_map* start = choose_allocator();
#define HEAPMON_FIND(result, name, parameters) find(real.name, start, #name##sv);
  HEAPMON_ALLOCATOR_HOOKS(HEAPMON_FIND)
  describe_allocator(start);
  find_operators(start);
  start = real.search_start;
  HEAPMON_PROCESS_HOOKS(HEAPMON_FIND)
#undef HEAPMON_FIND
#define HEAPMON_FIND(name) find(real.old_##name, start, #name##sv, SymbolVersion::old);
  HEAPMON_VERSIONED_HOOKS(HEAPMON_FIND)
#undef HEAPMON_FIND
  if (real.is_preloaded) real.unwinding_runtime = find_other_definer(start, "__register_frame"sv);

  if (!real.has_sanitizer && libc.is_usable) {
    // Its code only: other modules may lie between an old loader's segments.
    const AddressRange loader = segment_at(find_module(_r_debug.r_brk).map, _r_debug.r_brk, PF_X);
    real.loader_start = loader.start;
    real.loader_bytes = loader.end - loader.start;
  }
  store_release(real.is_found, true);  // Publishes all the rest of `real`.
}

}  // namespace heapmon

#include "report/symbols/wrappers.h"

#include <algorithm>
#include <vector>

#include "core/host/allocators.h"
#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

// Names separated by spaces. A final star stands for any ending.
constexpr std::string_view kAllocatorEntries =
    "malloc calloc realloc reallocarray posix_memalign aligned_alloc memalign valloc pvalloc mallocx rallocx xallocx "
    "mmap mmap64 mremap sbrk __wrap_malloc __wrap_calloc __wrap_realloc";

constexpr std::string_view kWrappers =
    // The C library, when it is linked in.
    "strdup strndup wcsdup asprintf vasprintf "
    // Allocators that have no row in core/host/allocators.h.
    "dlmalloc dlcalloc dlrealloc "
    // GNU (libiberty, gnulib, bash, GCC), git, OpenSSH and the BSDs.
    "xmalloc xcalloc xrealloc xzalloc xmallocz xmallocz_gently do_xmalloc xnmalloc xnrealloc x2realloc x2nrealloc "
    "xpalloc xreallocarray xrecallocarray ximalloc xicalloc xirealloc xizalloc xmemalign xstrdup xstrndup xmemdup "
    "xmemdup0 xmemdupz xcharalloc xasprintf xvasprintf xstrdup_or_null sh_xmalloc sh_xrealloc rpl_malloc rpl_calloc "
    "rpl_realloc _obstack_newchunk _obstack_begin* call_chunkfun xcallocator::data_alloc va_heap::reserve "
    "ggc_internal_alloc ggc_internal_cleared_alloc ggc_realloc memory_block_pool::allocate "
    "emalloc ecalloc erealloc estrdup reallocf recallocarray strbuf_grow "
    // Redis and Valkey.
    "zmalloc_usable zcalloc_usable zrealloc_usable ztrymalloc_usable* ztrycalloc_usable* ztryrealloc_usable* RM_Alloc "
    "RM_Calloc RM_Realloc _sdsnewlen sdsnewlen sdstrynewlen sdsnew sdsempty sdsdup _sdsMakeRoomFor sdsMakeRoomFor* "
    // GLib and Qt.
    "g_strdup_printf g_strdup_vprintf g_vasprintf g_slice_alloc g_slice_alloc0 g_slice_copy QArrayData::allocate "
    "QArrayData::reallocateUnaligned "
    // nginx and Apache.
    "ngx_palloc ngx_palloc_block ngx_palloc_large ngx_palloc_small ngx_pnalloc ngx_pcalloc apr_palloc apr_pcalloc "
    "apr_pstrdup apr_pmemdup apr_allocator_alloc "
    // Python and NumPy.
    "PyObject_Malloc PyObject_Calloc PyObject_Realloc PyMem_Malloc PyMem_Calloc PyMem_Realloc PyMem_RawMalloc "
    "PyMem_RawCalloc PyMem_RawRealloc _PyObject_Malloc _PyObject_Calloc _PyObject_Realloc _PyMem_RawMalloc "
    "_PyMem_RawCalloc _PyMem_RawRealloc _PyMem_Debug* _PyMem_RawStrdup _PyMem_RawWcsdup _PyMem_Strdup "
    "_PyObject_ArenaMmap _PyMem_ArenaAlloc pymalloc_alloc pymalloc_realloc _PyObject_New _PyObject_NewVar "
    "_PyObject_GC_New _PyObject_GC_NewVar _PyObject_GC_Malloc _PyObject_GC_Calloc _PyObject_GC_Alloc "
    "_PyObject_GC_Resize PyType_GenericAlloc _PyType_AllocNoTrack PyDataMem_NEW* PyDataMem_RENEW PyDataMem_User* "
    // SQLite and PostgreSQL.
    "sqlite3Malloc sqlite3MallocZero sqlite3Realloc sqlite3MemMalloc sqlite3MemRealloc sqlite3_malloc sqlite3_malloc64 "
    "sqlite3_realloc sqlite3_realloc64 sqlite3DbMalloc* sqlite3DbRealloc* sqlite3DbStrDup sqlite3DbStrNDup "
    "sqlite3PageMalloc pcache1Alloc mallocWithAlarm dbMallocRawFinish dbReallocFinish palloc palloc0 palloc_extended "
    "repalloc pstrdup MemoryContextAlloc* AllocSetAlloc* AllocSetRealloc "
    // Other languages' runtimes.
    "ruby_xmalloc* ruby_xcalloc ruby_xrealloc* ruby_sized_xrealloc* objspace_xmalloc0 objspace_xcalloc "
    "objspace_xrealloc luaM_malloc_ luaM_realloc_ luaM_saferealloc_ luaM_growaux_ _emalloc* _ecalloc _erealloc* "
    "_safe_emalloc os::malloc os::realloc AllocateHeap ReallocateHeap "
    // Libraries.
    "CRYPTO_strndup CRYPTO_memdup _talloc _talloc_zero _talloc_array _talloc_realloc* __talloc* talloc_strdup";

class NameSet {
 public:
  explicit NameSet(std::string_view list) {
    while (!list.empty()) {
      const std::string_view name = list.substr(0, list.find(' '));
      list.remove_prefix(std::min(list.size(), name.size() + 1));
      name.ends_with('*') ? starts_.push_back(name.substr(0, name.size() - 1)) : names_.push_back(name);
    }
    std::ranges::sort(names_);
  }

  [[nodiscard]] bool contains(std::string_view name) const {
    return std::ranges::binary_search(names_, name) ||
           std::ranges::any_of(starts_, [&](std::string_view start) { return name.starts_with(start); });
  }

 private:
  std::vector<std::string_view> names_, starts_;
};

bool is_own_name_in(const KnownAllocator& allocator, std::string_view name) {
  const auto is_listed = [&](std::string_view rest) {
    const auto is_it = [&](const AllocatorFunction& function) {
      return function.name == rest && function.makes_block();
    };
    return std::ranges::any_of(kStandardFunctions, is_it) || std::ranges::any_of(allocator.functions, is_it);
  };
  return std::ranges::any_of(allocator.markers, [&](const AllocatorMarker& marker) {
    if (marker.plain_prefix().empty() || !name.starts_with(marker.prefix)) return false;
    const std::string_view rest = name.substr(marker.prefix.size());
    return is_listed(rest) || std::ranges::any_of(allocator.heap_infixes, [&](std::string_view infix) {
             return rest.starts_with(infix) && is_listed(rest.substr(infix.size()));
           });
  });
}

}  // namespace

bool is_allocator_entry(std::string_view function) {
  static const NameSet kEntries(kAllocatorEntries);
  return kEntries.contains(function) ||
         find_allocator([&](const KnownAllocator& row) { return is_own_name_in(row, function); }) != nullptr ||
         function.ends_with("operator new") || function.ends_with("operator new[]") ||
         function.find(" as core::alloc::global::GlobalAlloc>::") != std::string_view::npos;
}

uint8_t size_arguments_of_entry(std::string_view symbol) {
  if (starts_with_any(symbol, {"_Znw", "_Zna"}) || symbol == "strdup" || symbol == "strndup") return 0b1;
  if (symbol.starts_with("_Z") || !is_allocator_entry(symbol)) return 0;
  if (symbol.starts_with("mmap") || symbol.ends_with("rallocx")) return 0b10;
  // The longest name that it ends with: posix_memalign, not memalign.
  const AllocatorFunction* found = nullptr;
  for (const AllocatorFunction& function : kStandardFunctions) {
    if (symbol.ends_with(function.name) && (found == nullptr || function.name.size() > found->name.size()))
      found = &function;
  }
  uint8_t sizes = 0;
  for (size_t index = 0; found != nullptr && index < found->arguments.size(); ++index) {
    if (found->arguments[index] == 'n') sizes |= 1U << index;
  }
  return sizes != 0 ? sizes : 0b1;
}

bool is_known_wrapper(std::string_view function) {
  static const NameSet kKnown(kWrappers);
  return is_allocator_entry(function) || kKnown.contains(without_template_arguments(function));
}

}  // namespace heapmon::symbols

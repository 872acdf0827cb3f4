#include "preload/bind/discover.h"

#include "core/os/scratch_vector.h"
#include "preload/bind/allocator_symbols.h"
#include "preload/bind/callers.h"

namespace heapmon {
namespace {

using namespace std::string_view_literals;

template <class Function>
void find_helper(Function*& function, const ModuleSymbols& symbols, std::string_view prefix, std::string_view name) {
  function = reinterpret_cast<Function*>(name.empty() ? 0 : symbols.address_of(prefix, name));
}

BlockSizes find_helpers(Allocator& allocator, const ModuleSymbols& symbols) {
  if (allocator.known == nullptr) return {};
  const std::string_view prefix = allocator.prefix.view();
  find_helper(allocator.room_for, symbols, prefix, allocator.known->room_function);
  find_helper(allocator.owns, symbols, prefix, allocator.known->owner_function);
  find_helper(allocator.control_numbers, symbols, prefix, "mallctlnametomib"sv);
  find_helper(allocator.visit_heap, symbols, prefix, "heap_visit_blocks"sv);
  find_helper(allocator.numeric_property, symbols, ""sv, "MallocExtension_GetNumericProperty"sv);
  // An unknown library's free may stand for this allocator's, and finds only the blocks that are kept without a span.
  const bool is_behind_unknown =
      real.earlier_free != nullptr && LoadedObject(LoadedObject::first()).symbol("malloc"sv) == nullptr;
  if (real.span_source == SpanSource::none || is_behind_unknown) return {};
  BlockSizes sizes{};
  find_helper(sizes.usable, symbols, prefix, allocator.known->size_function);
  sizes.span = allocator.is_glibc() && !real.has_unknown_chunks && sizes.usable != nullptr ? glibc_span : sizes.usable;
  sizes.may_allocate = allocator.known->allocates_for_itself;
  return sizes;
}

// The quick thunks serve the calls that programs make most.
void choose_thunk(Entry& entry) {
  const Allocator& allocator = *entry.allocator;
  const auto [name, effect, arguments] = *entry.function;
  entry.performer = &entry;
  entry.thunk_kind = ThunkKind::general;
  if (entry.sizes.span == nullptr || entry.first_argument != 0 || (arguments != "n"sv && arguments != "p"sv)) return;
  if (effect == Effect::allocate) entry.thunk_kind = ThunkKind::allocate;
  if (effect == Effect::release || effect == Effect::operator_delete) entry.thunk_kind = ThunkKind::release;
  // Both or neither, since a debugging build checks that they match.
  if (allocator.malloc == nullptr || allocator.free == nullptr) return;
  if (effect == Effect::operator_delete) entry.performer = allocator.free;
  if (effect != Effect::operator_new) return;
  entry.performer = allocator.malloc;
  entry.thunk_kind = ThunkKind::operator_new;
}

bool add(const ModuleSymbols& symbols, const KnownAllocator* known, std::string_view prefix, bool has_plain_names) {
  Allocator* allocator = add_allocator(symbols.module());
  if (allocator == nullptr) return false;
  allocator->known = known;
  allocator->prefix << prefix;
  allocator->has_plain_names = has_plain_names;
  const BlockSizes sizes = find_helpers(*allocator, symbols);
  bool has_room = true;
  for_each_function(*allocator, symbols, [&](const NamedFunction& named) {
    void* function = reinterpret_cast<void*>(named.symbol.range.start);
    // It may be another name for one that came before, or have been redirected by another copy of heapmon.
    if (entry_at(function) != nullptr || !allocator->extent.contains(named.symbol.range.start)) return;
    Entry* entry = add_entry(*allocator);
    has_room &= entry != nullptr;
    if (entry == nullptr) return;
    entry->real = function;
    entry->site.function = named.symbol.range;
    entry->function = named.function;
    entry->first_argument = named.first_argument;
    entry->sizes = named.may_be_programs ? BlockSizes{} : sizes;
    if (named.function->effect == Effect::control) allocator->control = entry;
  });
  allocator->malloc = entry_at(reinterpret_cast<void*>(symbols.address_of(prefix, "malloc"sv)));
  allocator->free = entry_at(reinterpret_cast<void*>(symbols.address_of(prefix, "free"sv)));
  for (Entry& entry : used_entries()) {
    if (entry.allocator == allocator) choose_thunk(entry);
  }
  return has_room;
}

bool discover(const ModuleSymbols& symbols) {
  const link_map* module = symbols.module();
  const uintptr_t plain_malloc = symbols.address_of(""sv, "malloc"sv);
  bool is_malloc_known = false;
  bool has_room = true;
  for (const KnownAllocator& known : kKnownAllocators) {
    const std::optional<std::string_view> prefix = prefix_of(known, symbols);
    if (!prefix) continue;
    const bool has_plain_names =
        prefix->empty() || (plain_malloc != 0 && plain_malloc == symbols.address_of(*prefix, "malloc"sv));
    is_malloc_known |= has_plain_names;
    has_room &= add(symbols, &known, *prefix, has_plain_names);
  }
  // A malloc that is not exported replaces nothing, and may be any function.
  if (is_malloc_known || LoadedObject(module).symbol("malloc"sv) == nullptr) return has_room;
  return add(symbols, nullptr, module != LoadedObject::first() ? guess_prefix(module) : ""sv, true) && has_room;
}

void find_variables(Allocator& allocator, std::span<const ProgramSymbol> symbols) {
  constexpr size_t kLeastCache = 256;
  size_t count = 0;
  for (const ProgramSymbol& symbol : symbols) {
    const bool is_large = !symbol.is_function && symbol.range.end - symbol.range.start >= kLeastCache;
    if (is_large && count < allocator.variables.size() && is_internal_to(*allocator.known, symbol.name))
      allocator.variables[count++] = symbol.range;
  }
  std::ranges::sort(allocator.variables, {}, &AddressRange::start);
}

// Every allocator that is known gives memory back with madvise. Other programs are spared the reading of their file.
bool may_hold_allocator(const link_map* program) {
  bool may = LoadedObject(program).symbol("malloc"sv) != nullptr;
  LoadedObject(program).for_each_import(
      [&](std::string_view name, void** /*word*/) { may = may || name == "madvise"sv; });
  return may;
}

}  // namespace

bool discover_in_program() {
  if (!may_hold_allocator(LoadedObject::first())) return true;
  const ProgramSymbols file;
  ScratchVector<ProgramSymbol> kept;
  file.for_each_symbol([&](const ProgramSymbol& symbol) {
    if (may_be_allocators(symbol.name)) kept.push_back(symbol);
  });
  const ModuleSymbols symbols(LoadedObject::first(), kept);
  const bool has_room = discover(symbols) && !kept.has_failed();
  for (Allocator& allocator : used_allocators()) {
    if (!allocator.is_in_program()) continue;
    examine_callers(allocator, symbols, file);
    // A sanitizer judges a block by who called, and would take the hook for the caller.
    allocator.is_left_alone |= symbols.find("__interceptor_"sv, "malloc"sv).has_value();
    if (allocator.known != nullptr) find_variables(allocator, kept);
  }
  return has_room;
}

bool discover_in_library(const link_map* module) { return discover(ModuleSymbols(module)); }

}  // namespace heapmon

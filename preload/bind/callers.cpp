#include "preload/bind/callers.h"

#include "core/arch/instructions.h"
#include "core/os/scratch_vector.h"

namespace heapmon {
namespace {

using namespace std::string_view_literals;

// A patch concerns no more than this much of a function.
constexpr uintptr_t kChangedBytes = 64;

// The compiler names the pieces and copies of a function as in free.cold and free.constprop.0.
bool is_made_from_entry(const Allocator& allocator, const ModuleSymbols& symbols, std::string_view name) {
  const std::string_view original(name.data(), std::min(name.find('.'), name.size()));
  const Entry* entry = entry_at(reinterpret_cast<void*>(symbols.address_of(""sv, original)));
  return entry != nullptr && entry->allocator == &allocator && entry->function->effect != Effect::own_work;
}

bool is_slow_path(const Allocator& allocator, const ModuleSymbols& symbols, const ProgramSymbol& symbol) {
  const auto is_named = [&](std::string_view part) {
    return !part.empty() && symbol.name.find(part) != std::string_view::npos;
  };
  if (!symbol.is_function || is_named(".cold"sv)) return false;
  if (allocator.known != nullptr && std::ranges::any_of(allocator.known->slow_paths, is_named)) return true;
  return std::ranges::any_of(std::array{".part"sv, ".constprop"sv, ".isra"sv}, is_named) &&
         is_made_from_entry(allocator, symbols, symbol.name);
}

bool is_allocators(const Allocator& allocator, const ModuleSymbols& symbols, const ProgramSymbol& symbol) {
  const std::string_view prefix = allocator.prefix.view();
  return (allocator.known != nullptr && is_internal_to(*allocator.known, symbol.name)) ||
         (!prefix.empty() && symbol.name.starts_with(prefix)) || is_slow_path(allocator, symbols, symbol) ||
         is_made_from_entry(allocator, symbols, symbol.name);
}

}  // namespace

void examine_callers(Allocator& allocator, const ModuleSymbols& symbols, const ProgramSymbols& file) {
  struct Target {
    uintptr_t address;
    Entry* entered;  // Null for a slow path.
  };
  ScratchVector<Target> targets;
  for (const ProgramSymbol& symbol : symbols.from_file()) {
    if (is_slow_path(allocator, symbols, symbol)) targets.push_back({symbol.range.start, nullptr});
  }
  for (Entry& entry : used_entries()) {
    const AddressRange function = entry.site.function;
    const uintptr_t end = entry.allocator == &allocator ? std::min(function.start + kChangedBytes, function.end) : 0;
    for (uintptr_t inside = function.start + 1; inside < end; ++inside) targets.push_back({inside, &entry});
  }
  if (targets.empty()) return;
  std::ranges::sort(targets, {}, &Target::address);

  ScratchVector<uintptr_t> calls;
  const AddressRange all{targets[0].address, targets[targets.size() - 1].address + 1};
  file.for_each_piece_of_code([&](std::span<const uint8_t> code, uintptr_t address) {
    for_each_possible_branch(code, address, [&](uintptr_t from, uintptr_t to) {
      if (!all.contains(to)) return;
      const Target& target = *std::ranges::lower_bound(targets, to, {}, &Target::address);
      if (target.address != to) return;
      if (target.entered == nullptr) calls.push_back(from);
      if (target.entered != nullptr)
        target.entered->site.distant_targets |= uint64_t{1} << (to - target.entered->site.function.start);
    });
  });
  if (calls.empty()) return;
  std::ranges::sort(calls);
  file.for_each_symbol([&](const ProgramSymbol& symbol) {
    const uintptr_t* call = std::ranges::lower_bound(calls, symbol.range.start);
    if (!symbol.is_function || call == calls.end() || !symbol.range.contains(*call)) return;
    allocator.is_left_alone |=
        entry_at(reinterpret_cast<void*>(symbol.range.start)) == nullptr && !is_allocators(allocator, symbols, symbol);
  });
}

}  // namespace heapmon

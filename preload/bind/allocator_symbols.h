// Which of a module's functions belong to an allocator, told from their names. One thread at a time may call.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>

#include "core/host/program_symbols.h"
#include "preload/bind/allocator_list.h"

namespace heapmon {

// A module's exported symbols and, for the executable, those from its file that may be an allocator's.
class ModuleSymbols {
 public:
  explicit ModuleSymbols(const link_map* module, std::span<const ProgramSymbol> from_file = {})
      : module_(module), from_file_(from_file) {}

  [[nodiscard]] const link_map* module() const { return module_; }
  [[nodiscard]] std::span<const ProgramSymbol> from_file() const { return from_file_; }

  // The symbol whose name is the parts joined. A global one goes before a local one.
  [[nodiscard]] std::optional<ProgramSymbol> find(std::string_view prefix, std::string_view name,
                                                  std::string_view infix = {}) const;
  [[nodiscard]] uintptr_t address_of(std::string_view prefix, std::string_view name) const {
    const std::optional<ProgramSymbol> symbol = find(prefix, name);
    return symbol ? symbol->range.start : 0;
  }

 private:
  const link_map* module_;
  std::span<const ProgramSymbol> from_file_;
};

// Whether a symbol of the executable is worth keeping for a ModuleSymbols.
bool may_be_allocators(std::string_view name);

// The prefix under which the module has that allocator, if it has it.
std::optional<std::string_view> prefix_of(const KnownAllocator& known, const ModuleSymbols& symbols);

// For a library that defines malloc and is not known: the prefix of its own names, as in rpmalloc and rpfree, or none.
std::string_view guess_prefix(const link_map* module);

struct NamedFunction {
  ProgramSymbol symbol;
  const AllocatorFunction* function;
  uint8_t first_argument;
  // A program may define these for itself, on top of the allocator or beside it.
  bool may_be_programs;
};

using FunctionVisitor = void (*)(const NamedFunction& named, void* context);

// Calls `visit(named)` for each name of each of the allocator's functions.
void for_each_function(const Allocator& allocator, const ModuleSymbols& symbols, FunctionVisitor visit, void* context);

template <class Visit>
void for_each_function(const Allocator& allocator, const ModuleSymbols& symbols, Visit visit) {
  for_each_function(
      allocator, symbols, [](const NamedFunction& named, void* context) { (*static_cast<Visit*>(context))(named); },
      &visit);
}

}  // namespace heapmon

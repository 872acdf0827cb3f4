#include "report/symbols/module_symbols.h"

#include <mutex>
#include <utility>

#include "report/symbols/debug_info.h"
#include "report/symbols/module_files.h"
#include "report/symbols/names.h"
#include "report/symbols/standard_library.h"
#include "report/symbols/symbol_table.h"

namespace heapmon::symbols {

struct ModuleSymbols::Shared {
  Shared(const ModuleIdentity& identity, const SearchOptions& search)
      : options(search), files(find_module_files(identity, search)) {}

  [[nodiscard]] const ElfFile* with_full_table() const {
    for (const auto* file : {&files.debug, &files.binary}) {
      if (*file && (*file)->section_of_type(SHT_SYMTAB) != nullptr) return &**file;
    }
    return nullptr;
  }

  SearchOptions options;
  ModuleFiles files;
  std::once_flag table_once;
  SymbolTable table;
};

struct ModuleSymbols::Parts {
  std::shared_ptr<Shared> shared;
  // Opening it may unpack whole sections, and some callers want only the binary.
  const ElfFile* unopened_dwarf = nullptr;
  std::unique_ptr<DebugInfo> debug_info;
  // Addresses tend to come in order, so neighbours share a symbol.
  const SymbolTable::Symbol* last_symbol = nullptr;
  Name last_name;
};

ModuleSymbols::ModuleSymbols(const ModuleIdentity& identity, const SearchOptions& options, Detail detail)
    : ModuleSymbols(std::make_shared<Shared>(identity, options), detail) {}

ModuleSymbols::ModuleSymbols(std::shared_ptr<Shared> shared, Detail detail) : parts_(std::make_unique<Parts>()) {
  if (detail == Detail::lines) parts_->unopened_dwarf = shared->files.with_dwarf();
  parts_->shared = std::move(shared);
}

ModuleSymbols::~ModuleSymbols() = default;

std::unique_ptr<ModuleSymbols> ModuleSymbols::twin() const {
  return std::unique_ptr<ModuleSymbols>(
      new ModuleSymbols(parts_->shared, debug_info() != nullptr ? Detail::lines : Detail::functions));
}

Availability ModuleSymbols::availability() const {
  const Shared& shared = *parts_->shared;
  if (debug_info() != nullptr) return Availability::lines;
  if (shared.with_full_table() != nullptr) return Availability::functions;
  if (shared.files.binary) return Availability::exports;
  return shared.files.is_changed ? Availability::changed : Availability::missing;
}

const ElfFile* ModuleSymbols::binary() const {
  const auto& binary = parts_->shared->files.binary;
  return binary ? &*binary : nullptr;
}

DebugInfo* ModuleSymbols::debug_info() const {
  if (const ElfFile* file = std::exchange(parts_->unopened_dwarf, nullptr)) {
    parts_->debug_info = DebugInfo::open(*file, parts_->shared->options);
  }
  return parts_->debug_info.get();
}

const SymbolTable& ModuleSymbols::symbol_table() const {
  Shared& shared = *parts_->shared;
  std::call_once(shared.table_once, [&] {
    if (const ElfFile* file = shared.with_full_table()) {
      shared.table = SymbolTable(*file, SHT_SYMTAB);
    } else if (shared.files.binary) {
      shared.table = SymbolTable(*shared.files.binary, SHT_DYNSYM);
    }
  });
  return shared.table;
}

std::vector<SourceFrame> ModuleSymbols::frames_at(uint64_t offset) {
  std::vector<SourceFrame> frames;
  if (DebugInfo* info = debug_info()) frames = info->frames_at(offset);
  if (frames.empty()) frames.emplace_back();
  SourceFrame& outermost = frames.back();
  if (!outermost.function.empty()) return frames;

  const SymbolTable::Symbol* symbol = symbol_table().covering(offset);
  if (symbol == nullptr) return frames;
  if (symbol != parts_->last_symbol) parts_->last_name = demangle(symbol->name);
  parts_->last_symbol = symbol;
  outermost.function = parts_->last_name.text;
  outermost.language = parts_->last_name.language;
  if (outermost.language != Language::unknown) outermost.symbol = symbol->name;
  outermost.is_standard = is_standard_function(outermost.function, outermost.file, outermost.language);
  return frames;
}

}  // namespace heapmon::symbols

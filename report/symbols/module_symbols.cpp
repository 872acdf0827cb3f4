#include "report/symbols/module_symbols.h"

#include <atomic>
#include <mutex>
#include <utility>

#include "report/symbols/debug_info.h"
#include "report/symbols/module_files.h"
#include "report/symbols/names.h"
#include "report/symbols/standard_library.h"
#include "report/symbols/symbol_table.h"

namespace heapmon::symbols {
namespace {

// With a line table but no entry for the function, as when a .dwo file is lost, nothing says what was inlined. A line
// in another file than the function's own must not be taken for the function's: if that file is a library's header, the
// function would be passed over and its caller charged.
void set_inlined_code_apart(std::vector<SourceFrame>& frames, const SymbolTable::Symbol* symbol, DebugInfo& info) {
  // The cold part of a function may begin with inlined code.
  const bool has_start = symbol != nullptr && std::string_view(symbol->name).find(".cold") == std::string_view::npos;
  SourceFrame function;
  if (has_start) function.file = info.file_at_start_of(symbol->start);
  if (function.file == frames[0].file || (!has_start && !frames[0].is_standard)) return;
  frames[0].function = "(inlined code)";
  frames[0].is_inlined = true;
  frames.push_back(std::move(function));
}

}  // namespace

struct ModuleSymbols::Shared {
  Shared(const ModuleIdentity& identity, const SearchOptions& options, Detail detail)
      : search{identity, options}, files(find_module_files(identity, options)) {
    if (detail == Detail::functions || files.with_dwarf() != nullptr) return;
    if (files.has_other_debug_file) fault = DebugFault::other_build;
    if (with_full_table() == nullptr) mini_debug_info = files.mini_debug_info();
  }

  [[nodiscard]] const ElfFile* with_full_table() const {
    for (const auto* file : {&files.debug, &files.binary, &mini_debug_info}) {
      if (*file && (*file)->section_of_type(SHT_SYMTAB) != nullptr) return &**file;
    }
    return nullptr;
  }

  ModuleSearch search;
  ModuleFiles files;
  std::optional<ElfFile> mini_debug_info;
  std::atomic<DebugFault> fault = DebugFault::none;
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
    : ModuleSymbols(std::make_shared<Shared>(identity, options, detail), detail) {}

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

DebugFault ModuleSymbols::fault() const { return parts_->shared->fault; }

const ElfFile* ModuleSymbols::binary() const {
  const auto& binary = parts_->shared->files.binary;
  return binary ? &*binary : nullptr;
}

DebugInfo* ModuleSymbols::debug_info() const {
  if (const ElfFile* file = std::exchange(parts_->unopened_dwarf, nullptr)) {
    parts_->debug_info = DebugInfo::open(*file, parts_->shared->search, parts_->shared->fault);
  }
  return parts_->debug_info.get();
}

const SymbolTable& ModuleSymbols::symbol_table() const {
  Shared& shared = *parts_->shared;
  std::call_once(shared.table_once, [&] {
    const ElfFile* full = shared.with_full_table();
    if (full != nullptr) shared.table.add(*full, SHT_SYMTAB);
    // MiniDebugInfo leaves out the exported functions.
    if (shared.files.binary && (full == nullptr || shared.mini_debug_info))
      shared.table.add(*shared.files.binary, SHT_DYNSYM);
  });
  return shared.table;
}

std::vector<SourceFrame> ModuleSymbols::frames_at(uint64_t offset) {
  std::vector<SourceFrame> frames;
  if (DebugInfo* info = debug_info()) frames = info->frames_at(offset);
  if (frames.empty()) frames.emplace_back();
  if (!frames.back().function.empty()) return frames;

  const SymbolTable::Symbol* symbol = symbol_table().covering(offset);
  if (frames.size() == 1 && !frames[0].file.empty()) set_inlined_code_apart(frames, symbol, *debug_info());
  if (symbol == nullptr) return frames;
  SourceFrame& outermost = frames.back();
  if (symbol != parts_->last_symbol) parts_->last_name = demangle(symbol->name);
  parts_->last_symbol = symbol;
  outermost.function = parts_->last_name.text;
  outermost.language = parts_->last_name.language;
  if (outermost.language != Language::unknown) outermost.symbol = symbol->name;
  outermost.is_standard = is_standard_function(outermost.function, outermost.file, outermost.language);
  return frames;
}

}  // namespace heapmon::symbols

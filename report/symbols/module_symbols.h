// Turns offsets in one module into source frames.
//
// A name is right or absent: a file that is not the module is never read, and an address outside every symbol's
// extent has no function. All work is lazy, so the cost follows the compilation units that are asked about.
// One object is for one thread at a time; different objects may be used at once.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/profile.h"
#include "report/symbols/module_identity.h"
#include "report/symbols/source_frame.h"

namespace heapmon::symbols {

class DebugInfo;
class ElfFile;
class SymbolTable;

enum class Availability : uint8_t {
  lines,      // Debug information was found.
  functions,  // Only a full symbol table.
  exports,    // Stripped: only exported functions have names.
  changed,    // The file at the path is another build.
  missing,    // No readable ELF file at the path.
};

// Reading a large library's compressed debug information can take longer than the program ran.
enum class Detail : uint8_t { functions, lines };

class ModuleSymbols {
 public:
  ModuleSymbols(const ModuleIdentity& identity, const SearchOptions& options, Detail detail = Detail::lines);
  ~ModuleSymbols();

  // A second reader of the same files, for another thread. Call it while no other thread uses this one.
  [[nodiscard]] std::unique_ptr<ModuleSymbols> twin() const;

  [[nodiscard]] Availability availability() const;
  // What has been found amiss so far, by this reader or its twins.
  [[nodiscard]] DebugFault fault() const;

  // The frames at an instruction, innermost first; never empty. `offset` is its address less the load bias: for a
  // return address, subtract one more, so that it lies in the call.
  std::vector<SourceFrame> frames_at(uint64_t offset);

  [[nodiscard]] const ElfFile* binary() const;  // Null if it was not found.
  [[nodiscard]] DebugInfo* debug_info() const;  // Likewise.
  [[nodiscard]] const SymbolTable& symbol_table() const;

 private:
  struct Shared;
  struct Parts;
  ModuleSymbols(std::shared_ptr<Shared> shared, Detail detail);

  std::unique_ptr<Parts> parts_;
};

}  // namespace heapmon::symbols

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

namespace heapmon::symbols {

class DebugInfo;
class ElfFile;
class SymbolTable;

struct SourceFrame {
  std::string function;        // Demangled and qualified, without parameters; empty if unknown.
  std::string_view symbol{};   // Mangled, or empty if that is no different. It lives as long as the ModuleSymbols.
  std::string file;            // Empty without line tables.
  uint32_t line = 0;           // 0 if unknown.
  uint32_t function_line = 0;  // Where the function is defined; 0 if unknown.
  Language language = Language::unknown;
  bool is_inlined = false;   // Into the frame that follows it.
  bool is_standard = false;  // Code of a standard library that was compiled into this module.
  bool is_implicit = false;  // A member that the compiler wrote; its line is merely that of the class.
};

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

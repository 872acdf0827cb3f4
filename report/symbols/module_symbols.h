// Turns offsets in one module into source frames. It knows nothing of profiles.
//
// A name is right or absent: a file that is not the module is never read, and an address outside every symbol's
// extent has no function. All work is lazy, so the cost follows the compilation units that are asked about.
// One object is for one thread at a time; different objects may be used at once.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "report/symbols/module_identity.h"

namespace heapmon::symbols {

struct SourceFrame {
  std::string function;        // Demangled and qualified, without parameters; empty if unknown.
  std::string file;            // Empty without line tables.
  uint32_t line = 0;           // 0 if unknown.
  uint32_t function_line = 0;  // Where the function is defined; 0 if unknown.
  bool is_inlined = false;     // Into the frame that follows it.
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

  [[nodiscard]] Availability availability() const;

  // The frames at an instruction, innermost first; never empty. `offset` is its address less the load bias: for a
  // return address, subtract one more, so that it lies in the call.
  std::vector<SourceFrame> frames_at(uint64_t offset);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace heapmon::symbols

// Finds the files that describe a module: the binary, its separate debug file, and the file that dwz shares.
//
// Each candidate is checked against the identity, so a stale file is passed over wherever it lies.
#pragma once

#include <optional>
#include <string>

#include "report/symbols/elf_file.h"
#include "report/symbols/module_identity.h"

namespace heapmon::symbols {

struct ModuleFiles {
  std::optional<ElfFile> binary;
  std::optional<ElfFile> debug;       // Looked for only if the binary is missing or has no DWARF.
  bool is_changed = false;            // Another build lies at the path.
  bool has_other_debug_file = false;  // Where the binary's link points lies that of another build.

  [[nodiscard]] const ElfFile* with_dwarf() const;
  // Fedora and its kin keep the names of a stripped binary's other functions in a packed section of it.
  [[nodiscard]] std::optional<ElfFile> mini_debug_info() const;
};

ModuleFiles find_module_files(const ModuleIdentity& identity, const SearchOptions& options);

// The file that `user`'s .gnu_debugaltlink names.
std::optional<ElfFile> find_shared_debug_file(const ElfFile& user, const std::string& name, const std::string& build_id,
                                              const SearchOptions& options);

}  // namespace heapmon::symbols

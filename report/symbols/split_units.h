// With -gsplit-dwarf a binary keeps only a *skeleton* of each unit, which names the file that has the rest. libdw looks
// for a plain .dwo file at that very path, and cannot be handed one. So this finds the unit itself, writes it to a file
// in memory, and gives libdw a copy of the skeleton that names that file.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "report/symbols/die.h"
#include "report/symbols/elf_file.h"
#include "report/symbols/elf_image.h"
#include "report/symbols/module_identity.h"

namespace heapmon::symbols {

bool is_skeleton(const Die& unit);

class SplitUnits {
 public:
  struct Unit {
    Die skeleton;  // It has the lines.
    Die entries;
  };

  // `file` has the skeletons. Both arguments must outlive this.
  SplitUnits(const ElfFile& file, const ModuleSearch& search);
  ~SplitUnits();

  // Nothing if no file has the unit as it was linked. The result lives as long as this.
  std::optional<Unit> find(const Die& skeleton);

 private:
  struct Link;

  std::optional<Unit> link_to_file(const Die& skeleton, const std::string& path);
  std::optional<Unit> link_to_sections(const Die& skeleton, const std::vector<ImageSection>& sections);

  const ElfFile& file_;
  const ModuleSearch& search_;
  std::optional<std::vector<ElfFile>> packages_;
  std::vector<std::unique_ptr<Link>> links_;
};

}  // namespace heapmon::symbols

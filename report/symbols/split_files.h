// With -gsplit-dwarf, the entries of a unit lie outside the binary: in a .dwo file, in the object file, or with those
// of all other units in a .dwp package. libdw reads only a plain .dwo file, and these functions make one from the
// others.
#pragma once

#include <cstdint>
#include <vector>

#include "report/symbols/elf_file.h"
#include "report/symbols/elf_image.h"

namespace heapmon::symbols {

// From a .dwo or object file. Empty if it has no split unit.
std::vector<ImageSection> split_sections_of(const ElfFile& file);

// Empty if the package lacks the unit with that id. `offset_size` is 4, or 8 for 64-bit DWARF.
std::vector<ImageSection> split_sections_in_package(const ElfFile& package, uint64_t id, unsigned offset_size);

}  // namespace heapmon::symbols

// A skeleton names its .dwo file as the compiler saw it, often relative to a folder that is gone or that reproducible
// builds call ".". Nothing names a package. These look where such files are found in practice. The caller checks the
// unit's id, so a file of another build does no harm.
#pragma once

#include <string_view>
#include <vector>

#include "report/symbols/module_search.h"

namespace heapmon::symbols {

// `file` is the binary or the debug file that has the skeletons.
std::vector<ElfFile> find_packages(const ElfFile& file, const ModuleSearch& search);

// Offers files until one is accepted.
void find_split_file(std::string_view name, std::string_view compiled_in, const ElfFile& file,
                     const ModuleSearch& search, const AcceptsFile& accepts);

}  // namespace heapmon::symbols

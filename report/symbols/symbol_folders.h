// A profile is often read away from where it was made, with the binaries in a folder: a build tree, an unpacked image
// or a store of debug files. They may have any names there, so a folder is indexed by build id, once for each command.
// Any thread may call.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/symbols/module_identity.h"

namespace heapmon::symbols {

enum class FolderDepth : uint8_t { own_files, any };

// As an identity's path, it stands for every package of split DWARF.
inline constexpr const char* kAnyPackage = ".dwp";

// The files that may be the module or its debug file. The caller checks each.
std::vector<std::string> candidates_in(const std::string& folder, FolderDepth depth, const ModuleIdentity& identity);

// The folders of a list such as HEAPMON_SYMBOLS. Relative ones are made to start at `start_folder`, unless it is empty.
std::vector<std::string> split_folders(std::string_view list, const std::string& start_folder = "");

}  // namespace heapmon::symbols

// A module's files may lie in the process's file system, in ours, or in a folder that the user named. These are the
// ways of looking that all searches share. The caller says which file it accepts.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "report/symbols/elf_file.h"
#include "report/symbols/module_identity.h"

namespace heapmon::symbols {

inline constexpr const char* kDebugFolder = "/usr/lib/debug";

using AcceptsFile = std::function<bool(const ElfFile&)>;

// The first acceptable file among the paths, in the process's file system and then in ours.
std::optional<ElfFile> first_of(const std::vector<std::string>& paths, const SearchOptions& options,
                                const AcceptsFile& accepts);

// The same among the files with that build id, or else that name, in the user's folders and perhaps beside the profile.
std::optional<ElfFile> first_in_folders(const ModuleIdentity& identity, const SearchOptions& options, bool looks_beside,
                                        const AcceptsFile& accepts);

std::string build_id_path(const std::string& build_id, std::string_view ending = ".debug");

// The folder of a path as given, and of the file that it links to.
std::vector<std::filesystem::path> folders_of(const std::string& path);

}  // namespace heapmon::symbols

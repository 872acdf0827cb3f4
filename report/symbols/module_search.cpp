#include "report/symbols/module_search.h"

#include "report/support/proc.h"
#include "report/symbols/symbol_folders.h"

namespace heapmon::symbols {

std::optional<ElfFile> first_of(const std::vector<std::string>& paths, const SearchOptions& options,
                                const AcceptsFile& accepts) {
  std::vector<std::string> roots{""};
  if (options.pid != 0) roots.insert(roots.begin(), proc_folder(options.pid) + "/root");
  if (!options.root.empty()) roots.insert(roots.begin(), options.root);
  for (const std::string& root : roots) {
    for (const std::string& path : paths) {
      if (auto file = ElfFile::open(root + path); file && accepts(*file)) return file;
    }
  }
  return std::nullopt;
}

std::optional<ElfFile> first_in_folders(const ModuleIdentity& identity, const SearchOptions& options, bool looks_beside,
                                        const AcceptsFile& accepts) {
  for (const std::string& folder : options.folders) {
    if (auto file = first_of(candidates_in(folder, FolderDepth::any, identity), {}, accepts)) return file;
  }
  if (!looks_beside || options.profile_folder.empty()) return std::nullopt;
  return first_of(candidates_in(options.profile_folder, FolderDepth::own_files, identity), {}, accepts);
}

std::string build_id_path(const std::string& build_id, std::string_view ending) {
  return (kDebugFolder + ("/.build-id/" + build_id.substr(0, 2)) + "/" + build_id.substr(2)).append(ending);
}

std::vector<std::filesystem::path> folders_of(const std::string& path) {
  std::vector folders{std::filesystem::path(path).parent_path()};
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error).parent_path();
  if (!error && real != folders[0]) folders.push_back(real);
  return folders;
}

}  // namespace heapmon::symbols

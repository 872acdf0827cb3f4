#include "report/symbols/split_search.h"

#include <algorithm>

#include "report/symbols/symbol_folders.h"

namespace heapmon::symbols {
namespace {

void add_once(std::vector<std::string>& paths, const std::filesystem::path& path) {
  if (std::ranges::count(paths, path.native()) == 0) paths.push_back(path);
}

// Those of the binary and of its debug file.
std::vector<std::filesystem::path> home_folders(const ElfFile& file, const ModuleSearch& search) {
  std::vector<std::filesystem::path> folders = folders_of(search.identity.path);
  if (!file.path().empty()) std::ranges::move(folders_of(file.path()), std::back_inserter(folders));
  return folders;
}

}  // namespace

std::vector<ElfFile> find_packages(const ElfFile& file, const ModuleSearch& search) {
  const auto& [identity, options] = search;
  std::vector<std::filesystem::path> folders = home_folders(file, search);
  folders.push_back(kDebugFolder / folders[0].relative_path());
  std::vector<std::string> paths;
  for (const std::filesystem::path& folder : folders) {
    for (const std::filesystem::path owner : {identity.path, file.path()}) {
      add_once(paths, (folder / owner.filename()) += ".dwp");
      add_once(paths, (folder / owner.stem()) += ".dwp");
    }
  }
  if (identity.build_id.size() > 2) paths.push_back(build_id_path(identity.build_id, ".dwp"));

  std::vector<ElfFile> packages;
  const auto collect = [&](const ElfFile& found) {
    if (auto package = found.section(".debug_cu_index") != nullptr ? ElfFile::open(found.path()) : std::nullopt)
      packages.push_back(std::move(*package));
    return false;
  };
  first_of(paths, options, collect);
  first_in_folders({.path = kAnyPackage, .build_id = ""}, options, true, collect);
  return packages;
}

void find_split_file(std::string_view name, std::string_view compiled_in, const ElfFile& file,
                     const ModuleSearch& search, const AcceptsFile& accepts) {
  const std::filesystem::path given = std::filesystem::path(compiled_in) / name;
  std::vector<std::string> paths;
  if (given.is_absolute()) paths.push_back(given);
  if (first_of(paths, search.options, accepts)) return;

  // The build tree may have moved, and the binary may lie deeper in it than the compiler ran. So each end of the path
  // is tried from each folder above the binary.
  paths.clear();
  std::vector<std::filesystem::path> folders = home_folders(file, search);
  if (!search.options.start_folder.empty()) folders.emplace_back(search.options.start_folder);
  const std::filesystem::path relative = given.lexically_normal().relative_path();
  const std::vector<std::filesystem::path> parts(relative.begin(), relative.end());
  constexpr size_t kMostParts = 16;
  for (std::filesystem::path folder : folders) {
    for (size_t level = 0; level < kMostParts && folder.has_relative_path(); ++level, folder = folder.parent_path()) {
      std::filesystem::path end;
      for (size_t count = 1; count <= std::min(parts.size(), kMostParts); ++count) {
        end = count == 1 ? parts.back() : parts[parts.size() - count] / end;
        add_once(paths, folder / end);
      }
    }
  }
  if (first_of(paths, search.options, accepts)) return;
  first_in_folders({.path = given, .build_id = ""}, search.options, true, accepts);
}

}  // namespace heapmon::symbols

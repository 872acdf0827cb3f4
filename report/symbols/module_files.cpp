#include "report/symbols/module_files.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include <filesystem>
#include <vector>

#include "report/support/proc.h"
#include "report/symbols/debuginfod.h"
#include "report/symbols/symbol_folders.h"

namespace heapmon::symbols {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDebugFolder = "/usr/lib/debug";
// A debug file without a build id is recognised by a checksum of all of it.
constexpr uint64_t kLargestChecksummed = uint64_t{2} << 30;

// The first acceptable file among the paths, in the process's file system and then in ours.
template <typename Accepts>
std::optional<ElfFile> first_of(const std::vector<std::string>& paths, const SearchOptions& options, Accepts accepts) {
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

bool is_checkable(const ModuleIdentity& identity) {
  return !identity.build_id.empty() || identity.file_size != 0 || identity.modified_ns != 0;
}

// A profile keeps the first 32 bytes of a longer id.
bool has_build_id(const ElfFile& file, const std::string& wanted) {
  const std::string id = file.build_id();
  return id == wanted || (wanted.size() == 64 && id.starts_with(wanted));
}

bool is_module(const ElfFile& file, const ModuleIdentity& identity) {
  if (!identity.build_id.empty()) return has_build_id(file, identity.build_id);
  if (!is_checkable(identity)) return true;
  return file.build_id().empty() && file.bytes().size() == identity.file_size &&
         file.modified_ns() == identity.modified_ns;
}

// Ways to the files whose code the process has mapped, whatever has become of their names.
std::vector<std::string> mapped_files(const SearchOptions& options) {
  const std::string folder = proc_folder(options.pid);
  std::vector<std::string> paths{folder + "/exe"};
  for (const Mapping& mapping : read_maps(options.pid)) {
    if (!mapping.is_executable || !mapping.path.starts_with('/')) continue;
    paths.push_back(folder + "/root" + mapping.path);
    paths.push_back(folder + "/map_files/" + mapping.range().c_str());
  }
  return paths;
}

// A plugin is often loaded from a copy, and an upgrade often keeps the old library under another name.
std::vector<std::string> libraries_nearby(const ModuleIdentity& identity, const SearchOptions& options) {
  constexpr size_t kMostEntries = 4096;
  std::vector<std::string> paths;
  for (const fs::path neighbour : {identity.path, options.program}) {
    std::error_code error;
    size_t seen = 0;
    for (fs::directory_iterator entry(neighbour.parent_path(), error), end; entry != end && seen++ < kMostEntries;
         entry.increment(error)) {
      if (entry->path().filename().native().find(".so") == std::string::npos) continue;
      if (identity.file_size == 0 || entry->file_size(error) == identity.file_size) paths.push_back(entry->path());
    }
  }
  return paths;
}

template <typename Accepts>
std::optional<ElfFile> first_in_folders(const ModuleIdentity& identity, const SearchOptions& options, bool looks_beside,
                                        Accepts accepts) {
  for (const std::string& folder : options.folders) {
    if (auto file = first_of(candidates_in(folder, FolderDepth::any, identity), {}, accepts)) return file;
  }
  if (!looks_beside || options.profile_folder.empty()) return std::nullopt;
  return first_of(candidates_in(options.profile_folder, FolderDepth::own_files, identity), {}, accepts);
}

std::optional<ElfFile> download(Download what, const std::string& build_id, const SearchOptions& options) {
  if (!options.debuginfod || build_id.empty()) return std::nullopt;
  auto file = ElfFile::open(ask_debuginfod(what, build_id));
  if (!file || !has_build_id(*file, build_id)) return std::nullopt;
  return file;
}

std::string build_id_path(const std::string& build_id) {
  return kDebugFolder + ("/.build-id/" + build_id.substr(0, 2)) + "/" + build_id.substr(2) + ".debug";
}

// The folder of a path as given, and of the file that it links to.
std::vector<fs::path> folders_of(const std::string& path) {
  std::vector<fs::path> folders{fs::path(path).parent_path()};
  std::error_code error;
  const fs::path real = fs::canonical(path, error).parent_path();
  if (!error && real != folders[0]) folders.push_back(real);
  return folders;
}

std::optional<ElfFile> find_debug_file(const ModuleIdentity& identity, const std::optional<ElfFile>& binary,
                                       bool is_elsewhere, const SearchOptions& options) {
  const auto in_folders = [&](auto has_detail) {
    return first_in_folders(identity, options, is_elsewhere,
                            [&](const ElfFile& file) { return has_detail(file) && is_module(file, identity); });
  };
  if (auto file = in_folders([](const ElfFile& one) { return one.has_dwarf(); })) return file;
  std::vector<std::string> paths;
  if (identity.build_id.size() > 2) paths.push_back(build_id_path(identity.build_id));
  GElf_Word checksum = 0;
  if (const char* link = binary ? dwelf_elf_gnu_debuglink(binary->elf(), &checksum) : nullptr) {
    for (const fs::path& folder : folders_of(identity.path)) {
      paths.insert(paths.end(),
                   {folder / link, folder / ".debug" / link, kDebugFolder / folder.relative_path() / link});
    }
  }
  auto found = first_of(paths, options, [&](const ElfFile& file) {
    if (!file.has_dwarf() && file.section_of_type(SHT_SYMTAB) == nullptr) return false;
    // The link may bear the binary's own name.
    if (binary && file.bytes().size() == binary->bytes().size() && !file.has_dwarf()) return false;
    if (!identity.build_id.empty()) return has_build_id(file, identity.build_id);
    const auto bytes = file.bytes();
    return bytes.size() <= kLargestChecksummed && crc32_z(0, bytes.data(), bytes.size()) == checksum;
  });
  if (!found) found = download(Download::debug_file, identity.build_id, options);
  if (found) return found;
  return in_folders([](const ElfFile& one) { return one.section_of_type(SHT_SYMTAB) != nullptr; });
}

}  // namespace

const ElfFile* ModuleFiles::with_dwarf() const {
  if (binary && binary->has_dwarf()) return &*binary;
  return debug && debug->has_dwarf() ? &*debug : nullptr;
}

ModuleFiles find_module_files(const ModuleIdentity& identity, const SearchOptions& options) {
  ModuleFiles files;
  if (!identity.path.starts_with('/')) return files;
  files.binary = first_of({identity.path}, options, [&](const ElfFile& file) {
    files.is_changed = !is_module(file, identity);
    return !files.is_changed;
  });
  // A debug file has its binary's build id, but none of its contents.
  const auto is_binary = [&](const ElfFile& file) {
    return is_checkable(identity) && is_module(file, identity) && file.section_of_type(SHT_DYNAMIC) != nullptr;
  };
  if (!files.binary) files.binary = first_of(options.held_files, {}, is_binary);
  if (!files.binary && options.pid != 0) files.binary = first_of(mapped_files(options), {}, is_binary);
  if (!files.binary && !identity.build_id.empty())
    files.binary = first_of(libraries_nearby(identity, options), {}, is_binary);
  const bool is_elsewhere = !files.binary;
  if (!files.binary) files.binary = first_in_folders(identity, options, true, is_binary);
  if (!files.binary) files.binary = download(Download::binary, identity.build_id, options);
  if (files.with_dwarf() == nullptr) files.debug = find_debug_file(identity, files.binary, is_elsewhere, options);
  return files;
}

std::optional<ElfFile> find_shared_debug_file(const ElfFile& user, const std::string& name, const std::string& build_id,
                                              const SearchOptions& options) {
  if (build_id.size() <= 2) return std::nullopt;
  std::vector<std::string> paths{build_id_path(build_id)};
  for (const fs::path& folder : folders_of(user.path())) paths.push_back(folder / name);
  const auto is_wanted = [&](const ElfFile& file) { return has_build_id(file, build_id); };
  auto found = first_of(paths, options, is_wanted);
  if (!found) found = first_in_folders({.path = name, .build_id = build_id}, options, true, is_wanted);
  return found ? std::move(found) : download(Download::debug_file, build_id, options);
}

}  // namespace heapmon::symbols

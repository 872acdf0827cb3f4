#include "report/symbols/module_files.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

#include <filesystem>
#include <vector>

#include "core/host/nameless_files.h"
#include "core/os/process_memory.h"
#include "report/support/proc.h"
#include "report/symbols/compression.h"
#include "report/symbols/debuginfod.h"
#include "report/symbols/module_search.h"

namespace heapmon::symbols {
namespace {

namespace fs = std::filesystem;

// A debug file without a build id is recognised by a checksum of all of it.
constexpr uint64_t kLargestChecksummed = uint64_t{2} << 30;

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
         (file.modified_ns() == identity.modified_ns ||
          nameless_file_stamp(file.modified_ns(), file.inode()) == identity.modified_ns);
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

std::string path_when_deleted(const ModuleIdentity& identity) {
  return identity.path + std::string(MapsLine::kDeleted);
}

// Code that is loaded from a memfd, or from a file without a name, is in reach while its descriptor is open.
std::vector<std::string> open_files(const ModuleIdentity& identity, const SearchOptions& options) {
  std::vector<std::string> paths;
  std::error_code error, unknown;
  for (fs::directory_iterator entry(proc_folder(options.pid) + "/fd", error), end; entry != end;
       entry.increment(error)) {
    if (fs::read_symlink(entry->path(), unknown) == path_when_deleted(identity)) paths.push_back(entry->path());
  }
  return paths;
}

// Once that descriptor is closed, there is the mapping that the library made: see core/host/nameless_files.h.
std::optional<ElfFile> held_in_process(const ModuleIdentity& identity, const SearchOptions& options) {
  for (const Mapping& mapping : read_maps(options.pid)) {
    if (mapping.inode != identity.inode || mapping.offset != 0 || mapping.path != path_when_deleted(identity) ||
        mapping.end - mapping.start < identity.file_size) {
      continue;
    }
    std::vector<uint8_t> bytes(identity.file_size);
    if (ProcessMemory(proc_folder(options.pid)).read(mapping.start, bytes.data(), bytes.size()) != bytes.size())
      continue;
    std::optional<ElfFile> file = ElfFile::from_bytes(std::move(bytes));
    if (file && has_build_id(*file, identity.build_id)) return file;
  }
  return std::nullopt;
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

std::optional<ElfFile> download(Download what, const std::string& build_id, const SearchOptions& options) {
  if (!options.debuginfod || build_id.empty()) return std::nullopt;
  auto file = ElfFile::open(ask_debuginfod(what, build_id));
  if (!file || !has_build_id(*file, build_id)) return std::nullopt;
  return file;
}

// `link` is the name in the binary's .gnu_debuglink, or the usual one.
std::vector<std::string> usual_debug_paths(const ModuleIdentity& identity, const std::string& link) {
  std::vector<std::string> paths;
  if (identity.build_id.size() > 2) paths.push_back(build_id_path(identity.build_id));
  for (const fs::path& folder : folders_of(identity.path)) {
    paths.insert(paths.end(), {folder / link, folder / ".debug" / link, kDebugFolder / folder.relative_path() / link});
  }
  return paths;
}

void find_debug_file(const ModuleIdentity& identity, bool looks_beside, const SearchOptions& options,
                     ModuleFiles& files) {
  const std::optional<ElfFile>& binary = files.binary;
  GElf_Word checksum = 0;
  const char* link = binary ? dwelf_elf_gnu_debuglink(binary->elf(), &checksum) : nullptr;
  const std::string name = link != nullptr ? link : fs::path(identity.path).filename().native() + ".debug";
  const auto is_its_own = [&](const ElfFile& file) {
    if (!identity.build_id.empty()) return has_build_id(file, identity.build_id);
    const auto bytes = file.bytes();
    return link != nullptr && bytes.size() <= kLargestChecksummed && crc32_z(0, bytes.data(), bytes.size()) == checksum;
  };
  // Without a build id, a folder is searched by name.
  const auto in_folders = [&](auto has_detail) {
    const auto is_wanted = [&](const ElfFile& file) { return has_detail(file) && is_module(file, identity); };
    auto file = first_in_folders(identity, options, looks_beside, is_wanted);
    if (file || !identity.build_id.empty()) return file;
    return first_in_folders({.path = name, .build_id = ""}, options, looks_beside,
                            [&](const ElfFile& one) { return has_detail(one) && is_its_own(one); });
  };
  files.debug = in_folders([](const ElfFile& one) { return one.has_dwarf(); });
  if (files.debug) return;
  files.debug = first_of(usual_debug_paths(identity, name), options, [&](const ElfFile& file) {
    if (!file.has_dwarf() && file.section_of_type(SHT_SYMTAB) == nullptr) return false;
    // The link may bear the binary's own name.
    if (binary && file.bytes().size() == binary->bytes().size() && !file.has_dwarf()) return false;
    const bool is_right = is_its_own(file);
    files.has_other_debug_file |= !is_right && link != nullptr;
    return is_right;
  });
  if (!files.debug) files.debug = download(Download::debug_file, identity.build_id, options);
  if (!files.debug)
    files.debug = in_folders([](const ElfFile& one) { return one.section_of_type(SHT_SYMTAB) != nullptr; });
}

}  // namespace

const ElfFile* ModuleFiles::with_dwarf() const {
  if (binary && binary->has_dwarf()) return &*binary;
  return debug && debug->has_dwarf() ? &*debug : nullptr;
}

std::optional<ElfFile> ModuleFiles::mini_debug_info() const {
  return binary ? ElfFile::from_bytes(unpack_xz(binary->contents(".gnu_debugdata"))) : std::nullopt;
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
  if (!files.binary && options.pid != 0) files.binary = first_of(open_files(identity, options), {}, is_binary);
  if (!files.binary && options.pid != 0) files.binary = held_in_process(identity, options);
  if (!files.binary && !identity.build_id.empty() && !identity.was_found)
    files.binary = first_of(libraries_nearby(identity, options), {}, is_binary);
  const bool looks_beside = !files.binary || identity.was_found;
  if (!files.binary) files.binary = first_in_folders(identity, options, true, is_binary);
  if (!files.binary) files.binary = download(Download::binary, identity.build_id, options);
  if (files.with_dwarf() == nullptr) find_debug_file(identity, looks_beside, options, files);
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

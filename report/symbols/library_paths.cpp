#include "report/symbols/library_paths.h"

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "report/support/text.h"
#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

using Folders = std::span<const std::string_view>;
constexpr size_t kNoFolder = std::string_view::npos;

constexpr auto kScriptPackageFolders =
    std::to_array<std::string_view>({"/site-packages/", "/dist-packages/", "/node_modules/", "/gems/"});

constexpr auto kPackageManagerFolders = std::to_array<std::string_view>(
    {"/.conan/",     "/.conan2/",         "/vcpkg/",          "/vcpkg_installed/", "/.hunter/",
     "/.xmake/",     "/.cache/CPM/",      "/opt/spack/",      "/.linuxbrew/",      "/nix/store/",
     "/gnu/store/",  "/.cargo/registry/", "/cargo/registry/", "/.cargo/git/",      "/cargo/git/",
     "/conda/envs/", "/.conda/envs/",     "/.pixi/envs/",     "/.node-gyp/",       "/node-gyp/"});

// In lower case, and without dashes and underscores.
constexpr auto kVendorFolders = std::to_array<std::string_view>(
    {"thirdparty", "3rdparty", "vendor", "vendored", "vendors", "external", "externals", "extern", "extlib", "extlibs",
     "deps", "dependencies", "contrib", "subprojects", "submodules", "bundled"});

// What people call the folder that they install into.
constexpr auto kPrefixNames =
    std::to_array<std::string_view>({"usr", "local", ".local", "install", "installed", "prefix", "sysroot", "staging"});

// Where the first of them ends in the path.
size_t end_of_any(std::string_view path, Folders folders) {
  for (const std::string_view folder : folders) {
    if (const size_t at = path.find(folder); at != kNoFolder) return at + folder.size();
  }
  return kNoFolder;
}

std::string_view folder_part(std::string_view path) { return path.substr(0, path.rfind('/') + 1); }

// With its final slash.
std::string_view common_folder(std::string_view path, std::string_view other) {
  return folder_part(path.substr(0, std::ranges::mismatch(path, other).in1 - path.begin()));
}

bool is_vendor_folder(std::string_view name) {
  std::string plain = lower_case(name);
  std::erase_if(plain, [](char letter) { return letter == '_' || letter == '-'; });
  return std::ranges::find(kVendorFolders, plain) != kVendorFolders.end();
}

bool is_prefix_name(std::string_view prefix) {
  return std::ranges::find(kPrefixNames, base_name(prefix)) != kPrefixNames.end();
}

// Two paths that have only such a folder in common belong to different projects.
bool holds_unrelated_things(std::string_view folder) {
  constexpr auto kPlaces = std::to_array<std::string_view>(
      {"/", "/home/", "/root/", "/tmp/", "/var/", "/var/tmp/", "/opt/", "/usr/", "/usr/local/", "/mnt/", "/srv/"});
  return std::ranges::find(kPlaces, folder) != kPlaces.end() ||
         (folder.starts_with("/home/") && std::ranges::count(folder, '/') == 3);
}

// By the names that Protocol Buffers, FlatBuffers, Cap'n Proto and Qt give their output.
bool is_generated_source(std::string_view file) {
  const std::string_view name = base_name(file);
  const std::string_view stem = name.substr(0, name.rfind('.'));
  return stem.ends_with(".pb") || stem.ends_with(".pb-c") || stem.ends_with(".capnp") || stem.ends_with("_generated") ||
         name.ends_with(".moc") || starts_with_any(name, {"moc_", "qrc_"}) || file.find("_autogen/") != kNoFolder;
}

}  // namespace

bool is_foreign_source(std::string_view file) {
  constexpr auto kSystemHeaders = std::to_array<std::string_view>({"/usr/include/", "/usr/local/include/"});
  return end_of_any(file, kSystemHeaders) != kNoFolder || file.starts_with("/usr/lib") ||
         end_of_any(file, kPackageManagerFolders) != kNoFolder || is_in_script_package(file) ||
         is_generated_source(file);
}

bool is_vendored(std::string_view path, std::string_view own_path) {
  const size_t common = common_folder(path, own_path).size();
  const bool is_beneath_own = common == folder_part(own_path).size();
  for (size_t start = 0, end = 0; (end = path.find('/', start)) != kNoFolder; start = end + 1) {
    const bool is_shared = end + 1 < common || (end + 1 == common && is_beneath_own);
    if (!is_shared && is_vendor_folder(path.substr(start, end - start))) return true;
  }
  return false;
}

bool is_installed_header(std::string_view file, std::string_view own_path) {
  const std::string_view common = common_folder(file, own_path);
  const size_t include = file.find("/include/", common.size());
  if (include == kNoFolder) return false;
  return is_prefix_name(file.substr(0, include)) || holds_unrelated_things(common);
}

std::string_view prefix_of(std::string_view module_path) {
  size_t end = 0;
  for (const std::string_view folder : {"/lib/", "/lib64/", "/libexec/", "/bin/", "/sbin/"}) {
    if (const size_t at = module_path.rfind(folder); at != kNoFolder) end = std::max(end, at);
  }
  return module_path.substr(0, end);
}

std::string_view installation_of(std::string_view path) {
  const auto through_folder_at = [&](size_t start) { return path.substr(0, path.find('/', start)); };
  if (starts_with_any(path,
                      {"/lib/", "/lib64/", "/bin/", "/sbin/", "/usr/lib", "/usr/bin/", "/usr/sbin/", "/usr/games/"})) {
    return kSystemPrefix;
  }
  if (starts_with_any(path, {"/usr/local/lib", "/usr/local/bin/", "/usr/local/sbin/"})) return "/usr/local";
  if (const size_t end = end_of_any(path, kPackageManagerFolders); end != kNoFolder) return through_folder_at(end);
  for (const std::string_view parent : {"/opt/", "/usr/local/", "/snap/"}) {
    if (path.starts_with(parent) && !path.starts_with("/usr/local/src/")) return through_folder_at(parent.size());
  }
  return is_prefix_name(prefix_of(path)) ? prefix_of(path) : "";
}

bool is_in_script_package(std::string_view module_path) {
  return end_of_any(module_path, kScriptPackageFolders) != kNoFolder;
}

bool is_in_public_library_folder(std::string_view module_path) {
  const std::string_view folder = base_name(module_path.substr(0, module_path.rfind('/')));
  return folder == "lib" || folder == "lib64" || folder.find("-linux-") != kNoFolder;
}

}  // namespace heapmon::symbols

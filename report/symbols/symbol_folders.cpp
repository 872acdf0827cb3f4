#include "report/symbols/symbol_folders.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <map>
#include <mutex>
#include <unordered_map>

#include "report/support/log.h"
#include "report/support/text.h"
#include "report/symbols/elf_file.h"

namespace heapmon::symbols {
namespace {

// A profile keeps this much of a longer id.
constexpr size_t kLongestBuildId = 64;
constexpr size_t kMostEntriesBeside = 4096, kMostEntriesBeneath = 500'000;

// By build id, or by name for a file that has none.
using FolderIndex = std::unordered_multimap<std::string, std::string>;

bool may_be_binary(const std::filesystem::directory_entry& entry) {
  constexpr std::array kOtherEndings{".heapmon", ".csv", ".c", ".cc", ".cpp", ".h", ".py", ".pyc", ".js", ".gz"};
  std::error_code unknown;
  return std::ranges::count(kOtherEndings, entry.path().extension().native()) == 0 && entry.is_regular_file(unknown);
}

// The shallowest files first. Links to folders are not followed, since those of an unpacked image lead out of it.
FolderIndex index_of_folder(const std::string& top, FolderDepth depth) {
  FolderIndex index;
  size_t entries_left = depth == FolderDepth::any ? kMostEntriesBeneath : kMostEntriesBeside;
  for (std::deque<std::filesystem::path> folders{top}; !folders.empty(); folders.pop_front()) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folders.front(), error), end; entry != end; entry.increment(error)) {
      if (entries_left-- == 0) {
        if (depth == FolderDepth::any)
          log::warn(fmt::format("{} holds too many files to search them all for symbols", top));
        return index;
      }
      if (depth == FolderDepth::any && !entry->is_symlink(error) && entry->is_directory(error))
        folders.push_back(*entry);
      // Split DWARF has no build id, and a build tree has too many such files to open them all.
      const std::string ending = entry->path().extension();
      if (ending == ".dwo" || ending == ".o" || ending == kAnyPackage) {
        index.emplace("/" + (ending == kAnyPackage ? ending : entry->path().filename().native()), entry->path());
      } else if (const auto file = may_be_binary(*entry) ? ElfFile::open(entry->path()) : std::nullopt) {
        const std::string build_id = file->build_id().substr(0, kLongestBuildId);
        index.emplace(build_id.empty() ? "/" + entry->path().filename().native() : build_id, entry->path());
      }
    }
  }
  return index;
}

}  // namespace

std::vector<std::string> candidates_in(const std::string& folder, FolderDepth depth, const ModuleIdentity& identity) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, FolderDepth>, FolderIndex> indexes;
  const std::lock_guard lock(mutex);
  const auto [index, is_new] = indexes.try_emplace({folder, depth});
  if (is_new) index->second = index_of_folder(folder, depth);
  const auto [first, end] = index->second.equal_range(
      identity.build_id.empty() ? "/" + std::string(base_name(identity.path)) : identity.build_id);
  std::vector<std::string> paths;
  for (auto found = first; found != end; ++found) paths.push_back(found->second);
  return paths;
}

std::vector<std::string> split_folders(std::string_view list, const std::string& start_folder) {
  std::vector<std::string> folders;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(':'));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    if (!trimmed(item).empty()) folders.push_back(std::filesystem::path(start_folder) / trimmed(item));
  }
  return folders;
}

}  // namespace heapmon::symbols

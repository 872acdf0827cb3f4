#include "report/run/preload_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "report/run/build_facts.h"
#include "report/support/error.h"
#include "report/support/other_program.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLibraryName = "libheapmon.so";

fs::path own_path() { return fs::read_symlink("/proc/self/exe"); }

// The loader also expands $LIB and $ORIGIN.
bool can_be_listed(const fs::path& path) {
  return path.is_absolute() && path.native().find_first_of(" :$") == std::string::npos;
}

// Anyone may read it, because the program may change its user.
fs::path make_link_folder() {
  const char* chosen = std::getenv("TMPDIR");
  const fs::path parent = chosen != nullptr && can_be_listed(chosen) ? chosen : "/tmp";
  std::string folder = parent / "heapmon-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) {
    throw system_failure(fmt::format(
        "LD_PRELOAD cannot hold the library's path, and no link to it can be made in {} (TMPDIR)", parent.native()));
  }
  fs::permissions(folder, fs::perms::group_exec | fs::perms::others_exec, fs::perm_options::add);
  return folder;
}

// The program's loader lists what it would load, and leaves out a preload that it cannot find. It runs none of it.
void require(const KnownAllocator& allocator, const std::string& loader, const fs::path& library) {
  const std::optional<std::string> list = output_of({loader, "--list", library}, std::string(allocator.library));
  if (list && !list->empty() && list->find(allocator.library) == std::string::npos) {
    throw Error(fmt::format("--allocator {} needs {}: install it (on Debian, {}) or add its folder to LD_LIBRARY_PATH",
                            allocator.name, allocator.library, allocator.debian_package));
  }
}

std::string other_preloads() {
  const char* inherited = std::getenv("LD_PRELOAD");
  std::string list = inherited != nullptr ? inherited : "";
  std::ranges::replace(list, ' ', ':');
  std::istringstream entries(list);
  std::string others;
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (!entry.empty() && base_name(entry) != kLibraryName) others += ':' + entry;
  }
  return others;
}

}  // namespace

fs::path find_library() {
  const fs::path folder = own_path().parent_path();
  const fs::path installed = (folder / fs::path(kLibraryFolder).lexically_relative(kCommandFolder)).lexically_normal();
  for (const fs::path& candidate : {folder / kLibraryName, installed / kLibraryName}) {
    std::error_code ignored;
    if (fs::is_regular_file(candidate, ignored)) return candidate;
  }
  throw Error(fmt::format("{} is neither beside the command, in {}, nor in {}: keep the two together", kLibraryName,
                          folder.native(), installed.native()));
}

PreloadList::PreloadList(const KnownAllocator* allocator, const std::string& loader) {
  const bool adds_allocator = allocator != nullptr && !allocator->library.empty();
  const fs::path library = find_library();
  if (adds_allocator && !loader.empty()) require(*allocator, loader, library);
  text_ = library;
  if (!can_be_listed(library)) {
    links_ = make_link_folder();
    text_ = links_ / kLibraryName;
    fs::create_symlink(library, text_);
    fs::create_symlink(own_path(), links_ / "heapmon");  // The library looks for the command beside itself.
  }
  if (adds_allocator) text_ += fmt::format(":{}", allocator->library);
  text_ += other_preloads();
}

PreloadList::~PreloadList() { remove_links(); }

void PreloadList::remove_links() {
  std::error_code ignored;
  if (!links_.empty()) fs::remove_all(links_, ignored);
  links_.clear();
}

}  // namespace heapmon

#include "preload/runtime/command_environment.h"

#include <algorithm>
#include <array>

#include "core/base/atomic.h"
#include "core/base/fixed_text.h"
#include "core/format/spelling.h"

namespace heapmon {
namespace {

using namespace spelling;

constexpr std::string_view kLibraryPath = "LD_LIBRARY_PATH=";
constexpr size_t kTextBytes = 32768;

FixedText<kTextBytes> text;
// The first place is kept for LD_LIBRARY_PATH, so that the list can be handed out with or without it.
std::array<const char*, 64> entries;
const char* const* chosen;

bool is_needed(std::string_view entry) {
  constexpr std::string_view kProxy = "_proxy";
  const std::string_view name = head(entry, entry.find('='));
  if (name.size() > kProxy.size() && same_word(after(name, name.size() - kProxy.size()), kProxy)) return true;
  const auto starts = {"PATH=",   "HOME=",           "TERM=",        "LANG=",        "NO_COLOR=",    "TZ=",
                       "TMPDIR=", "XDG_CACHE_HOME=", "DEBUGINFOD_",  "SSL_CERT_",    "CURL_",        "OPENSSL_",
                       "GNUTLS_", "NETRC=",          "RES_OPTIONS=", "HOSTALIASES=", "LOCALDOMAIN=", "COLUMNS="};
  return std::ranges::any_of(starts, [&](std::string_view start) { return head(entry, start.size()) == start; });
}

// Ends the entry that began at `start`. One that did not fit is taken back.
const char* close_entry(size_t start) {
  if (text.size() + 2 >= kTextBytes) {
    text.cut_to(start);
    return nullptr;
  }
  text << std::string_view("\0", 1);
  return text.c_str() + start;
}

const char* copy_library_path(std::string_view folders, std::string_view working_folder) {
  const size_t start = text.size();
  text << kLibraryPath;
  for (;;) {
    const std::string_view folder = head(folders, folders.find_first_of(":;"));
    // The loader expands $ORIGIN itself.
    if (head(folder, 1) != "/" && head(folder, 1) != "$") text << working_folder << "/";
    text << folder;
    if (folder.size() == folders.size()) return close_entry(start);
    text << ":";
    folders.remove_prefix(folder.size() + 1);
  }
}

}  // namespace

void copy_command_environment(const char* const* environment, std::string_view working_folder) {
  size_t count = 1;
  std::string_view library_path;
  for (; *environment != nullptr; ++environment) {
    std::string_view entry = *environment;
    if (consume(entry, kLibraryPath)) {
      library_path = entry;
    } else if (is_needed(entry) && count + 1 < entries.size()) {
      const size_t start = text.size();
      text << entry;
      if ((entries[count] = close_entry(start)) != nullptr) ++count;
    }
  }
  if (!library_path.empty()) entries[0] = copy_library_path(library_path, working_folder);
}

const char* const* command_environment(bool prefers_library_path, bool (*can_start)(const char* const* environment)) {
  const char* const* with = entries.data();
  const char* const* without = with + 1;
  if (entries[0] == nullptr) return without;
  if (load_acquire(chosen) == nullptr) {
    const bool is_preferred_good = can_start(prefers_library_path ? with : without);
    store_release(chosen, is_preferred_good == prefers_library_path ? with : without);
  }
  return load_acquire(chosen);
}

}  // namespace heapmon

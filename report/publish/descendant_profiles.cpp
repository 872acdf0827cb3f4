#include "report/publish/descendant_profiles.h"

#include <dirent.h>
#include <sys/stat.h>

#include <memory>
#include <string>

#include "report/store/read.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/text.h"

namespace heapmon {

std::vector<Process> session_processes(const Process& first) {
  const std::string_view own_name = base_name(first.path);
  const std::string folder = first.path.substr(0, first.path.size() - own_name.size());
  const std::unique_ptr<DIR, int (*)(DIR*)> entries(opendir(folder.empty() ? "." : folder.c_str()), closedir);
  // Files from earlier runs are not even opened. Some file systems round their times down.
  const auto earliest = static_cast<time_t>(first.start_realtime_ns / 1'000'000'000) - 2;
  std::vector<Process> found;
  while (const dirent* entry = entries ? readdir(entries.get()) : nullptr) {
    const std::string_view name = entry->d_name;
    struct stat status {};
    if (!name.ends_with(kProfileSuffix) || name == own_name ||
        fstatat(dirfd(entries.get()), entry->d_name, &status, 0) != 0 || status.st_mtime < earliest) {
      continue;
    }
    try {
      Process process = read_process(folder + entry->d_name);
      if (process.session == first.session) found.push_back(std::move(process));
    } catch (const Error& error) {
      log::debug(error.what());  // Someone else's, or one that is just being made.
    }
  }
  return found;
}

}  // namespace heapmon

// Finds the profiles of a run's other processes. They are told from other files by the session number in their headers,
// and lie in the same folder, or in its like if the output pattern has a placeholder in a folder's name.
#pragma once

#include <sys/stat.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/profile.h"

namespace heapmon {

struct FoundProfile {
  Process process;  // From the header alone.
  struct stat status {};
  bool is_compact = false;
};

class SessionProfiles {
 public:
  explicit SessionProfiles(const Process& member);

  // They last until the next look, which reads only the files that have changed. With fewer than `least` files of any
  // run it reads none, and finds none.
  std::vector<const FoundProfile*> look(size_t least = 0);

  // The innermost folder that holds them all, ending in a slash; empty for the working folder.
  [[nodiscard]] const std::string& folder() const { return folder_; }

 private:
  uint64_t session_;
  time_t run_start_;  // 0 until a profile of the first process has told it.
  std::string folder_;
  size_t levels_ = 0;
  std::map<std::string, FoundProfile> known_;
};

// The other processes of its session.
std::vector<Process> session_processes(const Process& first);

// The folders of the process's output pattern, from the first that has a placeholder; each ends in a slash.
std::string output_folder_levels(const Process& process);

// Whether the process's output pattern gives this file name, without its ending. `pid` is a glob.
bool is_asked_for(const std::string& stem, const Process& process, const std::string& pid = "*");

// Whether its profile still has the name that heapmon gave it.
bool has_given_name(const Process& process);

// Without the parts at its end that are a dot and digits.
std::string_view without_numbers(std::string_view stem);

}  // namespace heapmon

// The profiles of one `heapmon run`: finds them, and writes the reports that their processes could not.
//
// They are told from other files in the output folders by the session number in their headers. A process that is still
// alive is left to write its own reports.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "core/format/settings.h"
#include "report/model/profile.h"
#include "report/run/child.h"
#include "report/support/descriptor.h"

namespace heapmon {

class RunSession {
 public:
  explicit RunSession(const Settings& settings);

  // The value of HEAPMON_SESSION for a program with this pid.
  [[nodiscard]] std::string variable_for(pid_t program) const;

  // Returns the header of each profile, oldest first. A profile that cannot be finished gets a message.
  [[nodiscard]] std::vector<Process> finish(pid_t program, const ChildEnding& ending) const;

  Descriptor& anchor() { return anchor_; }

 private:
  [[nodiscard]] uint64_t number_for(pid_t program) const;

  uint32_t random_;
  std::string start_folder_;
  std::string prefix_;
  // The innermost folder of the output path that is known at the start. The program may rename it.
  std::string anchor_path_;
  Descriptor anchor_;
};

}  // namespace heapmon

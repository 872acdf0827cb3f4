#include "report/live/profile_follower.h"

#include <fcntl.h>

#include <utility>

#include "report/live/profile_of_pid.h"
#include "report/store/read.h"
#include "report/support/error.h"
#include "report/symbols/known_names.h"
#include "report/symbols/symbolize.h"

namespace heapmon {

ProfileFollower::ProfileFollower(int pid, LoadOptions options)
    : pid_(program_behind(pid)), options_(std::move(options)) {
  open_profile(profile_of_pid(pid_));
}

void ProfileFollower::open_profile(std::string path) {
  Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) throw system_failure("cannot open " + path);
  file_ = std::move(file);
  path_ = std::move(path);
}

// The next image may be slow to start its profile, or never have one: only the end of the process settles it.
void ProfileFollower::follow_exec() {
  try {
    if (std::optional<std::string> path = find_profile_of_pid(pid_)) open_profile(*std::move(path));
  } catch (const Error&) {
    has_ended_ = true;
  }
}

std::shared_ptr<const Activity> ProfileFollower::read() {
  if (latest_ && latest_->process().ending == Ending::replaced_by_exec) follow_exec();
  Profile profile = read_profile(file_.get(), path_);
  if (latest_) copy_names(latest_->report.profile, profile);
  symbolize(profile, {.debuginfod = options_.debuginfod, .folders = options_.symbol_folders});
  latest_ = std::make_shared<const Activity>(make_report(std::move(profile), options_), latest_.get());
  const Ending ending = latest_->process().ending;
  has_ended_ = has_ended_ || (ending != Ending::running && ending != Ending::replaced_by_exec);
  return latest_;
}

}  // namespace heapmon

// Reads a running process's profile again and again.
//
// It keeps the file open, so the last figures can be read after the process has ended and the file was replaced. It
// follows the process through exec. Each address's symbols are read once.
#pragma once

#include <memory>
#include <string>

#include "report/analysis/activity.h"
#include "report/analysis/load.h"
#include "report/support/descriptor.h"

namespace heapmon {

class ProfileFollower {
 public:
  ProfileFollower(int pid, LoadOptions options);  // Throws Error if the process has no profile that may be read.

  std::shared_ptr<const Activity> read();
  [[nodiscard]] bool has_ended() const { return has_ended_; }  // Whether the last reading is final.

 private:
  void open_profile(std::string path);
  void follow_exec();

  int pid_;
  LoadOptions options_;
  std::string path_;
  Descriptor file_;
  std::shared_ptr<const Activity> latest_;
  bool has_ended_ = false;
};

}  // namespace heapmon

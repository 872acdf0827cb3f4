// Takes the runtimes' own blocks and the suppressed ones out of the leaked figures.
//
// As in LeakSanitizer, a suppression also covers the blocks that only a suppressed leak leads to. Files keep the
// figures as they were found, so that another report may use other suppressions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

class LeakJudge {
 public:
  // Without a file, each process has the one that it was recorded with. Throws Error if this one is bad.
  explicit LeakJudge(const std::optional<std::string>& suppressions);

  void excuse(Profile& profile);  // Of one process, with its symbols.
  [[nodiscard]] const std::vector<UsedSuppression>& used() const { return used_; }

 private:
  void use_recorded_file(const Process& process);
  void count(const std::string& pattern, const Figures& leak);

  bool is_file_given_;
  std::string recorded_file_;
  std::vector<std::string> patterns_;
  std::vector<UsedSuppression> used_;
};

}  // namespace heapmon

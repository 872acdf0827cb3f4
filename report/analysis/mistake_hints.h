// Hints for the usual C++ mistakes. A frame says what its code does (see Mistake), and the figures must show that it
// happens often and that the result is thrown away.
#pragma once

#include <string>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

class MistakeHints {
 public:
  explicit MistakeHints(const Profile& profile);

  // Empty unless one mistake accounts for much of the row.
  [[nodiscard]] std::string hint_for(const TableRow& row) const;

 private:
  const Profile& profile_;
  std::vector<bool> has_mistake_;  // By node: whether any frame of its stack has one. Empty if no frame at all has.
  int64_t peak_bytes_ = 0;
};

}  // namespace heapmon

// Finds the name that a mistyped one was meant to be.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>

#include "core/format/spelling.h"

namespace heapmon::spelling {

// Near means a slip or two (TRESHOLD), or the same beginning (OUT, LOG_LEVEL), in any letter case.
class NearestName {
 public:
  explicit NearestName(std::string_view typed) : typed_(typed) {}

  void consider(std::string_view known) {
    const size_t shared = std::min(typed_.size(), known.size());
    const size_t distance = distance_to(head(known, kLongestName));
    const bool begins_alike = shared >= 3 && same_word(head(typed_, shared), head(known, shared));
    if (!begins_alike && distance > (known.size() > 3 ? 2U : 1U)) return;
    const size_t rank = begins_alike || distance <= 1 ? distance : kLongestName + distance;
    if (rank >= rank_) return;
    name_ = known;
    rank_ = rank;
  }

  [[nodiscard]] std::string_view name() const { return name_; }  // Empty if none was near.

 private:
  static constexpr size_t kLongestName = 32;

  // Levenshtein's.
  [[nodiscard]] size_t distance_to(std::string_view known) const {
    std::array<uint8_t, kLongestName + 1> row{};
    std::iota(row.begin(), row.end(), 0);
    for (const char c : head(typed_, kLongestName)) {
      uint8_t diagonal = row[0]++;
      for (size_t j = 1; j <= known.size(); ++j) {
        const int replaced = diagonal + (lower(c) == lower(known[j - 1]) ? 0 : 1);
        diagonal = row[j];
        row[j] = static_cast<uint8_t>(std::min({replaced, row[j] + 1, row[j - 1] + 1}));
      }
    }
    return row[known.size()];
  }

  std::string_view typed_;
  std::string_view name_;
  size_t rank_ = SIZE_MAX;
};

}  // namespace heapmon::spelling

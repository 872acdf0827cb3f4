// Compares stacks by their text without spelling them out, which for a million deep ones would take gigabytes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "report/model/profile.h"

namespace heapmon {

// For each node, a hash of its stack's text. Two calls on one line, or a function inlined in one place and called in
// another, make different chains with the same hash.
std::vector<uint64_t> stack_hashes(const Profile& profile);

class StackOrder {
 public:
  explicit StackOrder(const Profile& profile);

  // Sorts `items` by the text of the stack node_of[item].
  void sort(std::span<uint32_t> items, std::span<const NodeId> node_of);

 private:
  const Profile& profile_;
  // The ranks of each address's frames among all frames' texts, innermost first, from first_rank_[address] on.
  std::vector<uint32_t> ranks_;
  std::vector<uint32_t> first_rank_;
  std::vector<uint32_t> spelled_;
};

}  // namespace heapmon

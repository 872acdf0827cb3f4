// Work that goes on beside the caller's. A profiled process waits for its report, so a large one uses every core.
#pragma once

#include <cstddef>
#include <future>
#include <utility>

namespace heapmon {

// `work` has its own thread if it covers enough rows to be worth one. Otherwise it runs when its result is asked for.
template <typename Work>
auto parallel(size_t rows, Work work) {
  constexpr size_t kRowsWorthAThread = 5000;
  const auto policy = rows < kRowsWorthAThread ? std::launch::deferred : std::launch::async | std::launch::deferred;
  return std::async(policy, std::move(work));
}

}  // namespace heapmon

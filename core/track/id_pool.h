// The elements of a profile's table never move, so a table stays small only if the ids of those that are no longer
// needed are given out again. A *census* names the ids that are still in use. From then on the others are handed out
// in ascending order, and after them the ids at the table's end. The pool's owner serialises the calls.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/os/own_memory.h"

namespace heapmon {

class IdPool {
 public:
  // For a table that has so many elements, which are never given out again.
  void start(uint32_t fixed) { fixed_ = used_ = next_ = end_ = fixed; }

  [[nodiscard]] uint32_t next() const { return next_; }
  void take_next() {
    store_relaxed(used_, used_ + 1);
    end_ = std::max(end_, ++next_);
    pass_kept();
  }
  // Any thread may ask.
  [[nodiscard]] uint32_t used() const { return load_relaxed(used_); }
  [[nodiscard]] uint32_t end() const { return end_; }

  // Nothing may be taken until the census ends. Without memory it returns false, and nothing has changed.
  bool begin_census(OwnMemory& memory) {
    auto* kept = memory.map_array<uint64_t>(end_ / 64 + 1);
    if (kept == nullptr) return false;
    if (kept_ != nullptr) memory.unmap(kept_);
    kept_ = kept;
    counted_ = end_;
    used_ = fixed_;
    return true;
  }
  // False if it is kept already, or is no id at all.
  bool keep(uint32_t id) {
    if (id >= counted_ || is_kept(id)) return false;
    kept_[id / 64] |= uint64_t{1} << id % 64;
    ++used_;
    return true;
  }
  void end_census() {
    next_ = fixed_;
    pass_kept();
  }

  [[nodiscard]] bool is_free(uint32_t id) const { return id >= next_ && (id >= counted_ || !is_kept(id)); }

 private:
  [[nodiscard]] bool is_kept(uint32_t id) const { return id < fixed_ || (kept_[id / 64] >> id % 64 & 1) != 0; }
  void pass_kept() {
    while (!is_free(next_)) ++next_;
  }

  uint64_t* kept_;
  uint32_t fixed_, used_, next_, end_, counted_;
};

}  // namespace heapmon

// Named scopes: the table of their names, which all threads share, and one thread's open scope.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "core/track/profile_file.h"

namespace heapmon {

// Any thread may call. Only a new name takes a lock.
class ScopeNames {
 public:
  static constexpr size_t kMostNames = 1024, kLongestName = 255;

  void start(ProfileFile& profile) { profile_ = &profile; }
  // A longer name is cut. Returns 0 once there are too many.
  uint16_t id_of(std::string_view name);
  // 0 for a name that has no id yet.
  uint16_t find(std::string_view name);
  // Needs the other threads to keep out.
  void clear_figures();

 private:
  uint16_t& place_of(std::string_view name);

  ProfileFile* profile_;
  Lock lock_;
  std::array<uint16_t, 2 * kMostNames> ids_;
};

// Only the owning thread calls, or one that has reclaimed it; nothing blocks.
class OpenScope {
 public:
  [[nodiscard]] bool is_open() const { return depth_ != 0; }
  // Any thread may ask.
  [[nodiscard]] uint16_t id() const { return load_relaxed(id_); }

  // Only the outermost scope is charged; `id` is 0 for one that is not.
  void begin(uint16_t id);
  // False if none is open.
  bool end(ProfileFile& profile);
  void count(format::Call call, uint64_t nanoseconds, uint64_t bytes);

  // Adds what has gathered to the profile.
  void flush(ProfileFile& profile);
  // For after a flush and a clear.
  void skip_time_before(uint64_t time_ns) { since_ns_ = std::max(since_ns_, time_ns); }
  void stop_charging() { store_relaxed(id_, 0); }
  void reset() {
    stop_charging();
    depth_ = 0;
  }

 private:
  uint32_t depth_;
  uint16_t id_;
  uint64_t since_ns_;
  format::Scope figures_;
};

}  // namespace heapmon

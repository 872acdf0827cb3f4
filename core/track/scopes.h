// Named scopes: the table of their names, which all threads share, and one thread's open scope.
#pragma once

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
  [[nodiscard]] bool is_open() const { return load_relaxed(depth_) != 0; }
  [[nodiscard]] uint16_t id() const { return id_; }

  // Only the outermost scope is charged; `id` is 0 for one that is not.
  void begin(uint16_t id);
  // False if none is open.
  bool end(ProfileFile& profile);
  void count(format::Call call, uint64_t nanoseconds, uint64_t bytes);

  // Adds what has gathered to the profile.
  void flush(ProfileFile& profile);
  // Forgets what has gathered.
  void restart();
  void stop_charging() { id_ = 0; }

 private:
  uint32_t depth_;
  uint16_t id_;
  uint64_t since_ns_;
  format::Scope figures_;
};

}  // namespace heapmon

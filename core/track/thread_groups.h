// Gives threads their entries in the profile. The first few that one stack starts with one routine have an entry
// each; later ones share with those of a like name, so that a thread per request adds nothing. If there are too
// many unlike names, the rest share one entry. Any thread may call; it takes a lock.
#pragma once

#include <array>
#include <cstdint>

#include "core/track/profile_file.h"

namespace heapmon {

using ThreadName = std::array<char, 16>;

struct ThreadOrigin {
  uint64_t hash;  // Of the creator's stack and the start routine.
  uint32_t creator_node, start_node;
};

class ThreadGroups {
 public:
  void start(ProfileFile& profile) { profile_ = &profile; }

  // These return 0 once there are too many groups.
  uint16_t join(const ThreadOrigin& origin, const ThreadName& name, uint32_t tid);
  uint16_t rename(uint16_t group, const ThreadName& name, uint32_t tid);

 private:
  static constexpr size_t kMostGroups = 4096, kMostApart = 8, kMostUnlike = 64;

  // The group that a thread has to share; 0 if it may start one, which then takes `name` as this call leaves it.
  [[nodiscard]] uint16_t find_shared(uint64_t origin, ThreadName& name, uint16_t except) const;
  uint16_t join_locked(const ThreadOrigin& origin, ThreadName name, uint32_t tid);

  ProfileFile* profile_;
  Lock lock_;
  std::array<uint64_t, kMostGroups> origins_;
};

}  // namespace heapmon

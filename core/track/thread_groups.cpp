#include "core/track/thread_groups.h"

#include <algorithm>

namespace heapmon {
namespace {

ThreadName without_digits(const ThreadName& name) {
  ThreadName rest{};
  std::copy_if(name.begin(), name.end(), rest.begin(), [](char letter) { return letter < '0' || letter > '9'; });
  return rest;
}

}  // namespace

uint16_t ThreadGroups::find_shared(uint64_t origin, const ThreadName& name, uint16_t except) const {
  size_t kin = 0;
  uint16_t like = 0;
  for (uint32_t id = 1; id < profile_->size<TableId::threads>(); ++id) {
    if (origins_[id] != origin || id == except) continue;
    ++kin;
    if (without_digits(profile_->at<TableId::threads>(id).name) == without_digits(name))
      like = static_cast<uint16_t>(id);
  }
  return kin < kMostApart ? 0 : like;
}

uint16_t ThreadGroups::join_locked(const ThreadOrigin& origin, const ThreadName& name, uint32_t tid) {
  if (const uint16_t shared = find_shared(origin.hash, name, 0)) {
    ++profile_->at<TableId::threads>(shared).threads;
    return shared;
  }
  const bool has_room = profile_->size<TableId::threads>() < kMostGroups;
  const uint32_t id =
      has_room ? profile_->append<TableId::threads>({origin.creator_node, origin.start_node, 1, tid, name}) : 0;
  if (id == 0) profile_->note_gap(format::kGapThreadLimit);
  origins_[id] = origin.hash;
  return static_cast<uint16_t>(id);
}

uint16_t ThreadGroups::join(const ThreadOrigin& origin, const ThreadName& name, uint32_t tid) {
  const LockedUnstoppably locked(lock_);
  return join_locked(origin, name, tid);
}

uint16_t ThreadGroups::rename(uint16_t group, const ThreadName& name, uint32_t tid) {
  if (group == 0) return 0;
  const LockedUnstoppably locked(lock_);
  format::ThreadGroup& old = profile_->at<TableId::threads>(group);
  // What a thread allocated before it was named goes with it, if no other thread's is mixed in.
  if (old.threads == 1 && old.first_tid == tid && find_shared(origins_[group], name, group) == 0) {
    old.name = name;
    return group;
  }
  --old.threads;
  return join_locked({origins_[group], old.creator_node, old.start_node}, name, tid);
}

}  // namespace heapmon

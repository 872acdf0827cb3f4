#include "core/track/thread_groups.h"

#include <algorithm>

namespace heapmon {
namespace {

constexpr ThreadName kOtherNames{"(other names)"};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_hex_digit(char letter) { return is_digit(letter) || ((letter | ' ') >= 'a' && (letter | ' ') <= 'f'); }

ThreadName without_digits(const ThreadName& name) {
  ThreadName rest{};
  std::remove_copy_if(name.begin(), name.end(), rest.begin(), is_digit);
  return rest;
}

// A short run of such letters may well be a word, and so may a longer one without a digit.
ThreadName without_hex_numbers(const ThreadName& name) {
  ThreadName rest{};
  char* next = rest.data();
  for (const char* at = name.data(); at != name.end();) {
    const char* end = std::max(std::find_if_not(at, name.end(), is_hex_digit), at + 1);
    const bool is_number = end - at >= (std::any_of(at, end, is_digit) ? 3 : 8);
    if (!is_number) next = std::remove_copy_if(at, end, next, is_digit);
    at = end;
  }
  return rest;
}

}  // namespace

uint16_t ThreadGroups::find_shared(uint64_t origin, ThreadName& name, uint16_t except) const {
  const ThreadName decimal = without_digits(name);
  const ThreadName hex = without_hex_numbers(name);
  size_t kin = 0;
  uint16_t like = 0;
  uint16_t others = 0;
  for (uint32_t id = 1; id < profile_->size<TableId::threads>(); ++id) {
    if (origins_[id] != origin || id == except) continue;
    ++kin;
    const ThreadName& known = profile_->at<TableId::threads>(id).name;
    if (without_digits(known) == decimal || without_hex_numbers(known) == hex) like = static_cast<uint16_t>(id);
    if (known == kOtherNames) others = static_cast<uint16_t>(id);
  }
  if (kin < kMostApart) return 0;
  if (like != 0 || kin < kMostUnlike) return like;
  name = kOtherNames;
  return others;
}

uint16_t ThreadGroups::join_locked(const ThreadOrigin& origin, ThreadName name, uint32_t tid) {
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
  ThreadName shown = name;
  if (old.threads == 1 && old.first_tid == tid && find_shared(origins_[group], shown, group) == 0) {
    old.name = shown;
    return group;
  }
  --old.threads;
  return join_locked({origins_[group], old.creator_node, old.start_node}, name, tid);
}

}  // namespace heapmon

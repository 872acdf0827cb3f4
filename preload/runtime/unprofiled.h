// Gets a process that will leave no profile into a profile that stays; core/format/unprofiled.h has the tables. That is
// the parent's where possible. The ways to it, in the order in which they are tried:
//  - The parent's own mapping, for a spawn and in a vfork child.
//  - The file of the nearest ancestor that keeps its profile; see ancestor_profiles.h.
//  - The relay: a page that a process shares with the children that it forks, and copies into its profile at each fork,
//    interval and ending. It still works after a change of user or a chroot, and gives no access to the profile.
//  - The process's own profile, which is then kept however small it is. This is for orphans.
//
// Any thread may call, also in a vfork child or a signal handler.
#pragma once

#include "core/format/unprofiled.h"
#include "preload/runtime/next_image.h"

namespace heapmon {

// Where a child was counted, so that it can be taken back.
struct UnprofiledNote {
  format::UnprofiledChild child;
  format::UnprofiledTable* table;
  uint32_t ancestor;
};

// foresee(), as far as it is safe to look.
Forecast look_ahead(const NextImage& image);

// For the scope of an exec. If it is destroyed the exec has failed. `start_recording` is for a process that has not
// allocated yet, and has only its own profile to turn to.
class PendingImage {
 public:
  PendingImage(const format::UnprofiledChild& child, void (*start_recording)());
  ~PendingImage();
  PendingImage(const PendingImage&) = delete;
  PendingImage& operator=(const PendingImage&) = delete;

 private:
  UnprofiledNote note_{};
  bool was_confined_ = false;
};

// For a program that this process starts as its child. The pid is 0 if libc does not tell it.
void note_spawn(const format::UnprofiledChild& child, uint32_t pid, void (*start_recording)());

// Says why this process has no profile, or with `none` that it would have kept none anyway. One thread calls at a time.
void note_own_obstacle(format::Obstacle obstacle);

// The same for a child whose profile is only in memory or in a spare folder, by whether it would be kept.
void note_missing_file(bool is_missed);

// Before this process, or a vfork child of it, installs a seccomp filter.
void note_confinement();

void open_relay();  // Before a fork.
void inherit_relay();
void copy_relay_to_profile();
// For a process that is about to end or exec. If it has no profile, it passes on what its children have left there.
void close_relay();
// The page that this process shares with its children, and the one that it shares with its parent; 0 for none.
std::array<uintptr_t, 2> relay_pages();

}  // namespace heapmon

// The processes that a watcher looks after, and how far it believes each of them.
//
// A profile stays writable by its process, which may later become another user. So the watcher takes the settings, and
// with them every path that it writes to, from the request with which the process joined, and never from the file.
//
// A process that joins as another user must descend from a member. If it has that member's settings and folder, the
// member vouches for it, and the watcher writes its reports there with its own rights. Otherwise the watcher does
// nothing for it but what that user could do.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "report/support/descriptor.h"
#include "report/watch/requests.h"
#include "report/watch/rights.h"

namespace heapmon {

// One image of a process.
struct Member {
  pid_t pid = 0;
  uint32_t own_pid = 0;  // As it knows itself.
  uint64_t session = 0, image_key = 0;
  std::string program, start_folder;
  std::string folder;  // Where its profile was when it joined.
  Settings settings;
  bool is_vouched_for = false;
  bool has_our_file = false;         // The watcher made its profile.
  std::optional<Rights> other_user;  // Once it has been seen to be one.
  Descriptor process;                // A pidfd, where the kernel has them.
  Descriptor profile;                // Closed when there is nothing left to report.
  Descriptor executable;             // It may be replaced before the process ends.

  // Empty if the file was removed, replaced by its compact form, or given a name that is no profile's.
  [[nodiscard]] std::string profile_path() const;
  void note_user(const Rights& rights);
  void look_at_user();
};

using Members = std::map<pid_t, std::shared_ptr<Member>>;

// Tells which member a process descends from. A daemon's parents are gone, so it is known by their image's key instead.
class Ancestry {
 public:
  explicit Ancestry(const Members& members) : members_(members) {}

  // The process itself, as it was before an exec, or the nearest of its ancestors that is a member. Null if none is.
  [[nodiscard]] const Member* nearest_to(pid_t pid) const;
  // A member of the same image, present or lately gone, or else the nearest.
  [[nodiscard]] const Member* sponsor_of(pid_t pid, uint64_t image_key) const;

  void note_departure(const Member& member);

 private:
  const Members& members_;
  std::deque<Member> departed_;  // Without their descriptors.
};

// For the steps `watch` and `create`. The profile is not open if it is gone already, or is not the peer's to give.
std::shared_ptr<Member> admit(const Peer& peer, Request& request, const Member* sponsor);

// Makes the member's profile in its folder. Returns a descriptor for the process, or a negative errno value.
Descriptor create_profile(Member& member);

}  // namespace heapmon

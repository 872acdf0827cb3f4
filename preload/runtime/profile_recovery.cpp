#include "preload/runtime/profile_recovery.h"

#include <cerrno>

#include "core/os/own_descriptors.h"
#include "core/os/proc_files.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/output_file.h"
#include "preload/runtime/recording.h"
#include "preload/runtime/session.h"
#include "preload/runtime/watcher.h"

namespace heapmon {
namespace {

bool may_use_files() { return !session->is_attached && !launch.is_sandboxed; }

void remove_file() {
  if (may_use_files() && own_profile().is_at_its_path())
    system_call(SYS_unlinkat, AT_FDCWD, own_profile().path().c_str(), 0);
}

// Writes the profile into a draft, and has `name(draft)` give that its name.
template <class Name>
int move_to_new_file(Name name) {
  static PathText draft;
  int error = make_folders_for(own_profile().path());
  without_racing_for_descriptors([&] {
    const int descriptor = error != 0 ? error : create_beside(own_profile().path(), draft);
    error = descriptor < 0 ? descriptor : own_profile().move_to(descriptor);
    if (error == 0) error = name(draft);
    if (descriptor < 0) return;
    system_call(SYS_close, descriptor);
    if (error != 0) system_call(SYS_unlinkat, AT_FDCWD, draft.c_str(), 0);
  });
  return error;
}

// The file is removed, since it would go on showing old figures as if they were the last.
bool move_into_memory() {
  char* copy = own_profile().make_private_copy();
  if (copy == nullptr) return false;
  remove_file();
  own_profile().use_private_copy(copy);
  session->file_error = -ENOSPC;
  session->has_lost_file = true;
  say(LogLevel::warn, {"cannot write to ", own_profile().path().view(),
                       " any more, as on a full disk; the profile stays ", "in memory until the next report"});
  return own_profile().failure() == ProfileFile::Failure::none;
}

void start_again() {
  static PathText path;
  Tracker& tracker = session->tracker;
  path = own_profile().path();
  launch.settings.collect = tracker.was_collecting();
  session->has_lost_figures = true;
  remove_file();
  tracker.discard();
  without_racing_for_descriptors([] { session->file_error = start_in_new_file(path, recover_from_file_failure); });
  session->has_lost_file = session->file_error != 0;
  if (session->has_lost_file && start_recording(-1, path.view(), recover_from_file_failure) != 0)
    session->set_state(Session::State::off);
  say(LogLevel::warn, {path.view(), " was truncated, so its figures start again from now"});
}

}  // namespace

void recover_from_file_failure() {
  Tracker& tracker = session->tracker;
  const bool is_held = tracker.hold();
  if (is_held && may_use_files()) {
    const bool is_whole = own_profile().failure() == ProfileFile::Failure::unwritable && move_into_memory();
    return is_whole ? tracker.release() : start_again();
  }
  say(LogLevel::error, {own_profile().path().view(), " was truncated or its disk is full, so the recording ends here"});
  session->set_state(Session::State::off);
  // Hooks read the header even when they only pass calls on.
  own_profile().close();
  is_held ? tracker.close() : tracker.stop();
}

bool is_profile_astray() {
  return may_use_files() && (own_profile().is_on_disk() ? !own_profile().is_at_its_path() : session->has_lost_file);
}

bool bring_profile_home() {
  static PathText path;
  if (own_profile().is_on_disk()) {
    bool is_known = false;
    without_racing_for_descriptors([&] { is_known = own_profile().find_present_path(path); });
    const bool is_reachable = is_known && own_profile().is_at(path);
    if (is_reachable && path.view().ends_with(".heapmon")) {
      own_profile().set_path(path.view());
      return true;
    }
    // After a chroot or a change of user the file is still where it was, though this process cannot see it.
    if (!is_reachable && !path.view().ends_with(MapsLine::kDeleted)) return true;
  }
  path = own_profile().path();
  if (move_to_new_file([](const PathText& draft) { return publish(draft, path); }) != 0) return false;
  own_profile().set_path(path.view());
  without_racing_for_descriptors(announce_profile);
  return true;
}

void reopen_finished_profile() {
  const int error =
      move_to_new_file([](const PathText& draft) { return replace_finished_profile(draft, own_profile().path()); });
  if (error == 0) without_racing_for_descriptors(announce_profile);
  if (error == 0 || own_profile().is_at_its_path()) return;
  say(LogLevel::error,
      {"what follows a failed exec is missing from ", own_profile().path().view(), ": ", describe_error(error)});
}

}  // namespace heapmon

#include "preload/runtime/unprofiled.h"

#include <cerrno>

#include "core/format/kept_profiles.h"
#include "core/os/own_descriptors.h"
#include "core/os/own_mapping.h"
#include "core/os/sandbox.h"
#include "core/os/shield.h"
#include "preload/bind/real.h"
#include "preload/runtime/ancestor_profiles.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/session.h"

namespace heapmon {
namespace {

using format::Obstacle;
using format::UnprofiledChild;

struct Relay {
  format::UnprofiledTable table;
  uint32_t owner;
  bool is_closed;
};
static_assert(sizeof(Relay) <= kSmallestPage);

Relay* own_relay;
Relay* inherited_relay;
UnprofiledNote about_this_process;
// A vfork child's filter is not obeyed, because the list of forbidden calls is its parent's too.
uint32_t confined_vfork_child;

// A child that was forked with no handlers takes its parent's for its own.
Relay* owned_relay() {
  Relay* relay = load_acquire(own_relay);
  return relay != nullptr && load_relaxed(relay->owner) == session->pid ? relay : nullptr;
}

// A seccomp filter may keep a process from learning its own pid.
bool is_vfork_child() {
  const long pid = session->pid != 0 ? system_call(SYS_getpid) : 0;
  return pid > 0 && pid != session->pid;
}

format::Header* header_on_disk() {
  return is_recording_started() && session->tracker.tables.profile.is_on_disk() ? &session->tracker.header() : nullptr;
}

// A forked child has one thread until it records, and a vfork child has descriptors of its own.
template <class Work>
void with_files(Work work) {
  shielded([&] {
    look_for_new_filter();
    is_own_recording() ? without_racing_for_descriptors(work) : work();
  });
}

UnprofiledNote add_to(format::UnprofiledTable& table, const UnprofiledChild& child) {
  table.add(child, child.count);
  return {child, &table, 0};
}

UnprofiledNote add_to_relay(const UnprofiledChild& child) {
  return inherited_relay != nullptr ? add_to(inherited_relay->table, child) : UnprofiledNote{};
}

UnprofiledNote deliver(const UnprofiledChild& child, bool is_parent, void (*start_recording)()) {
  format::Header* header = header_on_disk();
  if (header != nullptr && (session->is_first || (is_parent && format::is_sure_to_be_kept(*header)))) {
    return add_to(header->unprofiled.own, child);
  }
  const bool has_relay = inherited_relay != nullptr && !load_acquire(inherited_relay->is_closed);
  AncestorSearch search;
  with_files([&] { search = add_to_ancestor(child, has_relay ? load_relaxed(inherited_relay->owner) : 0); });
  if (search.keeper != 0) return {child, nullptr, search.keeper};
  // An owner that was killed has not closed it.
  if (has_relay && (search.has_met_sought || system_call(SYS_getppid) == load_relaxed(inherited_relay->owner))) {
    return add_to_relay(child);
  }
  if (start_recording != nullptr) start_recording();
  header = header_on_disk();
  return header != nullptr ? add_to(header->unprofiled.own, child) : add_to_relay(child);
}

void take_back(UnprofiledNote& note) {
  if (note.table != nullptr) note.table->add(note.child, -note.child.count);
  if (note.ancestor != 0) with_files([&] { take_back_from_ancestor(note.ancestor, note.child); });
  note = {};
}

UnprofiledNote note_image(UnprofiledChild child, uint32_t pid, bool is_parent, void (*start_recording)()) {
  const bool is_wanted = launch.settings.follow || (!is_parent && pid == launch.first_pid);
  child.pid = pid;
  return is_wanted && child.obstacle != Obstacle::none ? deliver(child, is_parent, start_recording) : UnprofiledNote{};
}

bool follows_children() { return session != nullptr && real.is_preloaded && launch.is_enabled; }

}  // namespace

Forecast look_ahead(const NextImage& image) {
  Forecast forecast;
  if (session == nullptr || !real.is_preloaded) return forecast;
  const uint32_t confined = load_relaxed(confined_vfork_child);
  if (confined == 0 || confined != own_pid()) with_files([&] { forecast = foresee(image); });
  return forecast;
}

PendingImage::PendingImage(const UnprofiledChild& child, void (*start_recording)()) {
  if (!follows_children()) return;
  const bool is_borrowed = is_vfork_child();
  // A process that has only forked in order to exec is judged by the program that it becomes.
  was_confined_ = !is_borrowed && about_this_process.child.obstacle == Obstacle::seccomp_filter;
  if (was_confined_) note_own_obstacle(Obstacle::none);
  note_ = note_image(child, own_pid(), is_borrowed, start_recording);
  close_relay();
}

PendingImage::~PendingImage() {
  if (!follows_children()) return;
  take_back(note_);
  if (was_confined_) note_own_obstacle(Obstacle::seccomp_filter);
  if (Relay* relay = owned_relay(); relay != nullptr && !is_vfork_child()) store_release(relay->is_closed, false);
}

void note_spawn(const UnprofiledChild& child, uint32_t pid, void (*start_recording)()) {
  if (follows_children()) note_image(child, pid, true, start_recording);
}

void note_own_obstacle(Obstacle obstacle) {
  if (obstacle == about_this_process.child.obstacle) return;
  take_back(about_this_process);
  if (obstacle == Obstacle::none || !launch.settings.follow) return;
  UnprofiledChild child{};
  child.obstacle = obstacle;
  child.count = 1;
  copy_text(child.program, launch.program.view());
  // The filter may allow no system call, now or when this is to be taken back.
  if (obstacle == Obstacle::seccomp_filter) {
    about_this_process = add_to_relay(child);
    return;
  }
  child.pid = own_pid();
  about_this_process = deliver(child, false, nullptr);
}

void note_missing_file(bool is_missed) {
  // Output to a device, such as /dev/null, asks for no file.
  if (session->is_first || session->file_error == -ENODEV) return;
  note_own_obstacle(is_missed ? Obstacle::output_out_of_reach : Obstacle::none);
}

void note_confinement() {
  if (is_vfork_child()) return store_relaxed(confined_vfork_child, own_pid());
  if (session->state() == Session::State::unstarted) note_own_obstacle(Obstacle::seccomp_filter);
}

void open_relay() {
  if (!follows_children() || !launch.settings.follow) return;
  if (load_acquire(own_relay) != nullptr) return copy_relay_to_profile();
  // Without a file to copy them into, the children's notes are better left with the ancestor that has one.
  if (inherited_relay != nullptr && header_on_disk() == nullptr) return;
  const long page = map_unlocked(nullptr, page_bytes(), MAP_SHARED | MAP_ANONYMOUS);
  if (page < 0) return;
  auto* relay = reinterpret_cast<Relay*>(page);
  relay->owner = session->pid;
  if (Relay* none = nullptr; !compare_exchange(own_relay, none, relay)) system_call(SYS_munmap, page, page_bytes());
}

void inherit_relay() {
  about_this_process = {};
  if (own_relay == nullptr) return;
  if (inherited_relay != nullptr) system_call(SYS_munmap, inherited_relay, page_bytes());
  inherited_relay = exchange(own_relay, nullptr);
}

void copy_relay_to_profile() {
  const Relay* relay = owned_relay();
  if (relay == nullptr || !is_recording_started()) return;
  format::UnprofiledTable& copy = session->tracker.header().unprofiled.relayed;
  if (relay->table.has_any() || copy.has_any()) copy = relay->table;
}

void close_relay() {
  Relay* relay = session != nullptr ? owned_relay() : nullptr;
  if (relay == nullptr || is_vfork_child()) return;
  store_release(relay->is_closed, true);
  if (header_on_disk() != nullptr) return copy_relay_to_profile();
  for (UnprofiledChild& entry : relay->table.entries) {
    UnprofiledChild children = entry;
    children.program.back() = '\0';
    if (children.count <= 0) continue;
    fetch_add(entry.count, -children.count);
    deliver(children, false, nullptr);
  }
}

std::array<uintptr_t, 2> relay_pages() {
  return {reinterpret_cast<uintptr_t>(load_acquire(own_relay)), reinterpret_cast<uintptr_t>(inherited_relay)};
}

}  // namespace heapmon

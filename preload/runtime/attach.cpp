#include "preload/runtime/attach.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cerrno>

#include "core/base/hash.h"
#include "core/format/attachment.h"
#include "core/os/own_mapping.h"
#include "core/os/process_status.h"
#include "preload/bind/install.h"
#include "preload/bind/real.h"
#include "preload/runtime/arguments.h"
#include "preload/runtime/bus_errors.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/reader.h"
#include "preload/runtime/reference_unwinder.h"
#include "preload/runtime/session.h"
#include "preload/runtime/this_thread.h"

namespace heapmon {
namespace {

using format::AttachResult;

constexpr uint64_t kDetachTimeoutNs = 2'000'000'000;

// The process that is attached, or 0: a forked child finds its parent here. Its holder owns the variables below.
uint32_t attached_pid;
format::Attachment* shared;
uint32_t is_watched;
uint32_t* glibc_thread_count;
int (*loader_job)();
int loader_job_result;

uint32_t own_pid() { return static_cast<uint32_t>(system_call(SYS_getpid)); }

bool wait_until_detached() {
  const uint32_t pid = own_pid();
  for (const uint64_t deadline = precise_ns() + kDetachTimeoutNs; load_acquire(attached_pid) == pid;) {
    if (precise_ns() > deadline) return false;
    wait_while(attached_pid, pid, 50);
  }
  return true;
}

void give_up_attachment() {
  if (format::Attachment* page = exchange(shared, nullptr)) {
    store_release(page->is_over, 1);
    system_call(SYS_munmap, page, sizeof *page);
  }
  store_release(attached_pid, 0);
  wake(attached_pid);
}

// Changing a module that another thread is relocating would miss some of its calls, or protect a page under the
// loader's hands. dl_iterate_phdr does not keep that from happening; the lock that dlopen holds throughout does.
// dlsym holds it too, even while it calls an indirect function's resolver.
int with_loader_locked(int (*job)()) {
  loader_job = job;
  loader_job_result = -ENOSYS;
  auto* own_handle = const_cast<link_map*>(LoadedObject::containing(&attached_pid));
  static_cast<void>(dlsym(own_handle, "heapmon_attach_locked"));
  return loader_job_result;
}

int install_hooks() {
  constexpr std::array<const char*, 1> kNoArguments{};
  if (!prepare_for_attach(kNoArguments.data())) return -ENOMEM;
  ensure_recording();  // It finds none to start, and from then on no hook looks for one.
  glibc_thread_count = static_cast<uint32_t*>(find_definition(LoadedObject::first(), "__nptl_nthreads"));
  if (redirect_to_hooks(true)) return 0;
  redirect_to_hooks(false);
  return static_cast<int>(AttachResult::cannot_redirect);
}

int remove_hooks() { return redirect_to_hooks(false) ? 0 : -EACCES; }

void describe_window() {
  launch.settings = shared->settings;
  launch.settings.collect = false;  // Until start_collecting().
  launch.is_enabled = true;
  launch.is_sandboxed = false;  // The command has read the filter.
  launch.start_monotonic_ns = precise_ns();
  launch.session = uint64_t{shared->pid} << 32 | static_cast<uint32_t>(mix(launch.start_monotonic_ns, own_pid()));
  launch.program.cut_to(0) << shared->program.data();
  adopt_command(shared->command.data());
  launch.start_folder.cut_to(0) << shared->start_folder.data();
  session->is_first = session->is_attached = true;
}

// A thread that was stuck in a hook kept the last recording from giving back its tables.
void close_abandoned_tables() {
  Tracker& tracker = session->tracker;
  const Locked commanding(tracker.command_lock());
  tracker.hold() ? tracker.close() : tracker.stop();
}

// A process without /proc cannot find out its executable's path.
void name_program() {
  ProfileFile& profile = session->tracker.tables.profile;
  if (profile.size<TableId::modules>() < 2) return;
  format::Module& first = profile.at<TableId::modules>(1);
  if (first.is_program != 0 && profile.text(first.path).empty())
    first.path = profile.add_text(shared->executable.data());
}

// Threads learn of a recording one after another. None may record a block while another still passes frees by.
void start_collecting() {
  Tracker& tracker = session->tracker;
  format::Header& header = tracker.header();
  const Locked commanding(tracker.command_lock());
  tracker.hold();
  header.settings.collect = launch.settings.collect = true;
  std::atomic_ref(header.control).fetch_or(format::kControlCollecting);
  std::atomic_ref(header.gaps).fetch_and(~format::kGapPaused);
  tracker.note_collecting(true);
  tracker.release();
}

int start_window(int profile) {
  describe_window();
  const std::optional<ProcessStatus> status = read_process_status();
  if (status && status->locked_bytes != 0) store_relaxed(may_lock_new_mappings, true);
  load_reference_unwinder();
  int error = start_recording(profile, shared->path.data());
  if (error == -EBUSY) {
    close_abandoned_tables();
    error = start_recording(profile, shared->path.data());
  }
  if (error != 0) return error;
  session->tracker.header().process.pid = shared->pid;
  name_program();
  if (launch.settings.unwinder == UnwinderKind::cached) session->tracker.use_reference_unwinder(nullptr);
  start_collecting();
  return 0;
}

int map_attachment(int file) {
  const long page = system_call(SYS_mmap, nullptr, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (page < 0) return static_cast<int>(page);
  system_call(SYS_madvise, page, sizeof *shared, MADV_DONTFORK);
  shared = reinterpret_cast<format::Attachment*>(page);
  return 0;
}

void detach() {
  stop_reader();
  close_recording(format::Ending::detached);
  const OwnWork own_work;
  stop_guarding();
  with_loader_locked(remove_hooks);
  give_up_attachment();
}

int attach(int attachment, int profile) {
  shared = nullptr;  // In a forked child these two are its parent's.
  store_release(is_watched, 0);
  int result = map_attachment(attachment);
  if (result == 0) result = with_loader_locked(install_hooks);
  if (result == 0 && (result = start_window(profile)) != 0) with_loader_locked(remove_hooks);
  if (result != 0) {
    stop_guarding();
    give_up_attachment();
    return result;
  }
  store_release(is_watched, 1);
  start_reader();
  // The reader may already have found the window closed.
  if (load_acquire(session->reader.is_running) || !claim_detach()) return 0;
  detach_on_own_thread();
  return -EAGAIN;
}

}  // namespace

bool is_window_watched() { return load_acquire(is_watched) != 0; }

bool wait_in_window(long milliseconds) {
  const uint32_t window = load_acquire(shared->window);
  const timespec limit{milliseconds / 1000, milliseconds % 1000 * 1'000'000};
  if (format::is_open(window)) system_call(SYS_futex, &shared->window, FUTEX_WAIT, window, &limit);
  return format::is_open(load_acquire(shared->window));
}

// glibc calls exit on the thread that brings this count to zero. Threads that began before heapmon came do not tell
// it of their end; test_a_process_whose_first_thread_has_ended.
void count_reader_in_glibc(bool is_counted) {
  if (glibc_thread_count != nullptr) fetch_add(*glibc_thread_count, is_counted ? 1 : UINT32_MAX);
}

bool claim_detach() { return exchange(is_watched, 0) != 0; }

void detach_on_own_thread() {
  forget_this_thread();  // Otherwise the ending takes it for a thread that has interrupted heapmon.
  detach();
  stand_by();
}

void detach_now() {
  if (load_acquire(attached_pid) != own_pid()) return;
  claim_detach() ? detach() : static_cast<void>(wait_until_detached());
}

// The command calls this on a thread of its own, whose signals are blocked.
HEAPMON_EXPORT int heapmon_attach(uint64_t version, int attachment, int profile) {
  if (version != format::kAttachVersion) return static_cast<int>(AttachResult::other_version);
  stand_by();
  if (load_acquire(real.is_found) && real.is_preloaded) return static_cast<int>(AttachResult::preloaded);
  if (!wait_until_detached() || exchange(attached_pid, own_pid()) == own_pid()) {
    return static_cast<int>(AttachResult::already_recording);
  }
  return attach(attachment, profile);
}

extern "C" {
[[gnu::used]] static auto run_loader_job() -> bool (*)() {
  if (const auto job = exchange(loader_job, nullptr)) loader_job_result = job();
  return is_window_watched;  // Any function will do: it is never called.
}
}

HEAPMON_EXPORT [[gnu::ifunc("run_loader_job")]] bool heapmon_attach_locked();

}  // namespace heapmon

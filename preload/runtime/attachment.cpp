#include "preload/runtime/attachment.h"

#include <sys/mman.h>
#include <cerrno>
#include "core/host/libc.h"
#include "preload/bind/install.h"
#include "preload/bind/real.h"
#include "preload/runtime/bus_errors.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/own_work.h"
#include "preload/runtime/session.h"

namespace heapmon {
namespace {

constexpr uint64_t kDetachTimeoutNs = 2'000'000'000;

int (*loader_job)();
int loader_job_result;

}  // namespace

AttachmentState attachment;

int map_attachment(int file) {
  const long page =
      system_call(SYS_mmap, nullptr, sizeof *attachment.shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (page < 0) return static_cast<int>(page);
  system_call(SYS_madvise, page, sizeof *attachment.shared, MADV_DONTFORK);
  attachment.shared = reinterpret_cast<format::Attachment*>(page);
  return 0;
}

bool wait_until_detached() {
  const uint32_t pid = own_pid();
  for (const uint64_t deadline = precise_ns() + kDetachTimeoutNs; load_acquire(attachment.pid) == pid;) {
    if (precise_ns() > deadline) return false;
    wait_while(attachment.pid, pid, 50);
  }
  return true;
}

void give_up_attachment() {
  stop_guarding();
  if (session != nullptr) with_loader_locked([] { return remove_hooks() ? 0 : -EACCES; });
  if (format::Attachment* page = exchange(attachment.shared, nullptr)) {
    store_release(page->is_over, 1);
    system_call(SYS_munmap, page, sizeof *page);
  }
  store_release(attachment.pid, 0);
  wake(attachment.pid);
}

// Changing a module that another thread is relocating would miss some of its calls, or protect a page under the
// loader's hands. dl_iterate_phdr does not keep that from happening; the lock that dlopen holds throughout does.
// dlsym holds it too, even while it calls an indirect function's resolver.
int with_loader_locked(int (*job)()) {
  loader_job = job;
  loader_job_result = -ENOSYS;
  auto* own_handle = const_cast<link_map*>(LoadedObject::containing(&attachment.pid));
  if (load_loader_functions()) libc.dlsym(own_handle, "heapmon_attach_locked");
  return loader_job_result;
}

bool is_window_watched() { return load_acquire(attachment.is_watched) != 0; }

bool wait_in_window(long milliseconds) {
  const uint32_t window = load_acquire(attachment.shared->window);
  const timespec limit{milliseconds / 1000, milliseconds % 1000 * 1'000'000};
  if (format::is_open(window)) system_call(SYS_futex, &attachment.shared->window, FUTEX_WAIT, window, &limit);
  return format::is_open(load_acquire(attachment.shared->window));
}

// glibc calls exit on the thread that brings this count to zero. Threads that began before heapmon came do not tell
// it of their end; test_a_process_whose_first_thread_has_ended.
void count_reader_in_glibc(bool is_counted) {
  if (attachment.glibc_thread_count != nullptr) fetch_add(*attachment.glibc_thread_count, is_counted ? 1 : UINT32_MAX);
}

bool claim_detach() { return exchange(attachment.is_watched, 0) != 0; }

void detach() {
  close_recording(format::Ending::detached);
  const OwnWork own_work;
  give_up_attachment();
}

void detach_on_own_thread() {
  forget_this_thread();  // Otherwise the ending takes it for a thread that has interrupted heapmon.
  detach();
  stand_by();
}

extern "C" [[gnu::used, gnu::visibility("hidden")]] auto run_loader_job() -> bool (*)() {
  if (const auto job = exchange(loader_job, nullptr)) loader_job_result = job();
  return is_window_watched;  // Any function will do: it is never called.
}

HEAPMON_EXPORT [[gnu::ifunc("run_loader_job")]] bool heapmon_attach_locked();

}  // namespace heapmon

#include "preload/runtime/reader.h"

#include <algorithm>

#include "core/host/libc.h"
#include "core/os/clock.h"
#include "core/os/own_descriptors.h"
#include "core/os/own_mapping.h"
#include "core/os/privileges.h"
#include "core/os/sandbox.h"
#include "core/os/shield.h"
#include "preload/bind/real.h"
#include "preload/runtime/attachment.h"
#include "preload/runtime/bus_errors.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/own_work.h"
#include "preload/runtime/resident_probe.h"
#include "preload/runtime/session.h"
#include "preload/runtime/watcher.h"

namespace heapmon {
namespace {

constexpr uint64_t kSweepMs = 100;
constexpr size_t kReaderStackBytes = 128 << 10;

uint64_t elapsed_ms() { return (precise_ns() - launch.start_monotonic_ns) / 1'000'000; }

uint64_t next_interval_end_ms() {
  const uint64_t interval_ms = session->is_attached ? 0 : launch.settings.interval_ms;
  return interval_ms == 0 ? UINT64_MAX : (elapsed_ms() / interval_ms + 1) * interval_ms;
}

// Whoever holds the lock may be waiting for this thread, and then finds it gone at its next turn.
bool leave_to_detach(Session::Reader& reader) {
  if (!reader.lock.try_lock()) return false;
  const bool is_ours = claim_detach();
  if (is_ours) {
    libc.pthread_detach(reader.handle);
    store_release(reader.tid, 0);
    store_release(reader.is_running, false);
  }
  reader.lock.unlock();
  if (is_ours) detach_on_own_thread();
  return is_ours;
}

// The program's thread-local variables lie on every thread's stack; large_thread_locals.c.
size_t stack_bytes(const pthread_attr_t& attributes) {
  const auto least = reinterpret_cast<size_t (*)(const pthread_attr_t*)>(
      find_definition(LoadedObject::first(), "__pthread_get_minstack"));
  return kReaderStackBytes + (least != nullptr ? least(&attributes) : 0);
}

// libc has no call for another thread's id.
uint32_t tid_of(pthread_t thread) {
  clockid_t clock = 0;
  return libc.pthread_getcpuclockid(thread, &clock) == 0 ? tid_of_processor_clock(clock) : 0;
}

void read_until_asked_to_leave() {
  stand_by();
  Session::Reader& reader = session->reader;
  store_release(reader.tid, own_tid());
  system_call(SYS_prctl, PR_SET_NAME, "heapmon");
  leave_programs_descriptors();
  take_bus_errors();
  reader.stack = find_own_stack();
  if (load_relaxed(may_lock_new_mappings)) {
    system_call(SYS_munlock, reader.stack.start, reader.stack.end - reader.stack.start);
  }
  resident_size();
  Tracker& tracker = session->tracker;
  Privileges privileges{};
  for (uint64_t interval_end_ms = next_interval_end_ms();;) {
    const uint64_t now_ms = elapsed_ms();
    if (session->is_attached) {
      if (!wait_in_window(kSweepMs)) {
        if (leave_to_detach(reader)) return;
        wait_while(reader.is_asked_to_leave, 0, 1);
      }
    } else if (now_ms < interval_end_ms) {
      wait_while(reader.is_asked_to_leave, 0, static_cast<long>(std::min(kSweepMs, interval_end_ms - now_ms)));
    }
    if (load_acquire(reader.is_asked_to_leave) != 0) return;
    if (const std::optional<ProcessStatus> first_thread = read_process_status("/proc/self/status")) {
      look_for_new_filter(*first_thread);
      if (first_thread->privileges != privileges) drop_privileges_to(privileges = first_thread->privileges);
    }
    // Whoever holds the lock does the same work, and may be waiting for this thread to leave.
    if (tracker.command_lock().try_lock()) {
      resident_size();
      if (tracker.phase() == Tracker::Phase::running) tracker.sweep();
      tracker.command_lock().unlock();
    }
    if (elapsed_ms() >= interval_end_ms) {
      report_interval();
      interval_end_ms = next_interval_end_ms();
    }
  }
}

void do_without_reader(std::string_view cause) {
  if (launch.settings.interval_ms == 0 || !is_own_recording()) return;
  const OwnWork own_work;
  shielded([&] { give_up_intervals(cause); });
}

void* run_reader(void* /*unused*/) {
  read_until_asked_to_leave();
  if (session->is_attached) count_reader_in_glibc(true);
  return nullptr;
}

}  // namespace

void start_reader() {
  Session::Reader& reader = session->reader;
  if (load_relaxed(reader.is_running) || launch.is_sandboxed) return;
  if (!may_call(SYS_clone)) return do_without_reader("a seccomp filter might kill it for starting a thread");
  if (real.pthread_create == nullptr || !find_thread_functions()) return do_without_reader("it has no libpthread");
  const OwnWork own_work;
  const Locked locked(reader.lock);
  const bool is_needed = session->is_attached ? is_window_watched() : load_acquire(reader.program_threads) != 0;
  if (reader.is_running || load_acquire(reader.is_retired) || !is_needed || !is_own_recording()) return;
  session->tracker.note_second_thread();
  reader.is_asked_to_leave = 0;
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  libc.pthread_attr_setstacksize(&small_stack, stack_bytes(small_stack));
  const SignalsBlocked blocked;
  change_signal_mask(SIG_BLOCK, signal_bit(SIGBUS));  // Until the thread can hide that.
  const int error = real.pthread_create(&reader.handle, &small_stack, run_reader, nullptr);
  if (error != 0) return do_without_reader("it cannot start a thread");
  // Here, and not only on the new thread, which may first run after the program's last has gone or has begun to exit.
  // Until then, the leak scan would take it for one of the program's, with the registers that it inherited as roots.
  store_release(reader.tid, tid_of(reader.handle));
  if (session->is_attached) count_reader_in_glibc(false);
  store_relaxed(reader.is_running, true);
}

bool stop_reader() {
  Session::Reader& reader = session->reader;
  const OwnWork own_work;
  const Locked locked(reader.lock);
  if (!reader.is_running) return false;
  store_release(reader.is_asked_to_leave, 1);
  wake(reader.is_asked_to_leave);
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  libc.pthread_join(reader.handle, nullptr);
  wait_until_thread_is_gone(reader.tid);
  pthread_setcancelstate(cancel_state, nullptr);
  store_release(reader.tid, 0);
  reader.stack = {};
  store_relaxed(reader.is_running, false);
  return true;
}

void retire_reader() {
  store_release(session->reader.is_retired, true);
  stop_reader();
}

void count_thread(Owner& owner) {
  owner.keeps_reader_running = true;
  fetch_add(session->reader.program_threads, 1);
}

void note_thread_gone() {
  if (fetch_add(session->reader.program_threads, UINT32_MAX) == 1 && !session->is_attached) stop_reader();
}

}  // namespace heapmon

#include "preload/runtime/ending.h"

#include <cxxabi.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "core/format/kept_profiles.h"
#include "core/host/libc.h"
#include "core/os/own_descriptors.h"
#include "core/os/sandbox.h"
#include "core/os/shield.h"
#include "core/unwind/full_step.h"
#include "preload/bind/real.h"
#include "preload/runtime/arguments.h"
#include "preload/runtime/command.h"
#include "preload/runtime/freeze.h"
#include "preload/runtime/inspection.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/output_file.h"
#include "preload/runtime/profile_recovery.h"
#include "preload/runtime/session.h"
#include "preload/runtime/unprofiled.h"
#include "preload/runtime/watcher.h"

namespace heapmon {
namespace {

using format::Ending;
using format::WatchStep;

int quick_exit_status;

bool is_worth_keeping() {
  const uint64_t bytes = own_profile().header().books.totals[static_cast<size_t>(format::MemoryKind::heap)].bytes;
  return session->is_first || session->is_attached || bytes >= launch.settings.threshold_bytes ||
         format::has_fault_to_show(own_profile().header());
}

bool writes_own_reports() { return own_profile().is_on_disk() && !session->is_attached && !launch.is_sandboxed; }

bool can_freeze() {
  return launch.has_last_handler && writes_own_reports() && may_call(SYS_clone) && may_call(SYS_kill);
}

void freeze_for_reports() {
  if (can_freeze()) freeze_process();
}

// A process that has changed its user may no longer open its profile. Without a watcher, the command gets a copy.
bool is_out_of_reach() { return check_access(AT_FDCWD, own_profile().path().c_str(), R_OK) == -EACCES; }

template <class Fill>
int run_on_copy(const char* step, Fill fill) {
  complete_survey();
  const auto copy = static_cast<int>(system_call(SYS_memfd_create, "heapmon", MFD_CLOEXEC));
  if (copy < 0) return copy;
  int status = fill(copy);
  if (status == 0)
    status = run_command({step, own_profile().path().c_str()}, {.input = copy, .errors = standard_error()});
  system_call(SYS_close, copy);
  return status;
}

int run_finish(bool has_file) {
  if (!has_file || is_out_of_reach())
    return run_on_copy("finish-copy", [](int copy) { return own_profile().copy_to(copy); });
  return run_command({"finish", own_profile().path().c_str()}, {.errors = standard_error()},
                     is_survey_postponed() ? complete_survey : nullptr);
}

// Whether the watcher is better placed to write the reports than a command that this process starts.
bool prefers_watcher() {
  return session->watch.is_on && (launch.is_sandboxed || session->has_new_pid_namespace ||
                                  is_watched_by_another_user() || has_changed_root() || is_out_of_reach());
}

// `run()` starts the command here. Each of the two ways stands in for the other.
template <class Run>
int take_step(WatchStep step, bool is_quiet, Run run) {
  if (prefers_watcher()) {
    complete_survey();
    if (const std::optional<int> status = ask_watcher(step, is_quiet)) return *status;
    return run();
  }
  const int status = run();
  if (status == 0 || status == kExplainedFailure || is_interruption(status)) return status;
  return ask_watcher(step, is_quiet).value_or(status);
}

int copy_running_profile(int copy) {
  int error = 0;
  session->tracker.tables.buffers.with_books([&](Aggregator&) { error = own_profile().copy_to(copy); });
  return error;
}

void write_reports(Ending ending, bool has_file) {
  const PathText& path = own_profile().path();
  if (!own_profile().is_on_disk() && has_file) {
    note_missing_file(is_worth_keeping());
    if (!session->is_first && is_worth_keeping()) complain_of_no_file(path.view());
    return;
  }
  if (session->is_attached) return;
  if (!is_worth_keeping()) {
    note_missing_file(false);
    if (!launch.is_sandboxed) system_call(SYS_unlinkat, AT_FDCWD, path.c_str(), 0);
    return;
  }
  // Without a watcher, the user was told what to do when the filter was installed.
  if (launch.is_sandboxed && !session->watch.is_on) return;
  // If the exec failed, this process could not bring back a finished profile. The watcher notices when it succeeds.
  if (ending == Ending::replaced_by_exec && prefers_watcher() && is_still_watched()) return;
  if (launch.is_sandboxed || !may_call(SYS_clone) || !may_call(SYS_execve)) {
    if (ending != Ending::replaced_by_exec && ask_watcher(WatchStep::finish)) return;
    if (is_started_by_run(launch.session, launch.first_pid) || is_still_watched()) return;
    return say(LogLevel::warn, {launch.program.view(),
                                " is under a seccomp filter, which might kill it for starting the "
                                "heapmon command; the profile is whole, run: heapmon report ",
                                path.view()});
  }
  const bool may_start = !session->has_new_pid_namespace || ending == Ending::exited;
  const int status = take_step(WatchStep::finish, false, [&] { return may_start ? run_finish(has_file) : -EBUSY; });
  if (status == kExplainedFailure && ending != Ending::replaced_by_exec) ask_watcher(WatchStep::forget, true);
  if (status == 0 || status == kExplainedFailure) return;
  const std::string_view cause = status < 0 && session->has_new_pid_namespace ? "it would be in another pid namespace"
                                                                              : describe_command_failure(status);
  say(LogLevel::error, {"no report: the heapmon command could not run (", cause,
                        "); the profile is whole, run: heapmon report ", path.view()});
}

// Leaves the other threads held, and the locks taken. Returns whether all the threads answered.
// A thread that has interrupted heapmon takes no lock: the command then reads the profile as it would after a kill.
bool finish(const OwnWork& own_work, Ending ending, int status) {
  Tracker& tracker = session->tracker;
  const Inspection inspection(ending);
  bool is_quiet = false;
  if (own_work.has_interrupted_heapmon()) {
    tracker.begin_hold();
  } else {
    tracker.command_lock().lock();
    tracker.serve();
    if (!is_recording_started()) return false;
    is_quiet = tracker.hold();
  }
  // Only the scan can tell whether a small child has leaks to show.
  const bool may_be_kept = is_worth_keeping() || (launch.settings.leaks && ending == Ending::exited);
  const bool has_file = !may_be_kept || !is_profile_astray() || (is_quiet && bring_profile_home());
  format::Header& header = tracker.header();
  honour_wiped_arguments(header);
  // It left the allocator in a way that no hook saw, and every call since has passed for the allocator's own.
  if (own_work.was_in_allocator() && !is_in_signal_handler()) own_profile().count(Statistic::lost_events);
  const uint64_t end_tick_ms = tracker.now_ms();
  header.process.end_ms = std::max(end_tick_ms, (precise_ns() - header.process.start_monotonic_ns) / 1'000'000);
  if (may_be_kept) {
    // The scan needs the threads' stacks without a handler's frame, so it stops them first, in its own way.
    inspection.look_for_leaks(is_quiet, freeze_for_reports);
    if (ending == Ending::exited) freeze_for_reports();
  }
  if (is_quiet && is_worth_keeping()) {
    tracker.tables.buffers.with_books([&](Aggregator& books) { books.pass_time(end_tick_ms, true); });
    measure_own_memory();
  }
  if (is_worth_keeping())
    inspection.survey(is_quiet, can_freeze() && !session->has_new_pid_namespace && may_call(SYS_execve));
  header.process.exit_status = status & 0xff;
  store_release(header.process.ending, ending);
  write_reports(ending, has_file);
  complete_survey();
  return is_quiet;
}

// An ending makes many system calls, so first it makes sure of the seccomp filters.
bool may_end_recording() {
  close_relay();
  if (!is_recording_started()) return false;
  return shielded([] {
    look_for_new_filter();
    if (!is_own_recording()) return false;
    probe_filter(launch.settings.leaks ? Need::optional : Need::reporting);
    return true;
  });
}

// Waits for an ending on another thread. False if there is nothing left to end.
bool begin_ending(const OwnWork& own_work) {
  if (!is_own_recording() || load_relaxed(session->ending_tid) == own_tid()) return false;
  // The reader may be waiting for a lock that this thread holds.
  for (int attempt = 0; own_work.has_interrupted_heapmon() && !session->report_lock.try_lock(); ++attempt) {
    if (attempt == 3000) return false;
    sleep_microseconds(1000);
  }
  if (!own_work.has_interrupted_heapmon()) session->report_lock.lock();
  if (!is_own_recording()) {
    session->report_lock.unlock();
    return false;
  }
  store_relaxed(session->ending_tid, own_tid());
  return true;
}

void leave_ending(const OwnWork& own_work) {
  if (!own_work.has_interrupted_heapmon()) session->tracker.command_lock().unlock();
  store_relaxed(session->ending_tid, 0);
  session->report_lock.unlock();
}

// What is left of exit takes locks that a frozen thread may hold, and has nothing more to do.
void end_in_last_handler(int status) {
  const bool is_final = launch.has_last_handler && is_recording_started();
  end_process(status);
  if (is_final) system_call(SYS_exit_group, status);
}

void exit_handler(int status, void* /*unused*/) {
  // The handlers of the libraries that started before this one.
  if (launch.has_last_handler && !launch.is_before_libc) abi::__cxa_finalize(nullptr);
  // All that exit has left to do. It comes first so that the program's output precedes the summary, and is not lost if
  // the report is interrupted.
  if (real.is_preloaded && is_recording_started()) fcloseall();
  // A vfork child has used up its parent's handlers; vfork_child_misbehaves.c.
  if (launch.has_last_handler && is_recording_started() && !is_own_recording()) on_exit(exit_handler, nullptr);
  end_in_last_handler(status);
}

// Returns 0 or a negative errno value. The caller holds the report lock.
int bring_profile_up_to_date() {
  if (!is_own_recording()) return -ESHUTDOWN;
  const Locked commanding(session->tracker.command_lock());
  session->tracker.collect();
  if (!is_recording_started()) return -ESHUTDOWN;
  if (is_profile_astray()) {
    if (session->tracker.hold()) bring_profile_home();
    session->tracker.release();
  }
  if (!own_profile().is_on_disk()) return session->file_error;
  honour_wiped_arguments(own_profile().header());
  copy_relay_to_profile();
  measure_own_memory();
  return 0;
}

int run_on_live_profile(const char* step, int output) {
  if (session->has_new_pid_namespace) return -EBUSY;
  return run_command({step, own_profile().path().c_str()}, {.output = output, .errors = standard_error()});
}

int run_interval() {
  if (!session->has_new_pid_namespace && is_out_of_reach()) return run_on_copy("interval-copy", copy_running_profile);
  return run_on_live_profile("interval", -1);
}

}  // namespace

void measure_own_memory() {
  if (launch.is_sandboxed) return;
  uint64_t bytes = 0;
  const auto measure = [&] {
    bytes = session->tracker.memory.resident_bytes() + resident_bytes_in(session, sizeof *session);
  };
  // The substitute for mincore opens a file.
  shielded([&] { may_call(SYS_mincore) ? measure() : without_racing_for_descriptors(measure); });
  store_relaxed(own_profile().header().statistics[Statistic::own_memory_bytes], bytes);
}

void prepare_endings() {
  prepare_inspection();
  on_exit(exit_handler, nullptr);
  __cxa_at_quick_exit([] { end_in_last_handler(quick_exit_status); }, &__dso_handle);
}

void remember_quick_exit_status(int status) { store_relaxed(quick_exit_status, status); }

void end_process(int status) {
  if (!may_end_recording()) return;
  block_signals();
  shielded([status] {
    const OwnWork own_work;
    if (!begin_ending(own_work)) return;
    finish(own_work, Ending::exited, status);
    session->set_state(Session::State::off);
    session->tracker.stop();
    leave_ending(own_work);
  });
}

int close_recording(Ending ending) {
  if (!may_end_recording()) return -ESHUTDOWN;
  const SignalsBlocked blocked;
  return shielded([ending] {
    const OwnWork own_work;
    if (!begin_ending(own_work)) return -ESHUTDOWN;
    const bool is_quiet = finish(own_work, ending, 0);
    session->set_state(Session::State::off);
    // A thread that is stuck in a hook will go on using the tables.
    if (is_quiet) {
      session->tracker.close();
    } else {
      session->tracker.stop();
    }
    leave_ending(own_work);
    return is_quiet ? 0 : -EBUSY;
  });
}

PendingExec::PendingExec() {
  if (!may_end_recording()) return;
  const SignalsBlocked blocked;
  own_work_.emplace();
  shielded([this] {
    has_ended_ = begin_ending(*own_work_);
    if (has_ended_) finish(*own_work_, Ending::replaced_by_exec, 0);
  });
}

PendingExec::~PendingExec() {
  if (!has_ended_) return;
  const SignalsBlocked blocked;
  store_release(own_profile().header().process.ending, Ending::running);
  shielded([] {
    if (!writes_own_reports() || own_profile().is_at_its_path()) return;
    if (is_worth_keeping()) remove_reports(own_profile().path());
    reopen_finished_profile();
  });
  session->tracker.release();
  leave_ending(*own_work_);
}

void report_interval() {
  const Locked reporting(session->report_lock);
  // A cause that lasts is told once.
  std::optional<BorrowedStandardError> errors;
  if (!session->has_failed_interval) errors.emplace();
  int status = bring_profile_up_to_date();
  if (status == -ESHUTDOWN || status == -ENODEV || session->watch.has_intervals || !is_worth_keeping()) return;
  if (status == 0) status = take_step(WatchStep::interval, session->has_failed_interval, run_interval);
  if (!exchange(session->has_failed_interval, status != 0) && status != 0 && status != kExplainedFailure &&
      !is_interruption(status)) {
    FixedText<24> pid{};
    say(LogLevel::error,
        {launch.program.view(), "[", (pid << session->pid).view(), "] cannot report its intervals",
         launch.settings.export_folder[0] != '\0' ? " or export: " : ": ", describe_command_failure(status)});
  }
}

int report_on_request(const char* step, int output) {
  const OwnWork own_work;
  if (own_work.has_interrupted_heapmon()) return -EDEADLK;
  return shielded([&] {
    const Locked reporting(session->report_lock);
    if (const int error = bring_profile_up_to_date()) return error;
    const auto run = [&] { return run_on_live_profile(step, output); };
    const int status = output < 0 ? take_step(WatchStep::now, false, run) : run();
    return status > 0 ? -EIO : status;
  });
}

void complain_of_no_file(std::string_view path) {
  if (session->file_error == -ENODEV) {
    if (session->is_first) say(LogLevel::warn, {path, " is no place for files, so no profile or report is written"});
    return;
  }
  const std::string_view cause =
      session->file_error == -ELOOP ? "a link on the way belongs to someone else" : describe_error(session->file_error);
  say(LogLevel::error,
      {"cannot write ", path, ": ", cause, "; no profile or report will be written (set HEAPMON_OUTPUT)"});
}

}  // namespace heapmon

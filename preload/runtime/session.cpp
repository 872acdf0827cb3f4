#include "preload/runtime/session.h"

#include <sys/utsname.h>

#include <cerrno>

#include "core/os/own_descriptors.h"
#include "core/os/sandbox.h"
#include "preload/bind/install.h"
#include "preload/bind/real.h"
#include "preload/bind/redirect.h"
#include "preload/runtime/arguments.h"
#include "preload/runtime/bus_errors.h"
#include "preload/runtime/command.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/fork.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/output_file.h"
#include "preload/runtime/profile_recovery.h"
#include "preload/runtime/reader.h"
#include "preload/runtime/reference_unwinder.h"
#include "preload/runtime/this_thread.h"

namespace heapmon {

Session* session;

namespace {

bool is_prepared;
// Of the image: a forked child finds another pid here.
uint32_t prepared_pid;

uint32_t own_pid() { return static_cast<uint32_t>(system_call(SYS_getpid)); }

bool prepare_session() {
  session = static_cast<Session*>(map_wiped_on_fork(sizeof(Session)));
  if (session == nullptr) return false;
  session->pid = prepared_pid = own_pid();
  prepare_threads();
  pthread_atfork(before_fork, in_forking_parent, in_forked_child);
  prepare_endings();
  return true;
}

void describe_process(format::Process& process) {
  static utsname system;
  system_call(SYS_uname, &system);
  process.session = launch.session;
  process.start_monotonic_ns = launch.start_monotonic_ns;
  process.start_realtime_ns = clock_ns(CLOCK_REALTIME) - (precise_ns() - launch.start_monotonic_ns);
  process.pid = session->pid;
  process.parent_pid = static_cast<uint32_t>(system_call(SYS_getppid));
  process.is_first = session->is_first ? 1 : 0;
  copy_text(process.program, launch.program.view());
  copy_text(process.host, system.nodename);
  copy_text(process.allocator, real.allocator_name);
  copy_text(process.start_folder, launch.start_folder.view());
}

// tcmalloc allocates the first time that it is asked.
size_t usable_size_unrecorded(void* block) {
  Recorder* const recorder = this_recorder;
  stand_by();
  const size_t size = real.usable_size(block);
  this_recorder = recorder;
  return size;
}

bool rescue_page(uintptr_t address) {
  if (!session->tracker.tables.profile.rescue_page(address)) return false;
  session->tracker.registry.alert_all();
  return true;
}

int fill_profile(int descriptor, std::string_view path) {
  Tracker& tracker = session->tracker;
  if (descriptor >= 0) guard_against_bus_errors(rescue_page, !session->is_attached);
  if (const int error = tracker.open(descriptor, path)) return error;
  format::Header& header = tracker.header();
  header.settings = launch.settings;
  header.control = launch.settings.collect ? format::kControlCollecting : 0;
  header.gaps = real.gaps | (launch.settings.collect ? 0U : format::kGapPaused) |
                (session->is_attached ? format::kGapAttached : 0U);
  describe_process(header.process);
  if (session->has_lost_figures) {
    header.gaps |= format::kGapFileTruncated | format::kGapCleared;
    header.books.cleared_ms = tracker.now_ms();
  }
  describe_command(header);
  const auto usable_size = real.allocator_name == "tcmalloc" ? usable_size_unrecorded : real.usable_size;
  tracker.begin({launch.ticks, real.span_source, usable_size, real.own_module, real.allocator_module, resident_bytes,
                 honour_wiped_arguments, recover_from_file_failure});
  use_reference_unwinder();
  return 0;
}

int start_at_configured_path(PathText& path) {
  const int error = choose_profile_path(path);
  return error != 0 ? error : start_in_new_file(path);
}

bool start_own_recording() {
  if (session->pid == 0) {
    session->pid = own_pid();
    launch.start_monotonic_ns = precise_ns();
  }
  session->is_first = session->pid == launch.first_pid;
  if (!launch.is_enabled || launch.is_sandboxed || (!session->is_first && !launch.settings.follow)) return false;
  probe_filter(launch.settings.leaks ? Need::optional : Need::reporting);
  // A child may be in a time namespace, where the kernel's page is another.
  if (session->pid != prepared_pid) launch.ticks = launch.ticks.checked();

  static PathText path;
  session->file_error = start_at_configured_path(path);
  if (session->file_error == -EMFILE)
    with_own_descriptors([] { session->file_error = start_at_configured_path(path); });
  if (session->file_error == 0) {
    say(LogLevel::debug, {"recording into ", path.view(), ", on ", real.allocator_name});
    return true;
  }
  if (session->is_first) complain_of_no_file(path.view());
  // The C API still works.
  return start_recording(-1, path.view()) == 0;
}

}  // namespace

void Session::set_state(State state) {
  store_release(state_word, static_cast<uint32_t>(state));
  wake(state_word);
}

void prepare_library(char** arguments, char** environment) {
  if (exchange(is_prepared, true)) return;
  if (found_real().is_second_copy) return;
  probe_filter(Need::reporting);
  read_launch(arguments, environment);
  // With no C++ runtime so far, a plugin must go on finding its own operator new, which then calls malloc.
  for (size_t form = 0; form < kOperatorNames.size(); ++form) {
    if (real.operators[form] == nullptr) hide_export(kOperatorNames[form]);
  }
  if (real.has_sanitizer) {
    say(LogLevel::error, {launch.program.view(), " is not profiled: a sanitizer owns its allocator; build it without"});
    return;
  }
  if (!prepare_session()) return say(LogLevel::error, {launch.program.view(), " is not profiled: there is no memory"});
  if (!launch.is_enabled) return;
  find_command();
  if (!redirect_to_hooks(true)) real.gaps |= format::kGapAllocatorFirst;
}

bool prepare_for_attach(const char* const* arguments) {
  if (exchange(is_prepared, true)) return session != nullptr;
  found_real();
  trust_inherited_filter();
  set_log_level(LogLevel::off);
  describe_program(arguments);
  return prepare_session();
}

bool ensure_recording() {
  prepare_library();
  if (session == nullptr) return false;
  auto state = static_cast<uint32_t>(session->state());
  if (state == static_cast<uint32_t>(Session::State::unstarted) &&
      compare_exchange(session->state_word, state, static_cast<uint32_t>(Session::State::starting))) {
    const int saved_errno = errno;
    if (!start_own_recording()) session->set_state(Session::State::off);
    errno = saved_errno;
  }
  while (session->state() == Session::State::starting) {
    wait_while(session->state_word, static_cast<uint32_t>(Session::State::starting));
  }
  return session->state() == Session::State::recording;
}

int start_recording(int descriptor, std::string_view path) {
  store_release(session->reader.is_retired, false);
  const int error = fill_profile(descriptor, path);
  if (error == 0) session->set_state(Session::State::recording);
  return error;
}

int start_in_new_file(PathText& path) {
  static PathText draft;
  // A seccomp filter may rule out renaming, and the profile then starts under its own name.
  const bool is_draft = may_call(SYS_renameat2);
  const int descriptor = is_draft ? create_beside(path, draft) : create_in_place(path);
  if (descriptor < 0) return descriptor;
  if (!is_draft) draft = path;
  int error = fill_profile(descriptor, draft.view());
  system_call(SYS_close, descriptor);
  if (error == 0 && is_draft && (error = publish(draft, path)) != 0) session->tracker.close();
  if (error != 0) {
    system_call(SYS_unlinkat, AT_FDCWD, draft.c_str(), 0);
    return error;
  }
  session->tracker.tables.profile.set_path(path.view());
  session->set_state(Session::State::recording);
  return 0;
}

bool is_own_recording() { return is_recording_started() && session->pid == own_pid(); }

}  // namespace heapmon

#include "preload/runtime/recording.h"

#include <sys/utsname.h>
#include "core/os/sandbox.h"
#include "preload/bind/real.h"
#include "preload/runtime/arguments.h"
#include "preload/runtime/bus_errors.h"
#include "preload/runtime/inspection.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/output_file.h"
#include "preload/runtime/own_work.h"
#include "preload/runtime/reference_unwinder.h"
#include "preload/runtime/resident_probe.h"
#include "preload/runtime/session.h"
#include "preload/runtime/watcher.h"

namespace heapmon {
namespace {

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

bool rescue_page(uintptr_t address) {
  if (!session->tracker.tables.profile.rescue_page(address)) return false;
  session->tracker.registry.alert_all();
  return true;
}

int fill_profile(int descriptor, std::string_view path, OnFileFailure on_failure) {
  Tracker& tracker = session->tracker;
  if (descriptor >= 0) guard_against_bus_errors(rescue_page, !session->is_attached);
  const uint64_t inherited_bytes = most_inherited_bytes();
  if (const int error = tracker.open(descriptor, path)) return error;
  format::Header& header = tracker.header();
  header.control = launch.settings.collect ? format::kControlCollecting : 0;
  header.gaps = real.gaps | (launch.settings.collect ? 0U : format::kGapPaused) |
                (session->is_attached ? format::kGapAttached : 0U);
  describe_process(header.process);
  header.process.inherited_bytes = inherited_bytes;
  header.process.block_table = tracker.tables.sparse_blocks.place();
  if (session->has_lost_figures) {
    header.gaps |= format::kGapFileTruncated | format::kGapCleared;
    header.books.cleared_ms = tracker.now_ms();
  }
  describe_command(header);
  tracker.begin({launch.ticks, real.span_source, real.own_module, real.allocator_module, resident_size,
                 honour_wiped_arguments, on_failure},
                launch.settings);
  use_reference_unwinder();
  return 0;
}

}  // namespace

int start_recording(int descriptor, std::string_view path, OnFileFailure on_failure) {
  store_release(session->reader.is_retired, false);
  const int error = fill_profile(descriptor, path, on_failure);
  if (error == 0) session->set_state(Session::State::recording);
  return error;
}

int start_in_new_file(PathText& path, OnFileFailure on_failure) {
  static PathText draft;
  // A seccomp filter may rule out renaming, and the profile then starts under its own name.
  const bool is_draft = may_call(SYS_renameat2);
  const int descriptor = is_draft ? create_beside(path, draft) : create_in_place(path);
  if (descriptor < 0) return descriptor;
  if (!is_draft) draft = path;
  int error = fill_profile(descriptor, draft.view(), on_failure);
  system_call(SYS_close, descriptor);
  if (error == 0 && is_draft && (error = publish(draft, path)) != 0) session->tracker.close();
  if (error != 0) {
    system_call(SYS_unlinkat, AT_FDCWD, draft.c_str(), 0);
    return error;
  }
  session->tracker.tables.profile.set_path(path.view());
  announce_profile();
  session->set_state(Session::State::recording);
  return 0;
}

int start_in_watchers_file(PathText& path, OnFileFailure on_failure) {
  const OpenFile file(create_through_watcher(path));
  return file.is_open() ? start_recording(file.number(), path.view(), on_failure) : file.number();
}

}  // namespace heapmon

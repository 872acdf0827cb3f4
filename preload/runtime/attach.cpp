#include "preload/runtime/attach.h"

#include <cerrno>

#include "core/base/hash.h"
#include "core/format/attachment.h"
#include "core/host/libc.h"
#include "core/host/program_symbols.h"
#include "core/os/own_mapping.h"
#include "core/os/process_status.h"
#include "preload/bind/install.h"
#include "preload/bind/real.h"
#include "preload/runtime/arguments.h"
#include "preload/runtime/attachment.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/profile_recovery.h"
#include "preload/runtime/reader.h"
#include "preload/runtime/recording.h"
#include "preload/runtime/reference_unwinder.h"
#include "preload/runtime/session.h"
#include "preload/runtime/startup.h"
#include "preload/runtime/this_thread.h"

namespace heapmon {
namespace {

using format::AttachResult;

// Before 2.34 it is not exported, but libpthread keeps its symbols for debuggers.
uint32_t* find_glibc_thread_count() {
  constexpr std::string_view kName = "__nptl_nthreads";
  void* count = find_definition(LoadedObject::first(), kName);
  const link_map* library = find_definer(LoadedObject::first(), "__pthread_get_minstack");
  if (count == nullptr && library != nullptr) {
    ProgramSymbols(library).for_each_symbol([&](const ProgramSymbol& symbol) {
      if (symbol.name == kName) count = reinterpret_cast<void*>(symbol.range.start);
    });
  }
  return static_cast<uint32_t*>(count);
}

int bind_to_hooks() {
  constexpr std::array<const char*, 1> kNoArguments{};
  if (!prepare_for_attach(kNoArguments.data())) return -ENOMEM;
  prepare_threads();
  ensure_recording();  // It finds none to start, and from then on no hook looks for one.
  attachment.glibc_thread_count = find_glibc_thread_count();
  return install_hooks() ? 0 : static_cast<int>(AttachResult::cannot_redirect);
}

void describe_window() {
  launch.settings = attachment.shared->settings;
  launch.settings.collect = false;  // Until start_collecting().
  launch.is_enabled = true;
  launch.is_sandboxed = false;  // The command has read the filter.
  launch.start_monotonic_ns = precise_ns();
  launch.session =
      uint64_t{attachment.shared->pid} << 32 | static_cast<uint32_t>(mix(launch.start_monotonic_ns, own_pid()));
  launch.program.cut_to(0) << attachment.shared->program.data();
  adopt_command(attachment.shared->command.data());
  launch.start_folder.cut_to(0) << attachment.shared->start_folder.data();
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
    first.path = profile.add_text(attachment.shared->executable.data());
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
  int error = start_recording(profile, attachment.shared->path.data(), recover_from_file_failure);
  if (error == -EBUSY) {
    close_abandoned_tables();
    error = start_recording(profile, attachment.shared->path.data(), recover_from_file_failure);
  }
  if (error != 0) return error;
  session->tracker.header().process.pid = attachment.shared->pid;
  name_program();
  if (launch.settings.unwinder == UnwinderKind::cached) session->tracker.use_reference_unwinder(nullptr);
  start_collecting();
  return 0;
}

int attach(int attachment_file, int profile) {
  attachment.shared = nullptr;  // In a forked child these two are its parent's.
  store_release(attachment.is_watched, 0);
  if (!load_acquire(real.is_found)) find_libc();
  int result = map_attachment(attachment_file);
  if (result == 0) result = with_loader_locked(bind_to_hooks);
  if (result == 0) result = start_window(profile);
  if (result != 0) {
    give_up_attachment();
    return result;
  }
  store_release(attachment.is_watched, 1);
  start_reader();
  // The reader may already have found the window closed.
  if (load_acquire(session->reader.is_running) || !claim_detach()) return 0;
  detach_on_own_thread();
  return -EAGAIN;
}

}  // namespace

void detach_now() {
  if (load_acquire(attachment.pid) != own_pid()) return;
  if (!claim_detach()) return static_cast<void>(wait_until_detached());
  retire_reader();
  detach();
}

// The command calls this on a thread of its own, whose signals are blocked.
HEAPMON_EXPORT int heapmon_attach(uint64_t version, int attachment_file, int profile) {
  if (version != format::kAttachVersion) return static_cast<int>(AttachResult::other_version);
  stand_by();
  if (load_acquire(real.is_found) && real.is_preloaded) return static_cast<int>(AttachResult::preloaded);
  if (!wait_until_detached() || exchange(attachment.pid, own_pid()) == own_pid()) {
    return static_cast<int>(AttachResult::already_recording);
  }
  return attach(attachment_file, profile);
}

}  // namespace heapmon

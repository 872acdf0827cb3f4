#include "preload/runtime/inspection.h"

#include "core/format/locked_bytes.h"
#include "core/host/resident_size.h"
#include "core/os/own_descriptors.h"
#include "core/os/process_status.h"
#include "core/os/shield.h"
#include "preload/bind/real.h"
#include "preload/inspect/count_check.h"
#include "preload/inspect/leak_scan.h"
#include "preload/inspect/resident.h"
#include "preload/inspect/vtables.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/session.h"
#include "preload/runtime/unprofiled.h"

namespace heapmon {
namespace {

using format::Ending;

// A forked child finds another pid here.
long image_pid;

// The profile, with the byte locked that makes the command wait for the resident size.
long measuring_lock = -1;

bool can_inspect(bool is_held) {
  return is_held && session->tracker.tables.profile.is_on_disk() && !launch.is_sandboxed;
}

template <class Look>
void inspect_with(Ending ending, Look look) {
  const format::Header& header = session->tracker.header();
  ScratchVector<Claim> own_memory;
  claim_own_memory(own_memory);
  if (own_memory.has_failed()) return;
  look(inspect::InspectedProcess{
      .tracker = session->tracker,
      .own_memory = own_memory,
      .reader_tid = static_cast<pid_t>(load_acquire(session->reader.tid)),
      .knows_every_block = tracks_every_block(header.gaps, header.statistics) && system_call(SYS_getpid) == image_pid,
      .may_fork = ending == Ending::exited && !session->has_new_pid_namespace && !session->is_attached,
      .has_whole_run = (header.gaps & format::kGapsInTime) == 0 && system_call(SYS_getpid) == image_pid});
}

void measure(const inspect::InspectedProcess& inspected) {
  without_racing_for_descriptors([&] {
    inspect::Survey survey;
    if (!survey.take(inspected, inspect::MappingsLock())) return;
    inspected.tracker.header().resident = inspect::measure_resident(inspected, survey);
    inspect::check_count(inspected, inspected.tracker.header().resident);
  });
}

bool postpone_measuring() {
  constexpr uint64_t kLargeBytes = 32 << 20;
  if (session->resident_bytes < kLargeBytes) return false;
  const char* path = session->tracker.tables.profile.path().c_str();
  const long file = system_call(SYS_openat, AT_FDCWD, path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return false;
  const struct flock byte = range_of(LockedByte::measuring, F_WRLCK);
  // A program may have closed its standard streams, and the command must not get this for one.
  if (file > STDERR_FILENO && system_call(SYS_fcntl, file, F_OFD_SETLK, &byte) == 0) {
    measuring_lock = file;
    return true;
  }
  system_call(SYS_close, file);
  return false;
}

}  // namespace

void claim_own_memory(LastingVector<Claim>& claims) {
  const auto claim = [&](uintptr_t start, size_t bytes) {
    claims.push_back({start, start + round_up(bytes, page_bytes()), MemoryOwner::heapmon});
  };
  claim(reinterpret_cast<uintptr_t>(session), sizeof *session);
  session->tracker.memory.for_each(claim);
  for (const uintptr_t page : relay_pages()) {
    if (page != 0) claim(page, page_bytes());
  }
  // The first is part of the library's own module.
  for (size_t index = 1; shield_stack(index) != 0; ++index) claim(shield_stack(index), kShieldStackBytes);
}

void prepare_inspection() {
  image_pid = system_call(SYS_getpid);
  inspect::prepare_mapping_table();
}

// What the parent had not touched yet counts too, since the child may touch it.
uint64_t most_inherited_bytes() {
  if (system_call(SYS_getpid) == image_pid) return 0;
  const std::optional<ProcessStatus> status = read_process_status();
  if (!status) return UINT64_MAX;
  uint64_t own_bytes = sizeof *session;
  for (size_t index = 0; shield_stack(index) != 0; ++index) own_bytes += kShieldStackBytes;
  return status->data_bytes - std::min(status->data_bytes, own_bytes);
}

Inspection::Inspection(Ending ending) : ending_(ending) {
  const Settings& settings = launch.settings;
  if (ending == Ending::exited && settings.leaks && settings.sample_bytes == 0) barrier_.emplace();
}

void Inspection::look_for_leaks(bool is_held, void (*while_stopped)()) const {
  ProfileFile& profile = session->tracker.tables.profile;
  if (can_inspect(is_held)) profile.set_size(TableId::findings, 0);  // An exec that failed may have left some.
  if (ending_ != Ending::exited || !launch.settings.leaks) return;
  if (can_inspect(is_held) && barrier_ && barrier_->is_quiet()) {
    FullFrame frame{};
    capture_registers(frame.registers);
    inspect_with(ending_, [&](const inspect::InspectedProcess& inspected) {
      if (!inspect::scan_for_leaks(inspected, frame, while_stopped)) return;
      profile.header().process.leaks_scanned = 1;
      if (!inspected.knows_every_block) profile.note_gap(format::kGapLeakScanPartial);
    });
  }
  if (profile.header().process.leaks_scanned == 0) {
    profile.note_gap(barrier_ ? format::kGapLeakScanFailed : format::kGapLeakScanSampled);
  }
}

bool is_survey_postponed() { return measuring_lock >= 0; }

void complete_survey() {
  if (!is_survey_postponed()) return;
  inspect_with(Ending::exited, measure);
  const struct flock byte = range_of(LockedByte::measuring, F_UNLCK);
  system_call(SYS_fcntl, measuring_lock, F_OFD_SETLK, &byte);
  system_call(SYS_close, exchange(measuring_lock, -1));
  session->tracker.tables.shadow.clear();
}

void Inspection::survey(bool is_held, bool may_postpone) const {
  if (can_inspect(is_held)) {
    if (real.operators[0] != nullptr) {
      without_racing_for_descriptors(
          [] { inspect::count_vtables(session->tracker, ProcessMemory(inspect::Survey::kFolder)); });
    }
    if (ending_ != Ending::exited || !may_postpone || !postpone_measuring()) inspect_with(ending_, measure);
  }
  if (ending_ != Ending::detached) return;
  // The hooks will not see what becomes of them.
  if (const inspect::MappingsLock lock; lock.table() != nullptr) lock.table()->clear();
}

}  // namespace heapmon

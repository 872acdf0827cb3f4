#include "preload/runtime/inspection.h"

#include "core/base/own_descriptors.h"
#include "preload/inspect/leak_scan.h"
#include "preload/inspect/registers_x86_64.h"
#include "preload/inspect/resident.h"
#include "preload/inspect/vtables.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/real.h"
#include "preload/runtime/session.h"

namespace heapmon {
namespace {

using format::Ending;

constexpr uint32_t kUntrackedBlocks = format::kGapAllocatorInProgram | format::kGapAllocatorFirst |
                                      format::kGapOutOfMemory | format::kGapPaused | format::kGapCleared |
                                      format::kGapAttached;

// A forked child finds another pid here.
long image_pid;
// The ending thread's own may be tiny. Endings take turns.
alignas(16) std::array<char, 64 << 10> inspection_stack;

struct Job {
  Ending ending;
  bool scans_for_leaks;
  FullFrame frame;
};

void claim_own_memory(LastingVector<Claim>& claims) {
  const auto claim = [&](uintptr_t start, size_t bytes) {
    claims.push_back({start, start + round_up(bytes, kPageBytes), MemoryOwner::heapmon});
  };
  claim(reinterpret_cast<uintptr_t>(session), sizeof *session);
  session->tracker.memory.for_each(claim);
}

void look(void* argument) {
  const Job& job = *static_cast<Job*>(argument);
  Tracker& tracker = session->tracker;
  format::Header& header = tracker.header();
  ScratchVector<Claim> own_memory;
  claim_own_memory(own_memory);
  const inspect::Subject subject{
      .tracker = tracker,
      .own_memory = own_memory,
      .reader_tid = static_cast<pid_t>(load_acquire(session->reader.tid)),
      .knows_every_block = (header.gaps & kUntrackedBlocks) == 0 && header.statistics[Statistic::lost_events] == 0 &&
                           system_call(SYS_getpid) == image_pid,
      .may_fork = job.ending == Ending::exited && !session->has_new_pid_namespace && !session->is_attached};

  tracker.tables.profile.set_size(TableId::findings, 0);  // An exec that failed may have left some.
  without_racing_for_descriptors([&] {
    inspect::Survey survey;
    if (!survey.take(subject, inspect::MappingsLock())) return;
    header.resident = inspect::measure_resident(subject, survey);
    if (real.operators[0] != nullptr) inspect::count_vtables(tracker, survey);
  });
  if (!job.scans_for_leaks || own_memory.has_failed() || !inspect::scan_for_leaks(subject, job.frame)) return;
  header.process.leaks_scanned = 1;
  if (!subject.knows_every_block) tracker.tables.profile.note_gap(format::kGapLeakScanPartial);
}

}  // namespace

void prepare_inspection() {
  image_pid = system_call(SYS_getpid);
  inspect::prepare_mapping_table();
}

Inspection::Inspection(Ending ending) : ending_(ending) {
  const Settings& settings = launch.settings;
  if (ending == Ending::exited && settings.leaks && settings.sample_bytes == 0) barrier_.emplace();
}

void Inspection::run(bool is_held) const {
  const ProfileFile& profile = session->tracker.tables.profile;
  if (is_held && profile.is_on_disk() && !launch.is_sandboxed) {
    Job job{ending_, barrier_ && barrier_->is_quiet(), {}};
    capture_registers(job.frame.registers);
    inspect::run_on_stack(&job, look, inspection_stack.end());
  }
  if (ending_ == Ending::exited && launch.settings.leaks && profile.header().process.leaks_scanned == 0) {
    profile.note_gap(barrier_ ? format::kGapLeakScanFailed : format::kGapLeakScanSampled);
  }
  if (ending_ != Ending::detached) return;
  // The hooks will not see what becomes of them.
  if (const inspect::MappingsLock lock; lock.table() != nullptr) lock.table()->clear();
}

}  // namespace heapmon

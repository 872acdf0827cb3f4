// Everything that the threads of one process record into.
//
// A Tracker lives in zeroed memory that a forked child finds zeroed again, and is never unmapped: hooks may read it
// at any time. Its Tables belong to one recording. A thread may use them only while its Recorder is in the mode
// `recording` and up to date, or while it holds the command lock.
#pragma once

#include <link.h>

#include <cstdint>
#include <string_view>

#include "core/os/clock.h"
#include "core/track/buffer_queues.h"
#include "core/track/early_folds.h"
#include "core/track/module_names.h"
#include "core/track/scopes.h"
#include "core/track/shadow.h"
#include "core/track/sparse_blocks.h"
#include "core/track/stack_table.h"
#include "core/track/thread_groups.h"
#include "core/track/thread_registry.h"

namespace heapmon {

// How to learn the room that the allocator gave a block.
enum class SpanSource : uint8_t { none, glibc_header, usable_size };

// What the core needs to be told about the process.
struct Host {
  Ticks ticks;
  SpanSource span_source;
  const link_map* own_module;
  const link_map* allocator_module;
  Timeline::ResidentProbe resident_probe;
  void (*on_new_stack)(format::Header& header);  // May be null.
  // Gives the profile a sound place, or stops the tracker. It is called with the command lock held.
  void (*on_file_failure)();
};

// The settings that recording depends on. The header has them for readers only, since a truncation zeroes it.
struct RecordingSettings {
  uint64_t sample_bytes;
  uint32_t depth;
  UnwinderKind unwinder;
  bool leaks;
};

// Stores the calling thread's return addresses, innermost first, and returns how many.
using Backtrace = int (*)(void** addresses, int capacity);

struct Tables {
  Shadow shadow;  // First, which saves the quick paths an addition.
  SparseBlocks sparse_blocks, pool_blocks;
  ProfileFile profile;
  BufferQueues buffers;
  ModuleNames modules;
  ThreadGroups threads;
  ScopeNames scopes;
  StackTable stacks;
  EarlyFolds early_folds;
  CodeMap code;
  MemoryBudget budget;
};

class Tracker {
 public:
  enum class Phase : uint32_t { closed, running, held };

  // First open the profile, then fill in its process and control word, then begin.
  // Returns 0 or a negative errno value; see ProfileFile::open.
  int open(int descriptor, std::string_view path);
  void begin(const Host& host, const Settings& settings);

  // Serialises the commands below. Their caller must not be recording, and they may wait for threads that are.
  Lock& command_lock() { return command_lock_; }
  // Applies every event whose call has returned. False if a thread did not answer in time.
  bool collect();
  // The reader's regular work. It never waits for a thread.
  void sweep();
  // Collects, and makes each thread wait at its next event until release() or stop().
  bool hold();
  void release() { enter_phase(Phase::running); }
  // From now on events pass unrecorded.
  void stop() { enter_phase(Phase::closed); }
  // Stops, after a hold() that succeeded, and gives back the memory.
  void close();
  // The same, but the threads stay held, for the recording that follows.
  void discard();
  // Deals with a file that has failed and with a request to clear. A thread that finds either must call this.
  void serve();
  [[nodiscard]] bool needs_service() const {
    return is_clear_asked() || tables.profile.failure() != ProfileFile::Failure::none;
  }
  // Carries out a clear that the control word asks for. False if a thread did not answer: the request is then dropped.
  bool clear_if_asked();
  // Calls `fold(*this, books)` with the threads held, if the stacks are full and no other command is at work. The
  // caller is in a shield, is not recording, and does not have the command lock.
  void fold_if_full(bool (*fold)(Tracker&, Aggregator&));

  // Takes no lock, and may be called from anywhere: asks the threads to wait, without waiting for them.
  void begin_hold() { enter_phase(Phase::held); }
  void wait_while_held() const;

  // For a thread that is recording.
  void note_collecting(bool is_on);
  void note_loader_free(const void* block);
  void note_possible_unload();
  void close_early_fold(uint32_t row);
  void note_changed_code(AddressRange code);

  // From now on buffers are submitted often enough to bound the error of the peak.
  void note_second_thread();
  void use_reference_unwinder(Backtrace backtrace);

  // Calls `visit(address, block)` for each live heap block until it returns false. Needs a hold.
  template <class Visit>
  void for_each_live_block(Visit visit) const {
    if (tables.sparse_blocks.for_each(visit)) tables.shadow.for_each(visit);
  }

  // A new thread joins the registry and then reads this, and a holder does the reverse, so one of them sees the other.
  // Entering `running` also publishes all that begin(), a clear or a fold has written.
  [[nodiscard]] Phase phase() const { return static_cast<Phase>(load_sequential(phase_)); }
  [[nodiscard]] format::Header& header() const { return *header_; }
  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] const RecordingSettings& settings() const { return settings_; }
  [[nodiscard]] uint64_t now_ms() const;
  // For a lone thread that records what it did earlier; 0 is for the present. Returns whether now_ms() may have
  // changed.
  bool turn_clock_back(uint64_t coarse_time_ns) { return exchange(past_ns_, coarse_time_ns) != coarse_time_ns; }
  [[nodiscard]] bool is_clear_asked() const {
    return format::generation_of(load_acquire(header_->control)) != load_acquire(header_->books.generation);
  }
  // An alert follows each change of these two, and orders it.
  [[nodiscard]] bool is_threaded() const { return load_relaxed(is_threaded_); }
  [[nodiscard]] bool has_collected() const { return load_relaxed(has_collected_); }
  // As the threads last saw it in the control word.
  [[nodiscard]] bool was_collecting() const { return load_relaxed(was_collecting_); }
  [[nodiscard]] Backtrace reference_unwinder() const { return load_acquire(reference_unwinder_); }
  // These change with each recording, each recording or clear, and each unloaded module or fold. A fork changes the
  // first two.
  [[nodiscard]] uint32_t recording() const { return load_acquire(recording_); }
  [[nodiscard]] uint32_t era() const { return load_acquire(era_); }
  [[nodiscard]] uint32_t code_epoch() const { return load_sequential(code_epoch_); }
  [[nodiscard]] uint64_t cleared_ns() const { return load_relaxed(cleared_ns_); }
  uint64_t next_seed() { return mix(seed_, fetch_add(seeds_drawn_, 1)); }

  alignas(kSmallestPage) Tables tables;
  OwnMemory memory;
  ThreadRegistry registry;

 private:
  void enter_phase(Phase phase);
  bool change_phase(Phase from, Phase to);
  bool reclaim(ThreadRegistry::Whom whom, long timeout_ms) const;
  void renew_code_epoch();

  format::Header* header_;
  Host host_;
  RecordingSettings settings_;
  Lock command_lock_;
  uint32_t phase_, code_epoch_;
  uint32_t recording_, era_;
  bool is_open_, is_threaded_, has_collected_, was_collecting_;
  Backtrace reference_unwinder_;
  uint64_t seed_, seeds_drawn_, cleared_ns_, past_ns_;
};

}  // namespace heapmon

// Recorder: what an event does on the general path.
#include <algorithm>
#include <utility>

#include "core/track/recorder.h"

namespace heapmon {
namespace {

using format::MemoryKind;

// A call that takes longer was probably preempted, and does not stand for others.
constexpr uint64_t kLongestUsualCallNs = 20'000;

void add_resize(format::Record& record, uint32_t weight, const uint64_t* old_size) {
  if (old_size == nullptr) return;
  record.counts.reallocations += weight;
  record.counts.realloc_old_bytes += weight * *old_size;
}

}  // namespace

void Recorder::note_nested_call() const {
  if (!namer_.is_in_reference_unwinder()) fetch_add(tracker_->header().statistics[Statistic::lost_events], 1);
}

void Recorder::abandon_event() {
  // The stack that was being named may be half stored.
  if (mode() == Mode::recording) namer_.forget_stacks();
  if (tracker_->phase() != Tracker::Phase::closed) note_nested_call();
  alert();
  leave();
}

void* Recorder::record_allocation_generally(void* block, uint64_t size, size_t span, Caller caller) {
  if (enter()) allocated({block, size, caller, span}, {is_collecting_ && !is_sampling_ ? 1U : 0U, 0}, 0);
  leave();
  return block;
}

void* Recorder::record_unnamed_allocation(void* block, uint64_t size, size_t span, Caller caller) {
  return record_named_allocation(block, size, span, namer_.row_after_miss(caller, size, format::Kind::heap));
}

void* Recorder::record_named_allocation(void* block, uint64_t size, size_t span, TaggedRow row) {
  format::Record* record = buffers_.line_for(MemoryKind::heap, row).record;
  if (record != nullptr && put(block, span, {size, row.id, birth_, 1})) {
    return add_allocation(*record, row.tag, block, size);
  }
  leave();
  return block;
}

bool Recorder::record_free_slowly(void* block, size_t span) {
  const bool is_quick = has_seen_tick() && span < Shadow::kSpanLimit;
  if (is_quick) freed(block, take(block, span));
  leave();
  return is_quick;
}

Plan Recorder::plan_allocation(uint64_t size) {
  if (!is_collecting_) return {};
  const uint32_t weight = is_sampling_ ? sampler_.weigh(size) : 1;
  // Large blocks are few and slow: a random share of them would say little.
  if (is_sampling_ || scope_.id() != 0 || size >= Shadow::kSpanLimit)
    return {weight, std::max(weight, scope_.id() != 0 ? 1U : 0U)};
  return {weight, timing_.weigh()};
}

Plan Recorder::plan_free(const Block& block) {
  if (is_sampling_ || scope_.id() != 0 || block.size >= Shadow::kSpanLimit) {
    return {block.weight, std::max(block.weight, scope_.id() != 0 ? 1U : 0U)};
  }
  return {block.weight, timing_.weigh()};
}

bool Recorder::put(void* block, size_t span, const Block& entry) {
  Tables& tables = tracker_->tables;
  const auto address = reinterpret_cast<uintptr_t>(block);
  const bool is_small = Shadow::suits(address, span) && entry.size < Shadow::kSpanLimit;
  uint64_t* word = is_small ? tables.shadow.find(address, span) : nullptr;
  if (word == nullptr && is_small) {
    const Shadow::Means means{tables.buffers.heap_blocks(), tables.sparse_blocks.bytes(), time_ms_};
    word = tables.shadow.add(address, span, means);
  }
  if (word != nullptr) {
    *word = Shadow::pack(address, entry.size, entry.row, entry.birth);
    return true;
  }
  if (tables.sparse_blocks.put(address, entry)) return true;
  buffers_.lose_event();
  return false;
}

// The allocator gives out an address again, so the block that was there has been freed.
void Recorder::drop_stale_block(void* block) {
  const Block stale = tracker_->tables.sparse_blocks.take(reinterpret_cast<uintptr_t>(block));
  // Empty blocks may share an address.
  if (stale.size != 0) tracker_->tables.profile.note_gap(format::kGapMissedFrees);
  freed(block, stale);
}

void Recorder::allocated(const Allocation& allocation, Plan plan, uint64_t nanoseconds, const uint64_t* old_size) {
  HEAPMON_ASSERT(mode() == Mode::recording && recording_ == tracker_->recording());
  if (plan.weight == 0) return;
  if (allocation.span == 0) drop_stale_block(allocation.block);
  const TaggedRow row = namer_.row(allocation.caller, allocation.size, format::Kind::heap);
  format::Record* record = buffers_.line_for(MemoryKind::heap, row).record;
  if (record == nullptr || !put(allocation.block, allocation.span, {allocation.size, row.id, birth_, plan.weight})) {
    return;
  }
  add_resize(*record, plan.weight, old_size);
  add_time(row.id, plan, nanoseconds);
  if (is_sampling_) {
    // Samples are too far apart to tell which block replaces which.
    waste_.set_last_block(allocation.block);
    last_sample_position_ = sampler_.position();
    buffers_.count_stack(row.id, 1);
  } else {
    waste_.note_allocation(row.tag, allocation.block, old_size == nullptr ? allocation.size : 0);
  }
  if (buffers_.heap().add_allocations(*record, plan.weight, plan.weight * allocation.size))
    buffers_.submit(buffers_.heap());
}

Block Recorder::take(void* block, size_t span) {
  Tables& tables = tracker_->tables;
  const auto address = reinterpret_cast<uintptr_t>(block);
  const uint64_t word = Shadow::suits(address, span) ? tables.shadow.take(address, span) : 0;
  if (word != 0) return Shadow::unpack(word);
  const Block entry = tables.sparse_blocks.take(address);
  if (entry.row == 0 && !is_sampling_) buffers_.tally().add(Statistic::unknown_frees);
  return entry;
}

void Recorder::restore(void* block, size_t span, const Block& entry) {
  if (entry.row != 0) put(block, span, entry);
}

void Recorder::freed(void* block, const Block& entry) {
  HEAPMON_ASSERT(mode() == Mode::recording);
  epoch_of_free_ = namer_.code_epoch();
  const OpenBuffer::Line line = entry.row != 0 ? buffers_.line_for(MemoryKind::heap, entry.row) : OpenBuffer::Line{};
  format::Record* record = line.record;
  if (record == nullptr) return;
  if (is_sampling_ && sampler_.position() != last_sample_position_) waste_.set_last_block(nullptr);
  waste_.note_free(line, block, entry.weight, entry.size);
  const uint64_t weight = entry.weight;
  if (buffers_.heap().add_frees(*record, weight, weight * entry.size, weight * Birth::decode(entry.birth)))
    buffers_.submit(buffers_.heap());
}

void Recorder::add_allocator_time(uint32_t row, Plan plan, uint64_t nanoseconds) {
  // With its last block gone, the row may have been folded while the allocator ran.
  if (epoch_of_free_ == namer_.code_epoch()) add_time(row, plan, nanoseconds);
}

void Recorder::add_time(uint32_t row, Plan plan, uint64_t nanoseconds) {
  if (plan.timing_weight == 0 || row == 0) return;
  // A sample stands for blocks of its own size, which take as long as it does.
  const uint64_t usual =
      is_sampling_ ? std::min(nanoseconds, 10 * kLongestUsualCallNs) : std::min(nanoseconds, kLongestUsualCallNs);
  if (format::Record* record = buffers_.line_for(MemoryKind::heap, row).record) {
    record->counts.allocator_ns += nanoseconds + (plan.timing_weight - 1) * usual;
  }
}

Block Recorder::charge(format::Kind kind, uint64_t size, Caller caller, const uint64_t* old_size) {
  if (!is_collecting_) return {};
  const MemoryKind memory_kind = format::memory_kind_of(kind);
  const TaggedRow row = namer_.row(caller, size, kind);
  format::Record* record = buffers_.line_for(memory_kind, row).record;
  if (record == nullptr) return {};
  add_resize(*record, 1, old_size);
  if (is_sampling_) buffers_.count_stack(row.id, 1);
  if (buffers_.of(memory_kind).add_allocations(*record, 1, size)) buffers_.submit(buffers_.of(memory_kind));
  return {size, row.id, birth_, 1};
}

void Recorder::discharge(format::Kind kind, const Block& entry) {
  const MemoryKind memory_kind = format::memory_kind_of(kind);
  format::Record* record = entry.row != 0 ? buffers_.line_for(memory_kind, entry.row).record : nullptr;
  if (record == nullptr) return;
  if (buffers_.of(memory_kind)
          .add_frees(*record, entry.weight, entry.size, entry.weight * Birth::decode(entry.birth))) {
    buffers_.submit(buffers_.of(memory_kind));
  }
}

void Recorder::pool_allocated(uintptr_t address, uint64_t size, Caller caller) {
  SparseBlocks& blocks = tracker_->tables.pool_blocks;
  // An arena is often reset without a word about each block.
  discharge(format::Kind::pool, blocks.take(address));
  const Block entry = charge(format::Kind::pool, size, caller);
  if (entry.row != 0 && !blocks.put(address, entry)) buffers_.lose_event();
}

void Recorder::pool_freed(uintptr_t address) {
  const Block entry = tracker_->tables.pool_blocks.take(address);
  if (entry.row == 0) buffers_.tally().add(Statistic::unknown_frees);
  discharge(format::Kind::pool, entry);
}

void Recorder::begin_scope(std::string_view name) {
  scope_.begin(is_collecting_ && !scope_.is_open() ? tracker_->tables.scopes.id_of(name) : 0);
  choose_mode();
}

void Recorder::end_scope() {
  if (!scope_.end(tracker_->tables.profile)) tracker_->tables.profile.count(Statistic::unbalanced_scope_ends);
  choose_mode();
}

void Recorder::describe_child(Owner& child, Caller caller) {
  if (!tracker_->has_collected()) return;
  child.origin = namer_.origin(caller, reinterpret_cast<uintptr_t>(child.start_routine));
  child.origin_recording = recording_;
}

}  // namespace heapmon

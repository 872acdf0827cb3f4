#include "core/track/buffer_queues.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/format/accounting.h"
#include "core/os/clock.h"
#include "core/os/shield.h"

namespace heapmon {
namespace {

using format::Buffer;

constexpr uint32_t kFirstBuffers = 4;
// One open for each kind of memory, and one to drain.
constexpr uint32_t kBuffersPerThread = format::kMemoryKinds + 1;

uint64_t next_head(uint64_t head, uint32_t link) { return ((head >> 32) + 1) << 32 | link; }

// From its lowest bit, the flush queue's head holds a link, the sum of the open claims, and a count of all claims.
constexpr unsigned kLinkBits = 17, kClaimedBits = 24;
constexpr uint64_t kLinkMask = (uint64_t{1} << kLinkBits) - 1;
constexpr uint64_t kOneClaim = uint64_t{1} << (kLinkBits + kClaimedBits);

uint64_t as_claimed(uint32_t bytes) { return uint64_t{bytes / NetLimit::kLeast} << kLinkBits; }
uint32_t claimed_bytes(uint64_t head) {
  return static_cast<uint32_t>(head % kOneClaim >> kLinkBits) * NetLimit::kLeast;
}

}  // namespace

void BufferQueues::start(ProfileFile& profile, OwnMemory& memory, Timeline::ResidentProbe probe) {
  profile_ = &profile;
  memory_ = &memory;
  fork_depth_at_start_ = fork_depth;
  aggregator_.start(profile, probe);
  profile.header().statistics[Statistic::buffer_capacity_bytes] = sizeof(Buffer::records);
  for (uint32_t i = 0; i < kFirstBuffers; ++i) {
    make_buffer();
    give_free(i + 1);
  }
}

uint32_t BufferQueues::pop(uint64_t& head) {
  uint64_t seen = load_acquire(head);
  while (static_cast<uint32_t>(seen) != 0 &&
         !compare_exchange(head, seen, next_head(seen, load_relaxed(slot(static_cast<uint32_t>(seen)).next)))) {
  }
  return static_cast<uint32_t>(seen);
}

void BufferQueues::push(uint64_t& head, uint32_t link) {
  uint64_t seen = load_acquire(head);
  do {
    store_relaxed(slot(link).next, static_cast<uint32_t>(seen));
  } while (!compare_exchange(head, seen, next_head(seen, link)));
}

Buffer* BufferQueues::take_free() {
  const uint32_t link = pop(free_head_);
  if (link == 0) return nullptr;
  profile_->count(Statistic::free_dequeues);
  return slot(link).buffer;
}

void BufferQueues::give_free(uint32_t link) {
  profile_->count(Statistic::free_enqueues);
  push(free_head_, link);
}

Buffer* BufferQueues::make_buffer() {
  const LockedUnstoppably locked(making_lock_);
  const uint32_t id = count_;
  if (id == kMostBuffers) return nullptr;
  const bool is_in_file = id == profile_->size<TableId::buffers>() && profile_->reserve(TableId::buffers, id);
  Buffer* buffer = is_in_file ? &profile_->at<TableId::buffers>(id) : memory_->map_array<Buffer>(1);
  if (buffer == nullptr) return nullptr;
  buffer->id = id;
  slots_[id].buffer = buffer;
  store_relaxed(count_, id + 1);
  if (is_in_file) profile_->set_size(TableId::buffers, id + 1);
  profile_->count(Statistic::buffers_allocated);
  return buffer;
}

Buffer* BufferQueues::acquire(size_t threads) {
  format::Statistics& statistics = profile_->header().statistics;
  Buffer* buffer = take_free();
  if (buffer == nullptr) {
    help_to_drain();
    buffer = take_free();
  }
  // Helping waits for nobody, so it may leave nothing free however many buffers there are, and none is ever given back.
  if (buffer == nullptr && load_relaxed(count_) >= kFirstBuffers + threads * kBuffersPerThread) {
    drain();
    buffer = take_free();
  }
  if (buffer == nullptr) buffer = shielded([this] { return make_buffer(); });
  if (buffer == nullptr) return nullptr;
  const uint64_t in_use = fetch_add(statistics[Statistic::buffers_in_use], 1) + 1;
  uint64_t most = load_relaxed(statistics[Statistic::buffers_in_use_max]);
  while (most < in_use && !compare_exchange(statistics[Statistic::buffers_in_use_max], most, in_use)) {
  }
  return buffer;
}

BufferQueues::Claim BufferQueues::claim(uint32_t bytes) {
  static_assert(kMostBuffers <= kLinkMask && kMostBuffers * (NetLimit::kMost / NetLimit::kLeast) < 1 << kClaimedBits);
  const uint64_t step = kOneClaim + as_claimed(bytes);
  return {bytes, fetch_add(flush_head_, step) + step};
}

void BufferQueues::submit(Buffer& buffer, Claim claim) {
  const uint32_t link = load_relaxed(buffer.id) + 1;
  if (link > kMostBuffers || slot(link).buffer != &buffer) return;  // The file was truncated.
  profile_->count(Statistic::flush_enqueues);
  profile_->count(Statistic::bytes_submitted, buffer.used * sizeof(format::Record));
  buffer.sums = format::sums_of(buffer);
  // All but the last event, which is taken to happen now, stayed within the claim.
  const auto fall = static_cast<uint32_t>(std::min<int64_t>(buffer.high - buffer.net, 2 * int64_t{claim.bytes}));
  uint64_t head = load_acquire(flush_head_);
  do {
    buffer.hidden_bytes = claim.bytes != 0 ? claimed_bytes(head) - claim.bytes : 0;
    const bool was_alone = buffer.hidden_bytes == 0 && (head ^ claim.head) <= kLinkMask;
    buffer.stale_bytes = was_alone ? 0 : fall;
    buffer.sequence = fetch_add(sequence_, 1);
    store_release(buffer.state, format::BufferState::submitted);  // Vouches for those three to a live reader.
    store_relaxed(slot(link).next, static_cast<uint32_t>(head & kLinkMask));
  } while (!compare_exchange(flush_head_, head, ((head & ~kLinkMask) - as_claimed(claim.bytes)) | link));
}

void BufferQueues::recycle(uint32_t link) {
  Buffer& buffer = *slot(link).buffer;
  store_release(buffer.state, format::BufferState::free);
  for (format::Record& record : std::span(buffer.records.data(), buffer.used)) record.row = 0;
  buffer.used = 0;
  profile_->count(Statistic::buffers_in_use, UINT64_MAX);
  give_free(link);
}

void BufferQueues::apply_settled() {
  // Other threads may wait for a buffer that this one has taken, as they would for a lock.
  ++locks_held;
  keep_order();
  while (const uint32_t link = pop(settled_head_)) {
    if (!profile_->has_lost_contents()) {
      aggregator_.apply_rows(*slot(link).buffer, true);
      recycle(link);
    }
    // Its release and the acquire below order these rows before whatever the waiting thread does to them.
    fetch_add(unapplied_, UINT32_MAX);
  }
  keep_order();
  --locks_held;
}

void BufferQueues::finish_settled() {
  if (load_acquire(unapplied_) == 0) return;
  apply_settled();
  // A signal handler has forked in the middle of this hook. The threads that have the other buffers are not here.
  if (fork_depth != fork_depth_at_start_) return;
  // A buffer takes microseconds, unless its thread has lost the processor.
  constexpr int kSpins = 1000;
  for (int spin = 0; load_acquire(unapplied_) != 0; ++spin) spin < kSpins ? relax_processor() : sleep_microseconds(20);
}

void BufferQueues::publish_totals() {
  const format::Totals& heap = profile_->header().books.totals[0];
  store_relaxed(heap_peak_, static_cast<uint64_t>(heap.peak_bytes));
  store_relaxed(heap_blocks_, heap.allocations - std::min(heap.allocations, heap.frees));
}

void BufferQueues::drain_locked(bool shares_rows) {
  if (!shares_rows) finish_settled();
  uint32_t oldest = 0;
  uint64_t drained = 0;
  const auto newest = static_cast<uint32_t>(std::atomic_ref(flush_head_).fetch_and(~kLinkMask) & kLinkMask);
  for (uint32_t link = newest; link != 0; ++drained) {
    const uint32_t older = load_relaxed(slot(link).next);
    store_relaxed(slot(link).next, oldest);
    oldest = std::exchange(link, older);
  }
  if (drained == 0 || profile_->has_lost_contents()) return;
  const uint64_t start_ns = precise_ns();
  profile_->count(Statistic::flush_dequeues, drained);
  while (oldest != 0) {
    const uint32_t link = std::exchange(oldest, load_relaxed(slot(oldest).next));
    Buffer& buffer = *slot(link).buffer;
    HEAPMON_ASSERT(buffer.state == format::BufferState::submitted || profile_->failure() != ProfileFile::Failure::none);
    if (shares_rows && aggregator_.needs_rows(buffer)) finish_settled();
    const bool is_settled = aggregator_.settle(buffer);
    if (is_settled && shares_rows) {
      fetch_add(unapplied_, 1);
      push(settled_head_, link);
      continue;
    }
    if (is_settled) aggregator_.apply_rows(buffer, false);
    recycle(link);
  }
  const uint64_t nanoseconds = elapsed_ns(start_ns);
  profile_->count(Statistic::drain_nanoseconds, nanoseconds);
  profile_->count(Statistic::serial_drain_nanoseconds, nanoseconds);
}

void BufferQueues::help_to_drain() {
  const Unstoppable unstoppable;
  if (static_cast<uint32_t>(load_relaxed(settled_head_)) == 0) {
    const Locked locked(drain_lock_);
    drain_locked(true);
    publish_totals();
  }
  const uint64_t start_ns = precise_ns();
  apply_settled();
  profile_->count(Statistic::drain_nanoseconds, elapsed_ns(start_ns));
}

}  // namespace heapmon

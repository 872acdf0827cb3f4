#include "core/track/buffer_queues.h"

#include <algorithm>
#include <span>
#include <utility>

#include "core/os/clock.h"
#include "core/os/shield.h"

namespace heapmon {
namespace {

using format::Buffer;

constexpr uint32_t kFirstBuffers = 4;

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
  aggregator_.start(profile, probe);
  profile.header().statistics[Statistic::buffer_capacity_bytes] = sizeof(Buffer::records);
  for (uint32_t i = 0; i < kFirstBuffers; ++i) {
    make_buffer();
    give_free(i + 1);
  }
}

Buffer* BufferQueues::take_free() {
  uint64_t head = load_acquire(free_head_);
  while (static_cast<uint32_t>(head) != 0) {
    const Slot& first = slot(static_cast<uint32_t>(head));
    if (compare_exchange(free_head_, head, next_head(head, load_relaxed(first.next)))) {
      profile_->count(Statistic::free_dequeues);
      return first.buffer;
    }
  }
  return nullptr;
}

void BufferQueues::give_free(uint32_t link) {
  profile_->count(Statistic::free_enqueues);
  uint64_t head = load_acquire(free_head_);
  do {
    store_relaxed(slot(link).next, static_cast<uint32_t>(head));
  } while (!compare_exchange(free_head_, head, next_head(head, link)));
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

Buffer* BufferQueues::acquire() {
  format::Statistics& statistics = profile_->header().statistics;
  Buffer* buffer = take_free();
  if (buffer == nullptr) {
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
  // All but the last event, which is taken to happen now, stayed within the claim.
  const auto fall = static_cast<uint32_t>(std::min<int64_t>(buffer.high - buffer.net, 2 * int64_t{claim.bytes}));
  uint64_t head = load_acquire(flush_head_);
  do {
    buffer.hidden_bytes = claim.bytes != 0 ? claimed_bytes(head) - claim.bytes : 0;
    const bool was_alone = buffer.hidden_bytes == 0 && (head ^ claim.head) <= kLinkMask;
    buffer.stale_bytes = was_alone ? 0 : fall;
    buffer.sequence = fetch_add(sequence_, 1);
    store_release(buffer.state, format::BufferState::submitted);
    store_relaxed(slot(link).next, static_cast<uint32_t>(head & kLinkMask));
  } while (!compare_exchange(flush_head_, head, ((head & ~kLinkMask) - as_claimed(claim.bytes)) | link));
}

void BufferQueues::drain_locked() {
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
  profile_->count(Statistic::buffers_in_use, -drained);
  while (oldest != 0) {
    const uint32_t link = std::exchange(oldest, load_relaxed(slot(oldest).next));
    Buffer& buffer = *slot(link).buffer;
    HEAPMON_ASSERT(buffer.state == format::BufferState::submitted || profile_->failure() != ProfileFile::Failure::none);
    aggregator_.apply(buffer);
    for (format::Record& record : std::span(buffer.records.data(), buffer.used)) record.row = 0;
    buffer.used = 0;
    give_free(link);
  }
  profile_->count(Statistic::drain_nanoseconds, elapsed_ns(start_ns));
}

}  // namespace heapmon

// Recorder: keeping up with the clock and with other threads' requests.
#include "core/track/recorder.h"

#include <span>

#include "core/os/shield.h"

namespace heapmon {
namespace {

// Stands for the tick where the kernel's cannot be read: it sends every event to is_up_to_date().
constexpr uint64_t kUnreadableTick = Ticks::kNever - 1;
// A thread that is at work submits its own buffers at every tick.
constexpr uint64_t kIdleAfterMs = 20;

}  // namespace

void Recorder::create(Tracker& tracker, Recorder* next) {
  tracker_ = &tracker;
  next_ = next;
  for (OpenBuffer& open_buffer : open_buffers_) open_buffer.reset();
}

void Recorder::bind(uint32_t tid) {
  const Locked locked(lock_);
  owner.take_over(tid);
  ticks_ = tracker_->host().ticks;
  control_ = &tracker_->header().control;
  is_new_thread_ = true;
  scope_.reset();
  last_block_ = nullptr;
  resting_mode_ = Mode::general;
  alert();
  leave();
}

void Recorder::alert() {
  std::atomic_ref(seen_tick_).store(Ticks::kNever);
  std::atomic_ref(seen_control_).store(UINT64_MAX);
}

bool Recorder::is_up_to_date() const {
  if (!has_seen_control()) return false;
  return has_seen_tick() || (load_relaxed(seen_tick_) == kUnreadableTick && tracker_->now_ms() == time_ms_);
}

bool Recorder::refresh() {
  for (;;) {
    lock_.lock();
    // In this order: an alert that is overwritten here came after a change that is read below.
    exchange(seen_tick_, ticks_.is_running() ? ticks_.now() : kUnreadableTick);
    const uint64_t control = load_acquire(*control_);
    exchange(seen_control_, control);
    const bool is_awaited = exchange(are_buffers_wanted_, false);
    const Tracker::Phase phase = tracker_->phase();
    // A holder that is not waiting for this thread may be about to unmap the profile.
    if (phase == Tracker::Phase::running || (phase == Tracker::Phase::held && is_awaited)) hand_in();
    if (phase == Tracker::Phase::closed || (phase == Tracker::Phase::running && !tracker_->needs_service())) {
      const bool is_ready = phase == Tracker::Phase::running && catch_up(control);
      if (!is_ready) {
        resting_mode_ = phase == Tracker::Phase::closed ? Mode::idle : Mode::general;
        store_relaxed(seen_tick_, Ticks::kNever);
      }
      lock_.unlock();
      return is_ready;
    }
    set_mode(Mode::own_work);
    lock_.unlock();
    if (phase == Tracker::Phase::held) {
      tracker_->wait_while_held();
    } else {
      const Locked commanding(tracker_->command_lock());
      shielded([this] { tracker_->serve(); });
    }
    set_mode(Mode::recording);
  }
}

bool Recorder::join_recording() {
  if (recording_ != tracker_->recording()) {
    for (OpenBuffer& open_buffer : open_buffers_) open_buffer.reset();
    tally_ = {};
    scope_.stop_charging();
  }
  if (!namer_.start(*tracker_, tally_)) return false;
  const uint64_t sample_bytes = tracker_->header().settings.sample_bytes;
  is_sampling_ = sample_bytes != 0;
  sampler_.start(sample_bytes, tracker_->next_seed());
  timing_.start(tracker_->next_seed());
  recording_ = tracker_->recording();
  ThreadName name;
  owner.take_name(name);
  group_ = tracker_->tables.threads.join(owner.origin_recording == recording_ ? owner.origin : ThreadOrigin{}, name,
                                         load_relaxed(owner.tid));
  is_new_thread_ = false;
  return true;
}

void Recorder::rename(const ThreadName& name) {
  owner.rename(name);
  alert();
}

void Recorder::follow_name() {
  if (ThreadName name; load_relaxed(owner.is_renamed) && owner.take_name(name)) {
    group_ = shielded([&] { return tracker_->tables.threads.rename(group_, name, load_relaxed(owner.tid)); });
  }
}

bool Recorder::catch_up(uint64_t control) {
  if ((is_new_thread_ || recording_ != tracker_->recording()) && !shielded([this] { return join_recording(); })) {
    lose_event(format::kGapOutOfMemory);
    return false;
  }
  follow_name();
  era_ = tracker_->era();
  generation_ = load_acquire(tracker_->header().books.generation);
  store_relaxed(time_ms_, tracker_->now_ms());
  birth_ = Birth::encode(time_ms_);
  is_collecting_ = (control & format::kControlCollecting) != 0;
  if (!is_collecting_) scope_.stop_charging();
  tracker_->note_collecting(is_collecting_);
  choose_mode();
  return true;
}

void Recorder::choose_mode() {
  namer_.update(group_, scope_.id());
  const SpanSource source = tracker_->host().span_source;
  if (!is_collecting_) {
    resting_mode_ = tracker_->has_collected() ? Mode::general : Mode::idle;
  } else if (scope_.id() != 0 || source == SpanSource::none || tracker_->reference_unwinder() != nullptr ||
             tracker_->header().settings.leaks) {
    resting_mode_ = Mode::general;
  } else if (is_sampling_) {
    resting_mode_ = Mode::sampling;
  } else {
    resting_mode_ = source == SpanSource::glibc_header ? Mode::exact_glibc : Mode::exact_sized;
  }
}

void Recorder::count_stack(uint32_t row, uint64_t times) {
  tally_.add_stacks(times, tracker_->tables.profile.at<TableId::rows>(row).depth, tracker_->header().settings.depth);
}

void Recorder::submit_and_leave() {
  submit(open_buffers_[0]);
  leave();
}

// Returns the bytes submitted.
uint64_t Recorder::submit(OpenBuffer& open_buffer) {
  if (!open_buffer.is_open()) return 0;
  format::Buffer& buffer = open_buffer.buffer();
  const std::span records(buffer.records.data(), buffer.used);
  if (!is_sampling_) {
    for (const format::Record& record : records) count_stack(record.row, record.counts.allocations);
  }
  open_buffer.reset();
  tracker_->tables.buffers.submit(buffer);
  // Alone, a thread has nobody to hand the work to, and the buffer is still in its cache.
  if (!tracker_->is_threaded()) tracker_->tables.buffers.drain();
  return records.size_bytes();
}

uint64_t Recorder::hand_in() {
  if (recording_ != tracker_->recording()) return 0;
  uint64_t bytes = 0;
  for (OpenBuffer& open_buffer : open_buffers_) bytes += submit(open_buffer);
  scope_.skip_time_before(tracker_->cleared_ns());
  scope_.flush(tracker_->tables.profile);
  tally_.flush(tracker_->tables.profile);
  store_release(has_open_buffer_, false);
  return bytes;
}

void Recorder::end_thread() {
  hand_in();
  scope_.stop_charging();
  choose_mode();
}

bool Recorder::has_events() const {
  return load_acquire(has_open_buffer_) || scope_.id() != 0 || load_relaxed(owner.is_renamed);
}

bool Recorder::is_idle() const { return tracker_->now_ms() >= load_relaxed(time_ms_) + kIdleAfterMs; }

void Recorder::ask_for_buffers() {
  exchange(are_buffers_wanted_, true);
  alert();
}

bool Recorder::try_reclaim() {
  if (!lock_.try_lock()) return false;
  const bool is_in_the_way = load_relaxed(are_buffers_wanted_) && load_acquire(mode_) == Mode::recording;
  if (!is_in_the_way && exchange(are_buffers_wanted_, false)) {
    tracker_->tables.profile.count(Statistic::bytes_reclaimed, hand_in());
    if (recording_ == tracker_->recording() && !is_new_thread_ && load_acquire(owner.life) == Owner::Life::running) {
      follow_name();
    }
  }
  lock_.unlock();
  return !is_in_the_way;
}

}  // namespace heapmon

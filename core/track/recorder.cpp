// Recorder: keeping up with the clock and with other threads' requests.
#include "core/track/recorder.h"

#include "core/os/shield.h"
#include "core/track/folding.h"

namespace heapmon {
namespace {

// Stands for the tick where the kernel's cannot be read: it sends every event to is_up_to_date().
constexpr uint64_t kUnreadableTick = Ticks::kNever - 1;

}  // namespace

Recorder* Recorder::reserve(Tracker& tracker) {
  const auto create = [](void* place, void* context) -> ThreadHandshake* {
    auto& recorder = *static_cast<Recorder*>(place);
    recorder.tracker_ = static_cast<Tracker*>(context);
    recorder.buffers_.reset(*recorder.tracker_);
    recorder.hand_over_ = [](ThreadHandshake& self) { static_cast<Recorder&>(self).hand_over(); };
    return &recorder;
  };
  auto* recorder = static_cast<Recorder*>(tracker.registry.reserve(tracker.memory, sizeof(Recorder), create, &tracker));
  if (tracker.registry.size() > 1) tracker.note_second_thread();
  return recorder;
}

void Recorder::bind(uint32_t tid) {
  const Locked locked(lock_);
  // First, so that a thread that names this one either finds it or has finished before the name is read.
  tracker_->registry.note_own_handle(*this);
  owner.take_over(tid);
  ticks_ = tracker_->host().ticks;
  control_ = &tracker_->header().control;
  is_new_thread_ = true;
  scope_.reset();
  waste_.set_last_block(nullptr);
  resting_mode_ = Mode::general;
  alert();
  leave();
}

bool Recorder::is_up_to_date() const {
  if (!has_seen_control()) return false;
  return has_seen_tick() || (load_relaxed(seen_tick_) == kUnreadableTick && tracker_->now_ms() == time_ms_);
}

bool Recorder::refresh() {
  HEAPMON_ASSERT(mode() == Mode::recording);
  for (bool may_fold = true;;) {
    lock_.lock();
    // In this order: an alert that is overwritten here came after a change that is read below.
    exchange(seen_tick_, ticks_.is_running() ? ticks_.now() : kUnreadableTick);
    const uint64_t control = load_acquire(*control_);
    exchange(seen_control_, control);
    const bool is_awaited = exchange(are_buffers_wanted_, false);
    const Tracker::Phase phase = tracker_->phase();
    // A holder that is not waiting for this thread may be about to unmap the profile.
    if (phase == Tracker::Phase::running || (phase == Tracker::Phase::held && is_awaited)) hand_in();
    const bool needs_service = phase == Tracker::Phase::running && tracker_->needs_service();
    const bool needs_fold = phase == Tracker::Phase::running && may_fold && tracker_->tables.stacks.is_full();
    if (phase != Tracker::Phase::held && !needs_service && !needs_fold) {
      const bool is_ready = phase == Tracker::Phase::running && catch_up(control);
      if (!is_ready) {
        resting_mode_ = phase == Tracker::Phase::closed ? Mode::idle : Mode::general;
        exchange(seen_tick_, Ticks::kNever);
      }
      lock_.unlock();
      return is_ready;
    }
    set_mode(Mode::own_work);
    lock_.unlock();
    if (phase == Tracker::Phase::held) {
      tracker_->wait_while_held();
    } else if (needs_service) {
      const Locked commanding(tracker_->command_lock());
      shielded([this] { tracker_->serve(); });
    } else {
      shielded([this] { tracker_->fold_if_full(fold_stacks); });
      may_fold = false;
    }
    set_mode(Mode::recording);
  }
}

bool Recorder::join_recording() {
  if (recording_ != tracker_->recording()) {
    buffers_.reset(*tracker_);
    scope_.stop_charging();
  }
  buffers_.forget_effort();
  if (!namer_.start(*tracker_, buffers_.tally())) return false;
  const uint64_t sample_bytes = tracker_->settings().sample_bytes;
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

void Recorder::follow_name() {
  if (ThreadName name; load_relaxed(owner.is_renamed) && owner.take_name(name)) {
    group_ = shielded([&] { return tracker_->tables.threads.rename(group_, name, load_relaxed(owner.tid)); });
  }
}

bool Recorder::catch_up(uint64_t control) {
  if ((is_new_thread_ || recording_ != tracker_->recording()) && !shielded([this] { return join_recording(); })) {
    buffers_.lose_event();
    return false;
  }
  follow_name();
  era_ = tracker_->era();
  store_relaxed(time_ms_, tracker_->now_ms());
  store_relaxed(may_hold_events_, true);
  buffers_.stamp(time_ms_, is_sampling_);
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
             tracker_->settings().leaks) {
    resting_mode_ = Mode::general;
  } else if (is_sampling_) {
    resting_mode_ = Mode::sampling;
  } else {
    resting_mode_ = source == SpanSource::glibc_header ? Mode::exact_glibc : Mode::exact_sized;
  }
}

void* Recorder::submit_and_leave(void* block) {
  buffers_.submit(buffers_.heap());
  leave();
  return block;
}

uint64_t Recorder::hand_in() {
  if (recording_ != tracker_->recording()) return 0;
  const uint64_t bytes = buffers_.submit_all();
  scope_.skip_time_before(tracker_->cleared_ns());
  scope_.flush(tracker_->tables.profile);
  return bytes;
}

void Recorder::end_thread() {
  hand_in();
  scope_.stop_charging();
  choose_mode();
}

void Recorder::hand_over() {
  tracker_->tables.profile.count(Statistic::bytes_reclaimed, hand_in());
  // An open scope goes on gathering time.
  store_release(may_hold_events_, scope_.id() != 0);
  if (recording_ == tracker_->recording() && !is_new_thread_ && load_acquire(owner.life) == Owner::Life::running) {
    follow_name();
  }
}

}  // namespace heapmon

#include "core/track/thread_registry.h"

#include <algorithm>

#include "core/track/recorder.h"

namespace heapmon {

Recorder* ThreadRegistry::find_unused() {
  for (Recorder* recorder = first_; recorder != nullptr; recorder = recorder->next()) {
    const Owner& owner = recorder->owner;
    const Owner::Life life = load_acquire(owner.life);
    if (life == Owner::Life::vacant || (life == Owner::Life::ending && owner.is_gone())) return recorder;
  }
  // A thread whose first event came after its destructors never said that it was ending.
  for (int attempt = 0; attempt < 2 && first_ != nullptr; ++attempt) {
    suspect_ = suspect_ != nullptr && suspect_->next() != nullptr ? suspect_->next() : first_;
    if (load_acquire(suspect_->owner.life) == Owner::Life::running && suspect_->owner.is_gone()) return suspect_;
  }
  return nullptr;
}

Recorder* ThreadRegistry::reserve(Tracker& tracker) {
  const LockedUnstoppably locked(lock_);
  Recorder* recorder = find_unused();
  if (recorder == nullptr) {
    if (spare_count_ == 0) {
      const size_t count = std::clamp<size_t>(count_ / 2, 1, 64);
      spare_ = static_cast<Recorder*>(tracker.memory.map_permanent(count * sizeof(Recorder)));
      if (spare_ == nullptr) return nullptr;
      spare_count_ = count;
    }
    recorder = spare_ + --spare_count_;
    recorder->create(tracker, first_);
    exchange(first_, recorder);
    if (++count_ == 2) tracker.note_second_thread();
  }
  recorder->owner.reserve();
  return recorder;
}

void ThreadRegistry::alert_all() const {
  for (Recorder* recorder = first(); recorder != nullptr; recorder = recorder->next()) recorder->alert();
}

bool ThreadRegistry::reclaim(Whom whom, long timeout_ms) const {
  Recorder* const first = this->first();
  bool is_any_wanted = false;
  for (Recorder* recorder = first; recorder != nullptr; recorder = recorder->next()) {
    const bool is_wanted =
        whom == Whom::all || (recorder->has_events() && (whom == Whom::with_events || recorder->is_idle()));
    if (is_wanted) recorder->ask_for_buffers();
    is_any_wanted |= is_wanted;
  }
  if (!is_any_wanted) return true;
  // After this, a thread that does not show as recording is certain to see the alert before it records again.
  if (first->tracker().is_threaded()) fence_all_threads();

  const uint64_t deadline_ns = precise_ns() + static_cast<uint64_t>(timeout_ms) * 1'000'000;
  bool is_complete = true;
  for (Recorder* recorder = first; recorder != nullptr; recorder = recorder->next()) {
    for (int attempt = 0; !recorder->try_reclaim(); ++attempt) {
      if (precise_ns() >= deadline_ns) {
        is_complete = false;
        break;
      }
      if (attempt > 100) sleep_microseconds(50);
    }
  }
  return is_complete;
}

}  // namespace heapmon

#include "core/track/thread_registry.h"

#include <algorithm>

namespace heapmon {

ThreadHandshake* ThreadRegistry::find_unused() {
  for (ThreadHandshake* thread = first_; thread != nullptr; thread = thread->next) {
    const Owner& owner = thread->owner;
    const Owner::Life life = load_acquire(owner.life);
    if (life == Owner::Life::vacant || (life == Owner::Life::ending && owner.is_gone())) return thread;
  }
  // A thread whose first event came after its destructors never said that it was ending.
  for (int attempt = 0; attempt < 2 && first_ != nullptr; ++attempt) {
    suspect_ = suspect_ != nullptr && suspect_->next != nullptr ? suspect_->next : first_;
    if (load_acquire(suspect_->owner.life) == Owner::Life::running && suspect_->owner.is_gone()) return suspect_;
  }
  return nullptr;
}

ThreadHandshake* ThreadRegistry::reserve(OwnMemory& memory, size_t bytes, ThreadHandshake* (*create)(void*, void*),
                                         void* context) {
  const LockedUnstoppably locked(lock_);
  ThreadHandshake* thread = find_unused();
  if (thread == nullptr) {
    if (spare_count_ == 0) {
      const size_t count = std::clamp<size_t>(count_ / 2, 1, 64);
      spare_ = static_cast<char*>(memory.map_permanent(count * bytes));
      if (spare_ == nullptr) return nullptr;
      spare_count_ = count;
    }
    thread = create(spare_ + --spare_count_ * bytes, context);
    thread->next = first_;
    exchange(first_, thread);
    store_relaxed(count_, count_ + 1);
  }
  thread->owner.reserve();
  return thread;
}

void ThreadRegistry::alert_all() const {
  for (ThreadHandshake* thread = first(); thread != nullptr; thread = thread->next) thread->alert();
}

bool ThreadRegistry::reclaim(Whom whom, long timeout_ms, uint64_t now_ms, bool is_threaded) const {
  ThreadHandshake* const first = this->first();
  bool is_any_wanted = false;
  for (ThreadHandshake* thread = first; thread != nullptr; thread = thread->next) {
    const bool is_wanted =
        whom == Whom::all || (thread->may_hold_events() && (whom == Whom::with_events || thread->is_idle_at(now_ms)));
    if (is_wanted) thread->ask_for_buffers();
    is_any_wanted |= is_wanted;
  }
  if (!is_any_wanted) return true;
  // After this, a thread that does not show as recording is certain to see the alert before it records again.
  if (is_threaded) fence_all_threads();

  const uint64_t deadline_ns = precise_ns() + static_cast<uint64_t>(timeout_ms) * 1'000'000;
  bool is_complete = true;
  for (ThreadHandshake* thread = first; thread != nullptr; thread = thread->next) {
    for (int attempt = 0; !thread->try_reclaim(); ++attempt) {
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

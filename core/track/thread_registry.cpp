#include "core/track/thread_registry.h"

#include <algorithm>

#include "core/base/hash.h"
#include "core/os/single_threaded.h"

namespace heapmon {

void ThreadRegistry::add_retired(ThreadHandshake& thread) {
  thread.next_retired = load_relaxed(retired_);
  for (ThreadHandshake* first = thread.next_retired; !compare_exchange(retired_, first, &thread);) {
    thread.next_retired = first;
  }
}

void ThreadRegistry::retire(ThreadHandshake& thread, Owner::Life life) {
  if (exchange(thread.owner.life, life) != Owner::Life::ending) add_retired(thread);
}

ThreadHandshake* ThreadRegistry::find_unused() {
  for (bool may_refill = true;;) {
    if (to_examine_ == nullptr && exchange(may_refill, false)) to_examine_ = exchange(retired_, nullptr);
    if (to_examine_ == nullptr) break;
    ThreadHandshake* thread = exchange(to_examine_, to_examine_->next_retired);
    if (load_acquire(thread->owner.life) == Owner::Life::vacant || thread->owner.is_gone()) return thread;
    add_retired(*thread);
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
  forget_handle(*thread);
  thread->owner.reserve();
  return thread;
}

ThreadHandshake*& ThreadRegistry::bucket_of(pthread_t handle) {
  return by_handle_[mix(0, handle) >> (64 - kBucketBits)];
}

void ThreadRegistry::forget_handle(ThreadHandshake& thread) {
  if (thread.owner.handle == 0) return;
  ThreadHandshake** link = &bucket_of(exchange(thread.owner.handle, 0));
  while (*link != &thread) link = &(*link)->next_in_bucket;
  *link = thread.next_in_bucket;
}

void ThreadRegistry::note_own_handle(ThreadHandshake& thread) {
  const LockedUnstoppably locked(lock_);
  forget_handle(thread);
  thread.owner.handle = own_thread();
  thread.next_in_bucket = exchange(bucket_of(thread.owner.handle), &thread);
}

// libc uses a handle again, and the latest thread to have it comes first.
void ThreadRegistry::rename(pthread_t handle, const ThreadName& name) {
  const LockedUnstoppably locked(lock_);
  ThreadHandshake* thread = bucket_of(handle);
  while (thread != nullptr && thread->owner.handle != handle) thread = thread->next_in_bucket;
  if (thread != nullptr) thread->rename(name);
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
  // After this, a thread that does not show as recording is certain to see the alert before it records again. The
  // second thread may have come since the caller looked.
  if (is_threaded || first->next != nullptr) fence_all_threads();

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

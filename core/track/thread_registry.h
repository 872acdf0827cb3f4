// Every thread's Recorder. One is never unmapped, and goes to a new thread only once the kernel says that its owner
// is gone: a thread may allocate and free after the last destructor that could tell us of its end.
// Starting, naming and ending a thread take the same time however many are running. Any thread may call.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/os/own_memory.h"
#include "core/track/thread_handshake.h"

namespace heapmon {

class ThreadRegistry {
 public:
  enum class Whom : uint8_t { idle_with_events, with_events, all };

  // Finds a place whose thread is gone, or has `create(place, context)` make one in `bytes` of zeroed memory. Null if
  // there is no memory. Takes a lock.
  ThreadHandshake* reserve(OwnMemory& memory, size_t bytes, ThreadHandshake* (*create)(void*, void*), void* context);
  // For a thread that is ending, or with `vacant` for one that never started. Takes no lock.
  void retire(ThreadHandshake& thread, Owner::Life life);
  [[nodiscard]] size_t size() const { return load_relaxed(count_); }

  // Lets rename() find the calling thread at this place. Both take a lock.
  void note_own_handle(ThreadHandshake& thread);
  void rename(pthread_t handle, const ThreadName& name);

  // Each thread brings itself up to date before its next event. Takes no lock.
  void alert_all() const;

  // Submits the threads' open buffers, waiting a limited time for those that are in the middle of an event. False if
  // one was left. The caller holds the Tracker's command lock, and is not recording.
  bool reclaim(Whom whom, long timeout_ms, uint64_t now_ms, bool is_threaded) const;

  // ThreadHandshake::next leads through the rest, and never changes once this has published it. See Tracker::phase().
  [[nodiscard]] ThreadHandshake* first() const { return load_sequential(first_); }

 private:
  static constexpr unsigned kBucketBits = 12;

  ThreadHandshake* find_unused();
  void add_retired(ThreadHandshake& thread);
  ThreadHandshake*& bucket_of(pthread_t handle);
  void forget_handle(ThreadHandshake& thread);

  ThreadHandshake* first_;
  Lock lock_;
  ThreadHandshake* suspect_;
  char* spare_;
  size_t spare_count_, count_;
  // Threads add themselves to the first list. It becomes the second, which the lock guards, whenever that is empty.
  ThreadHandshake *retired_, *to_examine_;
  std::array<ThreadHandshake*, size_t{1} << kBucketBits> by_handle_;
};

}  // namespace heapmon

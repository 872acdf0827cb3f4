// The thread that a Recorder belongs to.
#pragma once

#include <pthread.h>

#include <cstdint>

#include "core/track/thread_groups.h"

namespace heapmon {

struct Owner {
  enum class Life : uint8_t { vacant, reserved, running, ending };

  void reserve();
  // Called by the thread itself. A tid of 0 is never taken for gone.
  void take_over(uint32_t own_tid);
  // Never true in a vfork child, which shares this memory and has none of these threads. The kernel orders all
  // that the thread did before a true answer.
  [[nodiscard]] bool is_gone() const;

  void rename(const ThreadName& new_name);
  // Whether the name has changed since the last call.
  bool take_name(ThreadName& current);

  Life life;
  bool keeps_reader_running;
  uint32_t pid, tid;
  pthread_t handle;  // The ThreadRegistry keeps it.

  // Left by the creator for the new thread. The nodes belong to the recording `origin_recording`.
  void* (*start_routine)(void*);
  void* start_argument;
  ThreadOrigin origin;
  uint32_t origin_recording;

  Lock name_lock;
  bool is_renamed;
  ThreadName name;
};

}  // namespace heapmon

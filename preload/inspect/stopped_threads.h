// Stops the process's other threads for the leak scan, and tells their registers.
//
// A helper process that shares this memory holds them with ptrace. A signal would not do: threads block signals, and
// a handler would end their sleeps early. The helper is invisible to wait() and SIGCHLD. While this object lives the
// calling thread must have its signals blocked and take no lock, since a stopped thread may hold it.
#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "core/host/address_space.h"
#include "core/os/deadline.h"
#include "core/os/scratch_vector.h"
#include "preload/inspect/stopped_registers.h"

namespace heapmon::inspect {

struct StoppedThread {
  pid_t tid = 0;
  int signal = 0;  // One that it was about to take, to be given back.
  StoppedRegisters registers;
};

class StoppedThreads {
 public:
  // `spared` is heapmon's own thread, or 0.
  explicit StoppedThreads(pid_t spared);
  StoppedThreads(const StoppedThreads&) = delete;
  StoppedThreads& operator=(const StoppedThreads&) = delete;
  ~StoppedThreads();

  // False under a debugger, where ptrace is forbidden, or if a thread does not stop in time.
  [[nodiscard]] bool are_all_stopped() const { return are_all_stopped_; }
  [[nodiscard]] std::span<const StoppedThread> all() const { return threads_; }

  [[nodiscard]] std::array<Claim, 2> mappings() const {
    return {{{threads_.mapping_start(), threads_.mapping_end(), MemoryOwner::heapmon},
             {helper_stack_.mapping_start(), helper_stack_.mapping_end(), MemoryOwner::heapmon}}};
  }

 private:
  enum Phase : int { kGone, kStarting, kStopping, kHolding, kReleasing };

  template <typename Visit>
  bool for_each_other_thread(Visit visit) const;
  [[nodiscard]] bool has_ended(pid_t tid) const;
  bool interrupt(pid_t tid);
  bool wait_for_stop(StoppedThread& thread, const Deadline& deadline) const;
  bool stop_all();
  void start_helper();
  static int run_helper(void* self);
  void enter(Phase phase);
  void wait_during(Phase phase);

  const OpenFile tasks_{"/proc/self/task", O_RDONLY};
  const pid_t process_, caller_, spared_;
  pid_t helper_ = 0;
  std::atomic<int> phase_{kStarting};  // The kernel sets it to kGone when the helper ends, however it does.
  bool are_all_stopped_ = false;
  ScratchVector<StoppedThread> threads_;
  ScratchVector<char> helper_stack_;
};

}  // namespace heapmon::inspect

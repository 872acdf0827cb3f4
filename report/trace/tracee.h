// One thread of another process, held with ptrace.
//
// The command may be killed at any instant, and the kernel then lets the thread go on from wherever it is. So every
// state that it is left in must be one that it can run from: no breakpoint, no single step, and no signal taken out
// of the kernel's hands (stops are looked at with WNOWAIT, which leaves the signal with the thread).
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "report/trace/processor.h"
#include "report/trace/target.h"
#include "report/trace/wait_for.h"

namespace heapmon::trace {

enum class Stop : uint8_t {
  interrupted,  // Where the kernel would deliver a signal.
  suspended,    // Likewise, but the process is stopped by job control.
  system_call,  // On the way into one, or out.
  ended,
  late,  // It has not stopped: it sleeps uninterruptibly, or gets no processor time.
};

class Tracee {
 public:
  explicit Tracee(int thread) : thread_(thread) {}
  Tracee(const Tracee&) = delete;
  Tracee& operator=(const Tracee&) = delete;
  ~Tracee() { release(); }

  [[nodiscard]] int id() const { return thread_; }

  // Takes hold of the thread and stops it. Throws Error if the kernel refuses.
  Stop seize(const Target& target, Duration limit);
  Stop interrupt(Duration limit);  // From a `system_call` stop it goes on to the next `interrupted`.
  Stop run_to_system_call(Duration limit);
  // From the injected code's checkpoint, to a stop at which the thread can be given `own` back.
  Stop leave_checkpoint(const Registers& own, Duration limit);
  [[nodiscard]] uint64_t stops() const { return stops_; }
  void release();
  void before_release(std::function<void()> step) { before_release_ = std::move(step); }

  // These need it stopped, and fail once it has been killed.
  [[nodiscard]] std::optional<Registers> registers() const;
  [[nodiscard]] std::optional<uint64_t> signal_mask() const;
  [[nodiscard]] bool set_registers(const Registers& registers) const;
  [[nodiscard]] bool set_signal_mask(uint64_t mask) const;
  [[nodiscard]] bool write_code(uint64_t address, std::span<const uint64_t> words) const;
  [[nodiscard]] bool is_in_restartable_sequence(const Target& target) const;

 private:
  enum class Wanted : uint8_t { interruption, system_call };
  // `before_signal(number)` is called at each signal that the thread takes on the way.
  Stop await(Wanted wanted, Duration limit, const std::function<void(int)>& before_signal = nullptr);
  // Each processor's folder has these, leave_checkpoint(), and the functions that read and write registers.
  void keep_waiting() const;
  Stop find_call(const Target& target, Duration limit);

  int thread_;
  bool is_seized_ = false;
  uint64_t stops_ = 0;
  [[maybe_unused]] StopFacts facts_;
  std::function<void()> before_release_;
};

// Runs `work` in a thread of its own. A tracee that never stopped cannot be released, and would stop later with
// nobody watching; the kernel releases it when the thread that seized it ends.
void as_tracer(const std::function<void()>& work);

}  // namespace heapmon::trace

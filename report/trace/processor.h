// All that tracing needs to know of the processor: its registers, and the code that is put into the target. Each
// processor's folder implements it.
//
// The borrowed thread runs that code on a stack of its own making, with its signals held back. It starts a helper
// thread, puts back errno and the vector state, and reaches a checkpoint. There the tracer puts back the signal mask
// and the registers, so that the kernel itself resumes an interrupted call, or ends it for a signal that came
// meanwhile. If the tracer has died the code goes on and does both without it.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <vector>

#include "core/format/thread_sample.h"
#include "report/trace/target.h"

#if defined(__x86_64__)
#include "report/trace/x86_64/registers.h"
#else
#include "report/trace/aarch64/registers.h"
#endif

namespace heapmon::trace {

format::SampledRegisters dwarf_registers(const Registers& registers);
bool can_borrow_threads();  // Whether this processor has what the code needs.

bool can_be_diverted(const Registers& registers);  // Whether the code can put back all of this state.

// The call that a thread was stopped in, or had just finished.
std::optional<SystemCall> system_call_of(const Registers& registers);

// Turns the EINTR that a stop has caused into a restart, unless a handler runs. Returns whether there was one.
bool make_restartable(Registers& registers);

bool will_restart(const Registers& registers, long call);
std::optional<uint64_t> count_returned(const Registers& registers);  // By a call that has just succeeded.
void set_arguments(Registers& registers, const SystemCall& call);
uint64_t below_red_zone(const Registers& registers);

// Sends a thread into the injected code, which finds `words` at `address`, on the thread's stack.
struct Diversion {
  std::vector<uint64_t> words;
  uint64_t address;
  Registers registers;

  template <class Value>
  void append(const Value& value) {
    words.resize(words.size() + sizeof value / sizeof(uint64_t));
    std::memcpy(&*(words.end() - sizeof value / sizeof(uint64_t)), &value, sizeof value);
  }
  [[nodiscard]] bool write_to(const Target& target) const {
    return target.write(address, words.data(), words.size() * sizeof(uint64_t));
  }
};

// A thread that finishes a transfer makes one more call in the injected code, and returns the sum of both counts to the
// program. It needs no tracer for that. If a signal handler runs first, it returns the first count, as the kernel
// would.
// `own` has just returned the first count. The stack below `free_below` is unused.
Diversion enter_transfer(const Registers& own, const SystemCall& rest, uint64_t free_below, uint64_t code);

// Of a thread that is stopped in that one more call: the registers with which the program's call would return now.
std::optional<Registers> leave_transfer(const Target& target, const Registers& registers, uint64_t code);

// Through this the helper thread is asked to call functions. It leaves, closing `descriptors`, when asked to call
// null or when nothing was asked for three seconds. Only in the first case does it unmap the mailbox: a late
// write from the command must not land in memory that the program has mapped since.
struct Mailbox {
  enum State : uint64_t { idle, asked, left };
  struct Request {
    uint64_t function;
    std::array<uint64_t, 6> arguments;
    uint64_t int_result_to;  // An address, or 0.
  };

  State state;
  Request request;
  uint64_t result;
  std::array<uint16_t, 12> descriptors;  // Where in the mailbox each is kept, or 0.
  std::array<char, 32768 - 104> data;
};

// What the borrowed thread finds on its stack, under the red zone. Its registers follow.
struct Departure {
  struct Functions {
    uint64_t errno_location, pthread_create, pthread_detach;
  };

  Functions functions;
  uint64_t own_mask, working_mask;
  uint64_t mailbox;  // Set by the thread, like `error`.
  uint64_t error;

  // glibc's setuid waits for every thread to take signal 33, and holds a lock that pthread_create needs.
  static Departure of(const Functions& functions, uint64_t own_mask) {
    return {functions, own_mask, own_mask | ~(uint64_t{1} << (33 - 1)), 0, 0};
  }

  // Before glibc 2.34 a process may lack libpthread. Given an `error`, the code calls `pthread_create(mailbox, error)`,
  // which can be libc's own dlopen. It takes the handle for an error number, and goes back without a helper.
  static Departure to_load(const Functions& functions, uint64_t own_mask, uint64_t name, uint64_t flags) {
    return {functions, own_mask, UINT64_MAX, name, flags};
  }
};

std::vector<uint64_t> injected_code();
Diversion divert(const Registers& own, const Departure& departure, uint64_t code);
bool is_in_injected_code(const Registers& registers, uint64_t code);
bool is_at_checkpoint(const Registers& registers, uint64_t code);

}  // namespace heapmon::trace

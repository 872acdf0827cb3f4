#include <sys/ptrace.h>

#include "report/trace/tracee.h"

namespace heapmon::trace {

std::optional<Registers> Tracee::registers() const {
  Registers state{};
  return ptrace(PTRACE_GETREGS, thread_, 0L, &state) == 0 ? std::optional(state) : std::nullopt;
}

bool Tracee::set_registers(const Registers& registers) const {
  return ptrace(PTRACE_SETREGS, thread_, 0L, &registers) == 0;
}

// Some calls fail with EINTR after any stop. They should do so only if a handler runs.
void Tracee::keep_waiting() const {
  if (auto state = registers(); state && make_restartable(*state)) static_cast<void>(set_registers(*state));
}

Stop Tracee::find_call(const Target& /*target*/, Duration /*limit*/) { return Stop::interrupted; }

Stop Tracee::leave_checkpoint(const Registers& /*own*/, Duration limit) { return interrupt(limit); }

}  // namespace heapmon::trace

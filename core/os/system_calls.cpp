#include "core/os/system_calls.h"

namespace heapmon {

long make_system_call(size_t index, long a, long b, long c, long d, long e, long f) {
  if (load_acquire(call_gate.is_in_doubt[index])) return call_gate.make_doubtful(index, {a, b, c, d, e, f});
  return raw_system_call(kSystemCalls[index].number, {a, b, c, d, e, f});
}

}  // namespace heapmon

#include "preload/inspect/program_mappings.h"

#include "core/base/hash.h"
#include "core/os/deadline.h"
#include "core/os/own_memory.h"

namespace heapmon::inspect {
namespace {

// A forked child finds it open.
struct Gate {
  uint32_t holder;  // Stands for a thread, so that its signal handler does not wait for it.
  uint32_t waiters;
  uint32_t stuck_holder;  // One that was waited for in vain.
};

Gate* gate;
constinit MappingTable mappings;
bool is_in_use;

bool pass_gate() {
  const auto self = static_cast<uint32_t>(mix(0, reinterpret_cast<uintptr_t>(__builtin_thread_pointer())) >> 32) | 1;
  uint32_t holder = 0;
  if (compare_exchange(gate->holder, holder, self)) return true;
  const Deadline deadline(2000 * kMillisecond);
  do {
    if (holder == self || holder == load_relaxed(gate->stuck_holder)) return false;
    if (deadline.has_run_out()) store_relaxed(gate->stuck_holder, holder);
    fetch_add(gate->waiters, 1);
    wait_while(gate->holder, holder, 10);
    fetch_add(gate->waiters, UINT32_MAX);
    holder = 0;
  } while (!compare_exchange(gate->holder, holder, self));
  return true;
}

}  // namespace

void prepare_mapping_table() { store_release(gate, static_cast<Gate*>(map_wiped_on_fork(sizeof(Gate)))); }

uint64_t newest_mapping() { return mappings.serial(); }

MappingsLock::MappingsLock() {
  if (load_acquire(gate) == nullptr || !pass_gate()) return;
  // Another thread was changing it when this process was forked.
  if (exchange(is_in_use, true)) mappings.forget();
  table_ = &mappings;
}

MappingsLock::~MappingsLock() {
  if (table_ == nullptr) return;
  store_release(is_in_use, false);
  store_relaxed(gate->stuck_holder, 0);
  exchange(gate->holder, 0);
  // A waiter counts itself and then looks at the holder, so one of the two sees the other.
  if (load_sequential(gate->waiters) != 0) wake(gate->holder, 1);
}

}  // namespace heapmon::inspect

// A signal handler may interrupt a hook and then leave by longjmp. The hook would never finish: its thread would stay
// busy, perhaps holding a lock, and record nothing more. So before such a jump the hook is made to run to its end, as
// if the signal had come a moment later. Its caller's frame is about to be discarded, so the hook can return here.
//
// That cannot be done after a fault, or from inside the real allocator. The event is then given up, and counted as
// lost.
#include <sys/auxv.h>

#include <algorithm>
#include <csetjmp>

#include "core/arch/resume.h"
#include "core/unwind/full_step.h"
#include "preload/bind/real.h"
#include "preload/runtime/own_work.h"

namespace heapmon {
namespace {

struct Jump {
  void (*function)(void* target, int value);
  void* target;
  int value;
  uintptr_t stack_pointer;  // Once it has landed.
};

// What lies on the stack between a jump and its target.
struct Way {
  bool leaves_hook;
  ucontext_t* signal;  // The one that interrupted the hook, or null.
  bool was_in_own_code;
  uintptr_t* return_address;  // The hook's; null if the target was not found beyond it.
};

Way look_along(const Jump& jump) {
  const AddressRange own_code = LoadedObject(real.own_module).extent();
  const link_map* vdso = LoadedObject::containing(reinterpret_cast<void*>(getauxval(AT_SYSINFO_EHDR)));
  StackMemory memory{};
  FullFrame frame{};
  capture_registers(frame.registers);
  Way way{};
  uintptr_t* return_address = nullptr;
  for (bool has_left_this_hook = false, is_in_hook = false;;) {
    const uintptr_t start = frame.sp();
    const StepResult step = step_fully(frame, find_unwind_tables(frame.pc() - 1), memory);
    // If the stack is whole and has no such target, the jump goes to a coroutine, and may come back.
    if (step != StepResult::stepped)
      return {step == StepResult::unknown && (is_in_hook || way.signal != nullptr), nullptr, false, nullptr};
    if (has_left_this_hook && !frame.was_interrupted && AddressRange{start, frame.sp()}.contains(jump.stack_pointer))
      break;
    const bool is_own = own_code.contains(frame.pc() - 1);
    has_left_this_hook |= !is_own;
    if (frame.was_interrupted && !is_in_hook) {
      way.signal = reinterpret_cast<ucontext_t*>(start + kSignalContextOffset);
      way.was_in_own_code = true;
    }
    // The hooks read the clock through the vDSO.
    if (!is_in_hook && !is_own && LoadedObject::containing(reinterpret_cast<void*>(frame.pc() - 1)) != vdso)
      way.was_in_own_code = false;
    is_in_hook |= has_left_this_hook && is_own;
    if (is_in_hook && !is_own && return_address == nullptr) {
      return_address = reinterpret_cast<uintptr_t*>(frame.return_address_slot);
    }
  }
  way.leaves_hook = return_address != nullptr;
  way.return_address = return_address;
  return way;
}

// A handler blocks its own signal, unless it has asked not to.
bool may_be_fault(const ucontext_t& signal, uint64_t mask) {
  const uint64_t newly_blocked = mask & ~signal.uc_sigmask.__val[0];
  constexpr uint64_t kFaults = signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGILL) | signal_bit(SIGTRAP);
  return has_had_fault(signal) && (newly_blocked == 0 || (newly_blocked & kFaults) != 0);
}

// The hook runs over the handler's stack, so the jump waits here.
struct WaitingJump {
  uint32_t tid;  // 0 for an unused place.
  Jump jump;
  uint64_t mask;
};
std::array<WaitingJump, 64> waiting;

void give_up_event() {
  Recorder* recorder = this_recorder;
  // A thread that holds a lock has left a table half changed. It stays busy, and its calls count as lost.
  if (recorder != nullptr && !is_standing_by() && locks_held == 0) recorder->abandon_event();
}

[[noreturn, HEAPMON_RETURNED_TO]] void hook_has_returned() {
  WaitingJump& own = *std::ranges::find(waiting, own_tid(), [](const WaitingJump& it) { return load_relaxed(it.tid); });
  const Jump jump = own.jump;
  const uint64_t mask = own.mask;
  store_release(own.tid, 0);
  if (this_recorder != nullptr && !is_standing_by()) this_recorder->note_diverted_return({});
  // The allocator may have called that hook from within another.
  if (this_recorder != nullptr && this_recorder->mode() >= Mode::in_allocator) give_up_event();
  change_signal_mask(SIG_SETMASK, mask);
  jump.function(jump.target, jump.value);
  __builtin_trap();
}

// Returns only if it cannot.
void finish_hook(const Jump& jump, const Way& way) {
  if (way.signal == nullptr || way.return_address == nullptr || are_returns_checked()) return;
  const AddressRange handlers_stack{reinterpret_cast<uintptr_t>(__builtin_frame_address(0)),
                                    reinterpret_cast<uintptr_t>(way.signal)};
  const uint64_t mask = change_signal_mask(SIG_BLOCK, 0);
  if ((this_recorder->mode() == Mode::in_allocator && !way.was_in_own_code) || may_be_fault(*way.signal, mask) ||
      handlers_stack.contains(reinterpret_cast<uintptr_t>(jump.target))) {
    return;
  }
  const uint64_t newly_blocked = hold_back_signals();
  for (WaitingJump& place : waiting) {
    if (uint32_t none = 0; !compare_exchange(place.tid, none, own_tid())) continue;
    place.jump = jump;
    place.mask = mask;
    way.signal->uc_sigmask.__val[0] |= mask | newly_blocked;
    const auto replacement = reinterpret_cast<uintptr_t>(&hook_has_returned);
    if (!is_standing_by()) this_recorder->note_diverted_return({way.return_address, *way.return_address, replacement});
    *way.return_address = replacement;
    resume(*way.signal);
  }
  unblock_signals(newly_blocked);
}

[[gnu::noinline]] void leave_hook(const Jump& jump) {
  const Way way = shielded([&] { return look_along(jump); });
  if (!way.leaves_hook) return;
  finish_hook(jump, way);
  if (way.return_address != nullptr || this_recorder->mode() == Mode::in_allocator) give_up_event();
}

template <class Function, class Target>
void before_jump(Function* function, Target* target, int value, uintptr_t stack_pointer) {
  if (const Recorder* recorder = this_recorder; recorder != nullptr && recorder->mode() >= Mode::in_allocator)
      [[unlikely]] {
    leave_hook({reinterpret_cast<void (*)(void*, int)>(reinterpret_cast<void*>(function)),
                const_cast<void*>(static_cast<const void*>(target)), value, stack_pointer});
  }
}

[[noreturn, gnu::always_inline]] inline void long_jump(void (*function)(__jmp_buf_tag*, int), __jmp_buf_tag* target,
                                                       int value) {
  before_jump(function, target, value, stack_pointer_in(*target));
  function(target, value);
  __builtin_trap();
}

}  // namespace

HEAPMON_EXPORT void longjmp(jmp_buf target, int value) noexcept { long_jump(found_real().longjmp, target, value); }

HEAPMON_EXPORT void _longjmp(jmp_buf target, int value) noexcept { long_jump(found_real()._longjmp, target, value); }

HEAPMON_EXPORT void siglongjmp(sigjmp_buf target, int value) noexcept {
  long_jump(found_real().siglongjmp, target, value);
}

// What those three stand for in a program that is built with _FORTIFY_SOURCE.
HEAPMON_EXPORT [[noreturn]] void __longjmp_chk(jmp_buf target, int value) noexcept {
  long_jump(found_real().__longjmp_chk, target, value);
}

HEAPMON_EXPORT int setcontext(const ucontext_t* target) noexcept {
  before_jump(found_real().setcontext, target, 0, registers_in(*target)[kStackPointer]);
  return real.setcontext(target);
}

}  // namespace heapmon

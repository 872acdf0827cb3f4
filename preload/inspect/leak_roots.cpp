#include "preload/inspect/leak_roots.h"

#include <pthread.h>

#include <algorithm>
#include <string_view>

#include "core/arch/thread_layout.h"
#include "core/host/libc.h"
#include "core/host/loaded_modules.h"
#include "preload/bind/allocator_list.h"
#include "preload/inspect/sleeping_frames.h"

namespace heapmon::inspect {
namespace {

template <typename T>
Root root_of(const T& words) {
  return {reinterpret_cast<uintptr_t>(&words), reinterpret_cast<uintptr_t>(&words + 1)};
}

// There it keeps nothing below its stack pointer or in vector registers, though malloc may have left something.
bool is_blocked_in_libc(const StoppedRegisters& registers) {
  return registers.is_in_system_call() && is_libc(module_at(registers.general[kProgramCounter]));
}

// Adds the roots in a thread's registers, and returns where the live part of its stack starts.
uintptr_t add_registers(const StoppedRegisters& registers, SleepingFrames& sleeping, Roots& roots) {
  if (const std::optional<uintptr_t> caller = sleeping.skip_wait(registers, roots.values)) return *caller;
  roots.ranges.push_back(root_of(registers.general));  // The stack pointer too: a fiber's stack may be a block.
  if (is_blocked_in_libc(registers)) return registers.general[kStackPointer];
  roots.ranges.push_back(root_of(registers.vector));
  return registers.general[kStackPointer] - kRedZoneBytes;
}

// Or has ended detached. Since glibc 2.43 joining no longer changes the id.
bool was_joined(uintptr_t thread, const ProcessMemory& memory) {
  constexpr int kTerminated = 0x20;
  int value = 0;
  if (libc.thread_flags_offset != 0)
    return memory.read(thread + libc.thread_flags_offset, value) && (value & kTerminated) != 0;
  return memory.read(thread + kThreadIdOffset, value) && value == -1;
}

// glibc keeps the stack for the next thread, with the table of thread-local blocks. Until it is joined, the
// descriptor also holds the thread's result.
Root root_of_ended_thread(const Piece& stack, const ProcessMemory& memory) {
  const uintptr_t pointer = stack.thread + (reinterpret_cast<uintptr_t>(__builtin_thread_pointer()) - pthread_self());
  const Root vector{pointer + kThreadVectorOffset, pointer + kThreadVectorOffset + sizeof(uintptr_t)};
  if (was_joined(stack.thread, memory)) return vector;
  return {stack.thread, kAreThreadLocalsAbove ? vector.end : stack.end};
}

// What the threads tell of the pieces that are their stacks.
class StackUses {
 public:
  struct Use {
    uintptr_t lowest = UINTPTR_MAX;  // Of its live part, if a thread is running on it.
    bool is_alive = false;           // It was made for a thread that has not ended.
  };

  explicit StackUses(std::span<const Piece> pieces) : pieces_(pieces) {
    while (uses_.size() < pieces.size() && uses_.push_back({})) {
    }
  }

  [[nodiscard]] bool has_failed() const { return uses_.has_failed(); }

  void add_thread(long tid, uintptr_t descriptor, uintptr_t sp, uintptr_t live_from) {
    is_main_alive_ |= tid == pid_;
    if (Use* use = use_at(descriptor)) use->is_alive = true;
    if (Use* use = use_at(sp)) use->lowest = std::min(use->lowest, live_from);
  }

  [[nodiscard]] Use of(const Piece& stack) const {
    const Use use = uses_.begin()[&stack - pieces_.data()];
    return {use.lowest, stack.area->backing == Backing::main_stack ? is_main_alive_ : use.is_alive};
  }

 private:
  Use* use_at(uintptr_t address) {
    const auto piece = std::ranges::upper_bound(pieces_, address, {}, &Piece::end);
    return piece != pieces_.end() && piece->start <= address ? &uses_[piece - pieces_.begin()] : nullptr;
  }

  std::span<const Piece> pieces_;
  ScratchVector<Use> uses_;
  long pid_ = system_call(SYS_getpid);
  bool is_main_alive_ = false;
};

Root root_of_stack(const Piece& stack, StackUses::Use use, const ProcessMemory& memory) {
  const bool is_main = stack.area->backing == Backing::main_stack;
  const auto [lowest, is_alive] = use;
  if (lowest < stack.end) return {std::max(lowest, stack.start), stack.end};
  // Its thread is on a fiber or a signal stack, and left this one at an unknown depth.
  if (is_alive || (!is_main && stack.thread == 0)) return {stack.start, stack.end};
  if (is_main) return {std::clamp(reinterpret_cast<uintptr_t>(__libc_stack_end), stack.start, stack.end), stack.end};
  return root_of_ended_thread(stack, memory);
}

// Leaves out the variables of an allocator in the executable.
void add_data(const Piece& piece, bool is_libcs, Roots& roots) {
  uintptr_t start = piece.start;
  for (const AddressRange variable :
       real.main_allocator != nullptr ? std::span(real.main_allocator->variables) : std::span<const AddressRange>()) {
    if (variable.end <= start || variable.start >= piece.end) continue;
    if (variable.start > start) roots.ranges.push_back({start, variable.start, is_libcs});
    start = variable.end;
  }
  if (start < piece.end) roots.ranges.push_back({start, piece.end, is_libcs});
}

bool asks_for_real_sizes(const link_map* module) {
  bool asks = false;
  LoadedObject(module).for_each_import([&](std::string_view name, void** /*word*/) {
    asks = asks || name == "malloc_usable_size" || name == "nallocx" || name == "sallocx";
  });
  return asks;
}

bool is_in_function(const link_map* module, std::string_view name, uintptr_t pc) {
  const ElfW(Sym)* symbol = LoadedObject(module).symbol(name);
  return symbol != nullptr && pc - 1 - (module->l_addr + symbol->st_value) < symbol->st_size;
}

}  // namespace

FullFrame innermost_frame_of_program(FullFrame frame) {
  constexpr int kDeepestEnding = 16;
  const link_map* own_module = module_at(frame.pc());
  StackMemory memory{};
  FullFrame innermost = frame;
  for (int depth = 0; depth < kDeepestEnding; ++depth) {
    const link_map* module = module_at(frame.pc() - 1);
    if (module != own_module && !is_libc(module)) break;
    const bool is_skipped = module == own_module ? frame.sp() == innermost.sp()
                                                 : is_in_function(module, "exit", frame.pc()) ||
                                                       is_in_function(module, "quick_exit", frame.pc());
    if (step_fully(frame, find_unwind_tables(frame.pc()), memory) != StepResult::stepped || frame.was_interrupted)
      break;
    if (is_skipped) innermost = frame;
  }
  return innermost;
}

bool find_roots(const Survey& survey, const FullFrame& own, std::span<const StoppedThread> threads, bool heap_is_root,
                Roots& roots) {
  roots.ranges.push_back(root_of(own.registers));
  SleepingFrames sleeping;
  StackUses uses(survey.pieces());
  if (uses.has_failed()) return false;
  uses.add_thread(system_call(SYS_gettid), reinterpret_cast<uintptr_t>(__builtin_thread_pointer()), own.sp(), own.sp());
  for (const auto& [tid, signal, registers] : threads) {
    uses.add_thread(tid, registers.thread, registers.general[kStackPointer], add_registers(registers, sleeping, roots));
  }
  for (const Piece& piece : survey.pieces()) {
    const Area& area = *piece.area;
    const bool is_written = area.written > 0 || (area.is_shared && area.is_writable && area.resident > 0);
    const bool is_heap = piece.owner == MemoryOwner::allocator || piece.owner == MemoryOwner::large_block;
    if (!is_written || area.backing == Backing::device || piece.owner == MemoryOwner::heapmon ||
        (is_heap && !heap_is_root))
      continue;
    if (piece.owner == MemoryOwner::stack) {
      roots.ranges.push_back(root_of_stack(piece, uses.of(piece), survey.memory()));
      continue;
    }
    const link_map* module = piece.owner == MemoryOwner::code ? module_at(piece.start) : nullptr;
    if (!is_allocator_library(module)) add_data(piece, is_libc(module), roots);
  }
  return !roots.ranges.has_failed();
}

bool program_uses_slack(const Survey& survey) {
  // A call within the executable needs no import, so it cannot be ruled out.
  if (real.main_allocator != nullptr && real.main_allocator->is_in_program()) return true;
  return std::ranges::any_of(survey.pieces(), [](const Piece& piece) {
    const link_map* module =
        piece.owner == MemoryOwner::code && piece.area->is_executable ? module_at(piece.start) : nullptr;
    return module != nullptr && !is_libc(module) && !is_allocator_library(module) && asks_for_real_sizes(module);
  });
}

}  // namespace heapmon::inspect

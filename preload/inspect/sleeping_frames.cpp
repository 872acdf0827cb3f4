#include "preload/inspect/sleeping_frames.h"

#include <algorithm>
#include <span>

#include "core/arch/instructions.h"
#include "core/host/libc_waits.h"
#include "core/host/loaded_modules.h"
#include "core/os/blocking_calls.h"

namespace heapmon::inspect {
namespace {

constexpr int kDeepestWait = 16;

uintptr_t start_of_function(uintptr_t address) {
  FrameRecipes recipes;
  return find_recipes(find_unwind_tables(address), address, recipes) ? recipes.function_start : 0;
}

}  // namespace

SleepingFrames::SleepingFrames() {
  // With a link register, heapmon's hook for syscall has a frame above libc's.
  const link_map* own = module_at(reinterpret_cast<uintptr_t>(&start_of_function));
  if (kHasLinkRegister) waits_.push_back(reinterpret_cast<uintptr_t>(LoadedObject(own).address_of("syscall")));
  for (const link_map* map = LoadedObject::first(); map != nullptr; map = map->l_next) {
    if (!is_libc(map)) continue;
    for_each_plain_wait([&](std::string_view name) {
      if (const ElfW(Sym)* symbol = LoadedObject(map).symbol(name)) {
        add_wait({map->l_addr + symbol->st_value, map->l_addr + symbol->st_value + symbol->st_size});
      }
    });
  }
}

// sem_wait, pthread_join and others end with a jump to a function that has no symbol, and that does the waiting.
void SleepingFrames::add_wait(AddressRange code) {
  waits_.push_back(code.start);
  for_each_possible_jump(code.start, code.end, [&](uintptr_t target) {
    if (!code.contains(target) && start_of_function(target) == target) waits_.push_back(target);
  });
}

std::optional<uintptr_t> SleepingFrames::skip_wait(const StoppedRegisters& thread, LastingVector<uintptr_t>& held) {
  if (!thread.is_in_system_call()) return std::nullopt;
  std::optional<uintptr_t> caller;
  FullFrame frame{thread.general, false};  // Its address follows the instruction that entered the kernel.
  const auto keep = [&](std::span<const unsigned> numbers) {
    for (const unsigned number : numbers) held.push_back(frame.registers[number]);
  };
  keep(std::span(kSystemCallArguments).first(argument_count(thread.system_call)));
  keep(kPreservedRegisters);
  for (int depth = 0; depth < kDeepestWait; ++depth) {
    const bool is_wait = std::ranges::find(waits_, start_of_function(frame.pc() - 1)) != waits_.end();
    if (!is_wait && !is_libc(module_at(frame.pc() - 1))) break;
    if (step_fully(frame, find_unwind_tables(frame.pc() - 1), memory_) != StepResult::stepped || frame.was_interrupted)
      break;
    keep(kPreservedRegisters);
    if (is_wait) caller = frame.sp();
  }
  return held.has_failed() ? std::nullopt : caller;
}

}  // namespace heapmon::inspect

#include "core/unwind/memento.h"

#include <algorithm>

#include "core/os/shield.h"
#include "core/unwind/full_step.h"

namespace heapmon {
namespace {

uintptr_t plus(uintptr_t address, int64_t offset) { return address + static_cast<uintptr_t>(offset); }

StackEnd end_at_return_address(uintptr_t pc) { return pc == 0 ? StackEnd::outermost : StackEnd::no_unwind_data; }

}  // namespace

void Memento::start(CodeMap& code, uint32_t depth, void* storage, AddressRange own_stack) {
  code_ = &code;
  depth_ = depth;
  frames_ = static_cast<Frame*>(storage);
  steps_ = reinterpret_cast<Step*>(frames_ + depth);
  checks_ = reinterpret_cast<Check*>(steps_ + depth);
  memory_.reset(own_stack);
  forget();
}

// Innermost first, and no further than the first change: only then is each word one that an unwind would read.
uintptr_t Memento::find_change(uint32_t checks) const {
  const Check* check = checks_ + checks;
#pragma GCC unroll 4
  while (check-- != checks_) {
    if (StackMemory::word_at(check->address) != check->value) return check->address;
  }
  return 0;
}

[[gnu::always_inline]] inline bool Memento::step_out(Step& step, Rule rule, uintptr_t& sp, uintptr_t& pc,
                                                     uintptr_t& bp) {
  step.uses_bp = rule.kind != Rule::Kind::from_sp;
  const FrameLayout layout = rule.layout();
  uintptr_t base = plus(step.uses_bp ? bp : sp, layout.base());
  step.bp_slot = rule.bp_slot != 0 ? plus(base, layout.bp()) : 0;
  step.base_slot = 0;
  if (rule.kind == Rule::Kind::through_bp) [[unlikely]] {
    step.bp_slot = bp;
    step.base_slot = base;
    if (!memory_.read(sp, step.base_slot, base)) return false;
  }
  const uintptr_t proven = kHasLinkRegister ? proven_ : sp;
  const uintptr_t slot = plus(base, layout.return_address());
  if (base <= sp || !memory_.read(proven, slot, pc)) return false;
  if (step.bp_slot != 0 && !memory_.read(proven, step.bp_slot, bp)) return false;
  for (Check& check : step.return_address) {
    check = {slot, pc};
    pc = without_signature(pc);
    proven_ = slot + sizeof slot;
  }
  sp = base;
  return pc != 0;
}

// If the guess does not hold, the stack ends here.
bool Memento::step_by_guess(Step& step, Rule rule, Interrupted& caller) {
  const uintptr_t proven = proven_;
  const auto holds = [&](Rule guess) {
    if (!guess.is_guess()) return false;
    const bool is_from_bp = guess.kind == Rule::Kind::guessed_from_bp;
    guess.kind = is_from_bp ? Rule::Kind::from_bp : Rule::Kind::from_sp;
    caller = {step.sp, step.pc, step.bp};
    proven_ = proven;
    return memory_.may_be_frame(step.sp, plus(is_from_bp ? step.bp : step.sp, guess.layout().base())) &&
           step_out(step, guess, caller.sp, caller.pc, caller.bp) && code_->is_return_address(caller.pc);
  };
  // The guess may have led into a neighbouring stack, which may be gone by the next unwind.
  if (!own_stack().contains(step.sp)) is_provable_ = false;
  return holds(rule) || (rule.module == 0 && holds(code_->learn(step.pc)));
}

// A timer's handler may allocate or map every few microseconds, so this must not need the full unwinder.
bool Memento::step_over_signal(Step& step, Rule rule, Interrupted& interrupted) {
  const bool is_interrupted_leaf = rule.kind == Rule::Kind::leaf && step.pc == link_.address;
  if (rule.kind != Rule::Kind::signal_frame && !is_interrupted_leaf) return false;
  is_provable_ = false;
  step.uses_bp = false;
  step.bp_slot = step.base_slot = 0;
  if (is_interrupted_leaf) {
    interrupted = {plus(step.sp, rule.layout().base()), without_signature(link_.value) - 1, step.bp};
    return true;
  }
  uintptr_t unused = 0;
  const uintptr_t slot = plus(step.sp, rule.offset);
  const uintptr_t proven = kHasLinkRegister ? proven_ : step.sp;
  const bool is_read = memory_.read(proven, slot, interrupted.sp) &&
                       memory_.read(proven, plus(slot, kInterruptedPcOffset), interrupted.pc) &&
                       memory_.read(proven, plus(slot, kInterruptedBpOffset), interrupted.bp) &&
                       memory_.read(proven, plus(slot, kInterruptedLinkOffset), link_.value);
  link_.address = interrupted.pc + 1;
  proven_ = interrupted.sp;
  // Later reads take the page below a frame's stack pointer on trust, and the signal may be that of an overflow.
  return is_read && memory_.read(0, (interrupted.sp - sizeof slot) / sizeof slot * sizeof slot, unused);
}

[[gnu::noinline]] bool Memento::step_unusually(Step& step, Rule rule, Interrupted& next) {
  if (rule.is_guess()) return step_by_guess(step, rule, next);
  const bool is_stepped = step_over_signal(step, rule, next);
  ++next.pc;  // As if it were a return address.
  return is_stepped;
}

// The loader runs constructors from start-up code that has no unwind data and no caller.
StackEnd Memento::end_without_rule(uintptr_t sp) const {
  return sp - own_stack().end + 16 <= 32 ? StackEnd::outermost : StackEnd::no_unwind_data;
}

void Memento::unwind(Caller caller) {
  auto sp = reinterpret_cast<uintptr_t>(caller.sp);
  uintptr_t pc = caller.pc();
  uintptr_t bp = caller.bp;
  // A cut stack lacks the outer frames that a shallower one would need.
  uint32_t kept = is_provable_ && end_ != StackEnd::truncated ? size_ : 0;
  uintptr_t changed = 0;
  is_provable_ = true;
  if (kHasLinkRegister) proven_ = sp;
  for (uint32_t steps = 0;; ++steps) {
    while (kept != 0 && frames_[kept - 1].sp < sp) --kept;
    if (kept != 0 && sp > changed && kept + steps <= depth_) {
      const Frame& old = frames_[kept - 1];
      if (old.sp == sp && old.pc == pc && (!old.needs_bp || old.bp == bp)) {
        changed = find_change(old.checks);
        if (changed == 0) return keep(kept, steps);
      }
    }
    if (steps == depth_) {
      end_ = StackEnd::truncated;
      return keep(0, steps);
    }

    const Rule rule = code_->rule_for(pc);
    Step& step = steps_[steps];
    step.sp = sp;
    step.pc = pc;
    step.bp = bp;
    step.place = code_->place_of(pc, rule);
    if (rule.kind > Rule::Kind::through_bp) [[unlikely]] {
      Interrupted interrupted{};
      if (!step_unusually(step, rule, interrupted)) return end_at(rule, steps, caller);
      sp = interrupted.sp;
      pc = interrupted.pc;
      bp = interrupted.bp;
      kept *= static_cast<uint32_t>(is_provable_);  // Beyond a signal's frame lies another stack.
      continue;
    }
    if (!step_out(step, rule, sp, pc, bp)) return keep_unprovable(steps + 1, end_at_return_address(pc));
  }
}

// For a frame that its rule cannot step out of.
void Memento::end_at(Rule rule, uint32_t last_step, Caller caller) {
  if (rule.kind == Rule::Kind::unusual || rule.kind == Rule::Kind::signal_frame) {
    return shielded([&] { unwind_fully(caller); });
  }
  Step& step = steps_[last_step];
  step.uses_bp = false;
  end_ = rule.kind == Rule::Kind::outermost ? StackEnd::outermost : end_without_rule(step.sp);
  // Past a fiber's top lies memory that may be gone by the next unwind.
  if (rule.module == 0 && !own_stack().contains(step.sp)) return keep_unprovable(last_step + 1, end_);
  keep(0, last_step + 1);
}

void Memento::keep(uint32_t kept, uint32_t steps) {
  reused_ = kept;
  size_ = kept + steps;
  if (kept == 0) {
    const Step& step = steps_[--steps];
    frames_[kept++] = {step.sp, step.pc, step.bp,     step.place, mix(static_cast<uint64_t>(end_), step.place),
                       0,       0,       step.uses_bp};
  }
  Frame* outer = frames_ + kept - 1;
  Check* check = checks_ + outer->checks;
  for (const Step* step = steps_ + steps; step-- != steps_; ++outer) {
    const bool saves_bp = step->bp_slot != 0;
    const uintptr_t checked_bp = outer->needs_bp ? step->bp_slot : 0;
    *check = {step->bp_slot, outer->bp};
    check += static_cast<int>(saves_bp) & static_cast<int>(outer->needs_bp);
    *check++ = kHasLinkRegister ? step->return_address.front() : Check{outer->sp - sizeof outer->sp, outer->pc};
    const uint64_t layout = mix(outer->layout, check[-1].address + (checked_bp << 21) + (step->base_slot << 42));
    if (step->base_slot != 0) *check++ = {step->base_slot, outer->sp};
    outer[1] = {step->sp,
                step->pc,
                step->bp,
                step->place,
                mix(outer->hash, step->place),
                layout,
                static_cast<uint32_t>(check - checks_),
                step->uses_bp || (!saves_bp && outer->needs_bp)};
  }
}

void Memento::keep_unprovable(uint32_t steps, StackEnd end) {
  end_ = end;
  keep(0, steps);
  is_provable_ = false;
}

// The hook did not keep the caller's other registers, so they are recovered by stepping out of our own frames.
[[gnu::noinline]] void Memento::unwind_fully(Caller caller) {
  FullFrame frame{};
  capture_registers(frame.registers);
  const auto step = [&] {
    const StepResult result = code_->step(frame, memory_);
    if (result != StepResult::unknown) return result;
    Step guessed{frame.sp(), frame.pc(), frame.registers[kFramePointer], 0, 0, 0, false, {}};
    Interrupted next{};
    if (const Rule rule = code_->rule_for(frame.pc()); !rule.is_guess() || !step_by_guess(guessed, rule, next))
      return result;
    frame.registers[kStackPointer] = next.sp;
    frame.registers[kProgramCounter] = next.pc;
    frame.registers[kFramePointer] = next.bp;
    frame.was_interrupted = false;
    return StepResult::stepped;
  };
  const auto caller_sp = reinterpret_cast<uintptr_t>(caller.sp);
  constexpr int kMostOwnFrames = 32;
  for (int own = 0; own < kMostOwnFrames && frame.sp() != caller_sp && step() == StepResult::stepped; ++own) {
  }
  frame.registers[kStackPointer] = caller_sp;
  frame.registers[kFramePointer] = caller.bp;
  frame.registers[kProgramCounter] = caller.pc();

  for (uint32_t steps = 0; steps < depth_; ++steps) {
    steps_[steps].place = code_->place_of(frame.pc());
    const StepResult result = step();
    if (result == StepResult::stepped) continue;
    return keep_unprovable(steps + 1,
                           result == StepResult::outermost ? StackEnd::outermost : end_without_rule(frame.sp()));
  }
  keep_unprovable(depth_, StackEnd::truncated);
}

void Memento::assign(std::span<void* const> return_addresses) {
  const auto steps = static_cast<uint32_t>(std::min<size_t>(return_addresses.size(), depth_));
  for (uint32_t i = 0; i < steps; ++i)
    steps_[i].place = code_->place_of(reinterpret_cast<uintptr_t>(return_addresses[i]));
  keep_unprovable(steps, return_addresses.size() > depth_ ? StackEnd::truncated : StackEnd::outermost);
}

}  // namespace heapmon

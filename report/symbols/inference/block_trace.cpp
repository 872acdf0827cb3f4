#include "report/symbols/inference/block_trace.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "report/symbols/inference/control_flow.h"
#include "report/symbols/inference/dwarf_types.h"
#include "report/symbols/inference/typed_state.h"
#include "report/symbols/names.h"
#include "report/symbols/symbol_table.h"

namespace heapmon::symbols {
namespace {

using Source = Clue::Source;

constexpr size_t kLongestTrace = 200;
constexpr size_t kRemembered = 32;  // Instructions before the call whose variables are noted.
constexpr size_t kMostClues = 64;
constexpr Value kBlockStart{kBlock};

CallForm form_of(std::string_view symbol) {
  if (symbol.starts_with("_Znwm")) return CallForm::new_object;
  return symbol.starts_with("_Znam") ? CallForm::new_array : CallForm::other;
}

bool returns_first_argument(std::string_view symbol) {
  // The last is placement new.
  return symbol == "memset" || symbol == "memcpy" || symbol == "memmove" || symbol == "strcpy" || symbol == "_ZnwmPv";
}

bool is_in_block(const Value& value) { return value.symbol == kBlock && !value.is_indexed; }

bool holds_block(const MachineState& state) {
  return std::ranges::any_of(state.registers, [](const Value& value) { return value.symbol == kBlock; }) ||
         std::ranges::any_of(state.memory, [](const auto& word) { return word.second.symbol == kBlock; });
}

// The class, if the symbol is a constructor's.
std::string class_constructed_by(std::string_view symbol) {
  if (symbol.find("C1") == std::string_view::npos) return {};
  return class_of_constructor(demangle(symbol).text);
}

}  // namespace

class BlockTracer::Trace {
 public:
  Trace(BlockTracer& tracer, uint64_t return_address)
      : module_(tracer.module_),
        info_(module_.debug_info()),
        callees_(tracer.callees_),
        paths_from_entry_(tracer.paths_),
        variables_(tracer.variables_.get()),
        processor_(processor_of(*module_.binary())),
        machine_(processor_, callees_),
        return_address_(return_address) {
    if (info_ != nullptr) allocating_ = info_->functions_at(return_address - 1);
  }

  Evidence run() && {
    const auto call = call_before(*module_.binary(), return_address_);
    const Callee callee = call ? callees_.of(*call) : Callee{};
    evidence_.form = form_of(callee.symbol);
    // It may have left by a jump to the allocator, and so be on no stack.
    if (info_ != nullptr && callee.address != 0 && !module_.symbol_table().is_folded(callee.address))
      add(Source::receiver, pointee(info_->function_at(callee.address).type()), 0);
    const bool has_result = callee.symbol != "posix_memalign";
    if (has_result) follow(machine_.unknown_state());
    if (!evidence_.clues.empty() || allocating_.empty() || (has_result && !evidence_.is_kept))
      return std::move(evidence_);

    follow(state_from_entry(has_result), has_result);
    return std::move(evidence_);
  }

 private:
  MachineState state_from_entry(bool has_result) {
    MachineState state = machine_.unknown_state();
    const std::vector<Instruction> path = paths_from_entry_.to_call(return_address_);
    for (size_t index = 0; index < path.size(); ++index) {
      const uint64_t address = path[index].address;
      const std::vector<Die> functions =
          index == 0 || path.size() - index < kRemembered ? info_->functions_at(address) : std::vector<Die>{};
      if (!functions.empty()) {
        TypedState typed(*variables_, functions, address, machine_, state);
        earlier_.insert(earlier_.end(), typed.variables().begin(), typed.variables().end());
        if (index + 1 == path.size() && !has_result) {
          const Value result = state.registers[processor_.argument_registers[0]];
          add(Source::receiver, pointee(typed.pointer_kept_at(result)), 0);
          state.memory.insert(state.memory.begin(), {result, kBlockStart});
        }
      }
      machine_.run(path[index], state);
    }
    return state;
  }

  void follow(MachineState start, bool has_result = true) {
    if (has_result) start.registers[processor_.result_register] = kBlockStart;
    frame_symbols_ = {start.registers[processor_.stack_register].symbol, frame_pointer_symbol(start)};
    std::unordered_set<uint64_t> seen{0};
    paths_.clear();
    paths_.emplace_back(return_address_, std::move(start));
    for (; !paths_.empty(); paths_.pop_front()) {
      auto& [address, state] = paths_.front();
      while (seen.size() < kLongestTrace && holds_block(state) && seen.insert(address).second) {
        const auto instruction = decode(*module_.binary(), address);
        evidence_.is_incomplete = evidence_.is_incomplete || !instruction;
        address = instruction && observe(*instruction, state) ? advance(*instruction, state) : 0;
      }
    }
  }

  // The symbol that the function's variables are addressed from, where it is not the stack pointer's.
  uint32_t frame_pointer_symbol(const MachineState& state) {
    const auto base =
        allocating_.empty() ? std::nullopt : variables_->frame_base(allocating_[0], return_address_, state);
    return base.value_or(state.registers[processor_.stack_register]).symbol;
  }

  // Runs the instruction. Returns where this path goes on, or 0.
  uint64_t advance(const Instruction& instruction, MachineState& state) {
    const int tested = instruction.tested_register;
    const bool is_null_check =
        tested == kNoRegister ? state.compared_block_with_zero : state.registers[tested].symbol == kBlock;
    const Value argument = state.registers[processor_.argument_registers[0]];
    const uint64_t target = local_target(instruction, callees_);
    machine_.run(instruction, state);
    switch (instruction.operation) {
      case Operation::call: {
        const Callee callee = callees_.of(instruction);
        note_call(callee, argument);
        if (returns_first_argument(callee.symbol)) state.registers[processor_.result_register] = argument;
        return never_returns(callee, module_) ? 0 : instruction.next;
      }
      case Operation::jump:
        if (target == 0) note_call(callees_.of(instruction), argument);
        if (target == 0 && returns_first_argument(callees_.of(instruction).symbol)) note_return(argument);
        return target;
      case Operation::return_to_caller:
        note_return(state.registers[processor_.result_register]);
        return 0;
      case Operation::trap:
        return 0;
      default:
        if (is_null_check && instruction.operation == Operation::branch_if_unequal) return target;
        if (is_null_check && instruction.operation == Operation::branch_if_equal) return instruction.next;
        if (target != 0) paths_.emplace_back(target, state);
        return instruction.next;
    }
  }

  // Looks for clues just before the instruction runs. Returns false if the path has left the function.
  bool observe(const Instruction& instruction, MachineState& state) {
    const bool is_store = instruction.target.kind == Operand::Kind::memory;
    const Value address = is_store ? machine_.address_of(instruction.target, state) : Value{};
    std::vector<std::pair<Value, Value>> stores;  // Of pointers into the block: the address, and the pointer.
    if (is_store && instruction.operation == Operation::copy) {
      stores.emplace_back(address, machine_.read(instruction.source, state));
      if (instruction.second_target.kind != Operand::Kind::none)
        stores.emplace_back(address.plus(kPointerSize), machine_.read(instruction.second_source, state));
      std::erase_if(stores, [](const auto& store) { return store.second.symbol != kBlock; });
    }
    const bool is_in_frame = address.symbol == frame_symbols_[0] || address.symbol == frame_symbols_[1];
    if (!stores.empty() && address.symbol != kBlock && !is_in_frame) evidence_.is_kept = true;
    if (allocating_.empty()) return true;

    std::vector<Die> functions = info_->functions_at(instruction.address);
    if (functions.empty() || functions[0] != allocating_[0]) return false;
    const size_t shared = std::ranges::mismatch(functions, allocating_).in1 - functions.begin();
    const Die entered = shared < functions.size() ? functions[shared] : Die();
    const Value touched =
        instruction.operation == Operation::call ? state.registers[processor_.argument_registers[0]] : address;
    if (touched.symbol == kBlock) note_inlined_constructor(entered, touched);

    functions.insert(functions.end(), allocating_.begin() + static_cast<ptrdiff_t>(shared), allocating_.end());
    TypedState typed(*variables_, std::move(functions), instruction.address, machine_, state);
    for (const TypedState::Placed& placed : typed.variables()) {
      if (placed.value.symbol == kBlock) note_variable(placed);
    }
    if (!stores.empty()) typed.remember(earlier_);
    for (const auto& [place, stored] : stores)
      add(entered ? Source::borrower : Source::receiver, pointee(typed.pointer_kept_at(place)), stored);
    return true;
  }

  void note_variable(const TypedState::Placed& placed) {
    const Variable& variable = *placed.variable;
    Source source =
        std::ranges::find(allocating_, placed.function) != allocating_.end() ? Source::receiver : Source::borrower;
    if (variable.die.name() == "this" && constructed_class(placed.function)) source = Source::constructor;
    add(source, pointee(pointer_at(variable.die.type(), variable.piece_start).type), placed.value);
  }

  // Optimised code often keeps no trace of `this`, but it still says which constructor each store came from.
  void note_inlined_constructor(const Die& function, const Value& touched) {
    const Die type = constructed_class(function);
    const bool lies_within = touched.offset >= 0 && static_cast<uint64_t>(touched.offset) < size_of(type);
    if (evidence_.form != CallForm::new_array) {
      if (lies_within) add(Source::constructor, type, 0);
      return;
    }
    add(Source::constructor, type, 0);
    add(Source::constructor, type, kPointerSize);
  }

  void note_call(const Callee& callee, const Value& argument) {
    if (!is_in_block(argument) || info_ == nullptr) return;
    if (callee.address == 0) {
      if (argument.offset == 0 && evidence_.outside_constructor.empty()) {
        evidence_.outside_constructor = class_constructed_by(callee.symbol);
      }
    } else if (!module_.symbol_table().is_folded(callee.address)) {
      add(Source::constructor, constructed_class(info_->function_at(callee.address)), argument.offset);
    }
  }

  void note_return(const Value& result) {
    if (result.symbol != kBlock) return;
    // A function that returns nothing may leave the block in the register.
    const Die type = allocating_.empty() ? Die() : allocating_[0].type();
    if (!allocating_.empty() && !pointer_at(type, 0).type) return;
    const Die target = pointee(pointer_at(type, 0).type);
    if (result != kBlockStart) {
      evidence_.hands_on_a_part = evidence_.hands_on_a_part || !bare(target);
      return note_pointer_inside(target);
    }
    evidence_.is_returned = true;
    add(Source::receiver, target, 0);
  }

  void note_pointer_inside(const Die& target) {
    evidence_.holds_objects = evidence_.holds_objects || bare(target).is_class();
  }

  void add(Source source, const Die& type, const Value& pointer) {
    if (pointer != kBlockStart) note_pointer_inside(type);
    if (!pointer.is_indexed) add(source, type, pointer.offset);
  }

  void add(Source source, const Die& type, int64_t offset) {
    const auto is_same = [&](const Clue& clue) {
      return clue.source == source && clue.type == type && clue.offset == offset;
    };
    if (type && evidence_.clues.size() < kMostClues && std::ranges::none_of(evidence_.clues, is_same)) {
      evidence_.clues.push_back({source, type, info_, offset});
    }
  }

  ModuleSymbols& module_;
  DebugInfo* info_;
  const Callees& callees_;
  EntryPaths& paths_from_entry_;
  Variables* variables_;
  const Processor& processor_;
  Machine machine_;
  uint64_t return_address_;
  std::vector<Die> allocating_;  // The functions at the call; empty without DWARF.
  std::vector<TypedState::Placed> earlier_;
  std::array<uint32_t, 2> frame_symbols_{};
  std::deque<std::pair<uint64_t, MachineState>> paths_;
  Evidence evidence_;
};

BlockTracer::BlockTracer(ModuleSymbols& module) : module_(module), callees_(module), paths_(module, callees_) {
  if (DebugInfo* info = module.debug_info()) variables_ = std::make_unique<Variables>(*info, *module.binary());
}

const Evidence& BlockTracer::evidence_at(uint64_t return_address) {
  const auto [entry, is_new] = evidence_.try_emplace(return_address);
  if (is_new) entry->second = Trace(*this, return_address).run();
  return entry->second;
}

}  // namespace heapmon::symbols

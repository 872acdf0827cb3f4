#include "report/symbols/inference/value_flow.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "report/symbols/inference/control_flow.h"
#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

constexpr size_t kMostFlowSteps = 4000;
// Among a value's parameters, it says that the value is the length of a text.
constexpr ArgumentSet kMeasured = 1U << kMostArguments;

// What a value may have been computed from. Each member is a set of bits.
struct Sources {
  uint32_t results = 0;  // Of the function's calls, in the order in which they were met.
  uint32_t fields = 0;   // Words that were loaded from outside the frame, told apart by their displacements.
  ArgumentSet parameters = 0;
  bool is_in_frame = false;  // It is the stack pointer at entry, plus `offset`.
  int64_t offset = 0;        // The constants that were added.

  [[nodiscard]] bool is_constant() const { return results == 0 && fields == 0 && parameters == 0 && !is_in_frame; }

  // Returns whether that was anything new. Offsets do not count, or a loop would never settle.
  bool include(const Sources& other) {
    const bool is_new = ((other.results & ~results) | (other.fields & ~fields) | (other.parameters & ~parameters)) != 0;
    if (other.results != 0) offset = results == 0 ? other.offset : std::max(offset, other.offset);
    results |= other.results;
    fields |= other.fields;
    parameters |= other.parameters;
    return is_new;
  }
};

Sources added(Sources left, const Sources& right) {
  const int64_t offset = wrapping_sum(left.offset, right.offset);
  left.is_in_frame = (left.is_in_frame && right.is_constant()) || (right.is_in_frame && left.is_constant());
  left.include(right);
  left.offset = offset;
  return left;
}

struct FlowState {
  std::array<Sources, kRegisters> registers{};
  std::vector<std::pair<int64_t, Sources>> frame;  // By offset.
  bool has_stored_result = false;                  // Since the result register was last written.

  Sources& slot(int64_t offset) {
    const auto found = std::ranges::find(frame, offset, &std::pair<int64_t, Sources>::first);
    return found != frame.end() ? found->second : frame.emplace_back(offset, Sources{}).second;
  }

  bool include(const FlowState& other) {
    bool is_new = false;
    for (int number = 0; number < kRegisters; ++number) is_new |= registers[number].include(other.registers[number]);
    for (const auto& [offset, value] : other.frame) is_new |= slot(offset).include(value);
    return is_new;
  }
};

// The C library's functions that wrappers apply to a block or a text.
enum class Utility : uint8_t { none, set, copy, measure, look_at, result_by_pointer };

Utility utility_of(std::string_view symbol) {
  if (symbol.starts_with("__") && symbol.ends_with("_chk")) symbol = symbol.substr(2, symbol.size() - 6);
  if (symbol == "memset") return Utility::set;
  if (symbol == "memcpy" || symbol == "memmove" || symbol == "strcpy" || symbol == "strncpy") return Utility::copy;
  if (symbol == "strlen" || symbol == "strnlen") return Utility::measure;
  if (symbol.ends_with("posix_memalign")) return Utility::result_by_pointer;
  const bool looks = symbol.ends_with("usable_size") || symbol.ends_with("free") || symbol.ends_with("bzero") ||
                     starts_with_any(symbol, {"madvise", "mprotect", "munmap", "mlock", "_Zd", "_Unwind_"});
  return looks ? Utility::look_at : Utility::none;
}

class FlowFollower {
 public:
  FlowFollower(CodeRange function, ModuleSymbols& module, const Callees& callees)
      : function_(function),
        module_(module),
        callees_(callees),
        processor_(processor_of(*module.binary())),
        argument_registers_(
            processor_.argument_registers.first(std::min(processor_.argument_registers.size(), kMostArguments))) {}

  std::optional<ValueFlow> follow() && {
    FlowState entry;
    for (size_t index = 0; index < argument_registers_.size(); ++index) {
      entry.registers[argument_registers_[index]].parameters = 1U << index;
    }
    entry.registers[processor_.stack_register].is_in_frame = true;
    go_to(function_.start, entry);
    while (!pending_.empty()) {
      const uint64_t address = pending_.back();
      pending_.pop_back();
      if (!run_from(address, states_[address])) return std::nullopt;
    }
    for (size_t index = 0; index < flow_.calls.size(); ++index) {
      flow_.calls[index].is_filled |= highest_stores_[index] >= returned_offsets_[index];
    }
    for (const Sources& stored : advanced_) {
      // A function that also writes at the cursor appends to a buffer.
      const bool is_cursor = (stored.fields & returned_.fields & ~written_fields_) != 0;
      if (is_cursor && (stored.parameters & kMeasured) == 0) flow_.bumped |= stored.parameters & ~returned_.parameters;
    }
    flow_.decoded_instructions = instructions_.size();
    return std::move(flow_);
  }

 private:
  using Kind = Operand::Kind;
  static constexpr size_t kMostCalls = 32;  // The bits of Sources::results.

  [[nodiscard]] bool is_inside(uint64_t address) const { return address >= function_.start && address < function_.end; }

  void go_to(uint64_t address, const FlowState& state) {
    const auto [known, is_new] = states_.try_emplace(address, state);
    if ((is_new || known->second.include(state)) && std::ranges::count(pending_, address) == 0)
      pending_.push_back(address);
  }

  bool run_from(uint64_t address, FlowState state) {
    while (is_inside(address)) {
      const auto [entry, is_new] = instructions_.try_emplace(address);
      if (is_new) entry->second = decode(*module_.binary(), address);
      const std::optional<Instruction>& instruction = entry->second;
      if (!instruction || ++steps_ > kMostFlowSteps) return false;
      if (!run(*instruction, state)) break;
      address = instruction->next;
    }
    return true;
  }

  // Returns whether the next instruction may follow.
  bool run(const Instruction& instruction, FlowState& state) {
    if (instruction.is_jump()) {
      const auto target = static_cast<uint64_t>(instruction.source.value);
      if (instruction.source.kind == Kind::constant && is_inside(target)) {
        go_to(target, state);
      } else if (FlowState leaving = state; call(instruction, leaving)) {
        note_return(leaving);
      }
      return instruction.operation != Operation::jump;
    }
    if (instruction.operation == Operation::call) return call(instruction, state);
    if (instruction.operation == Operation::return_to_caller) note_return(state);
    if (instruction.operation == Operation::return_to_caller || instruction.operation == Operation::trap) return false;
    // The first load of a pair may overwrite the register that holds their address.
    const Sources second = read(instruction.second_source, state);
    compute(instruction, state);
    write(instruction.second_target, second, state);
    if (const int stepped = instruction.stepped_register; stepped != kNoRegister) {
      state.registers[stepped].offset = wrapping_sum(state.registers[stepped].offset, instruction.step);
    }
    return true;
  }

  void compute(const Instruction& instruction, FlowState& state) {
    const Operand& target = instruction.target;
    Sources& stack = state.registers[processor_.stack_register];
    switch (instruction.operation) {
      case Operation::copy:
        return write(target, read(instruction.source, state), state);
      case Operation::load_address:
        return write(target, address_of(instruction.source, state), state);
      case Operation::add:
        return write(target, added(read(target, state), read(instruction.source, state)), state);
      case Operation::push: {
        const Sources value = read(instruction.source, state);
        state.slot(stack.offset = wrapping_sum(stack.offset, -kPointerSize)) = value;
        return;
      }
      case Operation::pop:
        write(target, Sources(state.slot(stack.offset)), state);
        stack.offset = wrapping_sum(stack.offset, kPointerSize);
        return;
      default:
        break;
    }
    Sources value;
    value.include(read(instruction.read_memory, state));
    for (int number = 0; number < processor_.registers; ++number) {
      if ((instruction.read_registers >> number & 1) != 0) value.include(state.registers[number]);
    }
    if (target.kind == Kind::memory) write(target, value, state);
    set_written(instruction, value, state);
  }

  void set_written(const Instruction& instruction, const Sources& value, FlowState& state) const {
    for (int number = 0; number < processor_.registers; ++number) {
      if ((instruction.written_registers >> number & 1) != 0 && number != processor_.stack_register)
        state.registers[number] = value;
    }
  }

  static Sources address_of(const Operand& memory, const FlowState& state) {
    Sources address{.offset = memory.value};
    if (memory.base != kNoRegister) address = added(address, state.registers[memory.base]);
    if (memory.index == kNoRegister) return address;
    Sources index = state.registers[memory.index];
    // A count of elements is no longer a size in bytes.
    if (memory.scale > 1) index = {.fields = index.fields};
    return added(address, index);
  }

  static uint32_t field_at(const Sources& address) { return 1U << (static_cast<uint64_t>(address.offset) / 4 % 31); }

  static Sources read(const Operand& operand, FlowState& state) {
    if (operand.kind == Kind::in_register) return state.registers[operand.base];
    if (operand.kind != Kind::memory) return {.offset = operand.value};
    const Sources address = address_of(operand, state);
    return address.is_in_frame ? state.slot(address.offset) : Sources{.fields = field_at(address)};
  }

  void write(const Operand& operand, const Sources& value, FlowState& state) {
    if (operand.kind == Kind::in_register) state.registers[operand.base] = value;
    if (operand.kind == Kind::in_register && operand.base == processor_.result_register)
      state.has_stored_result = false;
    if (operand.kind != Kind::memory) return;
    const Sources address = address_of(operand, state);
    if (address.is_in_frame) {
      state.slot(address.offset) = value;
      return;
    }
    if ((value.fields & field_at(address)) != 0 && value.parameters != 0) {
      advanced_.push_back({.fields = field_at(address), .parameters = value.parameters});
    }
    written_fields_ |= address.fields;
    state.has_stored_result |=
        (value.results & state.registers[processor_.result_register].results & ~address.results) != 0;
    // At the size's distance lies a terminator or a guard.
    if (address.parameters != 0) return;
    for_each_call(address,
                  [&](size_t index) { highest_stores_[index] = std::max(highest_stores_[index], address.offset); });
  }

  template <typename Visit>
  void for_each_call(const Sources& value, const Visit& visit) const {
    for (size_t index = 0; index < flow_.calls.size(); ++index) {
      if ((value.results >> index & 1) != 0) visit(index);
    }
  }

  void note_return(const FlowState& state) {
    const Sources& result = state.registers[processor_.result_register];
    if (result.fields != 0) returned_.include(result);
    for_each_call(result, [&](size_t index) {
      (state.has_stored_result ? flow_.calls[index].is_left_over : flow_.calls[index].is_returned) = true;
      returned_offsets_[index] = std::max(returned_offsets_[index], result.offset);
    });
  }

  // Returns the sources of its result.
  Sources note_call(const Instruction& instruction, const FlowState& state) {
    auto found = std::ranges::find(flow_.calls, instruction.address,
                                   [](const FlowCall& call) { return call.instruction.address; });
    if (found == flow_.calls.end()) {
      if (flow_.calls.size() == kMostCalls) return {};
      found = flow_.calls.insert(found, {.instruction = instruction});
      highest_stores_.push_back(INT64_MIN);
      returned_offsets_.push_back(0);
    }
    for (size_t index = 0; index < argument_registers_.size(); ++index) {
      const Sources& argument = state.registers[argument_registers_[index]];
      found->parameters[index] |= argument.parameters;
      if (argument.is_constant() && argument.offset > 1) found->factors |= 1U << index;
    }
    return {.results = 1U << (found - flow_.calls.begin())};
  }

  // Returns whether the callee may return.
  bool call(const Instruction& instruction, FlowState& state) {
    const auto [entry, is_new] = targets_.try_emplace(instruction.address);
    if (is_new) {
      const Callee callee = callees_.of(instruction);
      entry->second = {utility_of(callee.symbol), never_returns(callee, module_)};
    }
    const auto [utility, is_last] = entry->second;
    if (is_last) return false;
    const Sources first = state.registers[argument_registers_[0]];
    const Sources second = state.registers[argument_registers_[1]];
    Sources result;
    if (utility == Utility::set || utility == Utility::copy) result = first;
    if (utility == Utility::copy) written_fields_ |= first.fields;
    if (utility == Utility::measure && first.parameters != 0) result.parameters = first.parameters | kMeasured;
    if (utility == Utility::set && (!second.is_constant() || second.offset != 0)) {
      for_each_call(first, [&](size_t index) { flow_.calls[index].is_filled = true; });
    }
    if (utility == Utility::result_by_pointer && first.is_in_frame) {
      const Sources block = note_call(instruction, state);
      state.slot(first.offset) = block;
    }
    if (utility == Utility::none) {
      for (const Sources& argument : {first, second}) {
        for_each_call(argument, [&](size_t index) {
          // A loop that tries again calls with what the last attempt left in the registers.
          flow_.calls[index].is_handed_on |= flow_.calls[index].instruction.address != instruction.address;
        });
      }
      result = note_call(instruction, state);
    }
    set_written(instruction, {}, state);
    state.registers[processor_.result_register] = result;
    state.has_stored_result = false;
    return true;
  }

  CodeRange function_;
  ModuleSymbols& module_;
  const Callees& callees_;
  const Processor& processor_;
  std::span<const int> argument_registers_;
  std::unordered_map<uint64_t, std::optional<Instruction>> instructions_;
  std::unordered_map<uint64_t, std::pair<Utility, bool>> targets_;  // Of each call, and whether it never returns.
  std::map<uint64_t, FlowState> states_;                            // At the targets of jumps.
  std::vector<uint64_t> pending_;
  size_t steps_ = 0;
  ValueFlow flow_;
  std::vector<int64_t> highest_stores_, returned_offsets_;  // In each call's result.
  std::vector<Sources> advanced_;                           // Fields that were changed by a parameter.
  uint32_t written_fields_ = 0;                             // Those that lead to memory which the function writes.
  Sources returned_;                                        // On the paths that return something from a field.
};

}  // namespace

std::optional<ValueFlow> follow_values(CodeRange function, ModuleSymbols& module, const Callees& callees) {
  return FlowFollower(function, module, callees).follow();
}

}  // namespace heapmon::symbols

#include "report/symbols/inference/machine.h"

#include <algorithm>

namespace heapmon::symbols {
namespace {

using Kind = Operand::Kind;

Value indexed(Value value) {
  value.is_indexed = true;
  return value;
}

}  // namespace

std::optional<Value> MachineState::contents(const Value& address) const {
  const auto found = std::ranges::find(memory, address, &std::pair<Value, Value>::first);
  return found == memory.end() ? std::nullopt : std::optional(found->second);
}

Value Machine::fresh(const Origin& origin) {
  origins_.push_back(origin);
  return {.symbol = static_cast<uint32_t>(origins_.size() - 1)};
}

MachineState Machine::unknown_state() {
  MachineState state;
  for (int number = 0; number < processor_.registers; ++number) state.registers[number] = fresh();
  return state;
}

Value Machine::sum(const Value& left, const Value& right) {
  const auto [known, other] = left.symbol <= right.symbol ? std::pair(left, right) : std::pair(right, left);
  if (known.symbol == kZero) return known.is_indexed ? indexed(other.plus(known.offset)) : other.plus(known.offset);
  if (known.symbol <= kBlock) return indexed(known);
  return fresh({.loaded_from = {}, .sum_of = std::pair(left, right)});
}

Value Machine::address_of(const Operand& memory, const MachineState& state) {
  Value address{memory.is_address ? kModule : kZero, memory.value};
  if (memory.base != kNoRegister) address = sum(address, state.registers[memory.base]);
  if (memory.index == kNoRegister) return address;
  const Value& index = state.registers[memory.index];
  if (memory.scale == 1) return sum(address, index);
  return indexed(address.plus(static_cast<int64_t>(static_cast<uint64_t>(index.offset) * memory.scale)));
}

Value Machine::read(const Operand& operand, MachineState& state) {
  if (operand.kind == Kind::in_register) return state.registers[operand.base];
  if (operand.kind == Kind::constant) return {operand.is_address ? kModule : kZero, operand.value};
  if (operand.kind == Kind::none) return fresh();

  const Value address = address_of(operand, state);
  if (const auto known = state.contents(address)) return *known;
  if (const uint64_t linked = address.symbol == kModule ? callees_.in_slot(address.offset).address : 0) {
    return {kModule, static_cast<int64_t>(linked)};
  }
  const Value loaded = fresh({.loaded_from = address, .sum_of = {}});
  if (!address.is_indexed) state.memory.emplace_back(address, loaded);
  return loaded;
}

void Machine::write(const Operand& operand, const Value& value, MachineState& state) {
  if (operand.kind == Kind::in_register) state.registers[operand.base] = value;
  if (operand.kind != Kind::memory) return;
  const Value address = address_of(operand, state);
  std::erase_if(state.memory, [&](const auto& word) { return word.first == address; });
  if (!address.is_indexed) state.memory.emplace_back(address, value);
}

void Machine::run(const Instruction& instruction, MachineState& state) {
  const bool is_pair = instruction.second_target.kind != Kind::none;
  // The first load of a pair may overwrite the register that holds their address.
  const Value second = is_pair ? read(instruction.second_source, state) : Value{};
  run_operation(instruction, state);
  write(instruction.second_target, second, state);
  if (const int stepped = instruction.stepped_register; stepped != kNoRegister)
    state.registers[stepped] = state.registers[stepped].plus(instruction.step);
}

void Machine::run_operation(const Instruction& instruction, MachineState& state) {
  const Operand top_of_stack{.kind = Kind::memory, .base = processor_.stack_register};
  const Operand& target = instruction.target;
  const Operand& source = instruction.source;
  Value& stack = state.registers[processor_.stack_register];
  // Only these leave the flags as they were.
  if (instruction.operation != Operation::copy && instruction.operation != Operation::load_address) {
    state.compared_block_with_zero = false;
  }
  switch (instruction.operation) {
    case Operation::copy:
      return write(target, read(source, state), state);
    case Operation::load_address:
      return write(target, source.kind == Kind::memory ? address_of(source, state) : fresh(), state);
    case Operation::add:
      return write(target, sum(read(target, state), read(source, state)), state);
    case Operation::compare_with_zero:
      state.compared_block_with_zero = read(source, state).symbol == kBlock;
      return;
    case Operation::push: {
      const Value value = read(source, state);
      stack = stack.plus(-kPointerSize);
      return write(top_of_stack, value, state);
    }
    case Operation::pop:
      write(target, read(top_of_stack, state), state);
      stack = stack.plus(kPointerSize);
      return;
    default:
      if (target.kind == Kind::memory) write(target, fresh(), state);
      for (int number = 0; number < processor_.registers; ++number) {
        if ((instruction.written_registers >> number & 1) != 0) state.registers[number] = fresh();
      }
  }
}

}  // namespace heapmon::symbols

#include "report/symbols/inference/self_assignment.h"

#include <algorithm>
#include <deque>
#include <map>
#include <span>
#include <unordered_set>
#include <vector>

#include "report/symbols/debug_info.h"
#include "report/symbols/inference/dwarf_types.h"
#include "report/symbols/inference/machine.h"
#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

// In instructions: from a sum to the end of its assignment, and for an inlined one, on round the loop.
constexpr size_t kFarthestAssignment = 200, kLongestLoop = 500;

// libc++ begins with a string's first byte, which is no pointer.
const Operand& loaded_by(const Instruction& instruction) {
  return instruction.operation == Operation::other ? instruction.read_memory : instruction.source;
}

class SelfAssignment {
 public:
  SelfAssignment(const SumOfStrings& sum, ModuleSymbols& module, const Callees& callees)
      : sum_(sum),
        module_(module),
        info_(*module.debug_info()),
        callees_(callees),
        processor_(processor_of(*module.binary())),
        machine_(processor_, callees),
        functions_(info_.functions_at(sum.return_address - 1)) {}

  uint32_t line(const std::vector<Instruction>& path) {
    if (path.empty() || sum_.depth >= functions_.size()) return 0;
    if (sum_.depth + 1 < functions_.size()) inlined_ = functions_[sum_.depth + 1];
    if (!copies_left_operand(inlined_ ? inlined_ : info_.function_at(callees_.of(path.back()).address))) return 0;
    // GCC 12 gives some inlined calls the place of their caller's closing brace. No `+` stands so far to the left.
    constexpr uint64_t kLeftmostPlus = 4;
    line_ = inlined_.number(DW_AT_call_column).value_or(kLeftmostPlus) < kLeftmostPlus ? 0 : sum_.line;

    MachineState state = machine_.unknown_state();
    for (const Instruction& instruction : path) {
      if (!inlined_ && &instruction == &path.back())
        note_argument(processor_.result_address_is_argument ? 1 : 0, state);
      if (inlined_ && dwarf_haspc(inlined_.raw(), instruction.address) == 1) observe(instruction, state);
      machine_.run(instruction, state);
    }
    explore(std::move(state));
    return has_match() ? line_ : 0;
  }

 private:
  using Position = std::pair<uint64_t, uint64_t>;  // Line and column, in the source of `operator+`.

  // With `std::move(s) + x` the sum appends in place.
  static bool copies_left_operand(const Die& plus) {
    Die parameter = plus.declaration().child();
    while (parameter && parameter.tag() != DW_TAG_formal_parameter) parameter = parameter.sibling();
    return bare(parameter.type()).tag() == DW_TAG_reference_type;
  }

  // It goes round the loop too: an optimiser loads the left operand only for the passes after the first.
  void explore(MachineState start) {
    std::unordered_set<uint64_t> seen{0};
    std::deque<std::pair<uint64_t, MachineState>> paths;
    paths.emplace_back(sum_.return_address, std::move(start));
    for (; !paths.empty(); paths.pop_front()) {
      auto& [address, state] = paths.front();
      while (seen.size() < (inlined_ ? kLongestLoop : kFarthestAssignment) && seen.insert(address).second) {
        const auto instruction = decode(*module_.binary(), address);
        if (!instruction) break;
        observe(*instruction, state);
        machine_.run(*instruction, state);
        if (const uint64_t target = local_target(*instruction, callees_)) paths.emplace_back(target, state);
        address = falls_through(*instruction, module_, callees_) ? instruction->next : 0;
      }
    }
  }

  void observe(const Instruction& instruction, const MachineState& state) {
    const bool is_call = instruction.operation == Operation::call;
    const bool is_store = instruction.target.kind == Operand::Kind::memory;
    if (!is_call && !is_store && loaded_by(instruction).kind != Operand::Kind::memory) return;
    const std::vector<Die> functions = info_.functions_at(instruction.address);
    if (sum_.depth >= functions.size() || functions[sum_.depth] != functions_[sum_.depth]) return;
    const auto within = std::span(functions).subspan(sum_.depth + 1);
    if (!within.empty() && within[0] == inlined_) return observe_sum(instruction, within.subspan(1), state);
    if ((!is_call && !is_store) || !is_assignment(instruction, within)) return;
    if (is_store) {
      const Value address = machine_.address_of(instruction.target, state);
      assigned_.push_back(address);
      if (instruction.second_target.kind != Operand::Kind::none) assigned_.push_back(address.plus(kPointerSize));
    } else {
      // A string begins with the address of its text and its length.
      const Value& object = state.registers[processor_.argument_registers[0]];
      assigned_.insert(assigned_.end(), {object, object.plus(kPointerSize)});
    }
  }

  // `within` has the calls that are inlined into the sum.
  void observe_sum(const Instruction& instruction, std::span<const Die> within, const MachineState& state) {
    if (instruction.operation == Operation::call) {
      if (!class_of_constructor(demangle(callees_.of(instruction).symbol).text).empty()) note_argument(1, state);
    } else if (instruction.target.kind == Operand::Kind::memory) {
      const Value address = machine_.address_of(instruction.target, state);
      own_.push_back(address);
      if (instruction.second_target.kind != Operand::Kind::none) own_.push_back(address.plus(kPointerSize));
    } else if (instruction.operation != Operation::load_address && !within.empty() && within[0].name() != "append") {
      const Position position(within[0].number(DW_AT_call_line).value_or(0),
                              within[0].number(DW_AT_call_column).value_or(0));
      read_[position].push_back(machine_.address_of(loaded_by(instruction), state));
    }
  }

  // An optimiser may pass the string's members in place of its address.
  void note_argument(size_t index, const MachineState& state) {
    const Value& argument = state.registers[processor_.argument_registers[index]];
    if (argument.symbol == kZero) return;
    std::vector<Value>& left = read_[Position()];
    left.push_back(argument);
    for (const auto& [place, value] : state.memory) {
      if (value == argument) left.push_back(place);
    }
  }

  // Whether the instruction calls an `operator=` on the sum's line, or is part of one. If that line is unknown, it is
  // the first assignment's.
  bool is_assignment(const Instruction& instruction, std::span<const Die> within) {
    uint32_t line = 0;
    if (!within.empty()) {
      if (within[0].name() == "operator=") line = within[0].number(DW_AT_call_line).value_or(0);
    } else if (instruction.operation == Operation::call &&
               demangle(callees_.of(instruction).symbol).text.ends_with("::operator=")) {
      line = info_.frames_at(instruction.address).front().line;
    }
    if (line_ == 0) line_ = line;
    return line != 0 && line == line_;
  }

  // In every library's source the left operand is the first that the sum reads.
  [[nodiscard]] bool has_match() const {
    const auto is_among = [](const std::vector<Value>& all, const Value& one) {
      return std::ranges::count(all, one) != 0;
    };
    for (auto [position, addresses] : read_) {
      std::erase_if(addresses, [&](const Value& address) { return address.is_indexed || is_among(own_, address); });
      if (!addresses.empty())
        return std::ranges::any_of(addresses, [&](const Value& address) { return is_among(assigned_, address); });
    }
    return false;
  }

  const SumOfStrings& sum_;
  ModuleSymbols& module_;
  DebugInfo& info_;
  const Callees& callees_;
  const Processor& processor_;
  Machine machine_;
  std::vector<Die> functions_;
  Die inlined_;  // The sum, unless it is called.
  uint32_t line_ = 0;
  // Addresses: those that the sum reads, those of its own result, and those that the assignment writes.
  std::map<Position, std::vector<Value>> read_;
  std::vector<Value> own_, assigned_;
};

}  // namespace

uint32_t line_of_self_assignment(const SumOfStrings& sum, ModuleSymbols& module, const Callees& callees,
                                 EntryPaths& paths) {
  return SelfAssignment(sum, module, callees).line(paths.to_call(sum.return_address));
}

}  // namespace heapmon::symbols

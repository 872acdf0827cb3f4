#include "report/symbols/inference/control_flow.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "report/symbols/debug_info.h"
#include "report/symbols/symbol_table.h"

namespace heapmon::symbols {
namespace {

using namespace std::string_view_literals;

constexpr size_t kLongestSearch = 2000;

constexpr std::array kEndings{"abort"sv,
                              "exit"sv,
                              "_exit"sv,
                              "_Exit"sv,
                              "err"sv,
                              "errx"sv,
                              "longjmp"sv,
                              "siglongjmp"sv,
                              "__longjmp_chk"sv,
                              "pthread_exit"sv,
                              "__assert_fail"sv,
                              "__cxa_rethrow"sv,
                              "_Unwind_Resume"sv,
                              "__stack_chk_fail"sv,
                              "_ZSt9terminatev"sv};

bool falls_through(const Instruction& instruction, ModuleSymbols& module, const Callees& callees) {
  if (instruction.operation == Operation::call) return !never_returns(callees.of(instruction), module);
  return instruction.operation != Operation::jump && instruction.operation != Operation::return_to_caller &&
         instruction.operation != Operation::trap;
}

}  // namespace

bool never_returns(const Callee& callee, ModuleSymbols& module) {
  if (std::ranges::find(kEndings, callee.symbol) != kEndings.end()) return true;
  if (callee.symbol.starts_with("__cxa_throw") || callee.symbol.find("__throw_") != std::string_view::npos) return true;
  DebugInfo* info = module.debug_info();
  return callee.address != 0 && info != nullptr && info->function_at(callee.address).flag(DW_AT_noreturn);
}

uint64_t local_target(const Instruction& instruction, const Callees& callees) {
  const bool is_local = instruction.is_jump() && instruction.source.kind == Operand::Kind::constant &&
                        callees.of(instruction).symbol.empty();
  return is_local ? instruction.source.value : 0;
}

std::vector<Instruction> path_to_call(uint64_t return_address, ModuleSymbols& module, const Callees& callees) {
  struct Step {
    Instruction instruction;
    size_t previous;
  };
  std::vector<Step> steps;
  std::unordered_set<uint64_t> seen{0};
  const auto visit = [&](uint64_t address, size_t previous) {
    if (!seen.insert(address).second) return;
    if (const auto instruction = decode(*module.binary(), address)) steps.push_back({*instruction, previous});
  };
  if (const auto* function = module.symbol_table().covering(return_address - 1)) visit(function->start, SIZE_MAX);

  for (size_t index = 0; index < steps.size() && index < kLongestSearch; ++index) {
    const Instruction instruction = steps[index].instruction;
    if (instruction.operation == Operation::call && instruction.next == return_address) {
      std::vector<Instruction> path;
      for (size_t at = index; at != SIZE_MAX; at = steps[at].previous) path.push_back(steps[at].instruction);
      std::ranges::reverse(path);
      return path;
    }
    if (falls_through(instruction, module, callees)) visit(instruction.next, index);
    visit(local_target(instruction, callees), index);
  }
  return {};
}

}  // namespace heapmon::symbols

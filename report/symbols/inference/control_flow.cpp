#include "report/symbols/inference/control_flow.h"

#include <algorithm>
#include <array>

#include "report/symbols/debug_info.h"
#include "report/symbols/symbol_table.h"

namespace heapmon::symbols {
namespace {

using namespace std::string_view_literals;

constexpr size_t kLongestSearch = 10'000;
constexpr size_t kMostStepsFromEntry = 1000;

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

}  // namespace

bool never_returns(const Callee& callee, ModuleSymbols& module) {
  if (std::ranges::find(kEndings, callee.symbol) != kEndings.end()) return true;
  if (callee.symbol.starts_with("__cxa_throw") || callee.symbol.find("__throw_") != std::string_view::npos) return true;
  DebugInfo* info = module.debug_info();
  return callee.address != 0 && info != nullptr && info->function_at(callee.address).flag(DW_AT_noreturn);
}

bool falls_through(const Instruction& instruction, ModuleSymbols& module, const Callees& callees) {
  if (instruction.operation == Operation::call) return !never_returns(callees.of(instruction), module);
  return instruction.operation != Operation::jump && instruction.operation != Operation::return_to_caller &&
         instruction.operation != Operation::trap;
}

uint64_t local_target(const Instruction& instruction, const Callees& callees) {
  const bool is_local = instruction.is_jump() && instruction.source.kind == Operand::Kind::constant &&
                        callees.of(instruction).symbol.empty();
  return is_local ? instruction.source.value : 0;
}

void EntryPaths::take_step(Search& search) {
  const auto instruction = decode(*module_.binary(), search.waiting.front());
  search.waiting.pop_front();
  if (!instruction) return;
  const auto visit = [&](uint64_t address) {
    if (address != 0 && search.previous.emplace(address, instruction->address).second)
      search.waiting.push_back(address);
  };
  if (instruction->operation == Operation::call) search.calls.emplace(instruction->next, instruction->address);
  if (falls_through(*instruction, module_, callees_)) visit(instruction->next);
  visit(local_target(*instruction, callees_));
}

std::vector<Instruction> EntryPaths::to_call(uint64_t return_address) {
  const auto* function = module_.symbol_table().covering(return_address - 1);
  if (function == nullptr) return {};
  Search& search = searches_[function->start];
  if (search.previous.emplace(function->start, 0).second) search.waiting.push_back(function->start);
  while (!search.calls.contains(return_address)) {
    if (search.waiting.empty() || search.previous.size() > kLongestSearch) return {};
    take_step(search);
  }
  std::vector<uint64_t> addresses;
  for (uint64_t at = search.calls[return_address]; at != 0; at = search.previous[at]) {
    if (addresses.size() == kMostStepsFromEntry) return {};
    addresses.push_back(at);
  }
  std::vector<Instruction> path;
  path.reserve(addresses.size());
  for (size_t left = addresses.size(); left > 0; --left)
    path.push_back(decode(*module_.binary(), addresses[left - 1]).value_or(Instruction{}));
  return path;
}

}  // namespace heapmon::symbols

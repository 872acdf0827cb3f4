#include "report/trace/call_graph.h"

#include <algorithm>
#include <cstring>

#include "report/symbols/inference/callees.h"

namespace heapmon::trace {
namespace {

using symbols::Instruction;
using symbols::Operand;

constexpr size_t kMostFunctions = 32;

// From the sorted table of .eh_frame_hdr, which a stripped module has too.
std::vector<uint64_t> function_starts(const symbols::ElfFile& file, const Image& image) {
  constexpr size_t kHeaderBytes = 12, kEntryBytes = 8;
  constexpr uint8_t kFourBytesFromHeader = 0x3b;
  std::vector<uint64_t> starts;
  const auto segment = std::ranges::find(image.segments, PT_GNU_EH_FRAME, &Elf64_Phdr::p_type);
  if (segment == image.segments.end()) return starts;
  const std::span<const uint8_t> table = file.bytes_at(segment->p_vaddr);
  if (table.size() < kHeaderBytes || table[3] != kFourBytesFromHeader) return starts;
  for (size_t at = kHeaderBytes; at + kEntryBytes <= table.size(); at += kEntryBytes) {
    int32_t offset = 0;
    std::memcpy(&offset, &table[at], sizeof offset);
    starts.push_back(segment->p_vaddr + offset);
  }
  std::ranges::sort(starts);
  return starts;
}

}  // namespace

struct CallGraph::Module {
  uint64_t bias;
  std::unique_ptr<symbols::ModuleSymbols> symbols;
  symbols::Callees callees;
  std::vector<uint64_t> starts;

  [[nodiscard]] const symbols::ElfFile& file() const { return *symbols->binary(); }
};

CallGraph::CallGraph(const ProcessView& process, const Images& images) : process_(process), images_(images) {
  for (const Image& image : images.all()) {
    for (const Function& function : exported_functions(image)) exported_.emplace(function.name, function.start);
  }
}

CallGraph::~CallGraph() = default;

CallGraph::Module* CallGraph::module_at(uint64_t address) {
  const Image* image = images_.at(address);
  if (image == nullptr) return nullptr;
  const auto [entry, is_new] = modules_.try_emplace(image);
  if (is_new) {
    auto symbols = std::make_unique<symbols::ModuleSymbols>(
        identity_of(*image), symbols::SearchOptions{.pid = process_.live_thread()}, symbols::Detail::functions);
    if (const symbols::ModuleSymbols& found = *symbols; found.binary() != nullptr) {
      entry->second = std::make_unique<Module>(
          Module{image->bias, std::move(symbols), symbols::Callees(found), function_starts(*found.binary(), *image)});
    }
  }
  return entry->second.get();
}

std::vector<uint64_t> CallGraph::functions_named(std::string_view name) const {
  std::vector<uint64_t> starts;
  for (auto [entry, end] = exported_.equal_range(name); entry != end; ++entry) starts.push_back(entry->second);
  return starts;
}

uint64_t CallGraph::function_around(uint64_t address) {
  const Module* module = module_at(address);
  if (module == nullptr) return 0;
  const auto next = std::ranges::upper_bound(module->starts, address - module->bias);
  return next == module->starts.begin() ? 0 : module->bias + next[-1];
}

void CallGraph::follow(const Module& module, const Instruction& transfer, Targets& targets) {
  const symbols::Callee callee = module.callees.of(transfer);
  const auto direct = static_cast<uint64_t>(transfer.source.value);
  if (transfer.source.kind == Operand::Kind::constant && (callee.symbol.empty() || callee.address == direct)) {
    add_function(function_around(module.bias + direct), targets);
  } else if (callee.symbol.empty()) {
    targets.may_be_others = true;
  } else {
    for (const uint64_t start : functions_named(callee.symbol)) add_function(start, targets);
  }
}

void CallGraph::add_function(uint64_t start, Targets& targets) {
  const Module* module = module_at(start);
  if (module == nullptr || targets.functions.size() == kMostFunctions) {
    targets.may_be_others = true;
    return;
  }
  if (!targets.functions.insert(start).second) return;
  const uint64_t first = start - module->bias;
  const auto next = std::ranges::upper_bound(module->starts, first);
  const uint64_t end = next != module->starts.end() ? *next : UINT64_MAX;
  for (uint64_t address = first; address < end && !module->file().bytes_at(address).empty();) {
    const auto step = symbols::decode(module->file(), address);
    targets.may_be_others |= !step;
    if (!step) break;
    if (step->is_jump()) follow(*module, *step, targets);
    address = step->next;
  }
}

std::vector<uint64_t> CallGraph::calls_between(uint64_t caller, uint64_t callee) {
  std::vector<uint64_t> calls;
  const Module* module = module_at(caller);
  if (module == nullptr) return calls;
  const auto next = std::ranges::upper_bound(module->starts, caller - module->bias);
  const uint64_t end = next != module->starts.end() ? *next : UINT64_MAX;
  for (auto step = symbols::decode(module->file(), caller - module->bias); step && step->address < end;
       step = symbols::decode(module->file(), step->next)) {
    if (step->operation == symbols::Operation::call &&
        targets_of_call(module->bias + step->next).functions.contains(callee))
      calls.push_back(module->bias + step->next);
  }
  return calls;
}

const CallGraph::Targets& CallGraph::targets_of_call(uint64_t return_address) {
  const auto [entry, is_new] = calls_.try_emplace(return_address);
  if (!is_new) return entry->second;
  const Module* module = module_at(return_address);
  const auto call =
      module != nullptr ? symbols::call_before(module->file(), return_address - module->bias) : std::nullopt;
  if (call) follow(*module, *call, entry->second);
  entry->second.may_be_others |= !call;
  return entry->second;
}

}  // namespace heapmon::trace

#include "report/symbols/inference/tail_calls.h"

#include <algorithm>
#include <optional>

#include "report/symbols/debug_info.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/inference/callees.h"
#include "report/symbols/names.h"
#include "report/symbols/ownership.h"
#include "report/symbols/symbol_table.h"
#include "report/symbols/wrapper_evidence.h"
#include "report/symbols/wrappers.h"

namespace heapmon::symbols {
namespace {

constexpr size_t kLongestChain = 4;
constexpr uint64_t kLargestFunction = 4096;

// The function's only jump to another, unless it also has one whose target is computed.
std::optional<Instruction> only_exit(const Die& function, const ModuleSymbols& module, const Callees& callees) {
  std::optional<Instruction> exit;
  bool is_certain = true;
  function.for_each_range([&](uint64_t start, uint64_t end) {
    is_certain = is_certain && end - start <= kLargestFunction;
    for (uint64_t address = start; is_certain && address < end;) {
      const auto instruction = decode(*module.binary(), address);
      is_certain = instruction.has_value();
      if (!is_certain) return;
      address = instruction->next;
      if (!instruction->is_jump()) continue;
      const bool is_direct = instruction->source.kind == Operand::Kind::constant;
      if (is_direct && dwarf_haspc(function.raw(), instruction->source.value) == 1) continue;
      const std::string_view symbol = callees.of(*instruction).symbol;
      if (symbol == "free" || symbol.starts_with("_ZdlPv")) continue;
      is_certain = !exit && !symbol.empty();
      exit = instruction;
    }
  });
  return is_certain ? exit : std::nullopt;
}

struct Jump {
  Die function;
  uint64_t offset;
};

// The jumps that follow a call if none of their functions is on the stack.
std::vector<Jump> jumps_after(uint64_t return_address, const ModuleSymbols& module, const Callees& callees) {
  std::vector<Jump> jumps;
  for (auto transfer = call_before(*module.binary(), return_address); transfer && jumps.size() < kLongestChain;) {
    const Callee callee = callees.of(*transfer);
    const Die function = callee.address == 0 ? Die() : module.debug_info()->function_at(callee.address);
    // A module's own allocator may have been overridden by another's.
    if (!function || is_allocator_entry(demangle(callee.symbol).text)) break;
    transfer = only_exit(function, module, callees);
    if (transfer) jumps.push_back({function, transfer->address});
  }
  return jumps;
}

// The addresses at which a missing frame could be the site: the first of the user's on each stack, and those inside.
std::vector<bool> inner_addresses(const Profile& profile) {
  Ownership ownership(profile);
  const WrapperEvidence evidence(profile);
  std::vector<bool> is_inner(profile.addresses.size());
  std::vector<bool> is_last(profile.addresses.size());
  std::vector<bool> is_visited(profile.nodes.size());
  for (const Row& row : profile.rows) {
    for (NodeId node = row.node; node != 0 && !is_visited[node]; node = profile.nodes[node].parent) {
      is_visited[node] = true;
      const AddressId id = profile.nodes[node].address;
      const Address& address = profile.addresses[id];
      if (profile.modules[address.module].symbols != Symbols::lines || address.frame_count == 0) continue;
      const Frame& function = profile.frames_of(address).back();
      if (!is_inner[id]) {
        if ((function.flags & kFrameIsStandard) != 0 || ownership.is_library(address.module, function)) continue;
        is_inner[id] = true;
        is_last[id] = (evidence.of(address, &function) & kWrapperFlags) == 0 &&
                      !is_known_wrapper(profile.strings[function.function]);
      }
      if (is_last[id]) break;
    }
  }
  return is_inner;
}

}  // namespace

std::map<AddressId, std::vector<uint64_t>> find_tail_calls(const Profile& profile, ProfileModules& modules) {
  if (std::ranges::count(profile.modules, Symbols::lines, &Module::symbols) == 0) return {};
  const std::vector<bool> is_inner = inner_addresses(profile);
  std::map<ModuleId, Callees> callees;
  std::map<AddressId, std::vector<uint64_t>> found;
  std::vector<std::vector<Jump>> jumps(profile.addresses.size());
  for (AddressId id = 1; id < profile.addresses.size(); ++id) {
    const Address& address = profile.addresses[id];
    if (!is_inner[id] || address.is_searched_for_jumps) continue;
    const ModuleSymbols& module = modules.of(address.module);
    if (module.debug_info() == nullptr || module.binary() == nullptr) continue;
    found.try_emplace(id);
    jumps[id] = jumps_after(address.offset, module, callees.try_emplace(address.module, module).first->second);
  }
  // A function that is seen beneath the call had not jumped yet.
  for (const Node& node : profile.nodes) {
    const AddressId caller = profile.nodes[node.parent].address;
    const Address& address = profile.addresses[node.address];
    if (jumps[caller].empty() || address.module != profile.addresses[caller].module) continue;
    const Die seen = modules.of(address.module).debug_info()->function_at(address.offset - 1);
    jumps[caller].erase(std::ranges::find(jumps[caller], seen, &Jump::function), jumps[caller].end());
  }
  for (AddressId id = 1; id < jumps.size(); ++id) {
    for (const Jump& jump : jumps[id]) found[id].push_back(jump.offset);
  }
  return found;
}

}  // namespace heapmon::symbols

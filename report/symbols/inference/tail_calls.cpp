#include "report/symbols/inference/tail_calls.h"

#include <map>
#include <optional>
#include <unordered_map>

#include "report/symbols/debug_info.h"
#include "report/symbols/inference/callees.h"
#include "report/symbols/names.h"
#include "report/symbols/symbol_table.h"
#include "report/symbols/wrappers.h"

namespace heapmon::symbols {
namespace {

constexpr size_t kLongestChain = 4;
constexpr size_t kDeepestRepair = 4;  // Frames from the inner end.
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

class Restorer {
 public:
  Restorer(Profile& profile, ProfileModules& modules) : profile_(profile), modules_(modules) {}

  void run() {
    for (Row& row : profile_.rows) row.node = repaired(row.node, 0, 0);
  }

 private:
  // The node to use for `id` as the caller of the address `inner`, which is 0 for the allocator itself.
  NodeId repaired(NodeId id, AddressId inner, size_t depth) {
    if (id == 0 || depth == kDeepestRepair) return id;
    const Node node = profile_.nodes[id];
    const NodeId parent = repaired(node.parent, node.address, depth + 1);
    NodeId result = parent == node.parent ? id : child_of(parent, node.address);
    for (const AddressId jump : jumps_between(node.address, inner)) result = child_of(result, jump);
    return result;
  }

  NodeId child_of(NodeId parent, AddressId address) {
    const auto [entry, is_new] = added_nodes_.try_emplace(uint64_t{parent} << 32 | address, profile_.nodes.size());
    if (is_new) profile_.nodes.push_back({parent, address});
    return entry->second;
  }

  const std::vector<AddressId>& jumps_between(AddressId outer, AddressId inner) {
    if (profile_.modules[profile_.addresses[outer].module].symbols != Symbols::lines) return no_jumps_;
    const auto [entry, is_new] = jumps_.try_emplace(uint64_t{outer} << 32 | inner);
    if (is_new) entry->second = find_jumps(profile_.addresses[outer], profile_.addresses[inner]);
    return entry->second;
  }

  std::vector<AddressId> find_jumps(const Address outer, const Address inner) {
    ModuleSymbols& module = modules_.of(outer.module);
    DebugInfo* info = module.debug_info();
    if (info == nullptr || module.binary() == nullptr) return {};
    const Callees& callees = callees_.try_emplace(outer.module, module).first->second;
    const Die reached = inner.module == outer.module ? info->function_at(inner.offset - 1) : Die();

    std::vector<AddressId> jumps;
    for (auto transfer = call_before(*module.binary(), outer.offset); transfer && jumps.size() < kLongestChain;) {
      const Callee callee = callees.of(*transfer);
      const Die function = callee.address == 0 ? Die() : info->function_at(callee.address);
      // A module's own allocator may have been overridden by another's.
      if (!function || function == reached || is_allocator_entry(demangle(callee.symbol).text)) break;
      transfer = only_exit(function, module, callees);
      if (transfer) jumps.push_back(address_after(outer.module, *transfer));
    }
    return jumps;
  }

  AddressId address_after(ModuleId module, const Instruction& jump) {
    const auto [entry, is_new] = added_addresses_.try_emplace({module, jump.next}, profile_.addresses.size());
    if (is_new) profile_.addresses.push_back({.offset = jump.next, .module = module});
    return entry->second;
  }

  Profile& profile_;
  ProfileModules& modules_;
  std::map<ModuleId, Callees> callees_;
  std::unordered_map<uint64_t, std::vector<AddressId>> jumps_;
  const std::vector<AddressId> no_jumps_;
  std::unordered_map<uint64_t, NodeId> added_nodes_;
  std::map<std::pair<ModuleId, uint64_t>, AddressId> added_addresses_;
};

}  // namespace

void restore_tail_calls(Profile& profile, ProfileModules& modules) { Restorer(profile, modules).run(); }

}  // namespace heapmon::symbols

#include "report/symbols/inference/static_libraries.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "report/symbols/debug_info.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/inference/instruction.h"
#include "report/symbols/names.h"
#include "report/symbols/ownership.h"
#include "report/symbols/symbol_table.h"

namespace heapmon::symbols {
namespace {

constexpr size_t kMostDeclarationSearches = 1000;

std::string path_in_unit(const Die& unit, const char* file) {
  return file == nullptr ? "" : (std::filesystem::path(unit.text(DW_AT_comp_dir)) / file).lexically_normal();
}

// The file that declares the function or, failing that, the innermost of its classes and namespaces that the unit
// knows.
std::string declaring_file(const Die& unit, std::string_view function, DebugInfo& info) {
  const std::string plain = without_template_arguments(function);
  const char* file = nullptr;
  Die scope = unit;
  for (size_t start = 0; scope && start < plain.size();) {
    const size_t end = std::min(plain.find("::", start), plain.size());
    const std::string_view name = std::string_view(plain).substr(start, end - start);
    const std::vector<Die>& children = info.tree().children(scope);
    const auto found = std::ranges::find_if(children, [&](const Die& child) {
      const int tag = child.tag();
      return (tag == DW_TAG_subprogram || tag == DW_TAG_namespace || child.is_class()) && child.name() == name;
    });
    scope = found == children.end() ? Die() : *found;
    if (const char* its = scope.file(DW_AT_decl_file)) file = its;
    start = end + 2;
  }
  return path_in_unit(unit, file);
}

// The file that declares what a function with debug information jumps to at its end.
std::string file_of_tail_callee(const Die& function) {
  for (Die call = function.child(); call; call = call.sibling()) {
    if (!call.flag(DW_AT_call_tail_call) && !call.flag(DW_AT_GNU_tail_call)) continue;
    const Die callee = call.reference(call.tag() == DW_TAG_call_site ? DW_AT_call_origin : DW_AT_abstract_origin);
    return path_in_unit(function.unit(), callee.file(DW_AT_decl_file));
  }
  return {};
}

// The function on the stack may be one that the declared one jumped to.
bool calls_library(const Address& caller, std::string_view callee, ModuleSymbols& module, const Ownership& ownership) {
  DebugInfo* info = module.debug_info();
  if (info == nullptr) return false;
  const auto call = module.binary() == nullptr ? std::nullopt : call_before(*module.binary(), caller.offset);
  const uint64_t target = call && call->source.kind == Operand::Kind::constant ? call->source.value : 0;
  const auto* symbol = target == 0 ? nullptr : module.symbol_table().covering(target);
  const Die jumper = symbol == nullptr ? Die() : info->function_at(target);
  const std::string name = symbol == nullptr ? std::string(callee) : demangle(symbol->name).text;
  const std::string file =
      jumper ? file_of_tail_callee(jumper) : declaring_file(info->unit_at(caller.offset - 1), name, *info);
  return !file.empty() && ownership.is_library_file(file);
}

}  // namespace

void mark_static_libraries(Profile& profile, ProfileModules& modules) {
  std::vector<bool> lacks_lines(profile.addresses.size());
  bool has_any = false;
  for (AddressId id = 1; id < profile.addresses.size(); ++id) {
    const Address& address = profile.addresses[id];
    if (profile.modules[address.module].symbols != Symbols::lines || address.frame_count != 1) continue;
    const Frame& frame = profile.frames[address.first_frame];
    lacks_lines[id] = frame.file == 0;
    has_any = has_any || (frame.file == 0 && (frame.flags & (kFrameIsStandard | kFrameIsStaticLibrary)) == 0);
  }
  if (!has_any) return;

  const Ownership ownership(profile);
  std::map<AddressId, bool> verdicts;  // By the caller.
  std::vector<bool> is_inside(profile.nodes.size());
  for (NodeId id = 1; id < profile.nodes.size(); ++id) {
    const Node& node = profile.nodes[id];
    if (!lacks_lines[node.address]) continue;
    const Address& address = profile.addresses[node.address];
    Frame& frame = profile.frames[address.first_frame];
    const AddressId caller_id = profile.nodes[node.parent].address;
    const Address& caller = profile.addresses[caller_id];
    is_inside[id] = is_inside[node.parent] || (frame.flags & kFrameIsStaticLibrary) != 0;
    if (!is_inside[id] && !lacks_lines[caller_id] && caller.module == address.module &&
        (frame.flags & kFrameIsStandard) == 0) {
      const auto [entry, is_new] = verdicts.try_emplace(caller_id);
      if (is_new && verdicts.size() <= kMostDeclarationSearches) {
        entry->second = calls_library(caller, profile.strings[frame.function], modules.of(caller.module), ownership);
      }
      is_inside[id] = entry->second;
    }
    if (is_inside[id]) frame.flags |= kFrameIsStaticLibrary;
  }
}

}  // namespace heapmon::symbols

#include "report/symbols/inference/merged_code.h"

#include <algorithm>
#include <vector>

#include "report/symbols/inference/dwarf_types.h"

namespace heapmon::symbols {
namespace {

// GCC lists its flags as the producer of each unit.
bool merges_without_a_sign(const Die& function, bool touches_memory) {
  const std::string_view linked = function.unit().text(DW_AT_producer);
  const auto has = [&](std::string_view flag) { return linked.find(flag) != std::string_view::npos; };
  if (!linked.starts_with("GNU ") || !has(" -O") || has(" -O0") || has(" -fno-ipa-icf")) return false;
  if (!touches_memory) return true;
  const std::string_view compiled = function.declaration().unit().text(DW_AT_producer);
  return linked.starts_with("GNU GIMPLE") && compiled.find(" -fno-strict-aliasing") != std::string_view::npos;
}

std::vector<uint64_t> argument_sizes(const Die& instance) {
  std::vector<uint64_t> sizes;
  for (Die child = instance.child(); child; child = child.sibling()) {
    if (child.tag() == DW_TAG_template_type_parameter) sizes.push_back(size_of(child.type()));
  }
  return sizes;
}

// A class that is only declared has no size.
bool may_be_equal(uint64_t size, uint64_t other) { return size == other || size == 0 || other == 0; }

// `path` has the namespaces that are still to be entered, the outermost last.
bool has_twin_in(const Die& scope, std::span<const std::string_view> path, const Die& instance, DieTree& tree) {
  const std::string_view name = instance.name();
  const std::string_view stem = name.substr(0, name.find('<') + 1);
  return std::ranges::any_of(tree.children(scope), [&](const Die& child) {
    if (!path.empty()) {
      return child.tag() == DW_TAG_namespace && child.name() == path.back() &&
             has_twin_in(child, path.first(path.size() - 1), instance, tree);
    }
    return child.tag() == instance.tag() && !stem.empty() && child.name().starts_with(stem) && child.name() != name &&
           std::ranges::equal(argument_sizes(child), argument_sizes(instance), may_be_equal);
  });
}

}  // namespace

bool MergedCode::may_stand_for_another(const Die& function, const Die& caller, bool touches_memory, DebugInfo& info) {
  if (!function || !merges_without_a_sign(function, touches_memory)) return false;
  DieTree& tree = info.tree();
  Die instance = function.declaration();
  for (Die owner = tree.parent(instance); owner.is_class(); owner = tree.parent(owner)) instance = owner;
  const Die unit = (caller ? caller : function).declaration().unit();
  const auto [entry, is_new] = has_twin_.try_emplace({instance.key(), unit.key()});
  if (!is_new) return entry->second;
  std::vector<std::string_view> path;
  for (Die scope = tree.parent(instance); scope.tag() == DW_TAG_namespace && path.size() < kDeepestNesting;
       scope = tree.parent(scope)) {
    path.push_back(scope.name());
  }
  return entry->second = has_twin_in(unit, path, instance, tree);
}

}  // namespace heapmon::symbols

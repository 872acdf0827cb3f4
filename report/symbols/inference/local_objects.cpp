#include "report/symbols/inference/local_objects.h"

#include <algorithm>
#include <utility>

#include "report/symbols/inference/dwarf_types.h"
#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

bool is_constant(Die type) {
  for (int step = 0; step < kDeepestNesting && type.tag() == DW_TAG_typedef; ++step) type = type.type();
  return type.tag() == DW_TAG_const_type;
}

// As itself, or as a member: a lambda's capture is one.
bool is_or_holds(const Die& variable_type, std::string_view name) {
  const Die type = bare(variable_type);
  if (!type.is_class()) return false;
  for (Die part = type.child(); part; part = part.sibling()) {
    if (part.tag() == DW_TAG_member && bare(part.type()).name().starts_with(name)) return true;
  }
  return type.name().starts_with(name);
}

bool is_range_of_loop(const Die& variable) {
  return variable.flag(DW_AT_artificial) && starts_with_any(variable.name(), {"__for_range", "__range"});
}

// A loop's variable is the first that is named in the scope of its hidden range, or else in the scope within that.
bool has_changeable(const Die& scope, uint32_t line, std::string_view type, bool awaits_loop_variable, int depth) {
  if (depth > kDeepestNesting) return false;
  for (Die child = scope.child(); child; child = child.sibling()) awaits_loop_variable |= is_range_of_loop(child);
  for (Die child = scope.child(); child; child = child.sibling()) {
    if (child.tag() != DW_TAG_variable || child.flag(DW_AT_artificial)) continue;
    if (std::exchange(awaits_loop_variable, false)) continue;
    if (child.number(DW_AT_decl_line) == line && !is_constant(child.type()) && is_or_holds(child.type(), type))
      return true;
  }
  for (Die child = scope.child(); child; child = child.sibling()) {
    if (child.tag() == DW_TAG_lexical_block && has_changeable(child, line, type, awaits_loop_variable, depth + 1))
      return true;
  }
  return false;
}

bool lives_in_frame(const Die& variable) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_attr(variable.raw(), DW_AT_location, &attribute) == nullptr) return false;
  // A list of places, which this does not read, is never a static variable's.
  if (dwarf_getlocation(&attribute, &operations, &count) != 0) return true;
  return count != 0 &&
         (operations->atom == DW_OP_fbreg || (operations->atom >= DW_OP_breg0 && operations->atom <= DW_OP_breg31));
}

uint32_t latest_stream(const Die& scope, uint64_t address, uint32_t line, int depth) {
  uint32_t latest = 0;
  for (Die child = scope.child(); child && depth < kDeepestNesting; child = child.sibling()) {
    if (child.tag() == DW_TAG_lexical_block && dwarf_haspc(child.raw(), address) == 1)
      latest = std::max(latest, latest_stream(child, address, line, depth + 1));
    if (child.tag() != DW_TAG_variable) continue;
    const auto declared = static_cast<uint32_t>(child.number(DW_AT_decl_line).value_or(0));
    const bool is_stream = starts_with_any(bare(child.type()).name(),
                                           {"basic_ostringstream<", "basic_istringstream<", "basic_stringstream<"});
    if (is_stream && declared <= line && lives_in_frame(child)) latest = std::max(latest, declared);
  }
  return latest;
}

}  // namespace

bool declares_changeable(const Die& function, uint32_t line, std::string_view type) {
  // An inlined call leaves out the variables that were optimised away.
  const Die origin = function.reference(DW_AT_abstract_origin);
  return has_changeable(origin ? origin : function, line, type, false, 0);
}

uint32_t line_of_string_stream(const Die& function, uint64_t address, uint32_t line) {
  return latest_stream(function, address, line, 0);
}

}  // namespace heapmon::symbols

#include "report/symbols/inference/dwarf_types.h"

#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

// A corrupt file can make a type contain itself, many times over.
constexpr int kMostSteps = 512;

bool is_qualifier(int tag) {
  return tag == DW_TAG_const_type || tag == DW_TAG_volatile_type || tag == DW_TAG_restrict_type ||
         tag == DW_TAG_atomic_type;
}

bool is_pointer(const Die& bare_type) {
  const int tag = bare_type.tag();
  return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

// Where a data member or base starts. Static members, bit fields and virtual bases have no such place.
std::optional<uint64_t> offset_of(const Die& part) {
  if (part.tag() != DW_TAG_member && part.tag() != DW_TAG_inheritance) return std::nullopt;
  return part.number(DW_AT_data_member_location);
}

// Each unit has its own copy of a type.
bool is_same(const Die& left, const Die& right) {
  if (left == right) return true;
  if (left.is_class() ? !right.is_class() : left.tag() != right.tag()) return false;
  if (is_pointer(left)) return bare(left.type()).name() == bare(right.type()).name();
  const uint64_t size = size_of(left);
  if (left.name().empty())
    return size == size_of(right) && left.number(DW_AT_decl_line) == right.number(DW_AT_decl_line);
  return left.name() == right.name() && (size == size_of(right) || size == 0 || size_of(right) == 0);
}

// Whether `holds` for the type or for any part that starts where it does.
template <typename Holds>
bool any_leading_part(const Die& type, const Holds& holds, int& steps) {
  if (!type || ++steps > kMostSteps) return false;
  if (holds(type)) return true;
  if (type.tag() == DW_TAG_array_type) return any_leading_part(bare(type.type()), holds, steps);
  const bool is_union = type.tag() == DW_TAG_union_type;
  for (Die part = type.is_class() ? type.child() : Die(); part; part = part.sibling()) {
    const bool leads = offset_of(part) == 0 || (is_union && part.tag() == DW_TAG_member);
    if (leads && any_leading_part(bare(part.type()), holds, steps)) return true;
  }
  return false;
}

Slot find_pointer(const Die& type, uint64_t offset, int& steps) {
  if (!type || ++steps > kMostSteps) return {};
  if (is_pointer(type)) return {offset == 0 ? type : Die()};
  if (type.tag() == DW_TAG_array_type) {
    const uint64_t stride = size_of(type.type());
    Slot slot = stride == 0 ? Slot{} : find_pointer(bare(type.type()), offset % stride, steps);
    slot.is_first_element = slot.is_first_element || offset < stride;
    return slot;
  }
  if (!type.is_class() || type.tag() == DW_TAG_union_type) return {};
  for (Die part = type.child(); part; part = part.sibling()) {
    const auto start = offset_of(part);
    const uint64_t size = start ? size_of(part.type()) : 0;
    if (!start || *start > offset || (size != 0 && offset - *start >= size)) continue;
    if (const Slot slot = find_pointer(bare(part.type()), offset - *start, steps); slot.type) return slot;
  }
  return {};
}

std::string keyword_in_c(int tag) {
  if (tag == DW_TAG_union_type) return "union ";
  return tag == DW_TAG_enumeration_type ? "enum " : "struct ";
}

// In C++ a library's `value_type` or `pointer` says nothing, but a global typedef is the name that people use.
bool is_telling_typedef(const Die& type, DebugInfo& info) {
  return info.language_of(type) == Language::c || (bare(type).is_class() && bare(type).name().empty()) ||
         info.tree().parent(type) == type.unit();
}

std::string spell(const Die& type, DebugInfo& info, int depth) {
  if (!type) return "void";
  if (depth > kDeepestNesting) return {};
  if (const Die definition = type.reference(DW_AT_signature)) return spell(definition, info, depth + 1);
  const int tag = type.tag();
  if (is_qualifier(tag) || (tag == DW_TAG_typedef && !is_telling_typedef(type, info))) {
    return spell(type.type(), info, depth + 1);
  }
  if (tag == DW_TAG_pointer_type || tag == DW_TAG_array_type) {
    const std::string inner = spell(type.type(), info, depth + 1);
    return inner.empty() || tag == DW_TAG_array_type ? inner : inner + "*";
  }
  if (type.name().empty()) return {};
  if (tag == DW_TAG_base_type) return std::string(type.name());
  if (info.language_of(type) != Language::c) return info.tree().qualified_name(type);
  return (tag == DW_TAG_typedef ? "" : keyword_in_c(tag)).append(type.name());
}

Die find_class_in(const Die& scope, std::string_view name, DebugInfo& info, int depth) {
  if (depth > kDeepestNesting) return {};
  for (const Die& child : info.tree().children(scope)) {
    if (child.tag() != DW_TAG_namespace && !child.is_class()) continue;
    const std::string_view spelled = child.name();
    if (!name.starts_with(spelled.substr(0, spelled.find('<')))) continue;
    const std::string own = tidy_cpp_name(spelled);
    if (child.is_class() && own == name && size_of(child) != 0) return child;
    const bool is_anonymous = own.empty() && !child.is_class();
    if (!is_anonymous && !name.starts_with(own + "::")) continue;
    if (const Die found = find_class_in(child, name.substr(is_anonymous ? 0 : own.size() + 2), info, depth + 1))
      return found;
  }
  return {};
}

}  // namespace

Die bare(Die type) {
  for (int step = 0; step < kDeepestNesting; ++step) {
    if (is_qualifier(type.tag()) || type.tag() == DW_TAG_typedef) {
      type = type.type();
    } else {
      const Die definition = type.reference(DW_AT_signature);
      return definition ? definition : type;
    }
  }
  return {};
}

Die pointee(const Die& type) {
  const Die pointer = bare(type);
  return is_pointer(pointer) && bare(pointer.type()) ? pointer.type() : Die();
}

uint64_t size_of(const Die& type) {
  Dwarf_Word size = 0;
  const Die plain = bare(type);
  return plain && dwarf_aggregate_size(plain.raw(), &size) == 0 ? size : 0;
}

bool is_byte(const Die& type) { return !bare(type).is_class() && size_of(type) == 1; }

bool is_polymorphic(const Die& type) {
  // GCC and clang say which base holds the vtable pointer, and only declare a class whose vtable is elsewhere.
  return bare(type).reference(DW_AT_containing_type) || (bare(type).is_class() && size_of(type) == 0);
}

bool has_flexible_array(const Die& type) {
  Die last;
  for (Die part = bare(type).child(); part; part = part.sibling()) {
    if (offset_of(part)) last = bare(part.type());
  }
  // Older code declares one element.
  return last.tag() == DW_TAG_array_type && size_of(last) <= size_of(last.type());
}

bool is_blank(const Die& type) {
  const Die plain = bare(type);
  if (!plain.is_class() || size_of(plain) == 0) return false;
  bool is_aligned = plain.number(DW_AT_alignment).has_value();
  bool is_empty = true;
  for (Die part = plain.child(); part; part = part.sibling()) {
    if ((part.tag() != DW_TAG_member && part.tag() != DW_TAG_inheritance) || part.flag(DW_AT_external)) continue;
    const Die member = bare(part.type());
    if (member.tag() != DW_TAG_array_type || !is_byte(member.type())) return false;
    is_aligned = is_aligned || part.number(DW_AT_alignment).has_value();
    is_empty = false;
  }
  return is_empty || is_aligned;
}

bool begins_with(const Die& outer, const Die& inner) {
  int steps = 0;
  return any_leading_part(
      bare(outer), [&](const Die& part) { return is_same(part, bare(inner)); }, steps);
}

Slot pointer_at(const Die& type, uint64_t offset) {
  int steps = 0;
  return find_pointer(bare(type), offset, steps);
}

Die constructed_class(const Die& function) {
  const auto stem = [](std::string_view name) { return name.substr(0, name.find('<')); };
  // Clang marks `this` only in a function's definition.
  Die parameter = function.declaration().child();
  while (parameter && parameter.tag() != DW_TAG_formal_parameter) parameter = parameter.sibling();
  const Die type = parameter.flag(DW_AT_artificial) ? bare(pointee(parameter.type())) : Die();
  return type.is_class() && !type.name().empty() && stem(type.name()) == stem(function.name()) ? type : Die();
}

std::string type_name(const Die& type, DebugInfo& info) { return tidy_cpp_name(spell(type, info, 0)); }

Die find_class(const Die& unit, std::string_view name, DebugInfo& info) { return find_class_in(unit, name, info, 0); }

}  // namespace heapmon::symbols

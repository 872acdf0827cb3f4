#include "report/symbols/die.h"

#include <algorithm>

namespace heapmon::symbols {

bool Die::is_class() const {
  const int kind = tag();
  return kind == DW_TAG_structure_type || kind == DW_TAG_class_type || kind == DW_TAG_union_type;
}

Die Die::child() const {
  Dwarf_Die found;
  return *this && dwarf_child(&raw_, &found) == 0 ? Die(found) : Die();
}

Die Die::sibling() const {
  Dwarf_Die found;
  return *this && dwarf_siblingof(&raw_, &found) == 0 ? Die(found) : Die();
}

Die Die::unit() const {
  Dwarf_Die found;
  return dwarf_diecu(raw(), &found, nullptr, nullptr) != nullptr ? Die(found) : Die();
}

Die Die::declaration() const {
  Die die = *this;
  for (int step = 0; step < kDeepestNesting; ++step) {
    Dwarf_Attribute link;
    Dwarf_Die next;
    if (dwarf_attr(die.raw(), DW_AT_abstract_origin, &link) == nullptr &&
        dwarf_attr(die.raw(), DW_AT_specification, &link) == nullptr) {
      break;
    }
    if (dwarf_formref_die(&link, &next) == nullptr) break;
    die = Die(next);
  }
  return die;
}

std::string_view Die::text(unsigned attribute) const {
  Dwarf_Attribute found;
  const char* value = dwarf_formstring(dwarf_attr_integrate(raw(), attribute, &found));
  return value == nullptr ? "" : value;
}

std::optional<uint64_t> Die::number(unsigned attribute) const {
  Dwarf_Attribute found;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr_integrate(raw(), attribute, &found), &value) != 0) return std::nullopt;
  return value;
}

bool Die::flag(unsigned attribute) const {
  Dwarf_Attribute found;
  bool value = false;
  return dwarf_formflag(dwarf_attr_integrate(raw(), attribute, &found), &value) == 0 && value;
}

Die Die::reference(unsigned attribute) const {
  Dwarf_Attribute found;
  Dwarf_Die target;
  return dwarf_formref_die(dwarf_attr_integrate(raw(), attribute, &found), &target) != nullptr ? Die(target) : Die();
}

std::string_view Die::linkage_name() const {
  const std::string_view standard = text(DW_AT_linkage_name);
  return standard.empty() ? text(DW_AT_MIPS_linkage_name) : standard;
}

// Unlike dwarf_decl_file, this takes file 0, which in DWARF 5 is the unit's own.
const char* Die::file(unsigned attribute) const {
  Dwarf_Attribute found;
  Dwarf_Word index = 0;
  if (dwarf_formudata(dwarf_attr_integrate(raw(), attribute, &found), &index) != 0) return nullptr;
  Dwarf_Die unit;
  Dwarf_Half version = 0;
  Dwarf_Files* files = nullptr;
  if (dwarf_cu_die(found.cu, &unit, &version, nullptr, nullptr, nullptr, nullptr, nullptr) == nullptr ||
      (index == 0 && version < 5) || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) {
    return nullptr;
  }
  return dwarf_filesrc(files, index, nullptr, nullptr);
}

const std::vector<Die>& DieTree::children(const Die& parent) {
  const auto [entry, is_new] = children_.try_emplace(parent.key());
  if (is_new) {
    for (Die child = parent.child(); child; child = child.sibling()) entry->second.push_back(child);
  }
  return entry->second;
}

Die DieTree::parent(const Die& die) {
  Die above = die.unit();
  while (above) {
    const std::vector<Die>& below = children(above);
    const auto after = std::ranges::upper_bound(below, die.key(), std::less{}, &Die::key);
    if (after == below.begin()) return {};
    if (*(after - 1) == die) break;
    above = *(after - 1);
  }
  return above;
}

std::string DieTree::qualified_name(const Die& die, int depth) {
  const int tag = die.tag();
  if (!die || depth > kDeepestNesting || tag == DW_TAG_compile_unit || tag == DW_TAG_partial_unit ||
      tag == DW_TAG_type_unit) {
    return {};
  }
  std::string outer = qualified_name(parent(die.declaration()), depth + 1);
  std::string_view name = die.name();
  if (name.empty() && die.is_class()) {
    const auto is_call = [](const Die& member) { return member.name().starts_with("operator()"); };
    name = std::ranges::any_of(children(die), is_call) ? "{lambda}" : "{unnamed}";
  }
  if (name.empty()) return outer;
  return outer.empty() ? std::string(name) : outer.append("::").append(name);
}

}  // namespace heapmon::symbols

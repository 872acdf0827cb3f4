// A DWARF entry as a value, and the tree of them.
//
// A null Die answers every question with "nothing", so that a chain of references needs one check, at its end.
// The file may be corrupt: whatever follows references or nesting does so to a bounded depth.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace heapmon::symbols {

inline constexpr int kDeepestNesting = 256;

class Die {
 public:
  Die() = default;
  explicit Die(const Dwarf_Die& raw) : raw_(raw) {}

  explicit operator bool() const { return raw_.addr != nullptr; }
  bool operator==(const Die& other) const { return key() == other.key(); }
  [[nodiscard]] const void* key() const { return raw_.addr; }
  [[nodiscard]] Dwarf_Die* raw() const { return raw_.addr == nullptr ? nullptr : &raw_; }

  [[nodiscard]] int tag() const { return *this ? dwarf_tag(&raw_) : DW_TAG_invalid; }
  [[nodiscard]] bool is_class() const;  // Or a struct or union.
  [[nodiscard]] Die child() const;
  [[nodiscard]] Die sibling() const;
  [[nodiscard]] Die unit() const;
  [[nodiscard]] Die declaration() const;  // The end of its chain of origins and specifications.

  // These also look along that chain.
  [[nodiscard]] std::string_view text(unsigned attribute) const;
  [[nodiscard]] std::optional<uint64_t> number(unsigned attribute) const;
  [[nodiscard]] bool flag(unsigned attribute) const;
  [[nodiscard]] Die reference(unsigned attribute) const;
  [[nodiscard]] std::string_view name() const { return text(DW_AT_name); }
  [[nodiscard]] std::string_view linkage_name() const;
  [[nodiscard]] Die type() const { return reference(DW_AT_type); }
  [[nodiscard]] const char* file(unsigned attribute) const;  // As the line table has it; null if unknown.

  template <typename Visit>
  void for_each_range(Visit visit) const {
    Dwarf_Addr base = 0;
    Dwarf_Addr start = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(raw(), next, &base, &start, &end)) > 0;) {
      if (start < end) visit(start, end);
    }
  }

 private:
  mutable Dwarf_Die raw_{};  // libdw caches the abbreviation in it.
};

// Entries do not know their parents. This finds them from the top, and keeps each list of children that it reads.
class DieTree {
 public:
  const std::vector<Die>& children(const Die& parent);
  Die parent(const Die& die);

  // With its namespaces, classes and enclosing function, as the compiler spelled them.
  std::string qualified_name(const Die& die, int depth = 0);

 private:
  std::unordered_map<const void*, std::vector<Die>> children_;
};

}  // namespace heapmon::symbols

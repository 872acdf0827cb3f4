// Questions about the types that DWARF describes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "report/symbols/debug_info.h"

namespace heapmon::symbols {

Die bare(Die type);                 // Without typedefs and qualifiers.
Die pointee(const Die& type);       // Null for `void*` and for what is no pointer.
uint64_t size_of(const Die& type);  // 0 if it is only declared.

bool is_byte(const Die& type);
bool is_polymorphic(const Die& type);
bool has_flexible_array(const Die& type);

// A class that only reserves room: it is empty, or holds nothing but bytes and asks for an alignment.
bool is_blank(const Die& type);

// Whether `inner` is `outer`, or a base, member or element that starts at the same address.
bool begins_with(const Die& outer, const Die& inner);

struct Slot {
  Die type;                       // The pointer at that offset; null if there is none, or it lies in a union.
  bool is_first_element = false;  // Of an array on the way to it.
};
Slot pointer_at(const Die& type, uint64_t offset);

// The class that a function constructs; null if it is no constructor.
Die constructed_class(const Die& function);

// Empty if the type has no name that a person could look for.
std::string type_name(const Die& type, DebugInfo& info);

// A definition, by the name that type_name() gives it.
Die find_class(const Die& unit, std::string_view name, DebugInfo& info);

}  // namespace heapmon::symbols

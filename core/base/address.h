// The library does much of its arithmetic on addresses as integers. These convert both ways.
#pragma once

#include <cstdint>

namespace heapmon {

inline uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
inline uint8_t* code_at(uintptr_t address) { return reinterpret_cast<uint8_t*>(address); }

}  // namespace heapmon

// Evaluates the DWARF expressions that occur in unwind data: arithmetic on registers, constants and stack words.
#pragma once

#include <cstdint>
#include <optional>

#include "core/arch/registers.h"
#include "core/host/byte_reader.h"
#include "core/unwind/stack_memory.h"

namespace heapmon {

// DW_OP_*, as far as others need them.
inline constexpr uint8_t kOperationDereference = 0x06, kOperationRegisterPlus = 0x70;

// Starts with `initial` on the stack. Nothing for an operation that is unknown or cannot be done.
std::optional<uintptr_t> evaluate(ByteReader code, uintptr_t initial, const Registers& registers, StackMemory& memory);

}  // namespace heapmon

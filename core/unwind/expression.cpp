#include "core/unwind/expression.h"

#include <algorithm>
#include <array>

namespace heapmon {
namespace {

enum Operation : uint8_t {
  kUnsigned1 = 0x08,
  kSigned1 = 0x09,
  kUnsigned2 = 0x0a,
  kSigned2 = 0x0b,
  kUnsigned4 = 0x0c,
  kSigned4 = 0x0d,
  kUnsigned = 0x10,
  kSigned = 0x11,
  kDrop = 0x13,
  kAnd = 0x1a,
  kMinus = 0x1c,
  kTimes = 0x1e,
  kOr = 0x21,
  kPlus = 0x22,
  kPlusUnsigned = 0x23,
  kShiftLeft = 0x24,
  kShiftRight = 0x25,
  kAtLeast = 0x2a,
  kLiteral = 0x30,
};

std::optional<uintptr_t> read_operand(uint8_t operation, ByteReader& code, const Registers& registers) {
  if (operation >= kLiteral && operation < kLiteral + 32) return operation - kLiteral;
  if (operation >= kOperationRegisterPlus && operation < kOperationRegisterPlus + std::min<size_t>(kRegisters, 32)) {
    return registers[operation - kOperationRegisterPlus] + static_cast<uintptr_t>(code.signed_leb());
  }
  switch (operation) {
    case kUnsigned1:
      return code.fixed<uint8_t>();
    case kSigned1:
      return code.fixed<int8_t>();
    case kUnsigned2:
      return code.fixed<uint16_t>();
    case kSigned2:
      return code.fixed<int16_t>();
    case kUnsigned4:
      return code.fixed<uint32_t>();
    case kSigned4:
      return code.fixed<int32_t>();
    case kUnsigned:
      return code.unsigned_leb();
    case kSigned:
      return code.signed_leb();
    default:
      return std::nullopt;
  }
}

std::optional<uintptr_t> combine(uint8_t operation, uintptr_t left, uintptr_t right) {
  switch (operation) {
    case kDrop:
      return left;
    case kAnd:
      return left & right;
    case kMinus:
      return left - right;
    case kTimes:
      return left * right;
    case kOr:
      return left | right;
    case kPlus:
      return left + right;
    case kShiftLeft:
      return right < 64 ? left << right : 0;
    case kShiftRight:
      return right < 64 ? left >> right : 0;
    case kAtLeast:
      return static_cast<intptr_t>(left) >= static_cast<intptr_t>(right) ? 1 : 0;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<uintptr_t> evaluate(ByteReader code, uintptr_t initial, const Registers& registers, StackMemory& memory) {
  std::array<uintptr_t, 8> stack{initial};
  size_t top = 0;
  while (code.has_more()) {
    const auto operation = code.fixed<uint8_t>();
    if (operation == kOperationDereference) {
      if (!memory.read(0, stack[top], stack[top])) return std::nullopt;
    } else if (operation == kPlusUnsigned) {
      stack[top] += code.unsigned_leb();
    } else if (const auto operand = read_operand(operation, code, registers)) {
      if (++top == stack.size()) return std::nullopt;
      stack[top] = *operand;
    } else {
      const auto result = top != 0 ? combine(operation, stack[top - 1], stack[top]) : std::nullopt;
      if (!result) return std::nullopt;
      stack[--top] = *result;
    }
  }
  return code.has_failed() ? std::nullopt : std::optional(stack[top]);
}

}  // namespace heapmon

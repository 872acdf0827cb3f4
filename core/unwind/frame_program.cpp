#include "core/unwind/frame_program.h"

#include <algorithm>
#include <array>

namespace heapmon {
namespace {

using Kind = Recipe::Kind;

// DW_CFA_*. The last three carry an operand in their low six bits.
enum FrameOpcode : uint8_t {
  kNop = 0x00,
  kSetLocation = 0x01,
  kAdvance1 = 0x02,
  kAdvance2 = 0x03,
  kAdvance4 = 0x04,
  kOffsetExtended = 0x05,
  kRestoreExtended = 0x06,
  kUndefined = 0x07,
  kSameValue = 0x08,
  kRegister = 0x09,
  kRememberState = 0x0a,
  kRestoreState = 0x0b,
  kDefineBase = 0x0c,
  kDefineBaseRegister = 0x0d,
  kDefineBaseOffset = 0x0e,
  kDefineBaseExpression = 0x0f,
  kExpression = 0x10,
  kOffsetExtendedSigned = 0x11,
  kDefineBaseSigned = 0x12,
  kDefineBaseOffsetSigned = 0x13,
  kValueOffset = 0x14,
  kValueOffsetSigned = 0x15,
  kValueExpression = 0x16,
  kToggleSigningWithPc = 0x2c,
  kToggleSigning = 0x2d,
  kArgumentsSize = 0x2e,
  kAdvance = 0x40,
  kOffset = 0x80,
  kRestore = 0xc0,
};

class FrameProgram {
 public:
  FrameProgram(const FrameDialect& dialect, uintptr_t origin, AddressRange code, FrameRecipes& recipes)
      : dialect_(dialect), origin_(origin), location_(code.start), target_(code.end), recipes_(recipes) {}

  bool run(ByteReader reader) {
    reader_ = reader;
    while (reader_.has_more() && location_ <= target_) {
      const auto byte = reader_.fixed<uint8_t>();
      const auto instruction = static_cast<FrameOpcode>(byte >= kAdvance ? byte & 0xc0 : byte);
      if (!move(instruction, byte & 0x3f) && !define_base(instruction)) define_register(instruction, byte & 0x3f);
    }
    return !reader_.has_failed();
  }

  void keep_as_initial() { initial_ = recipes_; }

 private:
  int32_t narrow(uint64_t value) {
    if (static_cast<int64_t>(value) != static_cast<int32_t>(value)) reader_.fail();
    return static_cast<int32_t>(value);
  }
  int32_t unsigned_offset() { return narrow(reader_.unsigned_leb() * static_cast<uint64_t>(dialect_.data_unit)); }
  int32_t signed_offset() {
    return narrow(static_cast<uint64_t>(reader_.signed_leb()) * static_cast<uint64_t>(dialect_.data_unit));
  }
  uint8_t source() { return static_cast<uint8_t>(std::min<uint64_t>(reader_.unsigned_leb(), kRegisters)); }
  int32_t expression() {
    const int32_t distance = narrow(reader_.position() - origin_);
    reader_.take(reader_.unsigned_leb());
    return distance;
  }

  bool move(FrameOpcode instruction, uint8_t operand) {
    switch (instruction) {
      case kAdvance:
        location_ += operand * dialect_.code_unit;
        return true;
      case kAdvance1:
      case kAdvance2:
      case kAdvance4:
        location_ += dialect_.code_unit * (instruction == kAdvance1   ? reader_.fixed<uint8_t>()
                                           : instruction == kAdvance2 ? reader_.fixed<uint16_t>()
                                                                      : reader_.fixed<uint32_t>());
        return true;
      case kSetLocation:
        location_ = reader_.pointer(dialect_.pointer_encoding);
        return true;
      case kRememberState:
        if (remembered_count_ == remembered_.size()) return false;
        remembered_[remembered_count_++] = recipes_;
        return true;
      case kRestoreState:
        if (remembered_count_ == 0) return false;
        recipes_ = remembered_[--remembered_count_];
        return true;
      case kArgumentsSize:
        reader_.unsigned_leb();
        return true;
      case kToggleSigning:
      case kToggleSigningWithPc:
        return kHasLinkRegister;  // Every return address is stripped, whether it is signed or not.
      default:
        return instruction == kNop;
    }
  }

  bool define_base(FrameOpcode instruction) {
    Recipe& base = recipes_.base;
    switch (instruction) {
      case kDefineBase:
        base = {Kind::register_plus, source(), narrow(reader_.unsigned_leb())};
        return true;
      case kDefineBaseSigned:
        base = {Kind::register_plus, source(), signed_offset()};
        return true;
      case kDefineBaseRegister:
        // Hand-written code goes back from an expression this way, and means the offset from before it.
        base = {Kind::register_plus, source(), base.kind == Kind::expression ? offset_before_expression_ : base.value};
        return true;
      case kDefineBaseOffset:
      case kDefineBaseOffsetSigned:
        (base.kind == Kind::expression ? offset_before_expression_ : base.value) =
            instruction == kDefineBaseOffset ? narrow(reader_.unsigned_leb()) : signed_offset();
        return true;
      case kDefineBaseExpression:
        if (base.kind != Kind::expression) offset_before_expression_ = base.value;
        base = {Kind::expression, 0, expression()};
        return true;
      default:
        return false;
    }
  }

  void define_register(FrameOpcode instruction, uint8_t operand) {
    const uint8_t number = instruction >= kOffset ? operand : source();
    const Recipe recipe = read_recipe(instruction, number);
    if (number < kRegisters) recipes_.registers[number] = recipe;
  }

  Recipe read_recipe(FrameOpcode instruction, uint8_t number) {
    switch (instruction) {
      case kOffset:
      case kOffsetExtended:
        return {Kind::at_base_plus, 0, unsigned_offset()};
      case kOffsetExtendedSigned:
        return {Kind::at_base_plus, 0, signed_offset()};
      case kValueOffset:
        return {Kind::base_plus, 0, unsigned_offset()};
      case kValueOffsetSigned:
        return {Kind::base_plus, 0, signed_offset()};
      case kRestore:
      case kRestoreExtended:
        return number < kRegisters ? initial_.registers[number] : Recipe{};
      case kUndefined:
        return {Kind::undefined, 0, 0};
      case kRegister:
        return {Kind::register_plus, source(), 0};
      case kExpression:
        return {Kind::at_expression, 0, expression()};
      case kValueExpression:
        return {Kind::expression, 0, expression()};
      default:
        if (instruction != kSameValue) reader_.fail();
        return {};
    }
  }

  const FrameDialect& dialect_;
  uintptr_t origin_, location_, target_;
  FrameRecipes& recipes_;
  ByteReader reader_{{}, 0};
  FrameRecipes initial_{};
  // Compilers nest one deep, and this lives on the program's stack.
  std::array<FrameRecipes, 3> remembered_{};
  size_t remembered_count_ = 0;
  int32_t offset_before_expression_ = 0;
};

}  // namespace

bool run_frame_program(const FrameDialect& dialect, uintptr_t origin, ByteReader common, ByteReader own,
                       AddressRange code, FrameRecipes& recipes) {
  recipes = {};
  recipes.is_signal_frame = dialect.is_signal_frame;
  FrameProgram program(dialect, origin, code, recipes);
  if (!program.run(common)) return false;
  program.keep_as_initial();
  return program.run(own) && recipes.base.kind != Kind::unchanged;
}

}  // namespace heapmon

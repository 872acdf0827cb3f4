#include "core/unwind/rule.h"

#include <optional>

#include "core/arch/frame_guess.h"
#include "core/os/system.h"
#include "core/unwind/expression.h"
#include "core/unwind/full_step.h"

namespace heapmon {
namespace {

using Kind = Recipe::Kind;

// The offset, if the expression is "the register plus an offset" followed by no more than the given operation.
std::optional<int32_t> offset_from(size_t number, ByteReader code, std::optional<uint8_t> then) {
  if (code.fixed<uint8_t>() != kOperationRegisterPlus + number) return std::nullopt;
  const int64_t offset = code.signed_leb();
  if (then && code.fixed<uint8_t>() != *then) return std::nullopt;
  if (code.has_more() || code.has_failed() || offset != static_cast<int32_t>(offset)) return std::nullopt;
  return static_cast<int32_t>(offset);
}

// If the frame is the kernel's, in its usual form.
std::optional<Rule> signal_frame_rule(const UnwindTables& tables, const FrameRecipes& recipes) {
  if (!recipes.is_signal_frame) return std::nullopt;
  if (!kIsSignalReturnDescribed && recipes.registers[kProgramCounter].kind == Kind::at_base_plus) {
    return Rule{place_in_signal_frame(kStackPointer), 0, Rule::Kind::signal_frame, 0};
  }
  if (recipes.base.kind != Kind::expression) return std::nullopt;
  const auto offset = offset_from(kStackPointer, tables.expression(recipes.base.value), kOperationDereference);
  const auto is_saved_at = [&](size_t number, int32_t distance) {
    const Recipe& recipe = recipes.registers[number];
    return recipe.kind == Kind::at_expression &&
           offset_from(kStackPointer, tables.expression(recipe.value), {}) == *offset + distance;
  };
  if (!offset || !is_saved_at(kProgramCounter, kInterruptedPcOffset) ||
      !is_saved_at(kFramePointer, kInterruptedBpOffset)) {
    return std::nullopt;
  }
  return Rule{*offset, 0, Rule::Kind::signal_frame, 0};
}

Rule rule_of(const UnwindTables& tables, const FrameRecipes& recipes) {
  const Recipe& base = recipes.base;
  const Recipe& bp = recipes.registers[kFramePointer];
  const Recipe& return_address = recipes.registers[kReturnAddress];
  if (return_address.kind == Kind::undefined) return {0, 0, Rule::Kind::outermost, 0};

  if (const std::optional<Rule> rule = signal_frame_rule(tables, recipes)) return *rule;

  const Rule unusual{0, 0, Rule::Kind::unusual, 0};
  const bool is_leaf = kHasLinkRegister && return_address.kind == Kind::unchanged;
  const auto is_saved = [](const Recipe& recipe) { return recipe.kind == Kind::at_base_plus && recipe.value != 0; };
  if (recipes.is_signal_frame || recipes.registers[kStackPointer].kind != Kind::unchanged ||
      !(is_leaf || is_saved(return_address))) {
    return unusual;
  }
  if (base.kind == Kind::expression) {
    if (kHasLinkRegister || !FrameLayout::of(0, return_address.value, 0)) return unusual;
    const auto offset = offset_from(kFramePointer, tables.expression(base.value), kOperationDereference);
    const bool is_bp_at_bp =
        bp.kind == Kind::at_expression && offset_from(kFramePointer, tables.expression(bp.value), {}) == 0;
    return offset && is_bp_at_bp ? Rule{*offset, 0, Rule::Kind::through_bp, 0} : unusual;
  }
  if (base.source != kStackPointer && base.source != kFramePointer) return unusual;
  if (bp.kind != Kind::unchanged && !is_saved(bp)) return unusual;
  if (is_leaf && (base.source != kStackPointer || is_saved(bp))) return unusual;

  const auto layout = FrameLayout::of(base.value, return_address.value, bp.value);
  const Rule::Kind kind = base.source == kStackPointer ? Rule::Kind::from_sp : Rule::Kind::from_bp;
  return layout ? Rule{layout->offset, layout->bp_slot, is_leaf ? Rule::Kind::leaf : kind, 0} : unusual;
}

}  // namespace

Rule make_rule(const UnwindTables& tables, uintptr_t pc) {
  FrameRecipes recipes;
  return find_step_recipes(tables, pc, recipes) ? rule_of(tables, recipes) : kUnknownRule;
}

Rule guess_rule(AddressRange code, uintptr_t pc, uintptr_t lowest_start) {
  const std::optional<FrameGuess> guess = guess_frame({code.start, code.end, is_readable}, pc, lowest_start);
  FrameRecipes recipes;
  if (!guess || !recipes_of(guess, recipes)) return kUnknownRule;
  Rule rule = rule_of({}, recipes);
  if (rule.kind == Rule::Kind::unusual) return kUnknownRule;
  rule.kind = guess->is_from_frame_pointer ? Rule::Kind::guessed_from_bp : Rule::Kind::guessed_from_sp;
  return rule;
}

}  // namespace heapmon

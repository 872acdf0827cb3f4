#include "report/symbols/inference/typed_state.h"

#include <utility>

#include "report/symbols/inference/dwarf_types.h"

namespace heapmon::symbols {
namespace {

constexpr int kLongestPath = 6;   // a->b->c...
constexpr int kMostPlaces = 256;  // Tried for one instruction.

Die kept_in(const Variable& variable, uint64_t distance, bool is_indexed) {
  if (distance >= (variable.piece_size != 0 ? variable.piece_size : size_of(variable.die.type()))) return {};
  const Slot slot = pointer_at(variable.die.type(), variable.piece_start + distance);
  // For `list[i - 1]` the address points into whatever lies before the list.
  return !is_indexed || slot.is_first_element ? slot.type : Die();
}

// The pointer kept `distance` bytes after where a pointer of this type points.
Die kept_behind(const Die& pointer_type, int64_t distance) {
  const Die target = pointee(pointer_type);
  if (!bare(target).is_class()) return distance % kPointerSize == 0 ? pointer_at(target, 0).type : Die();
  return distance < 0 ? Die() : pointer_at(target, distance).type;
}

}  // namespace

TypedState::TypedState(Variables& variables, std::vector<Die> functions, uint64_t address, const Machine& machine,
                       const MachineState& state)
    : variables_(variables), functions_(std::move(functions)), address_(address), machine_(machine), state_(state) {
  std::vector<const Variable*> live;
  for (const Die& function : functions_) {
    live.clear();
    variables.of_function(function).add_values_at(address, live);
    for (const Variable* variable : live) {
      if (const auto base = value_of_base(variable->base))
        placed_.push_back({variable, function, base->plus(variable->offset)});
    }
  }
}

std::optional<Value> TypedState::value_of_base(int base) {
  if (base >= 0) return state_.registers[base];
  if (base != Variable::kFrameBase) return Value{kModule};
  if (!std::exchange(knows_frame_base_, true)) frame_base_ = variables_.frame_base(functions_[0], address_, state_);
  return frame_base_;
}

Die TypedState::pointer_kept_at(const Value& address, int depth) {
  if (depth > kLongestPath || address.symbol == kZero || ++steps_ > kMostPlaces) return {};
  const Die in_variable = kept_in_variable(address);
  return in_variable || address.symbol == kModule ? in_variable : kept_behind_pointer(address, depth);
}

Die TypedState::kept_in_set(const VariableSet& set, int base, const Value& address) {
  const std::optional<Value> start = value_of_base(base);
  if (!start || start->symbol != address.symbol || start->is_indexed) return {};
  const int64_t offset = wrapping_difference(address.offset, start->offset);
  for (const Variable* variable : set.in_memory_at(address_, base, offset)) {
    if (const Die type = kept_in(*variable, wrapping_difference(offset, variable->offset), address.is_indexed))
      return type;
  }
  return {};
}

Die TypedState::kept_in_variable(const Value& address) {
  for (const Die& function : functions_) {
    const VariableSet& set = variables_.of_function(function);
    for (const int base : set.bases()) {
      if (const Die type = kept_in_set(set, base, address)) return type;
    }
  }
  if (address.symbol != kModule) return {};
  return kept_in_set(variables_.globals(functions_[0].unit()), Variable::kAbsolute, address);
}

Die TypedState::kept_behind_pointer(const Value& address, int depth) {
  for (const auto& [variable, function, value] : placed_) {
    if (value.symbol != address.symbol) continue;
    const Die pointer = pointer_at(variable->die.type(), variable->piece_start).type;
    if (const Die type = kept_behind(pointer, wrapping_difference(address.offset, value.offset))) return type;
  }
  for (const auto& [place, value] : state_.memory) {
    if (value.symbol != address.symbol || place.symbol == address.symbol) continue;
    const Die pointer = pointer_kept_at(place, depth + 2);
    if (const Die type = kept_behind(pointer, wrapping_difference(address.offset, value.offset))) return type;
  }
  const Machine::Origin& origin = machine_.origin_of(address.symbol);
  if (origin.loaded_from) return kept_behind(pointer_kept_at(*origin.loaded_from, depth + 1), address.offset);
  if (!origin.sum_of) return {};
  const auto through = [&](const Value& part) {
    return pointer_kept_at({part.symbol, part.plus(address.offset).offset, true}, depth + 1);
  };
  const Die type = through(origin.sum_of->first);
  return type ? type : through(origin.sum_of->second);
}

}  // namespace heapmon::symbols

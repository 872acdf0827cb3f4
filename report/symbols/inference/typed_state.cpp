#include "report/symbols/inference/typed_state.h"

#include "report/symbols/inference/dwarf_types.h"

namespace heapmon::symbols {
namespace {

constexpr int kLongestPath = 6;  // a->b->c...

Die kept_in(const Variable& variable, const Value& place, const Value& address) {
  if (!variable.is_in_memory || place.symbol != address.symbol || place.is_indexed || address.offset < place.offset)
    return {};
  const auto distance = static_cast<uint64_t>(wrapping_difference(address.offset, place.offset));
  if (distance >= (variable.piece_size != 0 ? variable.piece_size : size_of(variable.die.type()))) return {};
  const Slot slot = pointer_at(variable.die.type(), variable.piece_start + distance);
  // For `list[i - 1]` the address points into whatever lies before the list.
  return !address.is_indexed || slot.is_first_element ? slot.type : Die();
}

// The pointer kept `distance` bytes after where a pointer of this type points.
Die kept_behind(const Die& pointer_type, int64_t distance) {
  const Die target = pointee(pointer_type);
  if (!bare(target).is_class()) return distance % kPointerSize == 0 ? pointer_at(target, 0).type : Die();
  return distance < 0 ? Die() : pointer_at(target, distance).type;
}

}  // namespace

TypedState::TypedState(Variables& variables, const std::vector<Die>& functions, uint64_t address,
                       const Machine& machine, const MachineState& state)
    : variables_(variables), unit_(functions[0].unit()), machine_(machine), state_(state) {
  std::optional<std::optional<Value>> frame_base;
  for (const Die& function : functions) {
    for (const Variable& variable : variables.of_function(function)) {
      if (!variable.is_live_at(address)) continue;
      if (variable.base == Variable::kFrameBase && !frame_base)
        frame_base = variables.frame_base(functions[0], address, state);
      std::optional<Value> base = Value{kModule};
      if (variable.base == Variable::kFrameBase) base = *frame_base;
      if (variable.base >= 0) base = state.registers[variable.base];
      if (base) placed_.push_back({&variable, function, base->plus(variable.offset)});
    }
  }
}

Die TypedState::pointer_kept_at(const Value& address, int depth) {
  if (depth > kLongestPath || address.symbol == kZero) return {};
  const Die in_variable = kept_in_variable(address);
  return in_variable || address.symbol == kModule ? in_variable : kept_behind_pointer(address, depth);
}

Die TypedState::kept_in_variable(const Value& address) {
  for (const Placed& placed : placed_) {
    if (const Die type = kept_in(*placed.variable, placed.place, address)) return type;
  }
  if (address.symbol != kModule) return {};
  for (const Variable& global : variables_.globals(unit_)) {
    if (const Die type = kept_in(global, {kModule, global.offset}, address)) return type;
  }
  return {};
}

Die TypedState::kept_behind_pointer(const Value& address, int depth) {
  for (const auto& [variable, function, place] : placed_) {
    const std::optional<Value> value = variable->is_in_memory ? state_.contents(place) : place;
    if (!value || value->symbol != address.symbol) continue;
    const Die pointer = pointer_at(variable->die.type(), variable->piece_start).type;
    if (const Die type = kept_behind(pointer, wrapping_difference(address.offset, value->offset))) return type;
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

#include "report/symbols/inference/variables.h"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace heapmon::symbols {
namespace {

using Expression = std::span<Dwarf_Op>;

bool is_among_registers(unsigned atom, unsigned first) { return atom >= first && atom < first + kRegisters; }

// Fills in the place, if the expression is one of those understood.
bool read_place(Expression expression, Dwarf_Attribute* attribute, Variable& variable) {
  const bool is_value = !expression.empty() && expression.back().atom == DW_OP_stack_value;
  if (expression.size() != (is_value ? 2 : 1)) return false;
  const Dwarf_Op& operation = expression[0];
  variable.is_in_memory = !is_value;
  variable.offset = static_cast<int64_t>(operation.number);
  if (is_among_registers(operation.atom, DW_OP_reg0)) {
    variable.base = operation.atom - DW_OP_reg0;
    variable.offset = 0;
    variable.is_in_memory = false;
  } else if (is_among_registers(operation.atom, DW_OP_breg0)) {
    variable.base = operation.atom - DW_OP_breg0;
  } else if (operation.atom == DW_OP_fbreg) {
    variable.base = Variable::kFrameBase;
  } else if (operation.atom == DW_OP_addr) {
    variable.base = Variable::kAbsolute;
  } else {
    Dwarf_Attribute indirect;
    Dwarf_Addr address = 0;
    if ((operation.atom != DW_OP_addrx && operation.atom != DW_OP_GNU_addr_index) ||
        dwarf_getlocation_attr(attribute, &operation, &indirect) != 0 || dwarf_formaddr(&indirect, &address) != 0) {
      return false;
    }
    variable.base = Variable::kAbsolute;
    variable.offset = static_cast<int64_t>(address);
  }
  return true;
}

void add_pieces(std::vector<Variable>& variables, Variable variable, Expression rest, Dwarf_Attribute* attribute) {
  while (!rest.empty()) {
    const size_t length = std::ranges::find(rest, DW_OP_piece, &Dwarf_Op::atom) - rest.begin();
    variable.piece_size = length < rest.size() ? rest[length].number : 0;
    if (read_place(rest.first(length), attribute, variable)) variables.push_back(variable);
    variable.piece_start += variable.piece_size;
    rest = rest.subspan(std::min(length + 1, rest.size()));
  }
}

void add_variable(std::vector<Variable>& variables, const Die& die, const Die& scope) {
  Dwarf_Attribute attribute;
  if (dwarf_attr(die.raw(), DW_AT_location, &attribute) == nullptr) return;
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  for (ptrdiff_t next = 0;
       (next = dwarf_getlocations(&attribute, next, &base, &start, &end, &operations, &count)) > 0;) {
    const bool is_everywhere = end == UINT64_MAX;
    add_pieces(variables, {die, is_everywhere ? scope : Die(), start, end}, {operations, count}, &attribute);
  }
}

std::pair<int, int64_t> place_of(const Variable& variable) { return {variable.base, variable.offset}; }

}  // namespace

bool Variable::is_live_at(uint64_t address) const {
  if (scope) return base == kAbsolute || dwarf_haspc(scope.raw(), address) == 1;
  // GCC gives an empty range to a variable that comes and goes between two instructions.
  return address == start || (address > start && address < end);
}

VariableSet::VariableSet(const std::vector<Variable>& variables) {
  for (Variable variable : variables) {
    const Die scope = variable.scope;
    if (variable.is_in_memory) {
      in_memory_.push_back(variable);
    } else if (!scope || variable.base == Variable::kAbsolute) {
      values_.push_back(variable);
    } else {
      variable.scope = Die();
      scope.for_each_range([&](uint64_t start, uint64_t end) {
        variable.start = start;
        variable.end = end;
        values_.push_back(variable);
      });
    }
  }
  std::ranges::stable_sort(in_memory_, {}, place_of);
  for (const Variable& variable : in_memory_) {
    if (bases_.empty() || bases_.back() != variable.base) bases_.push_back(variable.base);
  }
  std::ranges::stable_sort(values_, {}, &Variable::start);
  latest_ends_.resize(values_.size());
  note_latest_end(0, values_.size());
}

uint64_t VariableSet::note_latest_end(size_t first, size_t last) {
  if (first == last) return 0;
  const size_t middle = first + (last - first) / 2;
  return latest_ends_[middle] =
             std::max({values_[middle].end, note_latest_end(first, middle), note_latest_end(middle + 1, last)});
}

void VariableSet::add_values_at(uint64_t address, std::vector<const Variable*>& found) const {
  add_values_at(address, 0, values_.size(), found);
}

void VariableSet::add_values_at(uint64_t address, size_t first, size_t last,
                                std::vector<const Variable*>& found) const {
  const size_t middle = first + (last - first) / 2;
  if (first == last || latest_ends_[middle] < address) return;
  add_values_at(address, first, middle, found);
  if (values_[middle].start > address) return;
  if (values_[middle].is_live_at(address)) found.push_back(&values_[middle]);
  add_values_at(address, middle + 1, last, found);
}

std::vector<const Variable*> VariableSet::in_memory_at(uint64_t address, int base, int64_t offset) const {
  // Scopes that follow each other share their places, so some of the nearest may not be live.
  constexpr ptrdiff_t kMostTried = 1024;
  std::vector<const Variable*> found;
  const auto after = std::ranges::upper_bound(in_memory_, std::pair(base, offset), {}, place_of);
  for (auto each = after; each != in_memory_.begin() && after - each < kMostTried;) {
    --each;
    if (each->base != base || (!found.empty() && each->offset != found[0]->offset)) break;
    if (each->is_live_at(address)) found.insert(found.begin(), &*each);
  }
  return found;
}

Variables::Variables(DebugInfo& info, const ElfFile& binary)
    : info_(info), frame_rules_(dwarf_getcfi_elf(binary.elf())) {}

void Variables::add_scope(std::vector<Variable>& variables, const Die& scope, int depth) {
  if (depth > kDeepestNesting) return;
  for (const Die& child : info_.tree().children(scope)) {
    const int tag = child.tag();
    if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) add_variable(variables, child, scope);
    if (tag == DW_TAG_lexical_block || (tag == DW_TAG_namespace && child.name() != "std"))
      add_scope(variables, child, depth + 1);
  }
}

const VariableSet& Variables::of_function(const Die& function) {
  const auto [entry, is_new] = by_scope_.try_emplace(function.key());
  if (is_new) {
    std::vector<Variable> variables;
    add_scope(variables, function, 0);
    // Static variables are listed only there.
    add_scope(variables, function.reference(DW_AT_abstract_origin), 0);
    entry->second = VariableSet(variables);
  }
  return entry->second;
}

const VariableSet& Variables::globals(const Die& unit) { return of_function(unit); }

std::optional<Value> Variables::frame_base(const Die& function, uint64_t address, const MachineState& state) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(function.raw(), DW_AT_frame_base, &attribute), &operations, &count) != 0 ||
      count != 1) {
    return std::nullopt;
  }
  if (is_among_registers(operations->atom, DW_OP_reg0)) return state.registers[operations->atom - DW_OP_reg0];

  Dwarf_Frame* frame = nullptr;
  if (operations->atom != DW_OP_call_frame_cfa || dwarf_cfi_addrframe(frame_rules_.get(), address, &frame) != 0) {
    return std::nullopt;
  }
  std::optional<Value> base;
  if (dwarf_frame_cfa(frame, &operations, &count) == 0 && count == 1 && operations->atom == DW_OP_bregx &&
      operations->number < kRegisters) {
    base = state.registers[operations->number].plus(static_cast<int64_t>(operations->number2));
  }
  std::free(frame);
  return base;
}

}  // namespace heapmon::symbols

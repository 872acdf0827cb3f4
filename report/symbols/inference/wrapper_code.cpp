#include "report/symbols/inference/wrapper_code.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "report/symbols/symbol_table.h"
#include "report/symbols/wrappers.h"

namespace heapmon::symbols {
namespace {

constexpr uint64_t kLargestWrapper = 768;
constexpr int kDeepestWrapperChain = 4;

// A stripped module still has the sorted table of function starts that unwinders search.
CodeRange range_from_unwind_table(const ElfFile& file, uint64_t address) {
  struct Entry {
    int32_t start, rules;  // From the start of the section.
  };
  constexpr size_t kTableOffset = 12;
  constexpr std::array<uint8_t, 4> kUsualEncodings{1, 0x1b, 0x03, 0x3b};
  const auto section = std::ranges::find(file.sections(), ".eh_frame_hdr", &ElfFile::Section::name);
  if (section == file.sections().end()) return {};
  const uint64_t base = section->header.sh_addr;
  const std::span<const uint8_t> bytes = file.bytes_at(base);
  if (bytes.size() < kTableOffset || !std::ranges::equal(bytes.first(kUsualEncodings.size()), kUsualEncodings))
    return {};
  const auto start_of = [&](size_t index) {
    Entry entry{};
    std::memcpy(&entry, bytes.data() + kTableOffset + index * sizeof entry, sizeof entry);
    return base + entry.start;
  };
  const size_t count = (bytes.size() - kTableOffset) / sizeof(Entry);
  size_t after = 0;
  for (size_t end = count; after < end;) {
    const size_t middle = after + (end - after) / 2;
    start_of(middle) <= address ? after = middle + 1 : end = middle;
  }
  if (after == 0) return {};
  const uint64_t start = start_of(after - 1);
  const uint64_t section_end = start + file.bytes_at(start).size();
  return {start, after == count ? section_end : std::min(start_of(after), section_end)};
}

// The parameters that reach the callee's `sizes`, if its block is returned as a wrapper would return it.
ArgumentSet passed_sizes(const FlowCall& call, ArgumentSet sizes, bool is_untyped) {
  // A function that returns void* may keep the block, or hand it to its bookkeeping.
  if (call.is_filled || !(is_untyped ? call.is_returned || call.is_left_over : call.is_returned && !call.is_handed_on))
    return 0;
  // calloc(count, sizeof(Order)) makes orders.
  if (std::popcount(sizes) == 2 && (call.factors & sizes) != 0 && !is_untyped) return 0;
  ArgumentSet passed = 0;
  for (size_t index = 0; index < call.parameters.size(); ++index) {
    if ((sizes >> index & 1) != 0) passed |= call.parameters[index];
  }
  return passed;
}

bool goes_through_pointer(const Instruction& call, const Callees& callees) {
  return call.source.kind != Operand::Kind::constant && callees.of(call).symbol.empty();
}

}  // namespace

CodeRange WrapperCodeReader::range_of(uint64_t address) const {
  if (const auto* symbol = module_.symbol_table().covering(address))
    return {symbol->start, symbol->start + symbol->size};
  return range_from_unwind_table(*module_.binary(), address);
}

WrapperCodeReader::Function& WrapperCodeReader::function_at(CodeRange range, int depth) {
  const auto [entry, is_new] = functions_.try_emplace(range.start);
  Function& function = entry->second;
  if (!is_new || range.end - range.start > kLargestWrapper || reading_.instructions_left == 0) return function;
  function.flow = follow_values(range, module_, callees_);
  const size_t cost = function.flow ? function.flow->decoded_instructions : kLargestWrapper / 4;
  reading_.instructions_left -= std::min(reading_.instructions_left, cost);
  if (!function.flow || range.start == range.end) return function;
  function.code = {.is_read = true, .sizes = function.flow->bumped, .is_arena = function.flow->bumped != 0};
  for (const FlowCall& call : function.flow->calls) {
    if (passed_sizes(call, UINT8_MAX, false) == 0) continue;
    function.code.sizes |= passed_sizes(call, size_arguments_of(call.instruction, depth), false);
  }
  return function;
}

ArgumentSet WrapperCodeReader::size_arguments_of(const Instruction& call, int depth) {
  const Callee callee = callees_.of(call);
  if (const ArgumentSet sizes = size_arguments_of_entry(callee.symbol)) return sizes;
  const bool is_direct = call.source.kind == Operand::Kind::constant;
  const uint64_t target = callee.symbol.empty() && is_direct ? call.source.value : callee.address;
  if (target == 0) {
    const auto found = reading_.sizes_by_symbol.find(callee.symbol);
    return found == reading_.sizes_by_symbol.end() ? 0 : found->second;
  }
  const CodeRange range = range_of(target);
  if (range.start != target || (depth == kDeepestWrapperChain && !functions_.contains(target))) return 0;
  return function_at(range, depth + 1).code.sizes;
}

WrapperCode WrapperCodeReader::at(uint64_t address, ArgumentSet stack_sizes, bool is_untyped) {
  Function& function = function_at(range_of(address), 0);
  if (!function.flow) return function.code;
  // What was found further in on this stack may be new since the function was read.
  for (const FlowCall& call : function.flow->calls) {
    if (passed_sizes(call, UINT8_MAX, is_untyped) == 0) continue;
    const bool is_on_stack = call.instruction.address <= address && address < call.instruction.next;
    const bool needs_stack = is_on_stack && goes_through_pointer(call.instruction, callees_);
    function.code.sizes |=
        passed_sizes(call, needs_stack ? stack_sizes : size_arguments_of(call.instruction, 0), is_untyped);
  }
  if (const auto* symbol = module_.symbol_table().covering(address); symbol != nullptr && function.code.sizes != 0) {
    reading_.sizes_by_symbol[symbol->name] = function.code.sizes;
  }
  return function.code;
}

}  // namespace heapmon::symbols

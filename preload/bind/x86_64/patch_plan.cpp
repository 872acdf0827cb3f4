#include "preload/bind/patch.h"

#include <algorithm>
#include <cstring>

#include "core/arch/instructions.h"
#include "core/arch/resume.h"
#include "core/base/address.h"
#include "core/unwind/full_step.h"

namespace heapmon {
namespace {

using Flow = Instruction::Flow;

// A stub has the code that undoes, a far jump to the hook, and then the trampoline.
constexpr size_t kTrampolineAt = 48, kMostMovedBytes = 64;
static_assert(Undo::kMostBytes + kFarJumpBytes <= kTrampolineAt);
// A short jump from a moved instruction reaches no further into a function.
constexpr uintptr_t kFirstBytes = kMostMovedBytes + INT8_MAX;
// The processor fetches code in such blocks, and sees a store within one either whole or not at all.
constexpr uintptr_t kFetchBytes = 16;
// Half of what a jump reaches, which leaves the other half for the operands of moved instructions.
constexpr uintptr_t kNear = uintptr_t{1} << 30;

bool is_in_one_block(uintptr_t start, size_t bytes) { return start % kFetchBytes + bytes <= kFetchBytes; }

// Calls `note(target)` for wherever the function may jump among its first bytes, and for much else.
template <class Note>
void for_each_target(AddressRange function, Note note) {
  for_each_possible_branch({code_at(function.start), code_at(function.end)}, function.start,
                           [&](uintptr_t, uintptr_t target) { note(target); });
  // Past an instruction that is not understood, any byte may begin a short jump.
  bool is_in_step = true;
  for (uintptr_t at = function.start;
       at + kShortJumpBytes <= std::min(function.end, function.start + kFirstBytes - INT8_MIN);) {
    const std::optional<Instruction> next = decode_instruction(code_at(at));
    is_in_step &= next.has_value();
    if (next && (next->flow == Flow::branch || next->flow == Flow::jump)) note(at + next->length + next->distance);
    at += is_in_step ? next->length : 1;
  }
}

// A bit for each byte that may be moved, if a jump may lead to it.
uint64_t jump_targets_in(PatchSite site) {
  uint64_t targets = site.distant_targets;
  for_each_target(site.function, [&](uintptr_t target) {
    if (target - site.function.start < kMostMovedBytes) targets |= uint64_t{1} << (target - site.function.start);
  });
  return targets & ~uint64_t{1};
}

// A debugger's breakpoint is not to be moved, and a shadow stack would not know of a moved call.
std::optional<Instruction> movable_at(uintptr_t address) {
  const std::optional<Instruction> found = decode_instruction(code_at(address));
  if (!found || *code_at(address) == 0xcc) return std::nullopt;
  return found->flow != Flow::call || (found->opcode == kCallOpcode && !are_returns_checked()) ? found : std::nullopt;
}

// A no-op that aligns a jump's target never runs if it follows another jump. Returns the first that is long enough to
// become a jump itself, or 0.
uintptr_t dead_padding_in(AddressRange function) {
  bool is_reached = true;
  for (uintptr_t at = function.start; function.contains(at) && at - function.start < kFirstBytes;) {
    const std::optional<Instruction> next = decode_instruction(code_at(at));
    if (!next) break;
    if (!is_reached && next->flow == Flow::padding && next->length >= kJumpBytes) {
      for_each_target(function, [&](uintptr_t target) { is_reached |= target == at; });
      if (!is_reached) return at;
    }
    is_reached = next->goes_on();
    at += next->length;
  }
  return 0;
}

// How many bytes of whole instructions may be changed at the start. It looks no further than a jump needs.
size_t room_at_start(AddressRange function, uint64_t targets) {
  size_t room = 0;
  bool is_running = true;
  while (room < kJumpBytes) {
    const uintptr_t at = function.start + room;
    const std::optional<Instruction> next = function.contains(at) ? movable_at(at) : decode_instruction(code_at(at));
    const bool is_padding = next && !is_running && next->flow == Flow::padding && at % kFetchBytes != 0;
    if (function.contains(at) ? !next || !is_running || (targets >> room & 1) != 0 : !is_padding) break;
    is_running = is_running && next->goes_on();
    room += next->length;
  }
  return room;
}

// The first instruction that `suits(start, length)`, if all before it can be undone. Empty if there is none.
template <class Suits>
AddressRange find_instruction(AddressRange function, uint64_t targets, Undo& undo, Suits suits) {
  undo = {};
  for (uintptr_t at = function.start;
       function.contains(at) && at - function.start + kLongestInstruction <= kMostMovedBytes;) {
    const std::optional<Instruction> next = movable_at(at);
    if (!next || (targets >> (at - function.start) & 1) != 0) break;
    if (suits(at, next->length)) return {at, at + next->length};
    if (!undo.add(code_at(at), *next)) break;
    at += next->length;
  }
  return {};
}

CodeChange jump_from(uint8_t* place, uintptr_t target) {
  CodeChange change{place, kJumpBytes, {kJumpOpcode}};
  const auto distance = static_cast<int32_t>(target - (address_of(place) + kJumpBytes));
  std::memcpy(&change.bytes[1], &distance, sizeof distance);
  return change;
}

bool is_described(uintptr_t address) {
  FrameRecipes recipes;
  return find_recipes(find_unwind_tables(address), address, recipes);
}

// Where the padding that starts at the end of a function ends; `start` if there is none.
uintptr_t end_of_padding(uintptr_t start) {
  uintptr_t end = start;
  while (end - start < 64 && !is_described(end)) {
    const std::optional<Instruction> next = decode_instruction(code_at(end));
    if (!next || next->flow != Flow::padding) return start;
    end += next->length;
  }
  return is_described(end) ? end : start;
}

}  // namespace

// Room for a jump, which a short jump that ends at `address` can reach. 0 if there is none.
uintptr_t PatchPlanner::take_padding_near(uintptr_t address) {
  for (uintptr_t start = address + INT8_MIN; start <= address + INT8_MAX && landing_count_ < landings_.size();
       ++start) {
    if (is_described(start) || !is_described(start - 1)) continue;
    for (uintptr_t at = start; at + kJumpBytes <= end_of_padding(start) && at <= address + INT8_MAX; at += kJumpBytes) {
      if (std::ranges::count(landings_, at) == 0) return landings_[landing_count_++] = at;
    }
  }
  return 0;
}

bool PatchPlanner::plan(Patch& patch, PatchSite site, void* hook) {
  const uintptr_t start = site.function.start;
  uint8_t* stub = stub_near(start, kNear);
  if (stub == nullptr) return false;
  const uint64_t targets = jump_targets_in(site);
  uintptr_t landing = 0;
  const auto takes_jump = [](uintptr_t at, size_t length) {
    return length >= kJumpBytes && is_in_one_block(at, kJumpBytes);
  };
  const auto takes_short_jump = [&](uintptr_t at, size_t length) {
    if (length < kShortJumpBytes || !is_in_one_block(at, kShortJumpBytes)) return false;
    landing = take_padding_near(at + kShortJumpBytes);
    if (const uintptr_t dead = dead_padding_in(site.function);
        landing == 0 && dead - (at + kShortJumpBytes) <= INT8_MAX)
      landing = dead;
    return landing != 0;
  };
  Undo undo;
  // A thread is as good as a jump to every instruction.
  const size_t room = room_at_start(site.function, has_threads_ ? ~uint64_t{1} : targets);
  AddressRange changed{start, start + room};
  if (has_threads_ ? !takes_jump(start, room) : room < kJumpBytes)
    changed = find_instruction(site.function, targets, undo, takes_jump);
  if (changed.end == 0) changed = find_instruction(site.function, targets, undo, takes_short_jump);
  if (changed.end == 0 ||
      !move_instructions({code_at(start), code_at(changed.end)}, {stub + kTrampolineAt, stub + kStubBytes}))
    return false;
  write_far_jump(std::ranges::copy(undo.code(), stub).out, address_of(hook));

  Patch planned{.trampoline = stub + kTrampolineAt,
                .landing = {},
                .entry = jump_from(code_at(changed.start), address_of(stub)),
                .original = {}};
  if (landing != 0) {
    planned.landing = jump_from(code_at(landing), address_of(stub));
    planned.entry = {code_at(changed.start),
                     kShortJumpBytes,
                     {kShortJumpOpcode, static_cast<uint8_t>(landing - changed.start - kShortJumpBytes)}};
  }
  planned.original = planned.entry;
  std::copy_n(planned.entry.place, planned.entry.size, planned.original.bytes.begin());
  patch = planned;
  return true;
}

// A change that spans two blocks is made only while there is one thread.
void store_at_once(const CodeChange& change) {
  const uintptr_t start = address_of(change.place);
  const uintptr_t last_word = start / kFetchBytes * kFetchBytes + kFetchBytes - sizeof(uint64_t);
  uint8_t* const place = is_in_one_block(start, change.size) ? code_at(std::min(start, last_word)) : change.place;
  uint64_t word = 0;
  std::memcpy(&word, place, sizeof word);
  std::memcpy(reinterpret_cast<uint8_t*>(&word) + (change.place - place), change.bytes.data(), change.size);
  asm volatile("movq %1, (%0)" : : "r"(place), "r"(word) : "memory");
}

int guard_of_code(const LoadedObject& /*module*/) { return 0; }

}  // namespace heapmon

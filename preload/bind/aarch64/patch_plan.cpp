// Every instruction is as long as a jump, so a patch changes one, and it does not matter whether other threads run.
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "core/arch/instructions.h"
#include "core/arch/resume.h"
#include "core/base/atomic.h"
#include "preload/bind/patch.h"

namespace heapmon {
namespace {

using aarch64::kInstructionBytes;

// What is left over is for the stub's own length, and for the target of a moved branch.
constexpr uintptr_t kNear = aarch64::kJumpReach - (2 << 20);

uint32_t instruction_at(uintptr_t address) { return *reinterpret_cast<const uint32_t*>(address); }

// The processor fetches instructions through a cache of its own, which stores do not reach.
void show_to_processor(uint8_t* code, size_t bytes) {
  __builtin___clear_cache(reinterpret_cast<char*>(code), reinterpret_cast<char*>(code + bytes));
}

CodeChange change_to(uint32_t instruction, uintptr_t address) {
  CodeChange change{reinterpret_cast<uint8_t*>(address), sizeof instruction, {}};
  std::memcpy(change.bytes.data(), &instruction, sizeof instruction);
  return change;
}

}  // namespace

bool PatchPlanner::plan(Patch& patch, PatchSite site, void* hook) {
  static_assert(aarch64::Code::kMostWords * kInstructionBytes <= kStubBytes);
  const uintptr_t start = site.function.start;
  const std::optional<uint32_t> undo = aarch64::undo_of_landing(instruction_at(start));
  const uintptr_t changed = undo ? start + kInstructionBytes : start;
  // A jump to the function's start is as good as a call. One to its second instruction is not.
  bool is_jumped_to = (site.distant_targets >> kInstructionBytes & 1) != 0;
  for_each_possible_jump(start, site.function.end, [&](uintptr_t target) { is_jumped_to |= target == changed; });
  const uint32_t moved = instruction_at(changed);
  if (!site.function.contains(changed) || (undo && is_jumped_to) || (aarch64::is_call(moved) && are_returns_checked()))
    return false;
  uint8_t* stub = stub_near(start, kNear);
  if (stub == nullptr) return false;

  aarch64::Code code(reinterpret_cast<uintptr_t>(stub));
  const std::optional<uint32_t> jump = aarch64::jump_to(code.end(), changed);
  if (undo) code.add(*undo);
  code.add_far_jump(reinterpret_cast<uintptr_t>(hook));
  const uintptr_t trampoline = code.end();
  if (undo) code.add(instruction_at(start));
  if (!jump || !code.add_moved(moved, changed)) return false;
  std::memcpy(stub, code.words().data(), code.words().size_bytes());
  show_to_processor(stub, kStubBytes);
  patch = {.trampoline = reinterpret_cast<void*>(trampoline),
           .landing = {},
           .entry = change_to(*jump, changed),
           .original = change_to(moved, changed)};
  return true;
}

void store_at_once(const CodeChange& change) {
  uint32_t instruction = 0;
  std::memcpy(&instruction, change.bytes.data(), sizeof instruction);
  store_release(*reinterpret_cast<uint32_t*>(change.place), instruction);
  show_to_processor(change.place, sizeof instruction);
}

// The loader turns on branch target identification for a module whose note asks for it.
int guard_of_code(const LoadedObject& module) {
  const auto segment = std::ranges::find(module.segments(), PT_GNU_PROPERTY, &Elf64_Phdr::p_type);
  if (segment == module.segments().end() || (getauxval(AT_HWCAP2) & HWCAP2_BTI) == 0) return 0;
  const auto first = std::ranges::find(module.segments(), PT_LOAD, &Elf64_Phdr::p_type);
  const uintptr_t address = module.extent().start - first->p_vaddr + segment->p_vaddr;
  const std::span words(reinterpret_cast<const uint32_t*>(address), segment->p_memsz / sizeof(uint32_t));
  // After the note's header and name, each property has a type, a size and its data.
  for (size_t at = 4; at + 2 < words.size(); at += 2 + (size_t{words[at + 1]} + 7) / 8 * 2) {
    if (words[at] != GNU_PROPERTY_AARCH64_FEATURE_1_AND) continue;
    return (words[at + 2] & GNU_PROPERTY_AARCH64_FEATURE_1_BTI) != 0 ? PROT_BTI : 0;
  }
  return 0;
}

}  // namespace heapmon

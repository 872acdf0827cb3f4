#include "preload/bind/patch.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "core/arch/instructions.h"
#include "core/arch/x86_64/prologue.h"
#include "core/base/atomic.h"
#include "core/os/system.h"
#include "core/unwind/full_step.h"

namespace heapmon {
namespace {

using Flow = Instruction::Flow;

// A stub is a far jump to the hook, and then the trampoline.
constexpr size_t kStubBytes = 64, kTrampolineAt = 16;
// Half of what a jump reaches, which leaves the other half for the operands of moved instructions.
constexpr uintptr_t kNear = uintptr_t{1} << 30;

uint8_t* code_at(uintptr_t address) { return reinterpret_cast<uint8_t*>(address); }
uintptr_t address_of(const void* code) { return reinterpret_cast<uintptr_t>(code); }
uintptr_t page_of(uintptr_t address) { return address / page_bytes() * page_bytes(); }

bool is_jumped_into(AddressRange function, uintptr_t address) {
  bool is_target = false;
  for_each_possible_jump(function.start, function.end, [&](uintptr_t target) { is_target |= target == address; });
  for (uintptr_t at = function.start; at + kShortJumpBytes <= std::min(function.end, address + 128); ++at) {
    is_target |= (*code_at(at) & 0xf0) == 0x70 && at + kShortJumpBytes + static_cast<int8_t>(code_at(at)[1]) == address;
  }
  return is_target;
}

// How many bytes of whole instructions may be changed. It looks no further than a jump needs.
size_t room_at(PatchSite site) {
  size_t room = 0;
  bool is_running = true;
  while (room < kJumpBytes) {
    const uintptr_t at = site.function.start + room;
    const std::optional<Instruction> next = decode_instruction(code_at(at));
    if (!next) break;
    if (site.function.contains(at)) {
      // A trap is a debugger's breakpoint.
      if (!is_running || *code_at(at) == 0xcc) break;
      if (room != 0 && (site.has_many_ways_in || is_jumped_into(site.function, at))) break;
      is_running = next->goes_on();
    } else if (is_running || next->flow != Flow::padding || at % 16 == 0) {
      break;
    }
    room += next->length;
  }
  return room;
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

// Above the loader lies the room into which the main thread's stack grows.
uintptr_t end_of_usable_addresses() {
  return LoadedObject(LoadedObject::containing(reinterpret_cast<void*>(_r_debug.r_brk))).extent().end;
}

void store_at_once(const CodeChange& change) {
  for (size_t done = 0; done < change.size;) {
    const uintptr_t at = address_of(change.place) + done;
    auto& word = *reinterpret_cast<uint64_t*>(at / sizeof(uint64_t) * sizeof(uint64_t));
    const size_t count = std::min(change.size - done, sizeof word - at % sizeof word);
    uint64_t changed = load_relaxed(word);
    std::memcpy(reinterpret_cast<uint8_t*>(&changed) + at % sizeof word, &change.bytes[done], count);
    store_release(word, changed);
    done += count;
  }
}

bool make(const CodeChange& change) {
  if (change.place == nullptr) return true;
  const uintptr_t start = page_of(address_of(change.place));
  const size_t bytes = address_of(change.place) + change.size - start;
  if (system_call(SYS_mprotect, start, bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return false;
  store_at_once(change);
  system_call(SYS_mprotect, start, bytes, PROT_READ | PROT_EXEC);
  return true;
}

}  // namespace

// The kernel takes `wanted` if it is free, and otherwise chooses for itself.
PatchPlanner::Page* PatchPlanner::add_page(uintptr_t wanted, AddressRange acceptable) {
  if (page_count_ == pages_.size() || wanted >= end_of_usable_addresses()) return nullptr;
  const long start =
      system_call(SYS_mmap, page_of(wanted), page_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start < 0) return nullptr;
  if (acceptable.contains(static_cast<uintptr_t>(start))) return &(pages_[page_count_++] = {code_at(start), 0});
  system_call(SYS_munmap, start, page_bytes());
  return nullptr;
}

// It looks below the module, because the heap grows from above the executable.
uint8_t* PatchPlanner::stub_near(uintptr_t address) {
  const AddressRange near{address - std::min(address, kNear), address + kNear};
  Page* page = std::find_if(pages_.data(), pages_.data() + page_count_, [&](const Page& it) {
    return near.contains(address_of(it.start)) && it.used < page_bytes();
  });
  if (page == pages_.data() + page_count_) page = nullptr;
  const uintptr_t module = LoadedObject(LoadedObject::containing(code_at(address))).extent().start;
  for (uintptr_t below = page_bytes(); page == nullptr && below < std::min(module, kNear);
       below += round_up(below / 4, page_bytes())) {
    page = add_page(module - below, near);
  }
  if (page == nullptr) return nullptr;
  page->used += kStubBytes;
  return page->start + page->used - kStubBytes;
}

bool PatchPlanner::plan_by_padding(Patch& patch, uintptr_t stub) {
  const uintptr_t from = address_of(patch.entry.place) + kShortJumpBytes;
  for (uintptr_t start = from + INT8_MIN; start <= from + INT8_MAX && landing_count_ < landings_.size(); ++start) {
    if (is_described(start) || !is_described(start - 1)) continue;
    for (uintptr_t at = start; at + kJumpBytes <= end_of_padding(start) && at <= from + INT8_MAX; at += kJumpBytes) {
      if (std::ranges::count(landings_, at) != 0) continue;
      landings_[landing_count_++] = at;
      patch.landing = jump_from(code_at(at), stub);
      patch.entry = {patch.entry.place, kShortJumpBytes, {kShortJumpOpcode, static_cast<uint8_t>(at - from)}};
      return true;
    }
  }
  return false;
}

bool PatchPlanner::take_landing_at(uintptr_t target) {
  const auto is_in_the_way = [&](uintptr_t other) { return other - target + kFarJumpBytes < 2 * kFarJumpBytes; };
  const auto shares_page = [&](uintptr_t other) { return other != 0 && page_of(other) == page_of(target); };
  if (target % page_bytes() + kFarJumpBytes > page_bytes() || far_landing_count_ == far_landings_.size() ||
      std::ranges::any_of(far_landings_, is_in_the_way)) {
    return false;
  }
  if (std::ranges::none_of(far_landings_, shares_page)) {
    Page* page = add_page(target, {page_of(target), page_of(target) + 1});
    if (page == nullptr) return false;
    page->used = page_bytes();
  }
  far_landings_[far_landing_count_++] = target;
  return true;
}

// The low bytes of the distance are free, as far as there is room. A prefix that a jump ignores shifts the rest along.
bool PatchPlanner::plan_by_following_bytes(Patch& patch, size_t room, size_t length, void* hook) {
  constexpr uint8_t kIgnoredPrefix = 0x48;
  uint8_t* const entry = patch.entry.place;
  for (size_t prefixes = 0; prefixes < room && prefixes + kJumpBytes <= length; ++prefixes) {
    const uintptr_t choices = uintptr_t{1} << 8 * (room - prefixes - 1);
    int32_t distance = 0;
    std::memcpy(&distance, entry + prefixes + 1, sizeof distance);
    const uintptr_t lowest = address_of(entry) + prefixes + kJumpBytes + (distance & -static_cast<intptr_t>(choices));
    for (uintptr_t target = lowest; target - lowest < choices; target += std::max<uintptr_t>(choices / 16, 16)) {
      if (!take_landing_at(target)) continue;
      write_far_jump(code_at(target), address_of(hook));
      const CodeChange jump = jump_from(entry + prefixes, target);
      patch.entry.size = room;
      patch.entry.bytes.fill(kIgnoredPrefix);
      std::copy_n(jump.bytes.begin(), room - prefixes, patch.entry.bytes.begin() + prefixes);
      return true;
    }
  }
  return false;
}

bool PatchPlanner::plan(Patch& patch, PatchSite site, void* hook) {
  uint8_t* const entry = code_at(site.function.start);
  const size_t room = room_at(site);
  const bool is_one_store = site.function.start % sizeof(uint64_t) + std::min(room, kJumpBytes) <= sizeof(uint64_t);
  uint8_t* stub = room != 0 && (is_one_store || !site.has_many_ways_in) ? stub_near(site.function.start) : nullptr;
  if (stub == nullptr || !move_instructions({entry, room}, {stub + kTrampolineAt, stub + kStubBytes})) return false;
  write_far_jump(stub, address_of(hook));

  Patch planned{
      .trampoline = stub + kTrampolineAt, .landing = {}, .entry = jump_from(entry, address_of(stub)), .original = {}};
  if (room < kJumpBytes && !(room >= kShortJumpBytes && plan_by_padding(planned, address_of(stub))) &&
      !plan_by_following_bytes(planned, room, site.function.end - site.function.start, hook)) {
    return false;
  }
  planned.original = planned.entry;
  std::copy_n(entry, planned.entry.size, planned.original.bytes.begin());
  patch = planned;
  return true;
}

bool PatchPlanner::finish() {
  return std::all_of(pages_.data(), pages_.data() + page_count_, [](const Page& page) {
    return system_call(SYS_mprotect, page.start, page_bytes(), PROT_READ | PROT_EXEC) == 0;
  });
}

bool apply(const Patch& patch) { return make(patch.landing) && make(patch.entry); }

bool revert(const Patch& patch) { return make(patch.original); }

}  // namespace heapmon

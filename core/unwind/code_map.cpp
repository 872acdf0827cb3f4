#include "core/unwind/code_map.h"

#include <algorithm>
#include <utility>

#include "core/arch/frame_guess.h"
#include "core/os/shield.h"
#include "core/unwind/registered_frames.h"

namespace heapmon {
namespace {

const link_map* module_of_call(uintptr_t pc) { return LoadedObject::containing(reinterpret_cast<const void*>(pc - 1)); }

// Where the instructions around a return address may be read. Generated code has no known bounds.
AddressRange code_around(uintptr_t pc, const link_map* map) {
  return map != nullptr ? segment_at(map, pc - 1, PF_X) : AddressRange{0, UINTPTR_MAX};
}

}  // namespace

uint16_t CodeMap::find_module(const void* map) const {
  for (const uint16_t& place : loaded()) {
    const uint16_t module = load_acquire(place);
    if (module != 0 && load_acquire(modules_[module].map) == map) return module;
  }
  return 0;
}

void CodeMap::note_loaded(uint16_t module) {
  const auto place = static_cast<uint16_t>(std::ranges::find(loaded(), 0) - loaded().begin());
  store_release(loaded_[place], module);
  if (place == loaded_end_) store_release(loaded_end_, static_cast<uint16_t>(place + 1));
}

Rule CodeMap::learn(uintptr_t pc) {
  return shielded([&] { return read_rule(pc); });
}

// 0 if it can have no id.
uint16_t CodeMap::name_module(const link_map* map, uintptr_t pc, const UnwindTables& tables) {
  if (const uint16_t known = find_module(map)) return known;
  const LockedUnstoppably locked(lock_);
  if (const uint16_t known = find_module(map)) return known;
  const uint16_t id = namer_(namer_context_, map);
  if (id == 0) return 0;
  // Generated code may have made way for it.
  forget_unlisted(tables.readable);
  Module& module = modules_[id];
  module.bias = map->l_addr;
  module.known_pc = pc - 1;
  module.eh_frame_header = tables.header;
  store_release(module.map, map);
  note_loaded(id);
  return id;
}

template <class Use>
void CodeMap::with_unlisted_tables(uintptr_t pc, const link_map* map, uint16_t module, Use use) {
  bool is_registered = false;
  registered_frames.with_tables(pc - 1, [&](const UnwindTables& tables) {
    is_registered = true;
    use(tables);
  });
  if (is_registered || module == 0 || map == nullptr) return;
  const LockedUnstoppably locked(lock_);
  if (!std::exchange(are_frames_read_[module], true))
    module_frames_.read(module, map, find_unwind_tables(pc - 1), locator_(namer_context_, module));
  use(module_frames_.find(module, pc - 1));
}

Rule CodeMap::read_unlisted_rule(uintptr_t pc, const link_map* map, uint16_t module) {
  Rule rule = kUnknownRule;
  // Every process comes here for its program's first byte, and for the loader's start-up code, which has no caller.
  if (map != nullptr && (map->l_addr == _r_debug.r_ldbase || pc - 1 == LoadedObject(map).extent().start)) return rule;
  with_unlisted_tables(pc, map, module, [&](const UnwindTables& tables) { rule = make_rule(tables, pc); });
  if (rule.kind == Rule::Kind::unknown) {
    const AddressRange code = code_around(pc, map);
    // Before the page of generated code may lie anything, and another thread may be unmapping it.
    rule = guess_rule(code, pc, map != nullptr ? code.start : (pc - 1) / kSmallestPage * kSmallestPage);
  }
  const LockedUnstoppably locked(lock_);
  unlisted_ = span_of_both(unlisted_, {pc - 1, pc});
  return rule;
}

Rule CodeMap::read_rule(uintptr_t pc) {
  const link_map* map = module_of_call(pc);
  const UnwindTables tables = find_unwind_tables(pc - 1);
  const uint16_t module = map != nullptr ? name_module(map, pc, tables) : 0;
  Rule rule = make_rule(tables, pc);
  if (rule.kind == Rule::Kind::unknown && locator_ != nullptr) rule = read_unlisted_rule(pc, map, module);
  rule.module = module;
  // Nothing would tell us when a module without an id is unloaded.
  if (map == nullptr || module != 0) keep(pc, rule);
  return rule;
}

// Threads may race here, and then the table grows a little later.
void CodeMap::grow_if_crowded() {
  constexpr unsigned kGrowthBits = 3;
  const unsigned bits = 64 - load_relaxed(shift_);
  if (bits == kBucketBits || fetch_add(learned_, 1) < 3U << bits) return;
  store_relaxed(shift_, 64 - std::min(bits + kGrowthBits, kBucketBits));
}

void CodeMap::keep(uintptr_t pc, Rule rule) {
  grow_if_crowded();
  Bucket& bucket = bucket_of(pc);
  auto* entry = std::ranges::find(bucket, pc, &Entry::pc);
  if (entry == bucket.end()) entry = std::ranges::find(bucket, 0, &Entry::pc);
  if (entry == bucket.end()) entry = &bucket[pc % bucket.size()];
  const auto word = std::bit_cast<uint64_t>(rule);
  store_relaxed(entry->pc_xor_rule, pc ^ word);
  store_release(entry->rule, word);
}

bool CodeMap::check_return_address(uintptr_t pc) {
  const bool is_one = shielded([&] {
    const link_map* map = module_of_call(pc);
    const AddressRange code = code_around(pc, map);
    if (!follows_call({code.start, code.end, is_readable}, pc))
      return make_rule(find_unwind_tables(pc - 1), pc).kind == Rule::Kind::signal_frame;
    // Data may look like a call, but hardly like a whole function.
    return map != nullptr || rule_for(pc).kind != Rule::Kind::unknown;
  });
  if (is_one) store_relaxed(return_address_place(pc), pc);
  return is_one;
}

StepResult CodeMap::step(FullFrame& frame, StackMemory& memory) {
  const uintptr_t pc = frame.pc();
  StepResult result = step_fully(frame, find_unwind_tables(pc - 1), memory);
  if (result != StepResult::unknown) return result;
  if (const Rule rule = rule_for(pc); rule.kind != Rule::Kind::unknown && !rule.is_guess()) {
    with_unlisted_tables(pc, module_of_call(pc), rule.module,
                         [&](const UnwindTables& tables) { result = step_fully(frame, tables, memory); });
  }
  return result;
}

template <class IsStale>
bool CodeMap::forget_rules(IsStale is_stale) {
  bool has_forgotten = false;
  for (Bucket& bucket : buckets_) {
    for (Entry& entry : bucket) {
      if (!is_stale(entry)) continue;
      store_relaxed(entry.rule, 0);
      store_relaxed(entry.pc_xor_rule, 0);
      has_forgotten = true;
    }
  }
  for (uintptr_t& address : return_addresses_) {
    if (load_relaxed(address) != 0) store_relaxed(address, 0);
  }
  return has_forgotten;
}

bool CodeMap::forget_unlisted(AddressRange code) {
  if (code.start >= unlisted_.end || code.end <= unlisted_.start) return false;
  return forget_rules([&](const Entry& entry) { return code.contains(entry.pc() - 1); });
}

bool CodeMap::forget_code(AddressRange code) {
  const LockedUnstoppably locked(lock_);
  return forget_unlisted(code);
}

void CodeMap::forget(uint16_t module) {
  forget_rules([&](const Entry& entry) { return std::bit_cast<Rule>(load_relaxed(entry.rule)).module == module; });
  if (std::exchange(are_frames_read_[module], false)) module_frames_.forget(module);
  store_release(modules_[module].map, nullptr);
  store_release(*std::ranges::find(loaded_, module), 0);
}

bool CodeMap::forget_module(const void* block) {
  if (find_module(block) == 0) return false;
  const LockedUnstoppably locked(lock_);
  if (const uint16_t module = find_module(block)) forget(module);
  return true;
}

bool CodeMap::forget_unloaded_modules() {
  const LockedUnstoppably locked(lock_);
  bool has_forgotten = false;
  for (const uint16_t id : loaded()) {
    const Module& module = modules_[id];
    if (module.map == nullptr) continue;
    if (LoadedObject::containing(reinterpret_cast<const void*>(module.known_pc)) == module.map &&
        find_unwind_tables(module.known_pc).header == module.eh_frame_header) {
      continue;
    }
    forget(id);
    has_forgotten = true;
  }
  return has_forgotten;
}

}  // namespace heapmon

#include "core/unwind/code_map.h"

#include <algorithm>

#include "core/os/shield.h"
#include "core/unwind/full_step.h"

namespace heapmon {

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

Rule CodeMap::read_rule(uintptr_t pc) {
  const link_map* map = LoadedObject::containing(reinterpret_cast<const void*>(pc - 1));
  // Not kept: nothing would tell us when generated code makes way for a module.
  if (map == nullptr) return {0, 0, Rule::Kind::unknown, 0};

  const UnwindTables tables = find_unwind_tables(pc - 1);
  Rule rule = make_rule(tables, pc);
  rule.module = find_module(map);
  if (rule.module == 0) {
    const LockedUnstoppably locked(lock_);
    rule.module = find_module(map);
    if (rule.module == 0) {
      rule.module = namer_(namer_context_, map);
      if (rule.module == 0) return rule;
      Module& module = modules_[rule.module];
      module.bias = map->l_addr;
      module.known_pc = pc - 1;
      module.eh_frame_header = tables.header;
      store_release(module.map, map);
      note_loaded(rule.module);
    }
  }

  Bucket& bucket = bucket_of(pc);
  auto* entry = std::find_if(bucket.begin(), bucket.end(), [](const Entry& it) { return load_relaxed(it.rule) == 0; });
  if (entry == bucket.end()) entry = &bucket[pc % bucket.size()];
  const auto word = std::bit_cast<uint64_t>(rule);
  store_relaxed(entry->pc_xor_rule, pc ^ word);
  store_release(entry->rule, word);
  return rule;
}

void CodeMap::forget(uint16_t module) {
  for (Bucket& bucket : buckets_) {
    for (Entry& entry : bucket) {
      if (std::bit_cast<Rule>(load_relaxed(entry.rule)).module != module) continue;
      store_relaxed(entry.rule, 0);
      store_relaxed(entry.pc_xor_rule, 0);
    }
  }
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

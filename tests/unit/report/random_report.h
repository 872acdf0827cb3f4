// A seeded profile with symbols: random calls among a few functions, with equal chains stored more than once.
#pragma once

#include <random>
#include <string>

#include "report/analysis/load.h"

namespace heapmon::test {

inline Report random_report(unsigned seed, uint32_t nodes, uint32_t first_line = 1) {
  constexpr uint32_t kFunctions = 12;
  std::mt19937 random(seed);
  Profile profile;
  profile.modules.emplace_back().name = profile.strings.intern("app");
  for (uint32_t index = 0; index < kFunctions; ++index) {
    profile.addresses.push_back({.offset = index, .module = 1, .first_frame = index, .frame_count = 1});
    profile.frames.push_back({.function = profile.strings.intern("step_" + std::to_string(index)),
                              .file = profile.strings.intern("app.c"),
                              .line = first_line + index});
  }
  Process& process = profile.processes.emplace_back();
  process.end_ms = 1000;
  for (NodeId node = 1; node <= nodes; ++node) {
    profile.nodes.push_back({static_cast<NodeId>(random() % node), static_cast<AddressId>(1 + random() % kFunctions)});
    Row& row = profile.rows.emplace_back();
    row.node = node;
    row.figures.allocations = 1 + random() % 100;
    row.figures.total_bytes = row.figures.allocations * 64;
    row.figures.live_allocations = random() % row.figures.allocations;
    row.figures.bytes_at_peak = row.figures.live_bytes = row.figures.live_allocations * 64;
    process.totals[0].figures += row.figures;
  }
  process.totals[0].peak_bytes = process.totals[0].figures.live_bytes;
  return make_report(std::move(profile));
}

}  // namespace heapmon::test

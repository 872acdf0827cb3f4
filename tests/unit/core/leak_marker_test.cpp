#include "core/track/leak_marker.h"

#include <random>
#include <set>
#include <vector>

#include "tests/unit/catch.h"

namespace heapmon {
namespace {

using Edges = std::vector<std::vector<uint32_t>>;

// Block i is the 40 bytes at 64 * (i + 1).
uintptr_t address_of(uint32_t block) { return uintptr_t{64} * (block + 1); }

std::vector<MarkedBlock> marked(const Edges& edges, const std::vector<uintptr_t>& roots) {
  std::vector<MarkedBlock> blocks;
  for (uint32_t i = 0; i < edges.size(); ++i) blocks.push_back({.address = address_of(i), .size = 40, .row = i});
  LeakMarker marker(blocks, [&](const MarkedBlock& block, auto visit) {
    for (const uint32_t target : edges[block.row]) visit(address_of(target) + target % 40);
  });
  for (const uintptr_t root : roots) marker.add_root(root);
  REQUIRE(marker.finish());
  return blocks;
}

std::set<uint32_t> reachable_from(uint32_t start, const Edges& edges) {
  std::set<uint32_t> seen;
  for (std::vector<uint32_t> pending{start}; !pending.empty();) {
    const uint32_t block = pending.back();
    pending.pop_back();
    if (seen.insert(block).second) pending.insert(pending.end(), edges[block].begin(), edges[block].end());
  }
  return seen;
}

TEST_CASE("only a word inside a block keeps it", "[leak_marker]") {
  const auto blocks = marked(Edges(4), {0, address_of(0) + 39, address_of(1) + 40, address_of(2) - 1, UINTPTR_MAX});
  CHECK(blocks[0].holder == MarkedBlock::kReached);
  for (uint32_t i = 1; i < 4; ++i) CHECK(blocks[i].holder == i);
  CHECK(marked({}, {0, 64}).empty());
}

TEST_CASE("each lost block is led to by a direct leak that no other leads to", "[leak_marker]") {
  std::mt19937 random(7);
  for (int round = 0; round < 200; ++round) {
    Edges edges(2 + random() % 30);
    for (size_t i = random() % (2 * edges.size()); i > 0; --i)
      edges[random() % edges.size()].push_back(random() % edges.size());
    const auto blocks = marked(edges, {address_of(1)});
    const std::set<uint32_t> held = reachable_from(1, edges);
    for (uint32_t i = 0; i < blocks.size(); ++i) {
      const uint32_t holder = blocks[i].holder;
      REQUIRE((holder == MarkedBlock::kReached) == held.contains(i));
      if (held.contains(i)) continue;
      REQUIRE(blocks.at(holder).holder == holder);
      const std::set<uint32_t> led_to = reachable_from(holder, edges);
      REQUIRE(led_to.contains(i));
      REQUIRE(std::ranges::count_if(led_to, [&](uint32_t block) { return blocks[block].holder == block; }) == 1);
    }
  }
}

}  // namespace
}  // namespace heapmon

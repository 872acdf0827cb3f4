#include "report/analysis/large_blocks.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "core/host/resident_size.h"

namespace heapmon {
namespace {

// The table is hashed, so the start of a larger shard is a fair sample of it.
constexpr uint64_t kMostShardBytes = uint64_t{1} << 20;
constexpr uint32_t kMostShards = 1024;

uint64_t sampling_weight(uint64_t size, uint64_t sample_bytes) {
  if (sample_bytes == 0) return 1;
  return std::llround(-1 / std::expm1(-static_cast<double>(size) / static_cast<double>(sample_bytes)));
}

}  // namespace

std::optional<std::vector<LargeBlock>> read_large_blocks(const Process& process, const ProcessMemory& memory) {
  using Pair = std::array<uint64_t, 2>;
  const format::BlockTablePlace& table = process.block_table;
  if (table.shards == 0 || table.shards > kMostShards || table.entry_bytes < sizeof(Pair) || table.size_bits >= 64) {
    return std::nullopt;
  }
  std::vector<LargeBlock> blocks;
  std::vector<char> entries;
  for (uint64_t index = 0; index < table.shards; ++index) {
    Pair shard{};
    if (!memory.read(table.first_shard + index * table.shard_bytes, shard)) return std::nullopt;
    const auto [start, capacity] = shard;
    const uint64_t count = std::min(capacity, kMostShardBytes / table.entry_bytes / 2);
    if (count == 0) continue;
    // A whole fraction, so that the weights are whole too.
    const uint64_t fraction = capacity / count;
    entries.resize(capacity / fraction * table.entry_bytes);
    const size_t bytes = memory.read(start, entries.data(), entries.size());
    for (size_t offset = 0; offset + sizeof(Pair) <= bytes; offset += table.entry_bytes) {
      Pair entry{};
      std::memcpy(&entry, &entries[offset], sizeof entry);
      const uint64_t size = entry[1] % (uint64_t{1} << table.size_bits);
      if (entry[0] == 0 || !may_be_untouched(size)) continue;
      blocks.push_back({entry[0], size, fraction * sampling_weight(size, process.settings.sample_bytes)});
    }
  }
  return blocks;
}

}  // namespace heapmon

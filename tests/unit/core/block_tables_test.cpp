#include <map>
#include <memory>
#include <random>
#include <vector>

#include "core/track/shadow.h"
#include "core/track/sparse_blocks.h"
#include "tests/unit/catch.h"

namespace heapmon {
namespace {

using Model = std::map<uintptr_t, std::tuple<uint64_t, uint32_t, uint32_t, uint32_t>>;

Model::mapped_type fields_of(const Block& block) { return {block.size, block.row, block.birth, block.weight}; }

template <class Table>
struct Fixture {
  explicit Fixture(uint64_t budget_bytes = 0) {
    budget.start(budget_bytes);
    if constexpr (std::is_same_v<Table, Shadow>) {
      table->start(*memory, budget);
    } else {
      table->start(*memory);
    }
  }
  ~Fixture() { memory->unmap_all_but_permanent(); }

  [[nodiscard]] Model contents() const {
    Model found;
    table->for_each(
        [&](uintptr_t address, const Block& block) { return found.emplace(address, fields_of(block)).second; });
    return found;
  }

  MemoryBudget budget{};
  std::unique_ptr<OwnMemory> memory = std::make_unique<OwnMemory>();
  std::unique_ptr<Table> table = std::make_unique<Table>();
};

uint32_t random_bits(std::mt19937_64& random, unsigned bits) { return static_cast<uint32_t>(random() >> (64 - bits)); }

TEST_CASE("the shadow keeps neighbours of every span apart, in regions that share a place in its directory") {
  std::mt19937_64 random(GENERATE(1, 2));
  const Fixture<Shadow> shadow;
  Model model;
  for (const uintptr_t start : {uintptr_t{1} << 30, uintptr_t{1} << 40, uintptr_t{1} << 46}) {
    for (uintptr_t address = start - 4096; address < start + (5 << 20);) {
      const size_t span = (1 + random() % (size_t{1} << random() % 11) % 1023) * 8;
      if (Shadow::suits(address, span)) {
        const Block block{random() % span, random_bits(random, kRowBits) | 1, random_bits(random, Birth::kBits), 1};
        uint64_t* word = shadow.table->add(address, span, {});
        const uint64_t* at_first_try = shadow.table->find_quickly(address, span);
        if (*word != 0 || (at_first_try != nullptr && at_first_try != word))
          FAIL("at " << address << ", span " << span);
        *word = Shadow::pack(address, block.size, block.row, block.birth);
        model[address] = fields_of(block);
      }
      address += span;
    }
  }
  CHECK(model.size() > 10'000);
  CHECK((shadow.contents() == model));
  shadow.table->clear();
  CHECK(shadow.contents().empty());
}

TEST_CASE("whatever the mix of sizes, the tables stay within their allowance and give every block back") {
  std::mt19937_64 random(GENERATE(range(1, 7)));
  constexpr uint64_t kBudget = 1 << 20;
  const Fixture<Shadow> shadow(kBudget);
  const Fixture<SparseBlocks> sparse;
  const std::array<size_t, 3> spans{16 * (1 + random() % 3), 16 * (1 + random() % 40), 16 * (1 + random() % 500)};
  struct Placed {
    uintptr_t address;
    size_t span;
  };
  const auto put = [&](const Placed& block, uint64_t live_blocks) {
    uint64_t* word = shadow.table->find(block.address, block.span);
    if (word == nullptr) word = shadow.table->add(block.address, block.span, {live_blocks, sparse.table->bytes(), 0});
    if (word != nullptr) *word = Shadow::pack(block.address, block.span, 1, 0);
    if (word == nullptr) sparse.table->put(block.address, {block.span, 1, 0, 1});
  };
  const auto take = [&](const Placed& block) {
    const uint64_t word = shadow.table->take(block.address, block.span);
    if ((word != 0 ? Shadow::unpack(word) : sparse.table->take(block.address)).size != block.span)
      FAIL("at " << block.address);
  };
  std::vector<Placed> blocks;
  for (uintptr_t address = 1 << 30; blocks.size() < 60'000; address += blocks.back().span) {
    blocks.push_back({address, spans[random() % spans.size()]});
    put(blocks.back(), blocks.size());
    // Now and then one address is very busy.
    for (int again = random() % 500 == 0 ? 300 : 0; again > 0; --again) {
      take(blocks.back());
      put(blocks.back(), blocks.size());
    }
  }
  CHECK(shadow.table->bytes() + sparse.table->bytes() <= (3 << 20) + kBudget / 2 + 24 * blocks.size());
  CHECK(shadow.contents().size() + sparse.contents().size() == blocks.size());
  for (const Placed& block : blocks) take(block);
  CHECK(shadow.contents().size() + sparse.contents().size() == 0);
}

TEST_CASE("the sparse table agrees with a map while it grows and shrinks") {
  std::mt19937_64 random(GENERATE(1, 2));
  const Fixture<SparseBlocks> sparse;
  Model model;
  for (int step = 0; step < 100'000; ++step) {
    // Multiples of 1 MiB all have one index in the filter.
    const uintptr_t address = (1 + random() % 10'000) << (random() % 8 == 0 ? 20 : 4);
    if (random() % 100 < (step < 50'000 ? 70U : 30U)) {
      const Block block{random() >> (17 + random() % 40), random_bits(random, kRowBits) | 1,
                        random_bits(random, Birth::kBits), random() % 2 == 0 ? 1 : random_bits(random, 32)};
      if (!sparse.table->put(address, block)) FAIL("no memory");
      model[address] = fields_of(block);
      continue;
    }
    const auto expected = model.extract(address);
    if (fields_of(sparse.table->take(address)) != (expected ? expected.mapped() : fields_of({})))
      FAIL("at " << address);
  }
  CHECK((sparse.contents() == model));
}

TEST_CASE("a birth is exact for two minutes, and close for ever after") {
  std::mt19937_64 random(1);
  for (int i = 0; i < 1000; ++i) {
    const uint64_t time_ms = random() >> (24 + random() % 40);
    const uint32_t birth = Birth::encode(time_ms);
    REQUIRE(birth >> Birth::kBits == 0);
    REQUIRE(time_ms - Birth::decode(birth) <= (time_ms < 120'000 ? 0 : time_ms / 60'000));
  }
}

}  // namespace
}  // namespace heapmon

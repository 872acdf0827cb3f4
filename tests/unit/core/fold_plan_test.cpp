#include "core/track/fold_plan.h"

#include <memory>
#include <random>
#include <set>
#include <vector>

#include "core/format/packed_bytes.h"
#include "tests/unit/catch.h"

namespace heapmon {
namespace {

using Stack = std::vector<Place>;  // Innermost first.

class Stacks {
 public:
  Stacks() {
    auto* header = static_cast<format::Header*>(memory_->map(header_bytes()));
    REQUIRE(profile_->open(*memory_, header, -1, "") == 0);
  }
  ~Stacks() { memory_->unmap_all_but_permanent(); }
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;

  void add(const Stack& stack, uint16_t thread = 0) {
    format::Row row{};
    for (size_t depth = stack.size(); depth-- > 0;) {
      const Place place = stack[depth];
      row.node = profile_->append<TableId::nodes>(
          {row.node, static_cast<uint32_t>(place), 0, static_cast<uint16_t>(place >> kPlaceOffsetBits)});
    }
    row.thread = thread;
    items_.push_back({.place = 0, .context = 0, .frames = 0, .row = profile_->append<TableId::rows>(row), .node = 0});
  }

  // The folded form of each stack, in the order in which they were added.
  std::vector<Stack> fold(uint64_t rows, uint64_t nodes) {
    std::vector<FoldPlan::Branch> branches(FoldPlan::branches_for(items_.size()));
    FoldPlan(*profile_, nullptr, *library_, {rows, nodes, 0, 0, false}, branches.data()).make(items_, lessons);
    std::vector<Stack> folded(items_.size());
    const FoldPlan::Item* first = nullptr;
    for (const FoldPlan::Item& item : items_) {
      if (item.frames != 0) first = &item;
      FoldedPath path(*profile_, nullptr);
      uint32_t node = profile_->at<TableId::rows>(item.row).node;
      while (path.places().size() + 1 < first->frames) path.push(path.next(node));
      path.push(item.place);
      Stack& stack = folded[item.row - 1];
      stack.assign(path.places().begin(), path.places().end());
      if (stack != folded[first->row - 1]) FAIL("stacks that are merged differ in the frames that they keep");
    }
    return folded;
  }

  FoldPlan::Lessons lessons{};

 private:
  std::unique_ptr<OwnMemory> memory_ = std::make_unique<OwnMemory>();
  std::unique_ptr<ProfileFile> profile_ = std::make_unique<ProfileFile>();
  std::unique_ptr<LibraryCode> library_ = std::make_unique<LibraryCode>();
  std::vector<FoldPlan::Item> items_;
};

bool is_mark(Place place) { return place >> kPlaceOffsetBits >= format::kModuleLimit; }

// Whichever frames are the user's, the first of them is the same in two stacks that agree in this.
Stack first_occurrences(const Stack& stack) {
  Stack firsts;
  for (const Place place : stack) {
    if (!is_mark(place) && std::ranges::find(firsts, place) == firsts.end()) firsts.push_back(place);
  }
  return firsts;
}

TEST_CASE("folded stacks fit their quota, and lose only repeats unless they say that they are cut") {
  std::mt19937 random(GENERATE(range(1, 9)));
  const unsigned functions = 2 + random() % 30;
  const unsigned depth = 2 + random() % 40;
  std::vector<Stack> whole(12'000);
  Stacks stacks;
  for (Stack& stack : whole) {
    stack.resize(1 + random() % depth);
    for (Place& place : stack) place = make_place(1, 1 + random() % functions);
    stacks.add(stack);
  }
  constexpr uint64_t kRows = 3000, kNodes = 30'000, kVitalRows = 6000;
  const std::vector<Stack> folded = stacks.fold(kRows, kNodes);
  for (size_t i = 0; i < whole.size(); ++i) {
    const Stack kept = first_occurrences(folded[i]);
    Stack expected = first_occurrences(whole[i]);
    if (folded[i].back() == make_place(format::kFoldedCutMark, 0)) expected.resize(kept.size());
    if (kept != expected || kept.empty() || !FoldedPath::is_end(folded[i].back())) FAIL("stack " << i);
  }
  CHECK(std::set(folded.begin(), folded.end()).size() <= kRows / 2 + kVitalRows);
}

TEST_CASE("a site beneath many wrappers keeps its frames beside one with endless callers") {
  std::mt19937 random(GENERATE(1, 2));
  Stacks stacks;
  constexpr size_t kWrappers = 40;
  for (int i = 0; i < 20'000; ++i) {
    Stack stack;
    for (size_t frame = 0; frame < (i % 2 == 0 ? kWrappers : 1); ++frame) stack.push_back(make_place(1 + i % 2, frame));
    for (int caller = 0; caller < 8; ++caller) stack.push_back(make_place(3, 16 * caller + random() % 16));
    stacks.add(stack);
  }
  const std::vector<Stack> folded = stacks.fold(3000, 30'000);
  for (size_t i = 0; i < folded.size(); i += 2) {
    if (folded[i].size() < kWrappers + 2) FAIL("stack " << i);
  }
}

TEST_CASE("threads are given up before sites are") {
  Stacks stacks;
  for (uint16_t thread = 1; thread <= 200; ++thread) {
    for (int site = 0; site < 100; ++site) stacks.add({make_place(1, 1), make_place(2, site)}, thread);
  }
  const std::vector<Stack> folded = stacks.fold(1000, 10'000);
  CHECK(stacks.lessons.drops_threads);
  CHECK(std::set(folded.begin(), folded.end()).size() == 100);
}

TEST_CASE("packed bytes come back with their highest bits") {
  std::mt19937_64 random(GENERATE(1));
  for (int i = 0; i < 1000; ++i) {
    const int64_t bytes = static_cast<int64_t>(random()) >> (2 + random() % 62);
    REQUIRE(std::abs(format::PackedBytes(bytes).bytes() - bytes) <= std::abs(bytes) >> 23);
  }
}

}  // namespace
}  // namespace heapmon

#include <atomic>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "core/format/accounting.h"
#include "tests/unit/core/recording.h"

namespace heapmon {
namespace {

constexpr std::array<size_t, 4> kSpans{16, 64, 1024, 65536};
constexpr size_t kSlots = 512;

// Each `path` gives another stack.
template <int kLevel>
[[gnu::noinline]] void allocate_by(uint32_t path, Recorder& recorder, void* block, size_t size) {
  if constexpr (kLevel == 0) {
    allocate(recorder, block, size);
  } else if (path % 2 == 0) {
    allocate_by<kLevel - 1>(path / 2, recorder, block, size);
    __asm__ volatile("# even");
  } else {
    allocate_by<kLevel - 1>(path / 2, recorder, block, size);
    __asm__ volatile("# odd");
  }
}

// Stands in for the allocator, which orders the threads that use one address.
class Heap {
 public:
  // Frees a random slot's block, or fills the slot.
  void step(Recorder& recorder, std::mt19937& random) {
    const size_t index = random() % kSlots;
    Slot& slot = slots_[index];
    const std::lock_guard locked(slot.mutex);
    if (slot.block != nullptr) {
      release(recorder, std::exchange(slot.block, nullptr));
      live_bytes -= static_cast<int64_t>(slot.size);
      return;
    }
    const size_t span = kSpans[random() % spans];
    slot.block = address_of(index, span);
    slot.size = random() % span;
    allocate_by<16>(random() % paths, recorder, slot.block, slot.size);
    ++allocations;
    bytes += slot.size;
    live_bytes += static_cast<int64_t>(slot.size);
  }

  size_t spans = kSpans.size();  // How many of them it uses.
  uint32_t paths = 1;
  std::atomic<uint64_t> allocations, bytes;
  std::atomic<int64_t> live_bytes;

 private:
  struct Slot {
    std::mutex mutex;
    void* block = nullptr;
    size_t size = 0;
  };
  std::array<Slot, kSlots> slots_;
};

void check_against(const Recording& recording, const Heap& heap) {
  const format::Totals totals = recording.collect();
  CHECK(totals.allocations == heap.allocations);
  CHECK(totals.bytes == heap.bytes);
  CHECK(totals.live_bytes == heap.live_bytes);

  const ProfileFile& profile = recording->tables.profile;
  uint64_t allocations_in_rows = 0;
  int64_t in_rows = 0;
  int64_t at_peak = 0;
  for (uint32_t id = 1; id < profile.size<TableId::rows>(); ++id) {
    const format::Row& row = profile.at<TableId::rows>(id);
    CHECK(row.counts.live_bytes() >= 0);
    allocations_in_rows += row.counts.allocations;
    in_rows += row.counts.live_bytes();
    at_peak += format::bytes_at_peak(row, profile.header().books);
  }
  CHECK(allocations_in_rows == heap.allocations);
  CHECK(in_rows == heap.live_bytes);
  CHECK(at_peak == totals.peak_bytes);

  int64_t in_tables = 0;
  recording->for_each_live_block([&](uintptr_t address, const Block& block) {
    const size_t span = span_of(reinterpret_cast<void*>(address));
    const bool has_whole_stack = format::is_whole(profile.at<TableId::rows>(block.row));
    in_tables += has_whole_stack && address % span == 0 && block.size < span ? static_cast<int64_t>(block.size) : -1;
    return true;
  });
  CHECK(in_tables == heap.live_bytes);
  CHECK(profile.header().statistics[Statistic::lost_events] + profile.header().statistics[Statistic::unknown_frees] ==
        0);
}

TEST_CASE("one thread's figures and peak agree with a model, whenever they are collected") {
  std::mt19937 random(GENERATE(1, 2, 3));
  const Recording recording;
  Recorder& recorder = recording.join();
  Heap heap;
  int64_t peak = 0;
  for (int step = 0; step < 20'000; ++step) {
    heap.step(recorder, random);
    peak = std::max(peak, heap.live_bytes.load());
    if (random() % 1000 == 0) CHECK(recording.collect().peak_bytes == peak);
  }
  check_against(recording, heap);
}

TEST_CASE("the peak of threads that take turns is within the error that the books state") {
  std::mt19937 random(GENERATE(range(1, 9)));
  const Recording recording;
  std::vector<Recorder*> recorders(2 + random() % 6);
  for (Recorder*& recorder : recorders) recorder = &recording.join();
  Heap heap;
  heap.spans = 2 + random() % 3;
  int64_t peak = 0;
  Recorder* recorder = recorders[0];
  for (int step = 1; step <= 6000; ++step) {
    if (random() % 20 == 0) recorder = recorders[random() % recorders.size()];
    heap.step(*recorder, random);
    peak = std::max(peak, heap.live_bytes.load());
    if (step % 500 != 0) continue;
    const format::Totals totals = recording.collect();
    CHECK(std::abs(totals.peak_bytes - peak) <= totals.peak_error);
    CHECK(totals.peak_error <= recorders.size() * 2 * NetLimit::kMost);
  }
}

TEST_CASE("the net limit rises with the submissions that it forces, and falls with time") {
  NetLimit limit{};
  CHECK(limit.bytes(0, 2) == NetLimit::kLeast);
  CHECK(limit.bytes(1 << 20, 2) == 2048);
  CHECK(limit.bytes(UINT64_MAX, 2) == NetLimit::kMost);
  for (int i = 0; i < 120; ++i) limit.note_forced_submission(1);
  CHECK(limit.bytes(0, 2) == NetLimit::kMost);
  limit.pass_time(200);
  CHECK(limit.bytes(0, 2) == NetLimit::kLeast);
}

TEST_CASE("threads that make ever new stacks lose nothing while these are folded") {
  const Recording recording({.memory_bytes = 1 << 20});
  Heap heap;
  heap.paths = 1 << 16;
  unsigned seed = GENERATE(1, 3);
  std::vector<std::thread> threads(seed);
  for (std::thread& thread : threads) {
    thread = std::thread([&, random = std::mt19937(++seed), steps = 60'000 / threads.size()]() mutable {
      Recorder& recorder = recording.join();
      while (steps-- != 0) heap.step(recorder, random);
    });
  }
  for (std::thread& thread : threads) thread.join();
  check_against(recording, heap);
  CHECK(recording->header().statistics[Statistic::folds] > 3);
  CHECK(recording->tables.profile.size<TableId::rows>() < heap.allocations / 2);
}

TEST_CASE("a fold that a stuck thread holds up takes place later") {
  std::mt19937 random(GENERATE(6));
  const Recording recording({.max_stacks = 2000});
  Recorder& recorder = recording.join();
  Recorder& stuck = recording.join();
  Heap heap;
  heap.paths = 1 << 16;
  const format::Statistics& statistics = recording->header().statistics;
  REQUIRE(stuck.enter());
  while (statistics[Statistic::fold_nanoseconds] == 0) heap.step(recorder, random);
  CHECK(statistics[Statistic::folds] == 0);
  stuck.leave();
  for (int step = 0; step < 1000; ++step) heap.step(recorder, random);
  CHECK(statistics[Statistic::folds] != 0);
  check_against(recording, heap);
}

TEST_CASE("a thread that joins just as a truncation zeroes the header records within bounds") {
  std::mt19937 random(GENERATE(5));
  const Recording recording;
  Heap heap;
  Recorder& first = recording.join();
  for (int step = 0; step < 1000; ++step) heap.step(first, random);
  const ProfileFile& profile = recording->tables.profile;
  const uint32_t rows_before = profile.size<TableId::rows>();

  wipe(&recording->header(), sizeof(format::Header));
  recording->header().control = format::kControlCollecting;  // As the thread read it a moment before.
  Recorder& second = recording.join();
  for (int step = 0; step < 1000; ++step) heap.step(second, random);

  CHECK(profile.size<TableId::rows>() > rows_before);
  int64_t in_tables = 0;
  recording->for_each_live_block([&](uintptr_t /*address*/, const Block& block) {
    CHECK(block.row < profile.size<TableId::rows>());
    in_tables += static_cast<int64_t>(block.size);
    return true;
  });
  CHECK(in_tables == heap.live_bytes);
}

TEST_CASE("a clear that a stuck thread holds up is dropped, and changes nothing") {
  std::mt19937 random(GENERATE(4));
  const Recording recording;
  Recorder& recorder = recording.join();
  Heap heap;
  for (int step = 0; step < 1000; ++step) heap.step(recorder, random);
  REQUIRE(recorder.enter());
  recording->header().control += format::kControlClearUnit;
  CHECK_FALSE(recording->clear_if_asked());
  CHECK_FALSE(recording->is_clear_asked());
  recorder.leave();
  for (int step = 0; step < 1000; ++step) heap.step(recorder, random);
  check_against(recording, heap);
}

TEST_CASE("threads that free each other's blocks lose nothing while their buffers are reclaimed") {
  const Recording recording;
  Heap heap;
  std::atomic<int> running = 4;
  std::vector<std::thread> threads(running.load());
  unsigned seed = GENERATE(10, 20);
  for (std::thread& thread : threads) {
    thread = std::thread([&, random = std::mt19937(++seed)]() mutable {
      Recorder& recorder = recording.join();
      for (int step = 0; step < 20'000; ++step) heap.step(recorder, random);
      --running;
    });
  }
  bool has_all_returned_calls = true;
  while (running != 0) {
    const uint64_t returned = heap.allocations;
    has_all_returned_calls &= recording.collect().allocations >= returned;
    sleep_microseconds(200);
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(has_all_returned_calls);
  check_against(recording, heap);
}

TEST_CASE("the places of ended threads are used again, however many others linger") {
  const Recording recording;
  ThreadRegistry& registry = recording->registry;
  constexpr size_t kLingering = 20;
  // With a tid of 0, a thread is never taken for gone.
  for (size_t count = 0; count < kLingering; ++count) registry.retire(recording.join(), Owner::Life::ending);
  REQUIRE(registry.size() == kLingering);
  for (int round = 0; round < 1000; ++round) registry.retire(recording.join(), Owner::Life::vacant);
  CHECK(registry.size() == kLingering + 1);
}

TEST_CASE("a name goes to the latest thread that has the handle") {
  const Recording recording;
  Recorder& earlier = recording.join();
  Recorder* other = nullptr;
  std::thread([&] { other = &recording.join(); }).join();
  Recorder& later = recording.join();
  recording->registry.rename(pthread_self(), ThreadName{"mine"});
  CHECK(later.owner.name == ThreadName{"mine"});
  CHECK_FALSE(earlier.owner.is_renamed);
  CHECK_FALSE(other->owner.is_renamed);
}

}  // namespace
}  // namespace heapmon

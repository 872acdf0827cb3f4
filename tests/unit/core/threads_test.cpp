// The lock-free paths, from several threads. ThreadSanitizer reports a race only if nothing at all orders two accesses,
// so these threads share no mutex and take turns through a relaxed word: the only ordering is the one under test.
#include <csetjmp>
#include <csignal>
#include <thread>
#include <vector>

#include "core/format/accounting.h"
#include "tests/unit/core/recording.h"

namespace heapmon {
namespace {

// Calls `first(round)` on a new thread and then `second(round)` on this one, so many times.
void take_turns(uint32_t rounds, auto first, auto second) {
  uint32_t turn = 0;
  const auto play = [&](uint32_t side, auto& move) {
    for (uint32_t round = 0; round < rounds; ++round) {
      while (load_relaxed(turn) != 2 * round + side) sleep_microseconds(50);
      move(round);
      keep_order();
      store_relaxed(turn, 2 * round + side + 1);
    }
  };
  std::thread other([&] { play(0, first); });
  play(1, second);
  other.join();
}

void run_side_by_side(uint32_t count, auto work) {
  std::vector<std::thread> threads(count);
  for (uint32_t index = 0; index < count; ++index) threads[index] = std::thread(work, index);
  for (std::thread& thread : threads) thread.join();
}

struct RowSums {
  uint64_t allocations;
  int64_t live_bytes, at_peak;
};

RowSums sum_rows(const Recording& recording) {
  const ProfileFile& profile = recording->tables.profile;
  RowSums sums{};
  recording->tables.buffers.with_books([&](Aggregator&) {
    for (uint32_t id = 1; id < profile.size<TableId::rows>(); ++id) {
      const format::Row& row = profile.at<TableId::rows>(id);
      sums.allocations += row.counts.allocations;
      sums.live_bytes += row.counts.live_bytes();
      sums.at_peak += format::bytes_at_peak(row, profile.header().books);
    }
  });
  return sums;
}

constexpr uint32_t kRows = 100;

void add_rows(const Recording& recording) {
  while (recording->tables.profile.size<TableId::rows>() <= kRows) recording->tables.profile.append<TableId::rows>({});
}

// With two allocations and a free of 8 bytes for each of those rows, so that every buffer makes a new peak.
void submit_buffer(BufferQueues& queues, size_t threads) {
  OpenBuffer buffer{};
  buffer.open(*queues.acquire(threads), format::MemoryKind::heap, 0, 0, INT64_MAX);
  for (uint32_t row = StackTable::kFixedRows; row < StackTable::kFixedRows + kRows / 2; ++row) {
    format::Record& record = *buffer.add({row, 0}).record;
    buffer.add_allocations(record, 2, 16);
    buffer.add_frees(record, 1, 8, 0);
  }
  queues.submit(buffer.buffer(), {});
}

TEST_CASE("a thread at rest hands over all that it has recorded", "[order]") {
  const Recording recording;
  Recorder& recorder = recording.join();
  recording->note_second_thread();
  const auto record = [&](uint32_t /*round*/) {
    for (size_t slot = 0; slot < 10; ++slot) {
      allocate(recorder, address_of(slot, 64), 40);
      release(recorder, address_of(slot, 64));
    }
  };
  take_turns(20, record, [&](uint32_t round) { CHECK(recording.collect().frees == 10 * (round + 1)); });
}

TEST_CASE("a submitted buffer reaches the thread that drains, and its rows the next that reads them", "[order]") {
  const Recording recording;
  add_rows(recording);
  BufferQueues& queues = recording->tables.buffers;
  const auto submit = [&](uint32_t round) {
    submit_buffer(queues, 2);
    if (round % 2 == 0) queues.help_to_drain();
  };
  take_turns(20, submit, [&](uint32_t round) { CHECK(sum_rows(recording).allocations == kRows * (round + 1)); });
}

TEST_CASE("threads that drain into the same rows at once lose nothing, and agree on the peak", "[order]") {
  constexpr uint32_t kThreads = 4, kBuffers = 1000;
  const Recording recording;
  add_rows(recording);
  run_side_by_side(kThreads, [&](uint32_t /*index*/) {
    for (uint32_t count = 0; count < kBuffers; ++count) submit_buffer(recording->tables.buffers, kThreads);
  });
  const RowSums sums = sum_rows(recording);
  CHECK(sums.allocations == kThreads * kBuffers * kRows);
  CHECK(sums.live_bytes == recording.collect().live_bytes);
  CHECK(sums.at_peak == recording.collect().peak_bytes);
}

TEST_CASE("a forked child does not wait for a buffer that one of its parent's threads was draining") {
  const Recording recording;
  add_rows(recording);
  BufferQueues& queues = recording->tables.buffers;
  submit_buffer(queues, 1);

  // A thread that jumps out of a fault in the rows is as gone as one that a fork has left behind.
  static sigjmp_buf gone;
  struct sigaction jump {
  }, before{};
  jump.sa_handler = [](int) { siglongjmp(gone, 1); };
  void* rows = &recording->tables.profile.at<TableId::rows>(0);
  REQUIRE(mprotect(rows, page_bytes(), PROT_NONE) == 0);
  sigaction(SIGSEGV, &jump, &before);
  std::thread([&] {
    if (sigsetjmp(gone, 1) == 0) queues.help_to_drain();
  }).join();
  sigaction(SIGSEGV, &before, nullptr);
  REQUIRE(mprotect(rows, page_bytes(), PROT_READ | PROT_WRITE) == 0);

  ++fork_depth;
  submit_buffer(queues, 1);
  CHECK(sum_rows(recording).allocations == kRows);
  --fork_depth;
}

TEST_CASE("a thread finds the patches and the hash tables that another has made", "[order]") {
  const Recording recording({.memory_bytes = 1 << 20});
  Tables& tables = recording->tables;
  constexpr size_t kSpan = 32, kBlocksInPatch = 512;
  constexpr Shadow::Means kNoRoomForLeaves{.live_blocks = 0, .hash_table_bytes = 2400 << 10, .time_ms = 0};
  const auto address = [](uint32_t round, size_t block) {
    return (1 << 30) + (round * kBlocksInPatch + block) * kSpan;
  };
  const auto fill = [&](uint32_t round) {
    for (size_t block = 1; tables.shadow.add(address(round, block), kSpan, kNoRoomForLeaves) == nullptr; ++block) {
      tables.sparse_blocks.put(address(round, block), {kSpan, 1, 0, 1});
    }
  };
  take_turns(20, fill, [&](uint32_t round) {
    CHECK(tables.shadow.find(address(round, 0), kSpan) != nullptr);
    CHECK(tables.sparse_blocks.take(address(round, 1)).row == 1);
  });
  CHECK(tables.shadow.find_quickly(address(0, 0), kSpan) == nullptr);
}

// Each `path` gives another stack, and all fold to a few.
[[gnu::noinline]] void recurse(uint32_t path, Recorder& recorder, void* block) {  // NOLINT(misc-no-recursion)
  if (path == 1) {
    allocate(recorder, block, 1000);
  } else if (path % 2 == 0) {
    recurse(path / 2, recorder, block);
    __asm__ volatile("# even");
  } else {
    recurse(path / 2, recorder, block);
    __asm__ volatile("# odd");
  }
}

TEST_CASE("threads fold a recursion early, and keep it whole again once it leaks", "[order]") {
  constexpr uint32_t kThreads = 3, kFreed = 3000, kKept = 1500;
  const Recording recording({.max_stacks = 2000});
  run_side_by_side(kThreads, [&](uint32_t index) {
    Recorder& recorder = recording.join();
    for (uint32_t count = 0; count < kFreed + kKept; ++count) {
      // The blocks that are kept have few stacks, so that these stay within the limit.
      const bool is_kept = count >= kFreed;
      void* block = address_of(index * (kFreed + kKept) + count, 1024);
      recurse(1 << 14 | (is_kept ? count % 128 * 8 : count), recorder, block);
      if (!is_kept) release(recorder, block);
    }
  });
  CHECK(recording.collect().allocations == kThreads * (kFreed + kKept));
  CHECK(sum_rows(recording).live_bytes == kThreads * kKept * 1000);
  std::array<uint32_t, 2> blocks{};  // In folded rows, and in whole ones.
  recording->for_each_live_block([&](uintptr_t /*address*/, const Block& block) {
    ++blocks[format::is_whole(recording->tables.profile.at<TableId::rows>(block.row)) ? 1 : 0];
    return block.row >= StackTable::kFixedRows;
  });
  CHECK(blocks[0] + blocks[1] == kThreads * kKept);
  CHECK(blocks[0] != 0);
  CHECK(blocks[1] > blocks[0]);
}

TEST_CASE("a thread frees into an early-folded row that another has closed", "[order]") {
  const Recording recording;
  Recorder& recorder = recording.join();
  recording->note_second_thread();
  allocate(recorder, address_of(0, 64), 40);
  allocate(recorder, address_of(1, 64), 40);
  REQUIRE(recording.collect().allocations == 2);
  const uint32_t id =
      Shadow::unpack(*recording->tables.shadow.find(reinterpret_cast<uintptr_t>(address_of(0, 64)), 64)).row;
  // The alert is left out, as if it had not come yet.
  take_turns(
      1, [&](uint32_t) { recording->tables.early_folds.close(id, recording->tables.profile.at<TableId::rows>(id)); },
      [&](uint32_t) { release(recorder, address_of(0, 64)); });
  CHECK(sum_rows(recording).allocations == 2);
  CHECK(recording.collect().live_bytes == 40);
}

TEST_CASE("early folds tell apart stacks whose outermost two frames are swapped") {
  const Recording recording;
  Tables& tables = recording->tables;
  tables.early_folds.begin_fold(tables.profile, 10, false);
  const auto state_of = [&](std::array<Place, 2> frames) {
    return tables.early_folds.learn(tables.profile, recording->memory, tables.stacks.node_of(frames));
  };
  const uint64_t first = state_of({make_place(1, 0x1000), make_place(1, 0x2000)});
  CHECK(first != EarlyFolds::kUnknown);
  CHECK(first != state_of({make_place(1, 0x2000), make_place(1, 0x1000)}));
}

}  // namespace
}  // namespace heapmon

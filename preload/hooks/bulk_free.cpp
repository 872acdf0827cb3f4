#include "preload/hooks/bulk_free.h"

#include <algorithm>
#include <cerrno>
#include <optional>

#include "preload/hooks/intercept.h"

namespace heapmon {
namespace {

using namespace std::string_view_literals;

bool has_bound_thread;

void note_missed_frees() {
  if (const Recording recording{}) recording->tracker().tables.profile.note_gap(format::kGapMissedFrees);
}

std::optional<unsigned> arena_discarded_by(const char* setting) {
  constexpr std::string_view kStart = "arena.";
  std::string_view name = setting != nullptr ? setting : "";
  if (!name.starts_with(kStart)) return std::nullopt;
  name.remove_prefix(kStart.size());
  const auto arena = static_cast<unsigned>(take_number(name, 10));
  return name == "reset"sv || name == "destroy"sv ? std::optional(arena) : std::nullopt;
}

// jemalloc numbers the three parts of such a name.
std::optional<unsigned> arena_discarded_by(const Allocator& allocator, std::span<const size_t> numbers) {
  if (numbers.size() != 3 || allocator.control_numbers == nullptr) return std::nullopt;
  for (const char* name : {"arena.0.reset", "arena.0.destroy"}) {
    std::array<size_t, 3> its{};
    size_t count = its.size();
    if (allocator.control_numbers(name, its.data(), &count) == 0 && its[0] == numbers[0] && its[2] == numbers[2]) {
      return static_cast<unsigned>(numbers[1]);
    }
  }
  return std::nullopt;
}

// Asking jemalloc about an address crashes unless it has a block in the same gigabyte.
bool may_be_asked_about(const Allocator& allocator, const void* block) {
  if (allocator.regions.holds(block)) return true;
  // The exports note no regions.
  return allocator.module == real.allocator_module &&
         std::ranges::none_of(used_allocators(), [&](const Allocator& other) { return other.regions.holds(block); });
}

// An aligned block starts somewhere inside the one that mimalloc lists.
bool free_listed_block(void* /*heap*/, void* /*area*/, void* listed, size_t room, void* context) {
  const Recording recording;
  if (listed == nullptr || !recording) return true;
  const BlockSizes& sizes = static_cast<const Entry*>(context)->sizes;
  const auto start = reinterpret_cast<uintptr_t>(listed);
  for (uintptr_t address = start; address - start < room; address += address & -address) {
    void* block = reinterpret_cast<void*>(address);
    const Block entry = recording->take(block, span_of(block, sizes, recording));
    if (entry.row != 0) return recording->freed(block, entry), true;
    recording->expect_unknown_free();
  }
  return true;
}

}  // namespace

BulkFree::BulkFree(const Entry& entry, const SavedCall& call) {
  const Allocator& allocator = *entry.allocator;
  const Effect effect = entry.function->effect;
  const uintptr_t first = call.arguments[0];
  if (effect == Effect::own_work || first == 0 || !is_recording_started() || resting_recorder() == nullptr) return;
  if (effect == Effect::destroy_heap) {
    if (allocator.visit_heap == nullptr) {
      note_missed_frees();
    } else {
      allocator.visit_heap(reinterpret_cast<void*>(first), true, reinterpret_cast<void*>(free_listed_block),
                           const_cast<Entry*>(&entry));
    }
    return;
  }
  const bool is_binding = effect == Effect::control && reinterpret_cast<const char*>(first) == "thread.arena"sv;
  if (is_binding && call.arguments[3] != 0) store_relaxed(has_bound_thread, true);
  const std::optional<unsigned> arena =
      effect == Effect::control
          ? arena_discarded_by(reinterpret_cast<const char*>(first))
          : arena_discarded_by(allocator, {reinterpret_cast<const size_t*>(first), call.arguments[1]});
  if (arena) take_from_arena(entry, *arena);
}

// jemalloc cannot list an arena's blocks, but can tell a block's arena. All blocks in one page have the same.
void BulkFree::find_in_arena(const Allocator& allocator, unsigned arena) {
  const OwnWork own_work;
  Tracker& tracker = session->tracker;
  const Locked commanding(tracker.command_lock());
  if (tracker.phase() != Tracker::Phase::running) return;
  bool is_whole = tracker.hold();
  uintptr_t last_page = 0;
  bool is_in_arena = false;
  bool is_in_doubt = false;
  const auto visit = [&](uintptr_t address, const Block& /*block*/) {
    void* block = reinterpret_cast<void*>(address);
    if (std::exchange(last_page, address / kSmallestPage) != address / kSmallestPage) {
      unsigned found = 0;
      const bool may_ask = may_be_asked_about(allocator, block);
      // Only a thread that is bound to the arena puts a block of the exports there.
      is_in_doubt |= !may_ask && allocator.module == real.allocator_module && load_relaxed(has_bound_thread);
      const int error =
          may_ask ? allocator.mallctl("arenas.lookup", &found, sizeof found, &block, sizeof block) : EINVAL;
      is_in_arena = error == 0 && found == arena;
      is_whole = error != ENOENT;  // Before jemalloc 5.1.
    }
    return is_whole && (!is_in_arena || (is_whole = doomed_.push_back({block, 0, {}})));
  };
  if (is_whole) tracker.for_each_live_block(visit);
  if (!is_whole || is_in_doubt) tracker.tables.profile.note_gap(format::kGapMissedFrees);
  tracker.release();
}

// They leave the table now, because other threads may get their addresses as soon as they are gone.
void BulkFree::take_from_arena(const Entry& entry, unsigned arena) {
  // jemalloc refuses to discard an arena that it hands out by itself, and other threads may be using its blocks.
  unsigned automatic = 0;
  entry.allocator->mallctl("opt.narenas", &automatic, sizeof automatic);
  if (arena < automatic) return;
  find_in_arena(*entry.allocator, arena);
  const Recording recording;
  if (!recording) return doomed_.clear();
  era_ = recording->era();
  for (Doomed& doomed : doomed_) {
    doomed.span = span_of(doomed.address, entry.sizes, recording);
    doomed.block = recording->take(doomed.address, doomed.span);
  }
}

void BulkFree::finish(int result) {
  if (doomed_.empty()) return;
  const Recording recording;
  if (!recording || recording->era() != era_) return;
  for (const Doomed& doomed : doomed_) {
    result == 0 ? recording->freed(doomed.address, doomed.block)
                : recording->restore(doomed.address, doomed.span, doomed.block);
  }
}

}  // namespace heapmon

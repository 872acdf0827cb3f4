#include "core/track/fold_plan.h"

#include <algorithm>
#include <tuple>

namespace heapmon {
namespace {

constexpr Place kWhole = make_place(format::kFoldedMark, 0), kCut = make_place(format::kFoldedCutMark, 0);
constexpr Place kRecursion = make_place(format::kRecursionMark, 0), kUnloaded = make_place(format::kUnloadedMark, 0);

// Most sites lie within so many own frames. However small the budget is, so many rows may be spent on keeping them.
constexpr size_t kVitalFrames = 6;
constexpr uint64_t kVitalRows = 6000;

constexpr unsigned kThreadBits = 16;

uint64_t context_of(const format::Row& row, bool drops_thread) {
  const uint64_t rest = uint64_t{row.kind} << 24 | uint64_t{format::size_class(row.first_size)} << 16 | row.scope;
  return rest << kThreadBits | (drops_thread ? 0 : row.thread);
}

void sort_items(std::span<FoldPlan::Item> items) {
  const auto precedes = [](const FoldPlan::Item& a, const FoldPlan::Item& b) {
    return a.place != b.place ? a.place < b.place : a.context < b.context;
  };
  if (!std::is_sorted(items.begin(), items.end(), precedes)) std::sort(items.begin(), items.end(), precedes);
}

}  // namespace

bool FoldedPath::is_end(Place place) { return place == kWhole || place == kCut; }

bool FoldedPath::is_uncut(Place end) { return end == kWhole; }

bool FoldedPath::repeats(Place place) const {
  if (place == kRecursion) return true;
  return filter_[slot_of(place)] != 0 && std::ranges::find(places(), place) != places().end();
}

// The first repeat stays, because a frame's caller can tell that the frame is only a wrapper's helper. If more stayed,
// a recursion would fold to many more stacks.
Place FoldedPath::next(uint32_t& node) const {
  const bool follows_repeat = has_repeat_[size_];
  for (bool has_skipped = false;; has_skipped = true) {
    if (node == 0) return kWhole;
    const format::Node& stored = profile_.at<TableId::nodes>(node);
    const uint16_t module = stored.module;
    if (module == format::kFoldedCutMark) return kCut;
    if (module >= format::kModuleLimit && stored.parent == 0 && module != format::kUnloadedMark) return kWhole;
    const bool is_unloaded =
        code_ != nullptr && module != 0 && module < format::kModuleLimit && !code_->is_loaded(module);
    const Place place = is_unloaded ? kUnloaded : make_place(module, stored.offset());
    const bool is_skipped = follows_repeat && repeats(place);
    if (has_skipped && !is_skipped) return kRecursion;
    // The file may have been written over.
    node = stored.parent < node ? stored.parent : 0;
    if (!is_skipped) return place;
  }
}

void FoldedPath::push(Place place) {
  has_repeat_[size_ + 1] = has_repeat_[size_] || repeats(place);
  places_[size_++] = place;
  ++filter_[slot_of(place)];
}

void FoldedPath::pop() { --filter_[slot_of(places_[--size_])]; }

FoldPlan::FoldPlan(const ProfileFile& profile, const CodeMap* code, const LibraryCode& library, const FoldQuota& quota,
                   Branch* branches)
    : profile_(profile),
      library_(library),
      path_(profile, code),
      branches_(branches),
      row_cost_(quota.nodes / quota.rows + 1),
      half_quota_(quota.nodes / 2) {}

// A stack is charged for its frames or for its rows, whichever is the larger part of their quota.
FoldPlan::Cost FoldPlan::cost_of(std::span<const Item> items, size_t frames) const {
  Cost rows{1, 1};
  for (size_t i = 1; i < items.size(); ++i) {
    const uint64_t change = items[i].context ^ items[i - 1].context;
    rows.whole += change != 0 ? 1 : 0;
    rows.unthreaded += change >> kThreadBits != 0 ? 1 : 0;
  }
  return {std::max(frames + 1, rows.whole * row_cost_), std::max(frames + 1, rows.unthreaded * row_cost_)};
}

void FoldPlan::note_even_cost(size_t from, size_t to, Cost cost) {
  for (size_t frames = from; frames <= std::min(to, even_frames_); ++frames) {
    even_costs_[frames].whole += cost.whole;
    even_costs_[frames].unthreaded += cost.unthreaded;
  }
}

// Orders the items by their next frames.
std::span<FoldPlan::Branch> FoldPlan::split(std::span<Item> items, Branch* room) {
  for (Item& item : items) {
    item.place = path_.next(item.node);
    prefetch(profile_.at<TableId::nodes>(item.node));  // For the next split.
  }
  sort_items(items);
  size_t count = 0;
  for (uint32_t i = 0; i < items.size(); ++i) {
    if (i == 0 || items[i].place != items[i - 1].place) room[count++] = {i, 0};
    ++room[count - 1].size;
  }
  return {room, count};
}

// The items share the frames in `path_`. Returns what they cost.
// NOLINTNEXTLINE(misc-no-recursion): a path has few frames.
uint64_t FoldPlan::prune(std::span<Item> items, size_t own_frames, uint64_t share, Branch* room) {
  const size_t frames = path_.places().size();
  const Cost as_one = cost_of(items, frames);
  const std::span<Branch> branches = frames < FoldedPath::kMostFrames ? split(items, room) : std::span<Branch>();
  const auto items_of = [&](const Branch& branch) { return items.subspan(branch.start, branch.size); };
  const auto least_cost = [&](const Branch& branch) {
    return cost_of(items_of(branch), frames + (FoldedPath::is_end(items[branch.start].place) ? 0 : 1));
  };
  uint64_t least = 0;
  for (const Branch& branch : branches) least += least_cost(branch).whole;
  share = std::max(share, as_one.whole);
  if (branches.empty() || (own_frames >= even_frames_ && least > share)) {
    note_even_cost(own_frames + 1, even_frames_, as_one);
    for (Item& item : items) item.place = kCut;
    sort_items(items);
    items[0].frames = frames + 1;
    return as_one.whole;
  }

  // The small ones first, so that the large ones get what those do not need.
  std::sort(branches.begin(), branches.end(), [](const Branch& a, const Branch& b) { return a.size < b.size; });
  uint64_t spare = share - std::min(share, least);
  uint64_t total = 0;
  for (size_t i = 0; i < branches.size(); ++i) {
    const std::span<Item> part = items_of(branches[i]);
    const Cost own = least_cost(branches[i]);
    uint64_t cost = own.whole;
    if (FoldedPath::is_end(part[0].place)) {
      part[0].frames = frames + 1;
      note_even_cost(own_frames + 1, even_frames_, own);
    } else {
      const uint64_t allowed = least <= share ? own.whole + spare / (branches.size() - i) : 0;
      const bool is_own = part[0].place != kRecursion && !library_.contains(part[0].place);
      if (is_own) note_even_cost(own_frames + 1, own_frames + 1, own);
      path_.push(part[0].place);
      cost = prune(part, own_frames + (is_own ? 1 : 0), allowed, room + branches.size());
      path_.pop();
      if (allowed != 0) spare -= std::clamp(cost, own.whole, allowed) - own.whole;
    }
    total += cost;
  }
  return total;
}

size_t FoldPlan::affordable_frames(uint64_t Cost::*cost) const {
  const auto allowed = [&](size_t frames) {
    return frames <= kVitalFrames ? std::max(half_quota_, kVitalRows * row_cost_) : half_quota_;
  };
  size_t frames = even_frames_;
  while (frames != 0 && even_costs_[frames].*cost > allowed(frames)) --frames;
  return frames;
}

void FoldPlan::make(std::span<Item> items, Lessons& lessons) {
  while (!items.empty()) {
    for (Item& item : items) {
      const format::Row& row = profile_.at<TableId::rows>(item.row);
      const uint32_t node = row.node;
      item = {0, context_of(row, lessons.drops_threads), 0, item.row,
              node < profile_.size<TableId::nodes>() ? node : 0};
    }
    sort_items(items);
    even_frames_ = kMostEvenFrames - lessons.frames_given_up;
    even_costs_ = {};
    prune(items, 0, half_quota_, branches_);

    const size_t frames = affordable_frames(&Cost::whole);
    if (frames == even_frames_) return;
    // Sites matter more than threads.
    const size_t unthreaded = affordable_frames(&Cost::unthreaded);
    const bool drops_threads = frames < kVitalFrames / 2 && unthreaded > frames;
    lessons.drops_threads |= drops_threads;
    lessons.frames_given_up = static_cast<uint32_t>(kMostEvenFrames - (drops_threads ? unthreaded : frames));
  }
}

}  // namespace heapmon

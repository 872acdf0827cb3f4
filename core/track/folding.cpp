#include "core/track/folding.h"

#include <algorithm>
#include <span>

#include "core/format/accounting.h"
#include "core/track/fold_plan.h"

namespace heapmon {
namespace {

using Item = FoldPlan::Item;

constexpr size_t kStacksToFoldEarly = 8, kStacksToLearnFrom = 64;
constexpr ptrdiff_t kRowsAhead = 8;

class Fold {
 public:
  Fold(Tracker& tracker, Aggregator& books)
      : tracker_(tracker),
        profile_(tracker.tables.profile),
        stacks_(tracker.tables.stacks),
        early_folds_(tracker.tables.early_folds),
        books_(books),
        quota_(stacks_.begin_fold()),
        unloading_(quota_.forgets_unloaded_modules ? &tracker.tables.code : nullptr),
        rows_(profile_.size<TableId::rows>()) {}

  bool run() {
    const size_t branches = FoldPlan::branches_for(rows_);
    void* room = tracker_.memory.map(rows_ * sizeof(Item) + branches * sizeof(FoldPlan::Branch));
    if (room == nullptr) return false;
    early_folds_.begin_fold(profile_, quota_.rows / 4, quota_.forgets_unloaded_modules);
    const std::span<Item> items = choose_rows(static_cast<Item*>(room));
    auto* after_items = static_cast<void*>(static_cast<Item*>(room) + rows_);
    FoldPlan(profile_, unloading_, tracker_.tables.modules.library_code(), quota_,
             static_cast<FoldPlan::Branch*>(after_items))
        .make(items, stacks_.lessons());
    if (stacks_.lessons().drops_threads) profile_.note_gap(format::kGapFoldedThreads);

    // From here on, readers must expect ids to be used again.
    profile_.count(Statistic::folds);
    books_.note_fold_step();
    profile_.set_size(TableId::findings, 0);
    heirs_ = {static_cast<uint32_t*>(after_items), rows_};
    for (uint32_t id = 0; id < rows_; ++id) heirs_[id] = id;
    for (auto start = items.begin(), fetched = start; start != items.end();) {
      const auto end = std::find_if(start + 1, items.end(), [](const Item& item) { return item.frames != 0; });
      // The rows are met in the order of their stacks, and each would be a cache miss in turn.
      for (; fetched != items.end() && fetched - end < kRowsAhead; ++fetched) prefetch(row_at(fetched->row));
      fold_together({start, end});
      start = end;
    }
    books_.rename_rows(heirs_);
    tracker_.memory.unmap(room);
    profile_.count(Statistic::stacks_folded, newly_folded_);
    free_unused();
    return true;
  }

 private:
  [[nodiscard]] format::Row& row_at(uint32_t id) const { return profile_.at<TableId::rows>(id); }

  // The stacks that made much of the peak or of the traffic are the ones that a reader will look for.
  bool is_notable(const format::Row& row) {
    const format::Books& books = profile_.header().books;
    const format::Totals& totals =
        books.totals[static_cast<size_t>(memory_kind_of(static_cast<format::Kind>(row.kind)))];
    const uint64_t parts = quota_.notable_parts;
    const bool is_large = row.counts.bytes > totals.bytes / parts ||
                          row.counts.allocations > totals.allocations / parts ||
                          format::bytes_at_peak(row, books) > totals.peak_bytes / static_cast<int64_t>(parts);
    return is_large && (notable_frames_ += row.depth) <= quota_.notable_nodes;
  }

  std::span<Item> choose_rows(Item* items) {
    size_t count = 0;
    for (uint32_t id = StackTable::kFixedRows; id < rows_; ++id) {
      format::Row& row = row_at(id);
      const format::Counts& counts = row.counts;
      if (row.node == 0 || counts.allocations != counts.frees || counts.live_bytes() != 0) continue;
      if (EarlyFolds::takes_stacks(row)) continue;
      if (counts.allocations == 0 && counts.bytes == 0) {
        row = format::kFreeRow;
      } else if (!format::is_whole(row) || !is_notable(row)) {
        items[count++].row = id;
      }
    }
    return {items, count};
  }

  [[nodiscard]] bool has_frames(uint32_t node, std::span<const Place> places) const {
    for (const Place place : places) {
      if (node == 0 || node >= profile_.size<TableId::nodes>()) return false;
      const format::Node& stored = profile_.at<TableId::nodes>(node);
      if (make_place(stored.module, stored.offset()) != place) return false;
      node = stored.parent;
    }
    return true;
  }

  // 0 if the profile has no room for it.
  uint32_t folded_stack(std::span<const Item> items) {
    uint32_t from = row_at(items[0].row).node;
    if (from >= profile_.size<TableId::nodes>()) return 0;
    while (path_.places().size() + 1 < items[0].frames) path_.push(path_.next(from));
    path_.push(items[0].place);
    const auto known = std::ranges::find_if(items, [&](const Item& item) {
      return !format::is_whole(row_at(item.row)) && has_frames(row_at(item.row).node, path_.places());
    });
    const uint32_t node = known != items.end() ? row_at(known->row).node : stacks_.node_of(path_.places());
    while (!path_.places().empty()) path_.pop();
    return node;
  }

  void fold_together(std::span<const Item> items) {
    const uint32_t node = folded_stack(items);
    if (node == 0) return;
    const bool has_lost_only_repeats = FoldedPath::is_uncut(items[0].place) && unloading_ == nullptr;
    while (!items.empty()) {
      const auto end = std::ranges::find_if(items, [&](const Item& item) { return item.context != items[0].context; });
      const auto count = static_cast<size_t>(end - items.begin());
      fold_into_one_row(items.first(count), node, has_lost_only_repeats);
      items = items.subspan(count);
    }
  }

  void fold_into_one_row(std::span<const Item> items, uint32_t node, bool has_lost_only_repeats) {
    const uint32_t heir = items[0].row;
    format::Row& row = row_at(heir);
    const bool drops_thread = stacks_.lessons().drops_threads;
    const bool folds_early = has_lost_only_repeats && !drops_thread && items.size() >= kStacksToFoldEarly &&
                             static_cast<format::Kind>(row.kind) == format::Kind::heap &&
                             row.first_size < Shadow::kSpanLimit;
    uint64_t state = EarlyFolds::kUnknown;
    for (size_t i = 0; i < items.size(); ++i) {
      const uint32_t id = items[i].row;
      if (format::is_whole(row_at(id))) {
        ++newly_folded_;
        if (folds_early && i % (items.size() / kStacksToLearnFrom + 1) == 0) {
          state = early_folds_.learn(profile_, tracker_.memory, row_at(id).node);
        }
      }
      id == heir ? books_.fold_row(id, node, drops_thread ? 0 : row.thread) : books_.merge_rows(id, heir);
      heirs_[id] = heir;
    }
    early_folds_.open(tracker_.memory, state,
                      StackTable::choice_of({row.thread, row.scope, format::Kind::heap}, row.first_size), heir, row);
  }

  void free_unused() {
    ModuleNames& modules = tracker_.tables.modules;
    IdPool* module_ids = modules.begin_census(tracker_.memory);
    const bool is_counted = stacks_.free_unused(module_ids, [&](const auto& keep) {
      for (uint32_t id = 1; id < profile_.size<TableId::threads>(); ++id) {
        keep(profile_.at<TableId::threads>(id).creator_node);
        keep(profile_.at<TableId::threads>(id).start_node);
      }
      // A thread that has not allocated yet has no group.
      for (const ThreadHandshake* thread = tracker_.registry.first(); thread != nullptr; thread = thread->next) {
        if (thread->owner.origin_recording != tracker_.recording()) continue;
        keep(thread->owner.origin.creator_node);
        keep(thread->owner.origin.start_node);
      }
    });
    if (module_ids != nullptr) modules.end_census(is_counted);
    books_.note_fold_step();
    stacks_.end_fold();
  }

  Tracker& tracker_;
  ProfileFile& profile_;
  StackTable& stacks_;
  EarlyFolds& early_folds_;
  Aggregator& books_;
  FoldQuota quota_;
  const CodeMap* unloading_;
  uint32_t rows_;
  FoldedPath path_{profile_, unloading_};
  std::span<uint32_t> heirs_;  // For each row, the one that has its figures now.
  uint64_t notable_frames_ = 0, newly_folded_ = 0;
};

}  // namespace

bool fold_stacks(Tracker& tracker, Aggregator& books) { return Fold(tracker, books).run(); }

}  // namespace heapmon

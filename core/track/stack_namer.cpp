#include "core/track/stack_namer.h"

#include <algorithm>

#include "core/os/shield.h"

namespace heapmon {
namespace {

// Whether the last of these frames is not in the loader's tables, so that the reference unwinder could only guess on.
bool is_beyond_reference(std::span<void* const> frames) {
  if (frames.empty()) return false;
  const auto pc = reinterpret_cast<uintptr_t>(frames.back());
  return shielded([pc] { return make_rule(find_unwind_tables(pc - 1), pc).kind == Rule::Kind::unknown; });
}

}  // namespace

void Tally::flush(const ProfileFile& profile) {
  for (size_t which = 0; which < format::kStatisticSpecs.size(); ++which) {
    if (counts.values[which] != 0) profile.count(static_cast<Statistic>(which), counts.values[which]);
  }
  counts = {};
}

bool StackNamer::start(Tracker& tracker, Tally& tally) {
  tracker_ = &tracker;
  tally_ = &tally;
  depth_ = tracker.settings().depth;
  if (depth_ > kUsualDepth && storage_recording_ != tracker.recording()) {
    large_storage_ = tracker.memory.map(namer_storage_bytes(depth_));
    if (large_storage_ == nullptr) return false;
    storage_recording_ = tracker.recording();
  }
  char* storage = depth_ > kUsualDepth ? static_cast<char*>(large_storage_) : storage_.data();
  fold_states_ = reinterpret_cast<uint64_t*>(storage + Memento::storage_bytes(depth_));
  addresses_ = reinterpret_cast<void**>(fold_states_ + depth_);
  const AddressRange before = memento_.own_stack();
  const AddressRange own_stack = find_own_stack();
  if (own_stack.start != before.start || own_stack.end != before.end) recent_.forget_shapes();
  memento_.start(tracker.tables.code, depth_, storage, own_stack);
  recent_.start();
  code_epoch_ = tracker.code_epoch();
  return true;
}

void StackNamer::update(uint16_t thread, uint16_t scope) {
  const uint32_t code_epoch = tracker_->code_epoch();
  if (code_epoch != code_epoch_) {
    memento_.forget();
    tally_->add(Statistic::stack_cache_purges);
  }
  code_epoch_ = code_epoch;
  context_ = {thread, scope, format::Kind::heap};
  heap_salt_ = mix(mix(tracker_->recording(), code_epoch), context_.word());
}

uint32_t StackNamer::early_folded_row(uint64_t choice) {
  const EarlyFolds& folds = tracker_->tables.early_folds;
  const std::span<const Memento::Frame> frames = memento_.frames();
  uint32_t known = std::min(known_fold_states_, memento_.reused_frames());
  uint64_t state = known != 0 ? fold_states_[known - 1] : EarlyFolds::kFirstState;
  for (; known != frames.size() && state != EarlyFolds::kUnknown; ++known) {
    state = fold_states_[known] = folds.step(state, frames[known].place);
  }
  // A step that is unknown now may have been learned by the next time.
  known_fold_states_ = state != EarlyFolds::kUnknown ? known : known - 1;
  return state != EarlyFolds::kUnknown ? folds.row_of(state, choice) : 0;
}

TaggedRow StackNamer::row_of_memento(uint64_t size, format::Kind kind) {
  const Context context{context_.thread, context_.scope, kind};
  StackTable& stacks = tracker_->tables.stacks;
  tally_->add(Statistic::stack_cache_misses);
  EarlyFolds& early_folds = tracker_->tables.early_folds;
  const uint64_t choice = StackTable::choice_of(context, size);
  uint32_t row = early_folds.is_empty() ? 0 : early_folded_row(choice);
  // A whole row's frames are all counted as reused when its buffer is submitted, so this takes away those that were
  // not.
  if (row == 0) tally_->add(Statistic::frames_reused, memento_.reused_frames() - memento_.frames().size());
  const uint64_t key = StackTable::key_of(memento_, context, size);
  if (row == 0) row = stacks.find(key);
  if (row != 0) return {row, StackTable::tag_of(memento_)};
  if (tracker_->host().on_new_stack != nullptr) tracker_->host().on_new_stack(tracker_->header());
  const uint32_t added = stacks.add(key, memento_, context, size);
  if (!early_folds.is_empty() && ++new_stacks_ % kStacksPerReview == 0) {
    const ProfileFile& profile = tracker_->tables.profile;
    const uint32_t node = profile.at<TableId::rows>(added).node;
    if (node < profile.size<TableId::nodes>()) shielded([&] { early_folds.review(profile, node, choice); });
  }
  if (stacks.is_full()) tracker_->registry.alert_all();
  return {added, StackTable::tag_of(memento_)};
}

TaggedRow StackNamer::row_after_miss(Caller caller, uint64_t size, format::Kind kind) {
  if (diverted_.place != nullptr) [[unlikely]] {
    return std::exchange(diverted_, {}).undone(caller, [&](Caller true_caller) {
      return row_after_miss(true_caller, size, kind);
    });
  }
  if (const TaggedRow* row = recent_.find_otherwise(caller, salt(size, kind))) return *row;
  memento_.unwind(caller);
  const TaggedRow row = row_of_memento(size, kind);
  if (!recent_.is_large() && ++misses_ % kMissesForLargeCache == 0 && tracker_->tables.budget.grant_large_cache()) {
    recent_.enlarge();
  }
  if (recent_.add(caller, memento_, salt(size, kind), row)) tally_->add(Statistic::stack_cache_collisions);
  return row;
}

TaggedRow StackNamer::row(Caller caller, uint64_t size, format::Kind kind) {
  const Backtrace backtrace = tracker_->reference_unwinder();
  const bool uses_reference = backtrace != nullptr && tracker_->settings().unwinder == UnwinderKind::libunwind;
  const auto known = uses_reference ? reference_stack(caller, backtrace) : std::span(given_.addresses, given_.count);
  if (!known.empty()) {
    memento_.assign(known);
    return row_of_memento(size, kind);
  }
  const TaggedRow* recent = recent_.find_quickly(caller, salt(size, kind));
  const TaggedRow row = recent != nullptr ? *recent : row_after_miss(caller, size, kind);
  if (backtrace != nullptr && tracker_->settings().unwinder == UnwinderKind::verify) {
    tally_->add(Statistic::verified_stacks);
    if (!agrees(row.id, reference_stack(caller, backtrace))) tally_->add(Statistic::unwinder_disagreements);
  }
  return row;
}

std::span<void* const> StackNamer::reference_stack(Caller caller, Backtrace backtrace) {
  is_in_reference_unwinder_ = true;
  const int count = shielded([&] { return backtrace(addresses_, static_cast<int>(depth_ + kOwnFrames)); });
  is_in_reference_unwinder_ = false;
  void** const end = addresses_ + std::max(count, 0);
  return {std::find(addresses_, end, reinterpret_cast<void*>(caller.pc())), end};
}

// Compares what the profile holds, so that every cache on the way is checked too.
bool StackNamer::agrees(uint32_t row, std::span<void* const> reference) const {
  const ProfileFile& profile = tracker_->tables.profile;
  uint32_t id = profile.at<TableId::rows>(row).node;
  for (size_t i = 0; id != 0; ++i) {
    const format::Node& node = profile.at<TableId::nodes>(id);
    // Where our stack says that it stops short, the other unwinder may guess on.
    if (node.module >= format::kModuleLimit) return true;
    if (i == reference.size()) return is_beyond_reference(reference);
    const Place theirs = tracker_->tables.code.place_of(reinterpret_cast<uintptr_t>(reference[i]));
    // Ours is one more for a frame that a signal interrupted.
    if (make_place(node.module, node.offset()) - theirs > 1) return is_beyond_reference(reference.first(i));
    id = node.parent;
    if (id == 0) return i + 1 == reference.size() || is_beyond_reference(reference.first(i + 1));
  }
  return false;
}

ThreadOrigin StackNamer::origin(Caller caller, uintptr_t start_routine) {
  Tables& tables = tracker_->tables;
  memento_.unwind(caller);
  known_fold_states_ = 0;
  const Place start = tables.code.place_of(start_routine + 1);
  return {mix(memento_.frames().back().hash, start), tables.stacks.node_of(memento_), tables.stacks.node_of(start)};
}

}  // namespace heapmon

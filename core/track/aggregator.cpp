#include "core/track/aggregator.h"

#include "core/format/accounting.h"

namespace heapmon {
namespace {

// All that a reader needs. Other threads may write the two fields that are left out.
void save_row(const format::Row& row, format::Row& copy) {
  using Word [[gnu::may_alias]] = uint64_t;
#pragma GCC unroll 32
  for (size_t i = 0; i < offsetof(format::Row, peak_epoch) / sizeof(Word); ++i) {
    reinterpret_cast<volatile Word*>(&copy)[i] = reinterpret_cast<const Word*>(&row)[i];
  }
  copy.peak_epoch = row.peak_epoch;
  copy.history_mark = row.history_mark;
  copy.history = row.history;
}

}  // namespace

// Tells readers of a live profile that their copy may be torn. A reader that sees any store of the change then sees the
// first step, and one that sees the second step sees them all.
class Aggregator::Change {
 public:
  explicit Change(format::Journal& journal) : journal_(journal) { step(); }
  ~Change() { step(); }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;

 private:
  void step() {
    fetch_add(journal_.applications, 1);
    order_stores();
  }

  format::Journal& journal_;
};

void Aggregator::start(ProfileFile& profile, Timeline::ResidentProbe probe) {
  profile_ = &profile;
  timeline_.start(profile, probe);
}

bool Aggregator::needs_rows(const format::Buffer& buffer) const {
  return timeline_.is_point_due(buffer.time_ms) ||
         format::history_mark(buffer.time_ms) > format::history_mark(profile_->header().books.latest_ms);
}

bool Aggregator::settle(format::Buffer& buffer) {
  format::Header& header = profile_->header();
  if (buffer.used == 0 || buffer.generation != header.books.generation) return false;
  format::Journal& journal = header.journal;
  const Change change(journal);
  timeline_.advance_to(buffer.time_ms);
  if (buffer.memory_kind == format::MemoryKind::heap) {
    timeline_.note_height(format::height_of(buffer.sums, header.books.totals[0]));
  }
  journal.books = header.books;
  // A buffer that the file had no room for is of no use to a reader.
  const bool is_in_file = buffer.id < profile_->size<TableId::buffers>();
  store_in_order(journal.progress, is_in_file ? format::journal_settling(buffer.id) : 0);
  buffer.journal.settlement = format::settle(buffer, buffer.sums, header.books);
  buffer.journal.progress = 0;
  store_release(buffer.state, format::BufferState::settled);  // Vouches for the buffer's journal.
  // A reader that copied the old books must find either this or the progress.
  fetch_add(journal.applications, 1);
  store_release(journal.progress, 0);
  return true;
}

void Aggregator::apply_rows(format::Buffer& buffer, bool is_shared) {
  constexpr uint32_t kRowsAhead = 4;
  const Change change(profile_->header().journal);
  format::BufferJournal& journal = buffer.journal;
  const format::Settlement settlement = journal.settlement;
  const bool is_heap = buffer.memory_kind == format::MemoryKind::heap;
  for (uint32_t i = 0; i < buffer.used; ++i) {
    if (is_shared && i + kRowsAhead < buffer.used)
      prefetch(profile_->at<TableId::rows>(buffer.records[i + kRowsAhead].row));
    const format::Record& record = buffer.records[i];
    format::Row& row = profile_->at<TableId::rows>(record.row);
    // Held until the journal says that the row is done, so that undoing this record undoes no other thread's.
    Lock& lock = row_locks_[record.row % row_locks_.size()].lock;
    if (is_shared) lock.lock();
    save_row(row, journal.row);
    // Each step lies between a store to the copy and one to the row, and neither may pass it. tests/models/journal.pml
    store_in_order(journal.progress, uint64_t{2} * i + 1);
    format::apply_record(record, buffer, settlement, row);
    store_in_order(journal.progress, uint64_t{2} * i + 2);
    if (is_shared) lock.unlock();
    if (is_heap) timeline_.note_row(record.row, row);
  }
  store_release(buffer.state, format::BufferState::free);
}

void Aggregator::pass_time(uint64_t time_ms, bool is_final) {
  const Change change(profile_->header().journal);
  timeline_.advance_to(time_ms);
  if (is_final) timeline_.add_point(time_ms);
}

void Aggregator::note_fold_step() {
  uint32_t& steps = profile_->header().books.fold_steps;
  store_in_order(steps, steps + 1);
}

void Aggregator::commit_merge(uint32_t from, uint32_t into) {
  format::Journal& journal = profile_->header().journal;
  const Change change(journal);
  store_in_order(journal.progress, format::journal_merge(from, into));
  format::finish_merge(journal, profile_->at<TableId::rows>(from), profile_->at<TableId::rows>(into));
  note_fold_step();
  store_release(journal.progress, 0);
}

void Aggregator::fold_row(uint32_t id, uint32_t node, uint16_t thread) {
  format::Row& row = profile_->header().journal.rows[0];
  row = profile_->at<TableId::rows>(id);
  if (row.node == node && row.thread == thread) return;
  row.node = node;
  row.thread = thread;
  row.depth = 0;
  row.stack_tag = 0;
  commit_merge(0, id);
}

void Aggregator::merge_rows(uint32_t from, uint32_t into) {
  format::Header& header = profile_->header();
  header.journal.rows[0] = profile_->at<TableId::rows>(into);
  format::add_row(header.journal.rows[0], profile_->at<TableId::rows>(from), header.books);
  commit_merge(from, into);
}

void Aggregator::rename_rows(std::span<const uint32_t> heirs) {
  const Change change(profile_->header().journal);
  timeline_.rename_rows(heirs);
}

void Aggregator::zero_figures(uint64_t time_ms) {
  format::Header& header = profile_->header();
  const Change change(header.journal);
  for (uint32_t id = 1; id < profile_->size<TableId::rows>(); ++id) {
    format::Row& row = profile_->at<TableId::rows>(id);
    row.on_timeline = 0;
    row.counts = {};
    row.births_ms = row.deaths_ms = 0;
    row.at_peak = 0;
    row.peak_epoch = row.history_mark = 0;
  }
  timeline_.clear();
  header.books.totals = {};
  header.books.cleared_ms = time_ms;
  profile_->note_gap(format::kGapCleared);
}

void Aggregator::clear(uint32_t generation, uint64_t time_ms) {
  zero_figures(time_ms);
  // After the change has ended, or a reader could copy the old totals and then this, and find that nothing has moved.
  store_release(profile_->header().books.generation, generation);
}

}  // namespace heapmon

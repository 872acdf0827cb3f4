#include "core/track/aggregator.h"

#include "core/format/accounting.h"

namespace heapmon {

// Tells readers of a live profile that their copy may be torn.
class Aggregator::Change {
 public:
  explicit Change(format::Journal& journal) : journal_(journal) { step(); }
  ~Change() { step(); }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;

 private:
  void step() {
    store_release(journal_.applications, journal_.applications + 1);
    keep_order();
  }

  format::Journal& journal_;
};

void Aggregator::start(ProfileFile& profile, Timeline::ResidentProbe probe) {
  profile_ = &profile;
  timeline_.start(profile, probe);
}

void Aggregator::apply(format::Buffer& buffer) {
  format::Header& header = profile_->header();
  format::Journal& journal = header.journal;
  const Change change(journal);
  if (buffer.used != 0 && buffer.generation == header.books.generation) {
    timeline_.advance_to(buffer.time_ms);
    // A buffer that the file had no room for is of no use to a reader.
    const bool is_in_file = buffer.id < profile_->size<TableId::buffers>();
    const auto begin_record = [&](uint32_t nth) -> format::Row& {
      format::Row& row = profile_->at<TableId::rows>(buffer.records[nth - 1].row);
      journal.rows[nth % 2] = row;
      store_release(journal.progress, is_in_file ? format::journal_progress(buffer.id, nth) : 0);
      keep_order();
      return row;
    };
    journal.books = header.books;
    begin_record(1);
    const format::Application application(header.books, buffer);
    const bool is_heap = buffer.memory_kind == format::MemoryKind::heap;
    if (is_heap) timeline_.note_height(application.highest());
    for (uint32_t i = 0; i < buffer.used; ++i) {
      format::Row& row = begin_record(i + 1);
      application.apply(buffer.records[i], row);
      if (is_heap) timeline_.note_row(buffer.records[i].row, row);
    }
  }
  store_release(buffer.state, format::BufferState::free);
  store_release(journal.progress, 0);
}

void Aggregator::pass_time(uint64_t time_ms, bool is_final) {
  const Change change(profile_->header().journal);
  timeline_.advance_to(time_ms);
  if (is_final) timeline_.add_point(time_ms);
}

void Aggregator::note_fold_step() {
  uint32_t& steps = profile_->header().books.fold_steps;
  keep_order();
  store_release(steps, steps + 1);
  keep_order();
}

void Aggregator::commit_merge(uint32_t from, uint32_t into) {
  format::Journal& journal = profile_->header().journal;
  const Change change(journal);
  store_release(journal.progress, format::journal_merge(from, into));
  keep_order();
  format::finish_merge(journal, profile_->at<TableId::rows>(from), profile_->at<TableId::rows>(into));
  note_fold_step();
  store_release(journal.progress, 0);
  keep_order();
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

void Aggregator::clear(uint32_t generation, uint64_t time_ms) {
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
  store_release(header.books.generation, generation);
}

}  // namespace heapmon

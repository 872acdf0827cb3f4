#include "report/store/mapped_completion.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <memory>
#include <optional>
#include <tuple>

#include "core/format/accounting.h"
#include "report/store/mapped_tables.h"

namespace heapmon {
namespace {

using format::Buffer;
using format::BufferState;
using format::TableId;

constexpr size_t kBufferHeadBytes = offsetof(Buffer, records);

// The used part of a buffer, so that memory follows the records and not the capacity.
struct PendingBuffer {
  uint32_t id;
  uint64_t offset;
  enum class Stage : uint8_t { settled, settling, submitted, open } stage;
  format::BufferJournal journal;  // Of one that is settled or settling.
  uint64_t order;
  std::vector<std::byte> bytes;
  uint32_t hides;  // From other threads: the span of an open heap buffer's net bytes.
};

using Stage = PendingBuffer::Stage;

uint32_t capped(uint64_t bytes) { return static_cast<uint32_t>(std::min<uint64_t>(bytes, UINT32_MAX)); }

uint32_t fall_of(const Buffer& buffer) {
  return capped(static_cast<uint64_t>(buffer.high) - static_cast<uint64_t>(buffer.net));
}

bool is_open_for_heap(const Buffer& buffer) {
  return buffer.state == BufferState::open && buffer.memory_kind == format::MemoryKind::heap;
}

std::vector<PendingBuffer> read_buffers(const ProfileFile& file, const MappedLayout& layout,
                                        const format::Header& header, Buffer& buffer, std::vector<uint32_t>& row_ids) {
  const MappedTables tables(file, layout);
  std::vector<PendingBuffer> pending;
  for (uint32_t id = 0; id < tables.count(TableId::buffers); ++id) {
    const uint64_t offset = tables.offset_of(TableId::buffers, id);
    // The state by itself and first: it vouches for the head, and one read may copy its bytes in any order.
    const auto state = file.read<BufferState>(offset + offsetof(Buffer, state));
    if (state == BufferState::free) continue;
    file.read(offset, &buffer, kBufferHeadBytes);
    buffer.state = state;
    if (buffer.generation != format::generation_of(header.control)) continue;
    file.require(buffer.state <= BufferState::settled && buffer.used <= layout.records_in_buffer() &&
                     static_cast<size_t>(buffer.memory_kind) < format::kMemoryKinds,
                 "a trace buffer has an impossible state");
    if (buffer.used == 0) continue;
    layout.read_records(offset + kBufferHeadBytes, std::span(buffer.records).first(buffer.used));
    file.require(buffer.used == 1 || buffer.records[0].row != 0 || buffer.records[buffer.used - 1].row != 0,
                 "a trace buffer is blank");
    for (uint32_t i = 0; i < buffer.used; ++i) row_ids.push_back(buffer.records[i].row);
    const bool is_open = buffer.state == BufferState::open;
    const auto* start = reinterpret_cast<const std::byte*>(&buffer);
    PendingBuffer one{id,
                      offset,
                      is_open ? Stage::open : Stage::submitted,
                      {},
                      is_open ? buffer.time_ms : buffer.sequence,
                      {start, start + kBufferHeadBytes + buffer.used * sizeof(format::Record)},
                      is_open_for_heap(buffer) ? std::max(capped(buffer.high), fall_of(buffer)) : 0};
    if (const uint64_t progress = header.journal.progress; !is_open && format::journal_buffer(progress) == id) {
      one.stage = Stage::settling;
      const auto nth = static_cast<uint32_t>(progress);  // From the versions whose buffers had no journals.
      if (nth != 0) one.journal = {{}, uint64_t{2} * nth - 1, header.journal.rows[nth % 2]};
    } else if (buffer.state == BufferState::settled) {
      one.stage = Stage::settled;
      one.journal = layout.read_buffer_journal(offset);
    }
    pending.push_back(std::move(one));
  }
  std::ranges::sort(pending, {}, [](const PendingBuffer& one) { return std::tuple(one.stage, one.order, one.id); });
  std::ranges::sort(row_ids);
  row_ids.erase(std::unique(row_ids.begin(), row_ids.end()), row_ids.end());
  return pending;
}

std::vector<format::Row> read_rows(const ProfileFile& file, const MappedLayout& layout,
                                   const std::vector<uint32_t>& ids) {
  constexpr uint32_t kRowsAtOnce = 48;
  const MappedTables tables(file, layout);
  std::vector<format::Row> rows;
  rows.reserve(ids.size());
  std::vector<format::Row> run(kRowsAtOnce);
  for (auto id = ids.begin(); id != ids.end();) {
    const uint32_t first = *id;
    const auto end = std::find_if(id, ids.end(), [&](uint32_t next) { return next - first >= kRowsAtOnce; });
    tables.read(TableId::rows, first, end[-1] - first + 1, run.data());
    for (; id != end; ++id) rows.push_back(run[*id - first]);
  }
  return rows;
}

// All are undone before any is finished, since one may have a record for the row that another was changing.
void undo_doubtful_changes(const PendingBuffer& one, Buffer& buffer, Completion& completion) {
  if (one.stage == Stage::settling) completion.header.books = completion.header.journal.books;
  if (one.journal.progress % 2 == 0) return;
  std::memcpy(&buffer, one.bytes.data(), one.bytes.size());
  if (const uint64_t record = one.journal.progress / 2; record < buffer.used) {
    completion.row(buffer.records[record].row) = one.journal.row;
  }
}

void finish_buffer(const PendingBuffer& one, const Buffer& buffer, Completion& completion) {
  const format::Settlement settlement = one.stage == Stage::settled
                                            ? one.journal.settlement
                                            : format::settle(buffer, format::sums_of(buffer), completion.header.books);
  for (uint64_t i = one.journal.progress / 2; i < buffer.used; ++i) {
    format::apply_record(buffer.records[i], buffer, settlement, completion.row(buffer.records[i].row));
  }
}

using JournalMark = std::array<uint64_t, 2>;

JournalMark journal_mark_of(const format::Journal& journal) { return {journal.progress, journal.applications}; }

JournalMark read_journal_mark(const ProfileFile& file, const MappedLayout& layout) {
  static_assert(offsetof(format::Journal, books) == sizeof(JournalMark));
  return file.read<JournalMark>(layout.extent_of(format::PartId::journal).offset);
}

Completion begin_completion(const MappedLayout& layout) {
  Completion completion;
  completion.header = layout.read_header();
  format::Books& books = completion.header.books;
  const uint32_t generation = format::generation_of(completion.header.control);
  completion.is_cleared = books.generation != generation;
  if (completion.is_cleared) {
    books.totals = {};
    books.cleared_ms = books.latest_ms;
    books.generation = generation;
  }
  return completion;
}

std::optional<Completion> try_to_complete(const ProfileFile& file, const MappedLayout& layout, Buffer& buffer) {
  // These vouch for the books and the journal's copies, which one read of the header may take before them.
  const JournalMark before = read_journal_mark(file, layout);
  Completion completion = begin_completion(layout);
  const format::Journal& journal = completion.header.journal;
  if (journal_mark_of(journal) != before) return std::nullopt;
  if (format::is_merge(journal.progress)) {
    completion.row_ids = {format::merged_from(journal.progress), format::merged_into(journal.progress)};
  }
  std::vector<PendingBuffer> pending;
  try {
    pending = read_buffers(file, layout, completion.header, buffer, completion.row_ids);
    completion.rows = read_rows(file, layout, completion.row_ids);
  } catch (const Error&) {
    // A buffer that was reused under the copy can look like anything.
    if (!has_moved_on(file, layout, completion.header)) throw;
  }
  const auto has_gone_on = [&](const PendingBuffer& one) {
    return one.stage == Stage::settled && layout.read_buffer_journal(one.offset).progress != one.journal.progress;
  };
  if (std::ranges::any_of(pending, has_gone_on) || has_moved_on(file, layout, completion.header)) return std::nullopt;
  if (format::is_merge(journal.progress)) {
    format::finish_merge(journal, completion.row(format::merged_from(journal.progress)),
                         completion.row(format::merged_into(journal.progress)));
  }
  if (completion.is_cleared) std::ranges::transform(completion.rows, completion.rows.begin(), cleared);
  uint64_t hidden_bytes = 0;
  for (const PendingBuffer& one : pending) {
    hidden_bytes += one.hides;
    undo_doubtful_changes(one, buffer, completion);
  }
  for (const PendingBuffer& one : pending) {
    std::memcpy(&buffer, one.bytes.data(), one.bytes.size());
    if (is_open_for_heap(buffer)) {  // As its submission would have.
      buffer.hidden_bytes = capped(hidden_bytes - one.hides);
      buffer.stale_bytes = std::min(buffer.stale_bytes, fall_of(buffer));
    }
    finish_buffer(one, buffer, completion);
  }
  return completion;
}

}  // namespace

Completion complete_mapped(const ProfileFile& file, const MappedLayout& layout) {
  constexpr int kAttempts = 100;
  const auto buffer = std::make_unique_for_overwrite<Buffer>();
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (std::optional<Completion> completion = try_to_complete(file, layout, *buffer)) return *std::move(completion);
    usleep(100);
  }
  // A process that applies buffers without pause leaves little in them.
  return begin_completion(layout);
}

bool has_moved_on(const ProfileFile& file, const MappedLayout& layout, const format::Header& header) {
  const auto control = file.read<uint64_t>(offsetof(format::Header, control));
  return read_journal_mark(file, layout) != journal_mark_of(header.journal) ||
         format::generation_of(control) != format::generation_of(header.control);
}

FoldMark read_fold_mark(const ProfileFile& file, const MappedLayout& layout) {
  const uint64_t steps_at = layout.extent_of(format::PartId::books).offset + offsetof(format::Books, fold_steps);
  const auto progress = file.read<uint64_t>(layout.extent_of(format::PartId::journal).offset);
  return {file.read<uint32_t>(steps_at), format::is_merge(progress) ? progress : 0};
}

format::Row cleared(const format::Row& row) {
  format::Row empty{};
  std::memcpy(&empty, &row, offsetof(format::Row, counts));
  return empty;
}

}  // namespace heapmon

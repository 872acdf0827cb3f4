// The part of Recorder that is inlined into the hooks. Include recorder.h instead.
#pragma once

namespace heapmon {

template <SpanSource kSource>
[[gnu::always_inline]] inline size_t Recorder::span_of(void* block) const {
  // glibc keeps a chunk's size, with flags in the low bits, in the word before the block.
  if constexpr (kSource == SpanSource::glibc_header)
    return load_relaxed(static_cast<const size_t*>(block)[-1]) & ~size_t{15};
  return tracker_->host().usable_size(block);
}

[[gnu::always_inline]] inline format::Record* Recorder::record_for(format::Ledger ledger, uint32_t row) {
  format::Record* record = lane(ledger).find(row);
  if (record != nullptr) [[likely]] {
    return record;
  }
  return open_record(ledger, row);
}

[[gnu::always_inline]] inline void Recorder::note_allocation(format::Record& record, void* block, uint64_t size) {
  last_block_ = block;
  newest_[record.stack_tag % newest_.size()] = {frees_stamp_ + record.stack_tag, size};
}

[[gnu::always_inline]] inline void Recorder::note_free(format::Record& record, void* block, const Block& entry) {
  const bool is_temporary = block == last_block_;
  record.counts.temporaries += is_temporary ? entry.weight : 0;
  last_block_ = is_temporary ? nullptr : last_block_;
  const Newest& newest = newest_[record.stack_tag % newest_.size()];
  if (newest.stamp == frees_stamp_ + record.stack_tag && newest.size > entry.size) [[unlikely]] {
    record.counts.outgrown += entry.weight;
    record.counts.outgrown_bytes += entry.weight * entry.size;
  }
  frees_stamp_ += uint64_t{1} << 16;
}

template <SpanSource kSource>
[[gnu::always_inline]] inline void Recorder::record_allocation_quickly(void* block, uint64_t size, Caller caller) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  const size_t span = span_of<kSource>(block);
  set_mode(Mode::recording);
  const bool is_usual = has_seen_tick() && Shadow::suits(kSource == SpanSource::glibc_header ? 0 : address, span);
  uint64_t* word = is_usual ? tracker_->tables.shadow.find_quickly(address, span) : nullptr;
  if (word == nullptr) [[unlikely]] {
    return record_allocation_slowly(block, size, caller);
  }
  const uint32_t row = namer_.heap_row(caller, size);
  if (format::Record* record = record_for(format::Ledger::heap, row)) [[likely]] {
    *word = Shadow::pack(address, size, row, birth_);
    note_allocation(*record, block, size);
    if (lanes_[0].add_allocations(*record, 1, size)) [[unlikely]] {
      submit(lanes_[0]);
    }
  }
  leave();
}

template <SpanSource kSource>
[[gnu::always_inline]] inline bool Recorder::record_free_quickly(void* block) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  const size_t span = span_of<kSource>(block);
  set_mode(Mode::recording);
  const bool is_usual = has_seen_tick() && Shadow::suits(kSource == SpanSource::glibc_header ? 0 : address, span);
  uint64_t* word = is_usual ? tracker_->tables.shadow.find_quickly(address, span) : nullptr;
  if (word == nullptr || *word == 0) [[unlikely]] {
    leave();
    return false;
  }
  const Block entry = Shadow::unpack(*word);
  *word = 0;
  if (format::Record* record = record_for(format::Ledger::heap, entry.row)) [[likely]] {
    note_free(*record, block, entry);
    if (lanes_[0].add_frees(*record, 1, entry.size, Birth::decode(entry.birth))) [[unlikely]] {
      submit(lanes_[0]);
    }
  }
  leave();
  return true;
}

}  // namespace heapmon

// The part of Recorder that is inlined into the hooks. Include recorder.h instead.
#pragma once

namespace heapmon {

// Whether the usual way will do for this block.
template <SpanSource kSource>
[[gnu::always_inline]] inline bool Recorder::enter_quickly(uintptr_t address, size_t span) {
  set_mode(Mode::recording);
  if (!has_seen_tick()) [[unlikely]] {
    return false;
  }
  return kSource == SpanSource::glibc_header ? span < Shadow::kSpanLimit : Shadow::suits(address, span);
}

template <SpanSource kSource>
[[gnu::always_inline]] inline void* Recorder::record_allocation_quickly(void* block, uint64_t size, size_t span,
                                                                        Caller caller) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  if (!enter_quickly<kSource>(address, span)) [[unlikely]] {
    return record_allocation_generally(block, size, span, caller);
  }
  const TaggedRow* row = namer_.recent_heap_row(caller, size);
  if (row == nullptr) [[unlikely]] {
    return record_unnamed_allocation(block, size, span, caller);
  }
  uint64_t* word = tracker_->tables.shadow.find_quickly(address, span);
  format::Record* record = buffers_.heap().find(row->id).record;
  if (word == nullptr || record == nullptr) [[unlikely]] {
    return record_named_allocation(block, size, span, *row);
  }
  *word = Shadow::pack(address, size, row->id, birth_);
  return add_allocation(*record, row->tag, block, size);
}

[[gnu::always_inline]] inline void* Recorder::add_allocation(format::Record& record, uint16_t tag, void* block,
                                                             uint64_t size) {
  waste_.note_allocation(tag, block, size);
  if (buffers_.heap().add_allocations(record, 1, size)) [[unlikely]] {
    return submit_and_leave(block);
  }
  leave();
  return block;
}

template <SpanSource kSource>
[[gnu::always_inline]] inline bool Recorder::record_free_quickly(void* block, size_t span) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  uint64_t* word =
      enter_quickly<kSource>(address, span) ? tracker_->tables.shadow.find_to_take(address, span) : nullptr;
  if (word == nullptr || *word == 0) [[unlikely]] {
    return false;
  }
  const Block entry = Shadow::unpack(*word);
  OpenBuffer& buffer = buffers_.heap();
  const OpenBuffer::Line line = buffer.find(entry.row);
  if (line.record == nullptr || !buffer.may_fall_by(entry.size)) [[unlikely]] {
    return false;
  }
  *word = 0;
  buffer.add_frees(*line.record, 1, entry.size, Birth::decode(entry.birth));
  waste_.note_free(line, block, 1, entry.size);
  leave();
  return true;
}

}  // namespace heapmon

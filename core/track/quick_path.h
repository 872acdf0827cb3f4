// The part of Recorder that is inlined into the hooks. Include recorder.h instead.
#pragma once

namespace heapmon {

// Null if the usual way will not do.
template <SpanSource kSource>
[[gnu::always_inline]] inline uint64_t* Recorder::enter_quickly(void* block, size_t span) {
  const auto address = reinterpret_cast<uintptr_t>(block);
  set_mode(Mode::recording);
  const bool suits = kSource == SpanSource::glibc_header ? span < Shadow::kSpanLimit : Shadow::suits(address, span);
  if (!has_seen_tick() || !suits) [[unlikely]] {
    return nullptr;
  }
  return tracker_->tables.shadow.find_quickly(address, span);
}

[[gnu::always_inline]] inline TaggedRow Recorder::recent_row(Caller caller, uint64_t size) {
  set_mode(Mode::recording);
  const TaggedRow row = namer_.recent_heap_row(caller, size);
  leave();
  return row;
}

[[gnu::always_inline]] inline void Recorder::add_allocation(OpenBuffer::Line line, uint64_t& word, void* block,
                                                            uint64_t size) {
  word = Shadow::pack(reinterpret_cast<uintptr_t>(block), size, line.record->row, birth_);
  waste_.note_allocation(line.tag, block, size);
  if (buffers_.heap().add_allocations(*line.record, 1, size)) [[unlikely]] {
    return submit_and_leave();
  }
  leave();
}

template <SpanSource kSource>
[[gnu::always_inline]] inline void Recorder::record_allocation_quickly(void* block, uint64_t size, size_t span,
                                                                       Caller caller, TaggedRow row) {
  uint64_t* word = enter_quickly<kSource>(block, span);
  if (word == nullptr) [[unlikely]] {
    const SmallSize small{static_cast<uint32_t>(size), static_cast<uint32_t>(std::min(span, Shadow::kSpanLimit))};
    return record_allocation_slowly(block, small, caller, row);
  }
  const OpenBuffer::Line line = buffers_.heap().find(row.id);
  if (row.id == 0 || line.record == nullptr) [[unlikely]] {
    return record_unusual_allocation(block, size, caller, row, *word);
  }
  add_allocation(line, *word, block, size);
}

[[gnu::always_inline]] inline void Recorder::add_free(OpenBuffer::Line line, void* block, const Block& entry) {
  waste_.note_free(line, block, entry);
  if (buffers_.heap().add_frees(*line.record, 1, entry.size, Birth::decode(entry.birth))) [[unlikely]] {
    return submit_and_leave();
  }
  leave();
}

template <SpanSource kSource>
[[gnu::always_inline]] inline bool Recorder::record_free_quickly(void* block, size_t span) {
  uint64_t* word = enter_quickly<kSource>(block, span);
  if (word == nullptr || *word == 0) [[unlikely]] {
    return record_free_slowly(block, span);
  }
  const uint64_t packed = std::exchange(*word, 0);
  const OpenBuffer::Line line = buffers_.heap().find(Shadow::unpack(packed).row);
  if (line.record == nullptr) [[unlikely]] {
    record_unusual_free(block, packed);
  } else {
    add_free(line, block, Shadow::unpack(packed));
  }
  return true;
}

}  // namespace heapmon

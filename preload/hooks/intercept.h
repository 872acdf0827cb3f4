// What every allocation hook does around the real allocator, however the hook was installed.
//
// allocate() and release() are inlined into the exported functions, where they only choose a path and jump to it.
// A block is entered in the table after the real allocation and taken out before the real free, so the allocator's
// own ordering keeps two threads from using one entry. Hooks keep errno and are no cancellation points.
#pragma once

#include <cstdint>
#include <optional>

#include "core/track/recorder.h"
#include "preload/bind/real.h"
#include "preload/inspect/leak_support.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/session.h"
#include "preload/runtime/this_thread.h"

namespace heapmon {

// What a hook knows about its allocations when it is compiled.
struct Manner {
  format::Call call;
  bool is_zeroed = false;
  // False for a function that the allocator may leave to glibc's.
  bool has_span = true;
};

// A call that cannot be recorded because its thread is in the middle of recording another.
inline void note_if_lost() {
  const Recorder* recorder = this_recorder;
  if (recorder != nullptr && recorder->mode() == Mode::recording) recorder->note_nested_call();
}

// For a thread that is recording. tcmalloc allocates when it is first asked, so the thread stands by meanwhile.
inline size_t ask_about(void* block, size_t (*question)(void*)) {
  if (question == nullptr) return 0;
  Recorder* const recorder = this_recorder;
  stand_by();
  const size_t answer = question(block);
  this_recorder = recorder;
  return answer;
}

inline size_t span_of(void* block, const BlockSizes& sizes, const Recording& recording) {
  return recording->is_sampling() ? 0 : ask_about(block, sizes.span);
}

template <class Call>
auto run_timed(Recording& recording, Plan plan, uint64_t& nanoseconds, Call call) {
  return recording.step_aside([&] {
    const uint64_t start_ns = plan.timing_weight != 0 ? precise_ns() : 0;
    const auto result = call();
    if (plan.timing_weight != 0) nanoseconds = elapsed_ns(start_ns);
    return result;
  });
}

template <Manner kManner, class Call>
[[gnu::noinline]] void* allocate_generally(size_t size, Caller caller, Call call) {
  found_real();
  note_if_lost();
  if (Recording recording{}) {
    const Plan plan = recording->plan_allocation(size);
    uint64_t nanoseconds = 0;
    void* block = run_timed(recording, plan, nanoseconds, [&] { return call(size); });
    if (!recording) return block;
    recording->count_call(kManner.call, nanoseconds, block != nullptr ? size : 0);
    if (block == nullptr) return block;
    if (!kManner.is_zeroed && recording->tracker().settings().leaks) inspect::wipe_stale_pointers(block, size);
    const size_t span = kManner.has_span ? span_of(block, real.sizes, recording) : 0;
    recording->allocated({block, size, caller, span}, plan, nanoseconds);
    return block;
  }
  return call(size);
}

template <SpanSource kSource, class Call>
[[gnu::noinline]] void* allocate_exactly(size_t size, Caller caller, Recorder& recorder, Call call) {
  // glibc's functions call no hook.
  constexpr bool kNeedsGuard = kSource != SpanSource::glibc_header;
  const TaggedRow row = recorder.recent_row(caller, size);
  if (kNeedsGuard) recorder.set_mode(Mode::in_allocator);
  void* block = call(size);
  if (block != nullptr) [[likely]] {
    const size_t span = kNeedsGuard ? real.sizes.span(block) : glibc_span(block);
    recorder.record_allocation_quickly<kSource>(block, size, span, caller, row);
  } else {
    recorder.leave();
  }
  return block;
}

// `call(size)` runs the real allocator, and returns null if it fails.
template <Manner kManner, class Call>
[[gnu::always_inline]] inline void* allocate(size_t size, Call call) {
  if (Recorder* recorder = this_recorder; kManner.has_span && recorder != nullptr) [[likely]] {
    const Mode mode = recorder->mode();
    if (mode == Mode::exact_glibc) [[likely]] {
      if (size < Shadow::kSpanLimit && recorder->skips_timing()) [[likely]] {
        return allocate_exactly<SpanSource::glibc_header>(size, this_caller(), *recorder, call);
      }
    } else if (mode == Mode::sampling) {
      if (recorder->skips_sample(size)) [[likely]] {
        return call(size);
      }
    } else if (mode == Mode::idle) {
      if (recorder->has_seen_control()) [[likely]] {
        return call(size);
      }
    } else if (mode == Mode::exact_sized && size < Shadow::kSpanLimit && recorder->skips_timing()) {
      return allocate_exactly<SpanSource::usable_size>(size, this_caller(), *recorder, call);
    }
  }
  return allocate_generally<kManner>(size, this_caller(), call);
}

template <format::Call kCall, class Call>
[[gnu::noinline]] void release_generally(void* block, bool is_from_loader, Call call) {
  found_real();
  note_if_lost();
  // A forked child that only frees what it inherited needs no recording.
  if (!is_recording_started()) return call(block);
  if (Recording recording{}) {
    if (is_from_loader) recording->tracker().note_loader_free(block);
    const Block entry = recording->take(block, span_of(block, real.sizes, recording));
    const Plan plan = recording->plan_free(entry);
    const uint32_t era = recording->era();
    recording->freed(block, entry);
    uint64_t nanoseconds = 0;
    run_timed(recording, plan, nanoseconds, [&] { return call(block), 0; });
    if (!recording || recording->era() != era) return;
    recording->count_call(kCall, nanoseconds, entry.size);
    recording->add_allocator_time(entry.row, plan, nanoseconds);
    return;
  }
  call(block);
}

template <SpanSource kSource, format::Call kCall, class Call>
[[gnu::noinline]] void release_exactly(void* block, Recorder& recorder, Call call) {
  if (kSource != SpanSource::glibc_header) recorder.set_mode(Mode::in_allocator);
  const size_t span = kSource == SpanSource::glibc_header ? glibc_span(block) : real.sizes.span(block);
  if (!recorder.record_free_quickly<kSource>(block, span)) [[unlikely]] {
    return release_generally<kCall>(block, false, call);
  }
  if (kSource == SpanSource::glibc_header) return call(block);
  recorder.set_mode(Mode::in_allocator);
  call(block);
  recorder.leave();
}

[[gnu::always_inline]] inline bool is_called_by_loader() {
  return reinterpret_cast<uintptr_t>(__builtin_return_address(0)) - real.loader_start < real.loader_bytes;
}

// `call(block)` runs the real allocator. Only `free` can be called by the loader.
template <format::Call kCall, class Call>
[[gnu::always_inline]] inline void release(void* block, Call call) {
  if (block == nullptr) return;
  Recorder* recorder = this_recorder;
  const Mode mode = recorder != nullptr ? recorder->mode() : Mode::unprepared;
  if (mode == Mode::idle && recorder->has_seen_control()) return call(block);
  if (kCall == format::Call::free && is_called_by_loader()) [[unlikely]] {
    return release_generally<kCall>(block, true, call);
  }
  if (mode == Mode::sampling) {
    if (!recorder->may_be_sample(block)) [[likely]] {
      return call(block);
    }
  } else if (mode == Mode::exact_glibc) {
    if (recorder->skips_timing()) [[likely]] {
      return release_exactly<SpanSource::glibc_header, kCall>(block, *recorder, call);
    }
  } else if (mode == Mode::exact_sized && recorder->skips_timing()) {
    return release_exactly<SpanSource::usable_size, kCall>(block, *recorder, call);
  }
  release_generally<kCall>(block, false, call);
}

// What became of a block that was to be resized.
struct Resized {
  void* block;  // Null if there is no new block.
  bool is_old_gone;
};

template <class Call>
[[gnu::noinline]] void* resize_generally(void* old, size_t size, Caller caller, Call call) {
  found_real();
  note_if_lost();
  std::optional<inspect::ResizeGuard> unseen_by_leak_scan;
  if (launch.settings.leaks && resting_recorder() != nullptr) unseen_by_leak_scan.emplace();
  if (Recording recording{}) {
    const size_t old_span = span_of(old, real.sizes, recording);
    const Block entry = recording->take(old, old_span);
    const uint32_t era = recording->era();
    const Plan plan = recording->plan_allocation(size);
    // For a sample that resizes a block which was none, the room that the block has stands in for its size.
    const bool is_estimated = recording->is_sampling() && entry.row == 0 && plan.weight != 0;
    const uint64_t old_size = is_estimated ? ask_about(old, real.sizes.usable) : entry.size;
    uint64_t nanoseconds = 0;
    const Resized resized = run_timed(recording, plan, nanoseconds, call);
    if (!recording) return resized.block;
    recording->count_call(format::Call::realloc, nanoseconds, resized.block != nullptr ? size : 0);
    if (resized.block != nullptr) recording->note_resize();
    if (recording->era() == era)
      resized.is_old_gone ? recording->freed(old, entry) : recording->restore(old, old_span, entry);
    if (resized.block != nullptr) {
      recording->allocated({resized.block, size, caller, span_of(resized.block, real.sizes, recording)}, plan,
                           nanoseconds, &old_size);
    }
    return resized.block;
  }
  return call().block;
}

// `old` is not null, and `call()` gives a Resized.
template <class Call>
[[gnu::always_inline]] inline void* resize(void* old, size_t size, Call call) {
  if (Recorder* recorder = this_recorder) {
    const Mode mode = recorder->mode();
    if (mode == Mode::sampling ? !recorder->may_be_sample(old) && recorder->skips_sample(size)
                               : mode == Mode::idle && recorder->has_seen_control()) {
      return call().block;
    }
  }
  return resize_generally(old, size, this_caller(), call);
}

}  // namespace heapmon

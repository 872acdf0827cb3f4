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
#include "preload/hooks/early_calls.h"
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
  // It calls nothing but malloc, and glibc's malloc calls no hook.
  bool is_leaf = false;
};

// The hooks take the real function as a `call`. An export's is a lambda, and is about the allocator behind the exports.
// An entry's says which allocator it is about, and who called if the hook was not reached by a jump.
template <class Call>
concept AtEntry = requires(Call call) {
  call.sizes();
};

template <class Call>
const BlockSizes& sizes_of(const Call& call) {
  if constexpr (AtEntry<Call>) return call.sizes();
  return real.sizes;
}

template <class Call>
[[gnu::always_inline]] inline Caller caller_of(const Call& call) {
  if constexpr (requires { call.caller; }) return call.caller;
  return this_caller();
}

inline bool is_in_loader(uintptr_t address) { return address - real.loader_start < real.loader_bytes; }

template <class Call>
[[gnu::always_inline]] inline bool is_called_by_loader(const Call& call) {
  if constexpr (requires { call.caller; }) return is_in_loader(call.caller.pc());
  return is_in_loader(reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
}

// Runs the real allocator unrecorded, and so that the hooks that it calls pass their calls on too.
template <class Call>
[[gnu::noinline]] auto guarded(Recorder& recorder, Call call) {
  recorder.set_mode(Mode::in_allocator);
  const auto result = call();
  recorder.leave();
  return result;
}

// Runs a function that may be a mere wrapper. Returns whether it called another hook, which has then done the
// recording.
template <class Call>
bool passes_on(Recorder& recorder, Call call) {
  recorder.set_mode(Mode::watching);
  call();
  return recorder.mode() != Mode::watching;
}

// A call that cannot be recorded because its thread is in the middle of recording another.
inline void note_if_lost() {
  const Recorder* recorder = this_recorder;
  if (recorder != nullptr && recorder->mode() == Mode::recording) recorder->note_nested_call();
}

// For a thread that is recording, which stands by meanwhile if the allocator may call a hook.
inline size_t ask_about(void* block, const BlockSizes& sizes, size_t (*question)(void*)) {
  if (question == nullptr) return 0;
  Recorder* const recorder = this_recorder;
  if (sizes.may_allocate) stand_by();
  const size_t answer = question(block);
  this_recorder = recorder;
  return answer;
}

inline size_t span_of(void* block, const BlockSizes& sizes, const Recording& recording) {
  return recording->is_sampling() ? 0 : ask_about(block, sizes, sizes.span);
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
  if (!AtEntry<Call> && this_recorder == nullptr) {
    if (const std::optional<void*> block = allocate_early(size, caller, kManner.has_span, call)) return *block;
  }
  note_if_lost();
  if (Recording recording{}) {
    const Plan plan = recording->plan_allocation(size);
    uint64_t nanoseconds = 0;
    void* block = run_timed(recording, plan, nanoseconds, [&] { return call(size); });
    if (!recording) return block;
    recording->count_call(kManner.call, nanoseconds, block != nullptr ? size : 0);
    if (block == nullptr) return block;
    recording->note_seen({reinterpret_cast<uintptr_t>(block), reinterpret_cast<uintptr_t>(block) + size});
    if (!kManner.is_zeroed && recording->tracker().settings().leaks) inspect::wipe_stale_pointers(block, size);
    const size_t span = kManner.has_span ? span_of(block, sizes_of(call), recording) : 0;
    recording->allocated({block, size, caller, span}, plan, nanoseconds);
    return block;
  }
  return call(size);
}

template <SpanSource kSource, Manner kManner, class Call>
[[gnu::noinline]] void* allocate_exactly(size_t size, Caller caller, Recorder& recorder, Call call) {
  constexpr bool kIsGlibc = kSource == SpanSource::glibc_header;
  if (!kIsGlibc || !kManner.is_leaf) recorder.set_mode(Mode::in_allocator);
  void* block = call(size);
  if (block == nullptr) [[unlikely]] {
    recorder.leave();
    return block;
  }
  const size_t span = kIsGlibc ? glibc_span(block) : sizes_of(call).span(block);
  return recorder.record_allocation_quickly<kSource>(block, size, span, caller);
}

// The thread's mode tells the spans of the allocator behind the exports. An entry has a function for them.
template <class Call>
inline constexpr SpanSource kInGlibcMode = AtEntry<Call> ? SpanSource::usable_size : SpanSource::glibc_header;

// `call(size)` runs the real allocator, and returns null if it fails.
template <Manner kManner, class Call>
[[gnu::always_inline]] inline void* allocate(size_t size, Call call) {
  if (Recorder* recorder = this_recorder; kManner.has_span && recorder != nullptr) [[likely]] {
    const Mode mode = recorder->mode();
    if (mode == Mode::exact_glibc) [[likely]] {
      if (size < Shadow::kSpanLimit && recorder->skips_timing()) [[likely]] {
        return allocate_exactly<kInGlibcMode<Call>, kManner>(size, caller_of(call), *recorder, call);
      }
    } else if (mode == Mode::sampling) {
      if (recorder->skips_sample(size)) [[likely]] {
        // A hook within would give the block a second chance to be a sample.
        return kManner.is_leaf && real.is_glibc ? call(size) : guarded(*recorder, [=] { return call(size); });
      }
    } else if (mode == Mode::idle) {
      if (recorder->has_seen_control()) [[likely]] {
        return call(size);
      }
    } else if (mode == Mode::exact_sized && size < Shadow::kSpanLimit && recorder->skips_timing()) {
      return allocate_exactly<SpanSource::usable_size, kManner>(size, caller_of(call), *recorder, call);
    }
  }
  return allocate_generally<kManner>(size, caller_of(call), call);
}

// An entry that cannot tell spans may be a wrapper, and a block that it does not find may be known to the hook within.
template <class Call>
bool may_be_known_within(const Call& call, const Block& entry) {
  return AtEntry<Call> && sizes_of(call).span == nullptr && entry.row == 0;
}

template <format::Call kCall, class Call>
[[gnu::noinline]] void release_generally(void* block, bool is_from_loader, Call call) {
  found_real();
  note_if_lost();
  if (is_from_loader) wait_for_module_lookups();
  // A forked child that only frees what it inherited needs no recording.
  if (!is_recording_started() && !has_early_events()) return call(block);
  if (!AtEntry<Call> && this_recorder == nullptr && !is_from_loader && release_early(block, call)) return;
  if (Recording recording{}) {
    if (is_from_loader) recording->tracker().note_loader_free(block);
    const Block entry = recording->take(block, span_of(block, sizes_of(call), recording));
    if (may_be_known_within(call, entry)) {
      const bool was_passed_on = recording.step_aside([&] { return passes_on(*recording, [&] { call(block); }); });
      if (was_passed_on && recording) recording->expect_unknown_free();
      return;
    }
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

template <SpanSource kSource, class Call>
[[gnu::always_inline]] inline void release_recorded(void* block, Recorder& recorder, Call call) {
  if (kSource == SpanSource::glibc_header) return call(block);
  recorder.set_mode(Mode::in_allocator);
  call(block);
  recorder.leave();
}

template <SpanSource kSource, format::Call kCall, class Call>
[[gnu::noinline]] void release_slowly(void* block, Recorder& recorder, size_t span, Call call) {
  if (!recorder.record_free_slowly(block, span)) return release_generally<kCall>(block, false, call);
  release_recorded<kSource>(block, recorder, call);
}

// With glibc it makes no call but by a jump, and so needs no frame.
template <SpanSource kSource, format::Call kCall, class Call>
[[gnu::noinline]] void release_exactly(void* block, Recorder& recorder, Call call) {
  if (kSource != SpanSource::glibc_header) recorder.set_mode(Mode::in_allocator);
  const size_t span = kSource == SpanSource::glibc_header ? glibc_span(block) : sizes_of(call).span(block);
  if (!recorder.record_free_quickly<kSource>(block, span)) [[unlikely]] {
    return release_slowly<kSource, kCall>(block, recorder, span, call);
  }
  release_recorded<kSource>(block, recorder, call);
}

// `call(block)` runs the real allocator. Only `free` can be called by the loader.
template <format::Call kCall, class Call>
[[gnu::always_inline]] inline void release(void* block, Call call) {
  if (block == nullptr) return;
  Recorder* recorder = this_recorder;
  const Mode mode = recorder != nullptr ? recorder->mode() : Mode::unprepared;
  if (kCall == format::Call::free && is_called_by_loader(call)) [[unlikely]] {
    if (mode == Mode::idle && recorder->has_seen_control()) return call(block);
    return release_generally<kCall>(block, true, call);
  }
  if (mode == Mode::sampling) {
    if (!recorder->may_be_sample(block)) [[likely]] {
      return call(block);
    }
  } else if (mode == Mode::exact_glibc) {
    if (recorder->skips_timing()) [[likely]] {
      return release_exactly<kInGlibcMode<Call>, kCall>(block, *recorder, call);
    }
  } else if (mode == Mode::idle) {
    if (recorder->has_seen_control()) [[likely]] {
      return call(block);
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
  size_t extra_bytes = 0;  // Beyond the size, if the call allowed for more.
};

template <class Call>
[[gnu::noinline]] void* resize_generally(void* old, size_t size, Caller caller, Call call) {
  found_real();
  if (!AtEntry<Call> && this_recorder == nullptr) {
    if (const std::optional<void*> block = resize_early(old, size, caller, call)) return *block;
  }
  note_if_lost();
  std::optional<inspect::ResizeGuard> unseen_by_leak_scan;
  if (launch.settings.leaks && resting_recorder() != nullptr) unseen_by_leak_scan.emplace();
  if (Recording recording{}) {
    const size_t old_span = span_of(old, sizes_of(call), recording);
    const Block entry = recording->take(old, old_span);
    const uint32_t era = recording->era();
    const Plan plan = recording->plan_allocation(size);
    // For a sample that resizes a block which was none, the room that the block has stands in for its size.
    const bool is_estimated = recording->is_sampling() && entry.row == 0 && plan.weight != 0;
    const uint64_t old_size = is_estimated ? ask_about(old, sizes_of(call), sizes_of(call).usable) : entry.size;
    uint64_t nanoseconds = 0;
    bool was_passed_on = false;
    const Resized resized = run_timed(recording, plan, nanoseconds, [&] {
      if (!may_be_known_within(call, entry)) return call();
      Resized result{};
      was_passed_on = passes_on(*recording, [&] { result = call(); });
      return result;
    });
    if (!recording || was_passed_on) return resized.block;
    recording->count_call(format::Call::realloc, nanoseconds, resized.block != nullptr ? size : 0);
    if (resized.block != nullptr) recording->note_resize();
    if (recording->era() == era)
      resized.is_old_gone ? recording->freed(old, entry) : recording->restore(old, old_span, entry);
    if (resized.block != nullptr) {
      recording->allocated(
          {resized.block, size + resized.extra_bytes, caller, span_of(resized.block, sizes_of(call), recording)}, plan,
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
    if (mode == Mode::idle && recorder->has_seen_control()) return call().block;
    if (mode == Mode::sampling && !recorder->may_be_sample(old) && recorder->skips_sample(size)) {
      return guarded(*recorder, call).block;
    }
  }
  return resize_generally(old, size, caller_of(call), call);
}

// For a block that no guard could cover as it was made.
inline void record_afterwards(void* block, size_t size, Caller caller, const BlockSizes& sizes, format::Call call) {
  if (const Recording recording{}) {
    recording->count_call(call, 0, size);
    recording->allocated({block, size, caller, span_of(block, sizes, recording)},
                         {recording->plan_allocation(size).weight, 0}, 0);
  }
}

// For an operator new whose malloc has failed. The real one runs outside any guard, because it may run a handler, throw
// or never return. An allocator's own form does not go through malloc, so what it then gets is recorded here.
template <class Call>
[[gnu::noinline]] void* retry_new(size_t size, Caller caller, const BlockSizes& sizes, Call call) {
  void* block = call();
  const Recorder* recorder = resting_recorder();
  if (block != nullptr && recorder != nullptr && !recorder->was_just_allocated(block)) {
    record_afterwards(block, size, caller, sizes, format::Call::operator_new);
  }
  return block;
}

// As it checks a new module's symbol versions, the loader calls calloc for an array with elements of this size. By then
// it has mapped all that a dlopen brings and has bound none of it, and it holds its lock.
inline constexpr size_t kLoadersVersionBytes = 24;
void note_new_modules();

}  // namespace heapmon

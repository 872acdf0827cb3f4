// The hooks behind the thunks: those for every way to an allocator other than our exports.
#include <algorithm>

#include "preload/bind/allocator_list.h"
#include "preload/hooks/bulk_free.h"
#include "preload/hooks/intercept.h"

namespace heapmon {
namespace {

using format::Call;

// After so many calls that all went to malloc, an operator new is taken for a mere wrapper.
constexpr uint32_t kEnoughNews = 1000;

template <class Result, class... Arguments>
Result call_real(const Entry& entry, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(load_relaxed(entry.real))(arguments...);
}

void* noted(const Entry& entry, void* block) {
  if (block != nullptr) entry.allocator->regions.add(block);
  return block;
}

// A call that came through a quick thunk.
struct QuickCall {
  const Entry& entry;
  uintptr_t second, third;

  [[nodiscard]] const BlockSizes& sizes() const { return entry.sizes; }
  void* operator()(size_t size) const { return noted(entry, call_real<void*>(entry, size, second, third)); }
  void operator()(void* block) const { call_real<void>(entry, block, second, third); }
};

// A call that came through the general thunk, with its arguments read as its function's description says.
class Invocation {
 public:
  Invocation(const Entry& entry, const SavedCall& saved) : entry_(entry), saved_(saved) {
    for (size_t place = entry.first_argument; const char letter : entry.function->arguments) {
      const uintptr_t argument = saved.arguments[place++];
      if (letter == 'n' && __builtin_mul_overflow(size, argument, &size)) size = SIZE_MAX;
      if (letter == 'o' || letter == 'x') result_place_ = reinterpret_cast<void**>(argument);
      if (letter == 'p' || letter == 'q' || letter == 'b') block = reinterpret_cast<void*>(argument);
      if (letter == 'x' && result_place_ != nullptr) block = *result_place_;
    }
  }

  // Runs the real function, and returns the block that it has made.
  void* run() {
    const auto [a, b, c, d, e, f] = saved_.arguments;
    result = call_real<uintptr_t>(entry_, a, b, c, d, e, f);
    if (entry_.function->effect == Effect::extend) return extended();
    if (result_place_ == nullptr) return reinterpret_cast<void*>(result);
    return static_cast<int>(result) == 0 ? *result_place_ : nullptr;
  }

  [[nodiscard]] const Entry& entry() const { return entry_; }

  size_t size = 1;
  void* block = nullptr;
  size_t extra = 0;  // What `extend` has given beyond the size, of what it was allowed to.
  uintptr_t result = 0;

 private:
  // It returns the old room if it could not grow the block, or not shrink it.
  void* extended() {
    const size_t most = size + std::min(saved_.arguments[2], SIZE_MAX / 4);
    const auto room_for = entry_.allocator->room_for;
    if (result < size || (room_for != nullptr && result > most && result > room_for(std::max<size_t>(most, 1), 0)))
      return nullptr;
    extra = std::min(result, most) - size;
    return block;
  }

  const Entry& entry_;
  const SavedCall& saved_;
  void** result_place_ = nullptr;
};

struct GeneralCall {
  Invocation& invocation;
  Caller caller;

  [[nodiscard]] const BlockSizes& sizes() const { return invocation.entry().sizes; }
  void* operator()(size_t /*size*/) const { return noted(invocation.entry(), invocation.run()); }
  void operator()(void* /*block*/) const { invocation.run(); }
  Resized operator()() const {
    void* block = (*this)(invocation.size);
    const Effect effect = invocation.entry().function->effect;
    return {block,
            block != nullptr || effect == Effect::resize_or_free || (effect == Effect::resize && invocation.size == 0),
            invocation.extra};
  }
};

template <Manner kManner>
void allocate_at(const GeneralCall& call) {
  if (call.sizes().span != nullptr) {
    allocate<kManner>(call.invocation.size, call);
  } else {
    allocate_generally<kManner>(call.invocation.size, call.caller, call);
  }
}

bool is_foreign(const Entry& entry, const void* pointer) {
  const Allocator& allocator = *entry.allocator;
  const bool may_be =
      entry.function->arguments == "q" && allocator.known != nullptr && !allocator.known->owner_function.empty();
  return may_be && (allocator.owns == nullptr || !allocator.owns(pointer));
}

template <Call kCall>
void release_at(const GeneralCall& call) {
  void* block = call.invocation.block;
  if (block == nullptr || is_foreign(call.invocation.entry(), block)) return call(block);
  if (call.sizes().span != nullptr) return release<kCall>(block, call);
  release_generally<kCall>(block, is_called_by_loader(call), call);
}

bool is_wrapper(const Allocator& allocator) {
  return !load_relaxed(allocator.has_own_new) && load_relaxed(allocator.news_passed_on) >= kEnoughNews;
}

// It may run a handler or throw, so no guard can cover it. It may also be the program's own, with a pool or a header
// on top of malloc; then its blocks are counted there, as they are when malloc is a library's.
void new_at(const GeneralCall& call) {
  Allocator& allocator = *call.invocation.entry().allocator;
  const bool is_sure = call.sizes().span != nullptr;
  Recorder* recorder = is_sure || !is_wrapper(allocator) ? resting_recorder() : nullptr;
  const size_t size = call.invocation.size;
  if (recorder == nullptr) return static_cast<void>(call(size));
  void* block = nullptr;
  recorder->note_seen({});
  const bool has_passed_on = passes_on(*recorder, [&] { block = call(size); });
  recorder->leave();
  if (block == nullptr) return;
  const auto address = reinterpret_cast<uintptr_t>(block);
  const AddressRange within = recorder->last_seen();
  if (has_passed_on && (within.start == address || within.contains(address) || recorder->was_just_allocated(block))) {
    const bool is_pool = within.contains(address) && within.end - within.start > 2 * size + 256;
    if (!is_sure)
      store_relaxed(allocator.news_passed_on, is_pool ? kEnoughNews : load_relaxed(allocator.news_passed_on) + 1);
    return;
  }
  if (!is_sure && !load_relaxed(allocator.has_own_new)) store_relaxed(allocator.has_own_new, true);
  if (recorder->tracker().settings().leaks) inspect::wipe_stale_pointers(block, size);
  record_afterwards(block, size, call.caller, call.sizes(), Call::operator_new);
}

void delete_at(const GeneralCall& call) {
  const Recorder* recorder = this_recorder;
  void* block = call.invocation.block;
  // A wrapper's blocks are found by the free that it calls.
  const bool is_unknown = call.sizes().span == nullptr && recorder != nullptr && recorder->mode() != Mode::unprepared &&
                          recorder->mode() < Mode::in_allocator && !recorder->may_be_sample(block);
  is_unknown ? call(block) : release_at<Call::operator_delete>(call);
}

template <class Letter>
void copy_at(const GeneralCall& call) {
  Recorder* recorder = call.invocation.block == nullptr ? resting_recorder() : nullptr;
  if (recorder == nullptr) return static_cast<void>(call(size_t{}));
  void* copy = guarded(*recorder, [&] { return call(size_t{}); });
  if (copy == nullptr) return;
  // mimalloc's wide letters are narrower in some versions, so the end may never seem to come.
  const size_t room =
      call.sizes().usable != nullptr ? guarded(*recorder, [&] { return call.sizes().usable(copy); }) : SIZE_MAX;
  size_t length = 1;
  while (length < room / sizeof(Letter) && static_cast<const volatile Letter*>(copy)[length - 1] != 0) ++length;
  record_afterwards(copy, length * sizeof(Letter), call.caller, call.sizes(), Call::malloc);
}

}  // namespace

[[gnu::used]] void* allocate_at_entry(size_t size, uintptr_t second, uintptr_t third, size_t number) {
  return allocate<Manner{Call::malloc}>(size, QuickCall{allocator_list.entries[number], second, third});
}

[[gnu::used]] void* new_at_entry(size_t size, uintptr_t second, uintptr_t third, size_t number) {
  const Entry& entry = allocator_list.entries[number];
  void* block = allocate<Manner{Call::operator_new}>(size, QuickCall{*entry.performer, 0, 0});
  if (block != nullptr) return block;
  return retry_new(size, this_caller(), entry.sizes, [&entry, size, second, third] {
    return QuickCall{entry, second, third}(size);
  });
}

[[gnu::used]] void release_at_entry(void* block, uintptr_t second, uintptr_t third, size_t number) {
  release<Call::free>(block, QuickCall{*allocator_list.entries[number].performer, second, third});
}

[[gnu::used]] uintptr_t call_at_entry(const SavedCall& saved, size_t number, Caller caller) {
  const Entry& entry = allocator_list.entries[number];
  Invocation invocation(entry, saved);
  const GeneralCall call{invocation, caller};
  const auto run = [&] { return invocation.run(), static_cast<int>(invocation.result); };
  switch (entry.function->effect) {
    case Effect::allocate:
      allocate_at<Manner{Call::malloc}>(call);
      break;
    case Effect::allocate_zeroed:
      if (saved.arguments[1] == kLoadersVersionBytes && is_called_by_loader(call)) note_new_modules();
      allocate_at<Manner{.call = Call::calloc, .is_zeroed = true}>(call);
      break;
    case Effect::allocate_aligned:
      allocate_at<Manner{Call::aligned}>(call);
      break;
    case Effect::operator_new:
      new_at(call);
      break;
    case Effect::copy_string:
      copy_at<char>(call);
      break;
    case Effect::copy_wide_string:
      copy_at<wchar_t>(call);
      break;
    case Effect::resize:
    case Effect::resize_or_free:
    case Effect::extend:
      if (invocation.block == nullptr) {
        allocate_at<Manner{Call::realloc}>(call);
      } else {
        resize(invocation.block, invocation.size, call);
      }
      break;
    case Effect::release:
      release_at<Call::free>(call);
      return entry.allocator->is_in_program() ? saved.result_register : invocation.result;
    case Effect::operator_delete:
      delete_at(call);
      return saved.result_register;
    default: {
      BulkFree bulk_free(entry, saved);
      Recorder* recorder = resting_recorder();
      bulk_free.finish(recorder != nullptr ? guarded(*recorder, run) : run());
    }
  }
  return invocation.result;
}

}  // namespace heapmon

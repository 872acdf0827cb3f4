// The calls with which a program maps memory for itself. Those that libc makes internally do not come here.
#include <sys/mman.h>

#include <cstdarg>
#include <optional>

#include "core/base/address.h"
#include "core/host/libc.h"
#include "core/host/loaded_modules.h"
#include "core/os/shield.h"
#include "core/unwind/full_step.h"
#include "preload/bind/allocator_list.h"
#include "preload/hooks/intercept.h"
#include "preload/inspect/program_mappings.h"

namespace heapmon {
namespace {

using inspect::Mapping;

bool is_in_allocator() { return this_recorder != nullptr && this_recorder->mode() == Mode::in_allocator; }

// A module that has more in it than an allocator may map memory for other reasons.
bool is_allocator_at_work(uintptr_t caller) {
  if (allocator_with_code_at(caller) == nullptr) return false;
  return (this_recorder != nullptr && this_recorder->mode() >= Mode::watching) ||
         shielded([caller] { return inspect::is_allocator_library(inspect::module_at(caller)); });
}

// Before glibc 2.34, the calls that map and unmap the threads' stacks come to the hooks like any others.
bool is_libpthread_at_work(uintptr_t caller) {
  return libc.version < 34 && libc.is_usable && inspect::is_libc(inspect::module_at(caller));
}

format::Kind kind_of(MemoryOwner owner) {
  return owner == MemoryOwner::program_file ? format::Kind::file_mapping : format::Kind::anonymous_mapping;
}

uintptr_t pages_end(const void* start, size_t size) { return address_of(start) + round_up(size, page_bytes()); }

struct Release {
  Mapping mapping;
  uint64_t bytes;
  bool is_last;
};

// The allocator may map an address before the thread that unmapped it has said so, and cannot record. That thread
// then finds the release here. The table's lock covers them.
constinit std::array<Release, 64> postponed{};
size_t postponed_count;

// Enters what a call has done in the table and, unless the allocator made it, in the profile.
class Change {
 public:
  Change(Caller caller, bool is_allocators, Recorder* recorder)
      : caller_(caller), is_allocators_(is_allocators), recorder_(recorder), table_(lock_.table()) {
    if (table_ == nullptr && is_recording()) recorder_->note_nested_call();
    while (table_ != nullptr && is_recording() && postponed_count > 0) release(postponed[--postponed_count]);
  }

  void remove(uintptr_t start, uintptr_t end, uint64_t newest) {
    if (table_ == nullptr) return;
    table_->remove(start, end, newest, [this](const Mapping& mapping, uint64_t bytes, bool is_last) {
      release({mapping, bytes, is_last});
    });
  }

  // What the range held before is gone, even if the owner is unknown.
  void add(uintptr_t start, uintptr_t end, uint64_t size, MemoryOwner owner, const uint64_t* old_size = nullptr) {
    remove(start, end, UINT64_MAX);
    if (table_ == nullptr || owner == MemoryOwner::unknown) return;
    Mapping mapping{is_allocators_ ? MemoryOwner::allocator : owner};
    if (is_recording() && owner != MemoryOwner::allocator) {
      const Block entry = recorder_->charge(kind_of(owner), size, caller_, old_size);
      mapping = {owner, entry.row, entry.birth, recorder_->era()};
    }
    const bool has_room = table_->insert({start, end, start + size, mapping}, [](auto... /*none left*/) {});
    if (!has_room && is_recording()) recorder_->note_nested_call();
  }

 private:
  [[nodiscard]] bool is_recording() const { return recorder_ != nullptr; }

  void release(const Release& part) {
    const Mapping& mapping = part.mapping;
    if (mapping.row == 0 || mapping.era != session->tracker.era()) return;
    if (is_recording()) {
      recorder_->discharge(kind_of(mapping.owner), {part.bytes, mapping.row, mapping.birth, part.is_last ? 1U : 0U});
    } else if (postponed_count < postponed.size()) {
      postponed[postponed_count++] = part;
    }
  }

  Caller caller_;
  bool is_allocators_;
  Recorder* recorder_;
  inspect::MappingsLock lock_;
  inspect::MappingTable* table_;
};

// Calls `edit(change)` in a shield. The thread may have to wait before it can record, so that comes first.
template <class Edit>
void make_change(Caller caller, bool adds, Edit edit) {
  if (is_libpthread_at_work(caller.pc())) return;
  const bool is_allocators = is_allocator_at_work(caller.pc());
  std::optional<Recording> recording;
  // A forked child that only unmaps what it inherited needs no recording.
  if (!is_allocators && (adds || is_recording_started())) {
    note_if_lost();
    // glibc's allocator maps nothing through a hook, so there is no need to ask how this call came about.
    const bool is_glibcs = real.main_allocator == nullptr || real.main_allocator->is_glibc();
    if (is_in_allocator() && (is_glibcs || is_in_signal_handler())) this_recorder->note_nested_call();
    recording.emplace();
  }
  shielded([&] {
    Change change(caller, is_allocators, recording && *recording ? &**recording : nullptr);
    edit(change);
  });
}

void replay_map(const EarlyEvent& event) {
  const Recording recording;
  const auto owner = static_cast<MemoryOwner>(event.span);
  Change(Caller{}, false, recording ? &*recording : nullptr)
      .add(address_of(event.block), pages_end(event.block, event.size), event.size, owner);
}

void replay_unmap(const EarlyEvent& event) {
  const Recording recording;
  Change(Caller{}, false, recording ? &*recording : nullptr)
      .remove(address_of(event.old_block), address_of(event.block), UINT64_MAX);
}

// False if the log does not take it.
bool log_map(Caller caller, void* start, size_t size, MemoryOwner owner) {
  EarlyEvent* event = allocator_with_code_at(caller.pc()) == nullptr ? add_early_event(&caller, size) : nullptr;
  if (event == nullptr) return false;
  event->block = start;
  event->span = static_cast<uint32_t>(owner);
  end_early_event(*event, replay_map);
  return true;
}

[[gnu::noinline]] void log_unmap(void* start, size_t size) {
  EarlyEvent* event = add_early_event(nullptr, 0);
  if (event == nullptr) return record_early_events();
  event->old_block = start;
  event->block = reinterpret_cast<void*>(pages_end(start, size));
  end_early_event(*event, replay_unmap);
}

[[gnu::noinline]] void* note_map(Caller caller, void* start, size_t size, int flags) {
  if (start == MAP_FAILED) return start;
  const MemoryOwner owner = (flags & MAP_ANONYMOUS) != 0 ? MemoryOwner::program_mapping : MemoryOwner::program_file;
  // The table gets it in either case, since a forked child inherits that and not the log.
  make_change(caller, !log_map(caller, start, size, owner),
              [&](Change& change) { change.add(address_of(start), pages_end(start, size), size, owner); });
  return start;
}

MemoryOwner owner_at(const void* address) {
  const inspect::MappingsLock lock;
  const auto* range = lock.table() != nullptr ? lock.table()->find(address_of(address)) : nullptr;
  return range != nullptr ? range->payload.owner : MemoryOwner::unknown;
}

[[gnu::noinline]] void note_break(Caller caller, uintptr_t before, uintptr_t after) {
  if (after != before && !is_allocator_at_work(caller.pc())) store_relaxed(inspect::has_program_moved_break, true);
  if (after > before)
    make_change(caller, true,
                [&](Change& change) { change.add(before, after, after - before, MemoryOwner::program_mapping); });
  if (after < before) make_change(caller, false, [&](Change& change) { change.remove(after, before, UINT64_MAX); });
}

}  // namespace

HEAPMON_EXPORT void* mmap(void* place, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  return note_map(this_caller(), found_real().mmap(place, size, protection, flags, file, offset), size, flags);
}

HEAPMON_EXPORT void* mmap64(void* place, size_t size, int protection, int flags, int file, off64_t offset) noexcept {
  return note_map(this_caller(), found_real().mmap64(place, size, protection, flags, file, offset), size, flags);
}

HEAPMON_EXPORT int munmap(void* start, size_t size) noexcept {
  uint64_t newest = inspect::newest_mapping();
  const int result = found_real().munmap(start, size);
  if (result != 0) return result;
  if (has_early_events()) {
    log_unmap(start, size);
    newest = UINT64_MAX;  // Playing the log enters the mapping anew.
  }
  make_change(this_caller(), false,
              [&](Change& change) { change.remove(address_of(start), pages_end(start, size), newest); });
  return result;
}

HEAPMON_EXPORT void* mremap(void* old, size_t old_size, size_t size, int flags, ...) noexcept {
  va_list list;
  va_start(list, flags);
  void* place = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(list, void*) : nullptr;
  va_end(list);
  record_early_events();
  const uint64_t newest = inspect::newest_mapping();
  const MemoryOwner owner = owner_at(old);
  void* start = found_real().mremap(old, old_size, size, flags, place);
  if (start == MAP_FAILED) return start;
  make_change(this_caller(), true, [&](Change& change) {
    const bool keeps_old = old_size == 0 || (flags & MREMAP_DONTUNMAP) != 0;
    if (!keeps_old) change.remove(address_of(old), pages_end(old, old_size), newest);
    change.add(address_of(start), pages_end(start, size), size, owner, keeps_old ? nullptr : &old_size);
  });
  return start;
}

HEAPMON_EXPORT void* sbrk(intptr_t increment) noexcept {
  void* before = found_real().sbrk(increment);
  if (address_of(before) != UINTPTR_MAX) {
    note_break(this_caller(), address_of(before), address_of(before) + static_cast<uintptr_t>(increment));
  }
  return before;
}

HEAPMON_EXPORT int brk(void* end) noexcept {
  const uintptr_t before = address_of(found_real().sbrk(0));
  const int result = real.brk(end);
  if (result == 0) note_break(this_caller(), before, address_of(real.sbrk(0)));
  return result;
}

}  // namespace heapmon

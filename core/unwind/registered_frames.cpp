#include "core/unwind/registered_frames.h"

#include <algorithm>
#include <utility>

#include "core/base/hash.h"

namespace heapmon {
namespace {

constexpr uint32_t kEntriesInRun = 64;
constexpr AddressRange kEverywhere{1, UINTPTR_MAX};

// The program may have unmapped data that it never withdrew.
class CheckedData {
 public:
  bool can_read(AddressRange range) {
    constexpr uintptr_t kLargestEntry = 1 << 20;
    if (range.start < kSmallestPage || range.end - range.start > kLargestEntry) return false;
    for (uintptr_t page = range.start / kSmallestPage; page <= (range.end - 1) / kSmallestPage; ++page) {
      if (std::ranges::find(readable_, page) != readable_.end()) continue;
      if (!is_readable(page * kSmallestPage)) return false;
      readable_[pages_seen_++ % readable_.size()] = page;
    }
    return true;
  }

  // Empty if it cannot be read, or is the terminator. libgcc knows no entry with a 64-bit length.
  AddressRange entry(uintptr_t address) {
    if (!can_read({address, address + sizeof(uint32_t)})) return {};
    const auto length = ByteReader(kEverywhere, address).fixed<uint32_t>();
    const AddressRange whole{address, address + sizeof length + length};
    return length >= sizeof length && can_read(whole) ? whole : AddressRange{};
  }

  // Empty unless the entry is a description.
  UnwindTables tables(AddressRange description) {
    const uintptr_t link = description.start + sizeof(uint32_t);
    const auto distance = ByteReader(description, link).fixed<uint32_t>();
    if (distance == 0 || entry(link - distance).end == 0) return {};
    return UnwindTables{kEverywhere, 0}.with_description(description.start);
  }

 private:
  std::array<uintptr_t, 4> readable_{};
  size_t pages_seen_ = 0;
};

}  // namespace

constinit RegisteredFrames registered_frames;

uint32_t& RegisteredFrames::chain_of(uintptr_t data) { return chains_[(data * kGoldenRatio >> 32) % chains_.size()]; }

void RegisteredFrames::add_run(Run run) {
  if (first_free_ == 0 && !runs_.push_back({})) return;
  const auto place =
      first_free_ != 0 ? std::exchange(first_free_, runs_[first_free_ - 1].next) : static_cast<uint32_t>(runs_.size());
  run.next = chain_of(run.data);
  runs_[place - 1] = run;
  store_release(chain_of(run.data), place);
}

AddressRange RegisteredFrames::add_section(uintptr_t data, uintptr_t start, size_t most_entries, const void* receiver) {
  CheckedData checked;
  AddressRange all{};
  for (bool has_more = true; has_more;) {
    Run run{data, {{}, receiver}, start, 0, 0};
    for (; run.entries < kEntriesInRun; ++run.entries) {
      const AddressRange entry = most_entries-- != 0 ? checked.entry(start) : AddressRange{};
      if (entry.end == 0) break;
      run.registration.code = span_of_both(run.registration.code, described_code(checked.tables(entry)));
      start = entry.end;
    }
    add_run(run);
    all = span_of_both(all, run.registration.code);
    has_more = run.entries == kEntriesInRun;
  }
  return all;
}

AddressRange RegisteredFrames::add(uintptr_t data, Form form, const void* receiver) {
  const Locked locked(lock_);
  // Each of libgcc's functions calls another, and so comes here again.
  for (uint32_t place = chain_of(data); place != 0; place = runs_[place - 1].next) {
    if (runs_[place - 1].data == data) return {};
  }
  store_release(is_in_use_, true);
  if (form != Form::table) return add_section(data, data, form == Form::section ? SIZE_MAX : 1, receiver);
  CheckedData checked;
  AddressRange all{};
  for (uintptr_t at = data; checked.can_read({at, at + sizeof at}); at += sizeof at) {
    const auto section = ByteReader(kEverywhere, at).fixed<uintptr_t>();
    if (section == 0) break;
    all = span_of_both(all, add_section(data, section, SIZE_MAX, receiver));
  }
  return all;
}

std::optional<RegisteredFrames::Registration> RegisteredFrames::remove(uintptr_t data) {
  const Locked locked(lock_);
  std::optional<Registration> removed;
  for (uint32_t* link = &chain_of(data); *link != 0;) {
    Run& run = runs_[*link - 1];
    if (run.data != data) {
      link = &run.next;
      continue;
    }
    removed = {span_of_both(removed.value_or(Registration{}).code, run.registration.code), run.registration.receiver};
    const uint32_t place = std::exchange(*link, run.next);
    run = {0, {}, 0, 0, first_free_};
    store_release(first_free_, place);
  }
  return removed;
}

UnwindTables RegisteredFrames::find(uintptr_t pc) const {
  CheckedData checked;
  for (const Run& run : runs_) {
    if (!run.registration.code.contains(pc)) continue;
    AddressRange entry{0, run.first_entry};
    for (uint32_t count = 0; count < run.entries && (entry = checked.entry(entry.end)).end != 0; ++count) {
      if (const UnwindTables tables = checked.tables(entry); described_code(tables).contains(pc)) return tables;
    }
  }
  return {};
}

}  // namespace heapmon

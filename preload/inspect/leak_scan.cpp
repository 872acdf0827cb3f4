#include "preload/inspect/leak_scan.h"

#include <algorithm>
#include <tuple>

#include "core/track/leak_marker.h"
#include "core/track/recorder.h"
#include "preload/inspect/leak_roots.h"
#include "preload/inspect/leak_support.h"

namespace heapmon::inspect {
namespace {

constexpr uintptr_t kWord = sizeof(uintptr_t);
constexpr size_t kBufferWords = 8192;

// Reads words without ever faulting, and skips the pages that were never touched.
class WordReader {
 public:
  explicit WordReader(const Survey& survey) : survey_(survey) { buffer_.reserve(kBufferWords); }

  [[nodiscard]] bool is_usable() const { return !buffer_.has_failed() && survey_.memory().can_read(); }

  template <typename Visit>
  void for_each_word(uintptr_t start, uintptr_t end, Visit visit) {
    start = (start + kWord - 1) / kWord * kWord;
    end = end / kWord * kWord;
    if (start >= end) return;
    if (end - start <= page_bytes() && is_plain_memory(start, end)) {
      std::for_each(reinterpret_cast<const uintptr_t*>(start), reinterpret_cast<const uintptr_t*>(end), visit);
      return;
    }
    survey_.memory().for_each_used_run(start, end, true, [&](uintptr_t from, uintptr_t to) {
      while (from < to) {
        const size_t bytes = survey_.memory().read(from, buffer_.begin(), std::min(to - from, kBufferWords * kWord));
        std::for_each(buffer_.begin(), buffer_.begin() + bytes / kWord, visit);
        from = bytes > 0 ? from + bytes : (from / page_bytes() + 1) * page_bytes();
      }
    });
  }

 private:
  // Small blocks are too many for a system call each.
  bool is_plain_memory(uintptr_t start, uintptr_t end) {
    if (area_ == nullptr || start < area_->start || start >= area_->end) area_ = area_at(survey_.areas(), start);
    return area_ != nullptr && end <= area_->end && area_->is_plain &&
           (area_->backing == Backing::anonymous || area_->backing == Backing::break_heap);
  }

  const Survey& survey_;
  const Area* area_ = nullptr;
  ScratchVector<uintptr_t> buffer_;
};

// The most that any of the allocators rounds a request up to.
uintptr_t end_with_slack(const MarkedBlock& block, std::span<const MarkedBlock> blocks) {
  const uintptr_t end = block.end() + std::max<uint64_t>(block.size / 4, 4 * kWord);
  return &block == &blocks.back() ? end : std::min(end, (&block + 1)->address);
}

// A chunk's header begins in the last word of the block before it.
bool is_next_chunk(uintptr_t word, const MarkedBlock* block) {
  return block != nullptr && word > block->address && word % 16 == 0 && word + kWord >= block->end();
}

template <typename Marker>
void mark_from(const Root& root, std::span<const MarkedBlock> blocks, WordReader& reader, Marker& marker) {
  const auto visit = [&](uintptr_t word) {
    if (!root.is_libc_data || !is_next_chunk(word, marker.block_at(word))) marker.add_root(word);
  };
  uintptr_t from = root.start;
  for (auto block = std::ranges::upper_bound(blocks, from, {}, &MarkedBlock::end);
       block != blocks.end() && block->address < root.end; ++block) {
    reader.for_each_word(from, block->address, visit);
    from = block->end();
  }
  reader.for_each_word(from, root.end, visit);
}

// The argument of a thread that has not started yet is kept in heapmon's memory.
void add_start_arguments(const Tracker& tracker, LastingVector<Root>& roots) {
  for (const ThreadHandshake* recorder = tracker.registry.first(); recorder != nullptr; recorder = recorder->next) {
    const auto word = reinterpret_cast<uintptr_t>(&recorder->owner.start_argument);
    roots.push_back({word, word + kWord});
  }
}

bool mark(const InspectedProcess& inspected, const FullFrame& own, void (*while_stopped)(),
          LastingVector<MarkedBlock>& blocks) {
  const MappingsLock lock;
  const StoppedThreads threads(inspected.reader_tid);
  while_stopped();
  Survey survey;
  if (!threads.are_all_stopped() || !survey.take(inspected, lock, threads.mappings())) return false;

  inspected.tracker.for_each_live_block([&](uintptr_t address, const Block& block) {
    return blocks.push_back({.address = address, .size = block.size, .row = block.row});
  });
  if (!std::ranges::is_sorted(blocks, {}, &MarkedBlock::address)) std::ranges::sort(blocks, {}, &MarkedBlock::address);
  Roots roots;
  add_start_arguments(inspected.tracker, roots.ranges);
  if (!find_roots(survey, own, threads.all(), !inspected.knows_every_block, roots)) return false;
  WordReader reader(survey);
  if (blocks.has_failed() || blocks.size() >= MarkedBlock::kReached || !reader.is_usable()) return false;

  const bool has_slack = program_uses_slack(survey);
  LeakMarker marker(blocks, [&](const MarkedBlock& block, auto visit) {
    reader.for_each_word(block.address, has_slack ? end_with_slack(block, blocks) : block.end(), visit);
  });
  for (const uintptr_t value : roots.values) marker.add_root(value);
  for (const Root& root : roots.ranges) mark_from(root, blocks, reader, marker);
  return marker.finish();
}

// One finding for each row and, of indirect leaks, each row that holds them.
bool add_findings(ProfileFile& profile, std::span<MarkedBlock> blocks) {
  constexpr uint32_t kDirect = 0;
  for (MarkedBlock& block : blocks) {
    if (block.holder == MarkedBlock::kReached) continue;
    block.holder = &blocks[block.holder] == &block ? kDirect : blocks[block.holder].row;
  }
  const auto is_held = [](const MarkedBlock& block) { return block.holder == MarkedBlock::kReached; };
  const std::span leaks(blocks.begin(), std::remove_if(blocks.begin(), blocks.end(), is_held));
  const auto key = [](const MarkedBlock& block) { return uint64_t{block.row} << 32 | block.holder; };
  std::ranges::sort(leaks, {}, key);
  for (auto next = leaks.begin(); next != leaks.end();) {
    const MarkedBlock& first = *next;
    format::Finding finding{};
    finding.kind =
        first.holder == kDirect ? format::FindingKind::leaked_directly : format::FindingKind::leaked_indirectly;
    finding.row = first.row;
    finding.holder = first.holder;
    for (; next != leaks.end() && key(*next) == key(first); ++next) {
      ++finding.blocks;
      finding.bytes += next->size;
    }
    if (!add_finding(profile, finding)) return false;
  }
  return true;
}

}  // namespace

bool scan_for_leaks(const InspectedProcess& inspected, const FullFrame& own, void (*while_stopped)()) {
  ProfileFile& profile = inspected.tracker.tables.profile;
  const uint32_t findings_before = profile.size<TableId::findings>();
  ScratchVector<MarkedBlock> blocks;
  if (mark(inspected, innermost_frame_of_program(own), while_stopped, blocks) && add_findings(profile, blocks))
    return true;
  profile.set_size(TableId::findings, findings_before);
  return false;
}

}  // namespace heapmon::inspect

#include "core/host/address_space.h"

#include <algorithm>

#include "core/arch/thread_layout.h"

namespace heapmon {
namespace {

constexpr uintptr_t kArenaHeapBytes = uintptr_t{64} << 20;  // glibc's HEAP_MAX_SIZE, to which each is aligned.
constexpr int kProbesInUnknownMemory = 64;
// A probe is a system call and often a page fault, and a reservation may span terabytes.
constexpr int kMostVainProbes = 8192;
constexpr int kRunsInAStack = 8;
constexpr uintptr_t kUsedAboveAStack = 320 << 10;
constexpr size_t kUsualThreadLocals = kAreThreadLocalsAbove ? 32 << 10 : 0;

// The glibc mapping that starts at this page; its owner is `unknown` if there is none.
Claim allocator_mapping_at(uintptr_t page, const ProcessMemory& memory) {
  std::array<uintptr_t, 4> words{};
  if (!memory.read(page, words)) return {};
  // A chunk of its own: no previous size, then its size with only IS_MMAPPED set. Since glibc 2.43 that size leaves out
  // 16 bytes, and the first word is 1 for huge pages.
  for (const uintptr_t left_out : {0, 16}) {
    const uintptr_t bytes = words[1] - 2 + left_out;
    if (words[0] <= left_out / 16 && bytes % page_bytes() == 0 && page + bytes > page)
      return {page, page + bytes, MemoryOwner::large_block};
  }
  // heap_info: the arena, which follows its first heap's header; the previous heap; the used and the writable size.
  const auto [arena, previous, used, writable] = words;
  const bool is_heap = page % kArenaHeapBytes == 0 && arena % kArenaHeapBytes - 1 < 128 &&
                       previous % kArenaHeapBytes == 0 && used > 0 && used <= writable && writable <= kArenaHeapBytes &&
                       writable % page_bytes() == 0;
  return is_heap ? Claim{page, page + writable, MemoryOwner::allocator} : Claim{};
}

// A descriptor that has no header of its own is known by its pointer to the keys.
uintptr_t descriptor_with_keys_in(std::span<const uintptr_t> words, uintptr_t start, const ProcessMemory& memory) {
  for (const uintptr_t& word : words) {
    if (word + kFirstKeysBytes != start + (&word - words.data()) * sizeof word) continue;
    int64_t lock_offset = 0;
    const uintptr_t descriptor = word - kFirstKeysOffset;
    if (memory.read(descriptor + kRobustLockOffset, lock_offset) && lock_offset == -32) return descriptor;
  }
  return 0;
}

// Further on, the descriptor has the start and the size of its stack's mapping. Empty if that would reach past `end`.
Claim stack_mapping_of(uintptr_t thread, uintptr_t end, const ProcessMemory& memory) {
  std::array<uintptr_t, 96> words{};
  if (thread == 0 || !memory.read(thread + kFirstKeysOffset + kFirstKeysBytes, words)) return {};
  const auto pair = std::ranges::adjacent_find(words, [&](uintptr_t start, uintptr_t size) {
    return start > size && start < thread && start + size > thread && start + size <= end;
  });
  return pair != words.end() ? Claim{pair[0], pair[0] + pair[1], MemoryOwner::stack} : Claim{};
}

// glibc puts the thread descriptor near the top of a stack. On x86-64 its first and third words hold its own address.
uintptr_t thread_descriptor_below(uintptr_t end, size_t bytes, const ProcessMemory& memory) {
  std::array<uintptr_t, 128> words{};
  for (uintptr_t start = end - sizeof words; start >= end - bytes; start -= sizeof words) {
    if (!memory.read(start, words)) return 0;
    if (const uintptr_t found = kAreThreadLocalsAbove ? descriptor_with_keys_in(words, start, memory) : 0) return found;
    for (size_t i = 0; i < words.size() && !kAreThreadLocalsAbove; i += 8) {
      const uintptr_t address = start + i * sizeof(uintptr_t);
      if (words[i] == address && words[i + 1] != address && words[i + 2] == address) return address;
    }
  }
  return 0;
}

class Divider {
 public:
  Divider(const ProcessMemory& memory, LastingVector<Piece>& pieces) : memory_(memory), pieces_(pieces) {}

  void begin(const Area& area) {
    const bool follows_guard = area_ != nullptr && area_->end == area.start && !area_->is_readable;
    guarded_start_ = follows_guard ? area.start : 0;
    area_ = &area;
  }

  void add(uintptr_t start, uintptr_t end, MemoryOwner owner, uintptr_t thread = 0) {
    if (start >= end) return;
    Piece* last = pieces_.empty() ? nullptr : pieces_.end() - 1;
    if (last != nullptr && last->area == area_ && last->owner == owner && last->end == start && thread == 0) {
      last->end = end;
    } else {
      pieces_.push_back({start, end, area_, thread, owner});
    }
  }

  void add_unclaimed(uintptr_t start, uintptr_t end) {
    switch (area_->backing) {
      case Backing::break_heap:
        return add(start, end, MemoryOwner::allocator);
      case Backing::main_stack:
        return add(start, end, MemoryOwner::stack);
      case Backing::profile:
        return add(start, end, MemoryOwner::heapmon);
      case Backing::file:
      case Backing::kernel:
        return add(start, end, area_->is_shared && area_->is_writable ? MemoryOwner::program_file : MemoryOwner::code);
      case Backing::device:
        return add(start, end, MemoryOwner::unknown);
      case Backing::anonymous:
        if (area_->is_writable && area_->written > 0 && memory_.can_read()) return add_anonymous(start, end);
        return add(start, end, MemoryOwner::unknown);
    }
  }

 private:
  // Since glibc 2.42 a stack's guard lies inside its mapping, and so the kernel joins stacks to each other. Each one's
  // descriptor says where it starts, which is where the next ends.
  void add_anonymous(uintptr_t start, uintptr_t end) {
    const size_t first = pieces_.size();
    while (start < end) {
      const Piece stack = stack_ending_at(end, start);
      if (stack.thread == 0) break;
      pieces_.push_back(stack);
      end = stack.start;
    }
    add_from_below(start, end);
    std::sort(pieces_.begin() + first, pieces_.end(),
              [](const Piece& one, const Piece& other) { return one.start < other.start; });
  }

  // Its thread is 0 if there is none.
  [[nodiscard]] Piece stack_ending_at(uintptr_t end, uintptr_t lowest) const {
    const uintptr_t thread =
        thread_descriptor_below(end, std::min(kUsualThreadLocals + kSmallestPage, end - lowest), memory_);
    const Claim mapping = stack_mapping_of(thread, end, memory_);
    if (mapping.end != end || mapping.start % page_bytes() != 0) return {};
    return {std::max(mapping.start, lowest), end, area_, thread, MemoryOwner::stack};
  }

  // For one that is joined to another kind of mapping above it. Its lowest pages are unused, and its highest are used,
  // as the start of the other mapping may be too.
  [[nodiscard]] Piece stack_starting_at(uintptr_t start, uintptr_t end) {
    Piece stack{};
    int runs = 0;
    memory_.for_each_used_run(start, std::min(end, start + kArenaHeapBytes), true, [&](uintptr_t from, uintptr_t to) {
      if (from < start + 4 * page_bytes() || ++runs > kRunsInAStack) return;
      for (uintptr_t top = to; stack.thread == 0 && top > from && to - top <= kUsedAboveAStack; top -= page_bytes()) {
        if (++vain_stack_probes_ > kMostVainProbes / 8) return;
        if (top == to || allocator_mapping_at(top, memory_).owner != MemoryOwner::unknown)
          stack = stack_ending_at(top, start);
      }
    });
    if (stack.thread != 0) vain_stack_probes_ = 0;
    return stack.start == start ? stack : Piece{};
  }

  void add_from_below(uintptr_t start, uintptr_t end) {
    if (start >= end) return;
    if (start == guarded_start_ && allocator_mapping_at(start, memory_).owner == MemoryOwner::unknown)
      start = add_stack(start, end);
    for (int probes = 0; start < end;) {
      if (const Claim mapping = allocator_mapping_at(start, memory_); mapping.owner != MemoryOwner::unknown) {
        // The program may have split a chunk's area with mprotect or madvise.
        start = std::min(mapping.end, end);
        add(mapping.start, start, mapping.owner);
        probes = 0;
        continue;
      }
      if (const Piece stack = probes < 3 ? stack_starting_at(start, end) : Piece{}; stack.thread != 0) {
        pieces_.push_back(stack);
        start = stack.end;
        probes = 0;
        continue;
      }
      const uintptr_t step = ++probes < kProbesInUnknownMemory ? page_bytes() : kArenaHeapBytes;
      const bool gives_up = probes >= 2 * kProbesInUnknownMemory || ++vain_probes_ > kMostVainProbes;
      const uintptr_t next = gives_up ? end : std::min((start / step + 1) * step, end);
      add(start, next, MemoryOwner::unknown);
      start = next;
    }
  }

  // Returns where the stack ends, or `start` if there is none.
  uintptr_t add_stack(uintptr_t start, uintptr_t end) {
    uintptr_t top = end;
    uintptr_t thread = thread_descriptor_below(top, std::min(kUsualThreadLocals + kSmallestPage, end - start), memory_);
    if (thread == 0) {
      // Before Linux 6.7 a stack is joined to the mapping above it.
      int probes = 0;
      memory_.for_each_used_run(start, std::min(end, start + kArenaHeapBytes), true, [&](uintptr_t from, uintptr_t to) {
        for (; thread == 0 && from < to && probes < 8 * kProbesInUnknownMemory; ++probes) {
          top = from += page_bytes();
          thread = thread_descriptor_below(top, page_bytes(), memory_);
        }
      });
    }
    if (thread != 0 && kAreThreadLocalsAbove) top = stack_mapping_of(thread, end, memory_).end;
    if (thread == 0 || top == 0) return start;
    add(start, top, MemoryOwner::stack, thread);
    return top;
  }

  const ProcessMemory& memory_;
  LastingVector<Piece>& pieces_;
  const Area* area_ = nullptr;
  uintptr_t guarded_start_ = 0;
  int vain_probes_ = 0, vain_stack_probes_ = 0;
};

// The largest piece is not looked up: it takes what the others leave.
void share_out(std::span<const Piece> pieces, const ProcessMemory& memory, uintptr_t& budget, ResidentByOwner& sums) {
  const auto size_of = [](const Piece& piece) { return piece.end - piece.start; };
  const Piece& largest = *std::ranges::max_element(pieces, {}, size_of);
  uint64_t left = largest.area->resident;
  MemoryOwner heir = largest.owner;
  for (const Piece& piece : pieces) {
    if (piece.owner == largest.owner || left == 0) continue;
    if (!memory.knows_pages() || size_of(piece) > budget) {
      heir = MemoryOwner::unknown;
      continue;
    }
    budget -= size_of(piece);
    const uint64_t bytes = std::min(memory.resident_bytes(piece.start, piece.end), left);
    sums[piece.owner] += bytes;
    left -= bytes;
  }
  sums[heir] += left;
}

}  // namespace

bool divide_address_space(std::span<const Area> areas, std::span<Claim> claims, const ProcessMemory& memory,
                          LastingVector<Piece>& pieces) {
  std::ranges::sort(claims, {}, &Claim::start);
  Divider divider(memory, pieces);
  auto claim = claims.begin();
  for (const Area& area : areas) {
    divider.begin(area);
    uintptr_t done = area.start;
    for (; claim != claims.end() && claim->start < area.end; ++claim) {
      if (claim->end <= done) continue;
      divider.add_unclaimed(done, claim->start);
      divider.add(std::max(done, claim->start), std::min(claim->end, area.end), claim->owner);
      done = std::min(claim->end, area.end);
      if (claim->end > area.end) break;
    }
    divider.add_unclaimed(done, area.end);
  }
  return !pieces.has_failed();
}

bool has_no_owner(std::span<const Piece> pieces, uintptr_t address) {
  const auto piece = std::ranges::upper_bound(pieces, address, {}, &Piece::end);
  return piece != pieces.end() && piece->start <= address && piece->owner == MemoryOwner::unknown &&
         piece->area->written > 0;
}

bool is_unrecognised_chunk(std::span<const Piece> pieces, uintptr_t block, uint64_t size, const ProcessMemory& memory) {
  // The blocks of pools and of other allocators do not follow their size.
  uintptr_t span = 0;
  if (!has_no_owner(pieces, block) || !memory.read(block - sizeof span, span) || span <= size ||
      span - size > 2 * page_bytes())
    return false;
  // In a running process, the block may be newer than the pieces.
  return std::ranges::all_of(std::array{page_bytes(), kArenaHeapBytes}, [&](uintptr_t unit) {
    return allocator_mapping_at(block / unit * unit, memory).end <= block;
  });
}

ResidentByOwner resident_by_owner(std::span<const Piece> pieces, const ProcessMemory& memory) {
  ResidentByOwner sums;
  uintptr_t budget = kMostBytesLookedUp;
  uint64_t large_bytes = 0;
  for (const Piece& piece : pieces)
    large_bytes += piece.owner == MemoryOwner::large_block ? piece.end - piece.start : 0;
  while (!pieces.empty()) {
    size_t count = 1;
    while (count < pieces.size() && pieces[count].area == pieces[0].area) ++count;
    share_out(pieces.first(count), memory, budget, sums);
    pieces = pieces.subspan(count);
  }
  sums.untouched_in_large_blocks = large_bytes - std::min(large_bytes, sums[MemoryOwner::large_block]);
  return sums;
}

}  // namespace heapmon

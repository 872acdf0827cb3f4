// The elements of a mapped profile's tables. See layout.h for the file as a whole.
//
// Element 0 of the node, row, module, thread and scope tables is a placeholder, so that id 0 means "none".
// Times are milliseconds since Header::start_monotonic_ns, on a clock that moves in kernel ticks (1 to 10 ms).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/format/counters.h"
#include "core/format/packed_bytes.h"

namespace heapmon::format {

// Module ids of frames that lie in no module.
inline constexpr uint16_t kNoModule = 0;            // Generated code; the offset is the address.
inline constexpr uint16_t kTruncatedMark = 0xffff;  // An outermost frame: the stack was deeper than the setting.
inline constexpr uint16_t kNoUnwindMark = 0xfffe;   // An outermost frame: the frame inside it has no unwind data.
inline constexpr uint16_t kOverflowMark = 0xfffd;   // The only frame of a row for stacks that could not be kept.
inline constexpr uint16_t kFoldedMark = 0xfffc;     // An outermost frame: the stack was folded, and lost only repeats.
inline constexpr uint16_t kFoldedCutMark =
    0xfffb;  // An outermost frame: the stack was folded, and lost its outer frames.
inline constexpr uint16_t kRecursionMark = 0xfffa;  // In a folded stack: frames that repeat some further in.
inline constexpr uint16_t kUnloadedMark = 0xfff9;   // In a folded stack: a frame in a module that was forgotten.
inline constexpr uint16_t kModuleLimit = 0xfff0;

// One frame and, through `parent`, its callers. A parent's id is smaller than its child's. Equal chains may be
// stored more than once. The offset is a return address less the module's load bias, so `offset - 1` lies in the
// call; a frame that a signal interrupted is stored plus one to match.
struct Node {
  uint32_t parent;
  uint32_t offset_low;
  uint16_t offset_high;
  uint16_t module;

  [[nodiscard]] uint64_t offset() const { return uint64_t{offset_high} << 32 | offset_low; }
};

// A run of the text table, which never crosses a segment.
struct Text {
  uint32_t start;
  uint32_t length;
};

struct Module {
  Text path;  // Absolute, as the process saw it.
  uint64_t load_bias;
  uint64_t start, end;  // Addresses when it was last loaded.
  uint64_t device, inode, file_size, modified_ns;
  std::array<uint8_t, 32> build_id;
  uint8_t build_id_size;
  uint8_t is_program;
  uint8_t is_heapmon;    // Its frames belong in no stack.
  uint8_t is_allocator;  // It defines the malloc that the hooks forward to.
  uint32_t path_room;    // How long a path may take the place of this one.
};

// One thread, or once a pool has many, all the like threads: same creator, start routine and name but for digits.
struct ThreadGroup {
  uint32_t creator_node;  // The stack that called pthread_create; 0 for the main thread and those that bypass it.
  uint32_t start_node;    // A single frame: the start routine's address plus one.
  uint32_t threads;       // How many ever belonged.
  uint32_t first_tid;
  std::array<char, 16> name;
};

enum class Call : uint8_t { malloc, calloc, realloc, aligned, free, operator_new, operator_delete };
inline constexpr std::array kCallNames{"malloc", "calloc", "realloc", "memalign", "free", "new", "delete"};

struct CallCounts {
  uint64_t calls, nanoseconds, bytes;
};

struct Scope {
  Text name;
  uint64_t calls, nanoseconds;
  std::array<CallCounts, kCallNames.size()> by_call;
};

enum class Kind : uint8_t { heap, pool, anonymous_mapping, file_mapping };

// Kinds whose live bytes are summed for one peak.
enum class MemoryKind : uint8_t { heap, pool, mappings };
inline constexpr size_t kMemoryKinds = 3;
constexpr MemoryKind memory_kind_of(Kind kind) {
  return kind == Kind::file_mapping ? MemoryKind::mappings : static_cast<MemoryKind>(kind);
}

// Sizes of class c lie in [2^(c-1), 2^c); class 1 also holds the size 0.
constexpr uint8_t size_class(uint64_t size) { return static_cast<uint8_t>(64 - __builtin_clzll(size | 1)); }

inline constexpr size_t kHistoryPoints = 8;

// The counters of one stack, size class, thread group, scope and kind. Several rows may share all five.
struct Row {
  uint32_t node;  // The innermost frame: the caller of the hook.
  uint16_t thread;
  uint16_t scope;
  uint64_t first_size : 48;  // Of the block that made the row; it gives the size class.
  uint64_t depth : 14;       // One more than Settings::depth if the stack was cut; 0 if it was folded.
  uint64_t kind : 2;
  Counts counts;
  uint64_t births_ms;  // Mean age of the live blocks: now - (births_ms - freed_births_ms) / live blocks.
  uint64_t deaths_ms;  // Mean lifetime: (deaths_ms - freed_births_ms) / frees.
  // These are brought up to date lazily: read them through bytes_at_peak() and history_of() in accounting.h.
  int64_t at_peak;
  uint32_t peak_epoch;
  uint8_t history_mark;
  uint8_t on_timeline;
  uint16_t stack_tag;  // Some bits of the stack's hash, shared by its rows.
  std::array<PackedBytes, kHistoryPoints> history;
};

// The tag keeps a run of free rows from looking like a hole in the file.
inline constexpr Row kFreeRow = [] {
  Row row{};
  row.stack_tag = UINT16_MAX;
  return row;
}();
constexpr bool is_whole(const Row& row) { return row.depth != 0; }

// What one thread did to one row while it held a buffer.
struct alignas(64) Record {
  uint32_t row;
  uint32_t high_epoch;  // If it equals the buffer's, `at_high` holds; otherwise nothing changed since the high.
  int64_t at_high;      // counts.live_bytes() when the buffer's net bytes were highest.
  Counts counts;
};

// A settled buffer is in the books, and not yet in all of its rows.
enum class BufferState : uint32_t { free, open, submitted, settled };

// What a buffer does to the books.
struct BufferSums {
  uint64_t allocations, bytes, frees, net, high;
};

// What the books tell a buffer's rows.
struct Settlement {
  uint32_t peak_epoch;
  uint8_t history_mark;
  uint8_t is_new_peak;
  uint16_t unused;
};

// Lets a reader finish a settled buffer.
struct BufferJournal {
  Settlement settlement;
  uint64_t progress;  // Twice the records that are done, plus 1 while `row` is how the next one's row stood before.
  Row row;
};

inline constexpr size_t kBufferRecords = 255;

// A thread's trace buffer. All its events carry the same time: a new tick starts a new buffer.
struct alignas(64) Buffer {
  int64_t net;   // Bytes allocated less bytes freed.
  int64_t high;  // The largest `net` so far, at least 0.
  uint32_t high_epoch;
  uint32_t used;  // Records; each is named before this count includes it.
  uint64_t time_ms;
  uint64_t sequence;    // Orders submitted buffers.
  uint32_t generation;  // A buffer from before the last clear is discarded.
  BufferState state;
  uint32_t id;
  // What makes the heap's height uncertain in a program with several threads. They are set on submission.
  uint32_t hidden_bytes;  // The most that other threads' open buffers held, in either direction.
  MemoryKind memory_kind;
  std::array<uint8_t, 3> unused;
  uint32_t stale_bytes;  // How much of `high` may have been freed again before other threads' buffers were submitted.
  std::array<Record, kBufferRecords> records;
  BufferSums sums;  // Set on submission. A reader sums the records itself.
  BufferJournal journal;
};

inline constexpr size_t kTimelineRows = 24;
inline constexpr size_t kTimelinePoints = 256;

struct TimelinePoint {
  struct Share {
    uint32_t row;  // 0 if unused.
    PackedBytes live_bytes;
  };
  uint64_t time_ms;
  uint64_t live_bytes;
  uint64_t highest_bytes;  // Since the point before.
  uint64_t allocations, total_bytes;
  uint64_t resident_bytes;  // 0 if unknown.
  std::array<Share, kTimelineRows> largest;
};

// What a look at the live blocks found about one row. A row may have several findings of a kind; they add up.
enum class FindingKind : uint32_t {
  leaked_directly,    // No pointer to these blocks was found.
  leaked_indirectly,  // Only leaked blocks point to them.
  vtable,             // These blocks begin with the address of `node`'s single frame; `bytes` is their total size.
};

struct Finding {
  FindingKind kind;
  uint32_t row;
  uint32_t node;
  uint32_t holder;  // Of an indirect leak: the row of the directly leaked block that leads to these.
  uint64_t blocks, bytes;
};

// A reader relies on these, because the directory does not give them.
static_assert(offsetof(Row, counts) == 16 && offsetof(Record, counts) == 16 && offsetof(Buffer, records) == 64);

}  // namespace heapmon::format

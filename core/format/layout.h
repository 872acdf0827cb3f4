// A process must leave a usable profile even if it is killed, so it records straight into a mapped file. This is that
// file's layout: a Header, then the segments of its tables, then a hole to grow into. Segments are found by their
// offsets, so a reader need not know the writer's page size.
//
// An element is written before its table's count includes it, and it never moves. The process may die between any two
// instructions, so a reader completes the figures itself, as accounting.h describes. Another process writes
// only `Header::control` and `Unprofiled::written`.
// Once the stacks have been folded, rows, nodes and modules that nothing leads to are free, and may hold anything.
//
// The header's Directory gives the size of every struct, so the format can grow without a new version. These may be
// added, each at the end: a counter (counters.h), a field of an element or of a part of the header, a part, and a
// table. Name any padding in a struct that may grow, or a later reader will take it for a field. Any other change,
// including a new value of an enumeration, needs a new version and a case in report/store/mapped_layout.cpp.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/format/records.h"
#include "core/format/settings.h"
#include "core/format/statistics.h"
#include "core/format/unprofiled.h"

namespace heapmon::format {

inline constexpr std::array<char, 8> kMappedMagic{'H', 'E', 'A', 'P', 'M', 'O', 'N', 'M'};
inline constexpr uint32_t kMappedVersion = 4;

enum class TableId : uint8_t { nodes, rows, modules, text, threads, scopes, buffers, timeline, findings };

struct TableShape {
  uint64_t element_size;
  uint64_t first_shift;  // Segment k holds 2^(first_shift + k) elements.
};

inline constexpr std::array kTableShapes{
    TableShape{sizeof(Node), 10},       TableShape{sizeof(Row), 7},
    TableShape{sizeof(Module), 4},      TableShape{1, 13},
    TableShape{sizeof(ThreadGroup), 5}, TableShape{sizeof(Scope), 3},
    TableShape{sizeof(Buffer), 2},      TableShape{sizeof(TimelinePoint), 8},
    TableShape{sizeof(Finding), 8},
};
inline constexpr size_t kTables = kTableShapes.size();
inline constexpr size_t kSegments = 22;

struct Table {
  uint64_t count;
  std::array<uint64_t, kSegments> offsets;
};

struct Place {
  size_t segment, index;
};

constexpr Place place_of(const TableShape& shape, uint64_t element) {
  const auto segment = static_cast<size_t>(63 - __builtin_clzll((element >> shape.first_shift) + 1));
  return {segment, element - (((uint64_t{1} << segment) - 1) << shape.first_shift)};
}
constexpr Place place_of(TableId table, uint64_t element) {
  return place_of(kTableShapes[static_cast<size_t>(table)], element);
}

// `running` in a process that is gone means that it was cut short.
enum class Ending : uint32_t { running, exited, replaced_by_exec, closed, detached };

// Bits of Header::gaps: reasons why a report may be incomplete.
enum Gap : uint32_t {
  kGapAllocatorInProgram = 1U << 0,  // The executable defines malloc, and its calls could not be hooked.
  kGapSanitizer = 1U << 1,           // A sanitizer owns the allocator.
  kGapAllocatorFirst = 1U << 2,      // An earlier library defines malloc, and could not be redirected.
  kGapStackLimit = 1U << 3,          // Live stacks past Settings::max_stacks went to an overflow row.
  kGapProfileFull = 1U << 4,         // The file could not grow; new stacks went to an overflow row.
  kGapOutOfMemory = 1U << 5,         // No room to track some blocks or threads; see the lost_events statistic.
  kGapPaused = 1U << 6,              // Collection was off for part of the run.
  kGapCleared = 1U << 7,             // The figures start at Books::cleared_ms.
  kGapAttached = 1U << 8,            // The figures start when heapmon was attached.
  kGapThreadLimit = 1U << 9,         // Threads past the limit on groups have thread 0.
  kGapScopeLimit = 1U << 10,         // Scopes past the limit on names have scope 0.
  kGapLeakScanFailed = 1U << 11,     // The scan was asked for and could not see every root.
  kGapNoLibunwind = 1U << 12,        // libunwind was asked for and could not be loaded.
  kGapLeakScanPartial = 1U << 13,    // Some blocks were untracked, so the rest of the heap counted as a root.
  kGapLeakScanSampled = 1U << 14,    // The scan was asked for with sampling, and did not run.
  kGapFileTruncated = 1U << 15,    // Something truncated the file, so the recording started again at Books::cleared_ms.
  kGapPatchForbidden = 1U << 16,   // The system did not let heapmon change the code of an allocator in the executable.
  kGapPatchUnsafe = 1U << 17,      // That code begins with instructions that cannot be moved.
  kGapUnhookedCalls = 1U << 18,    // Some other way to an allocator could not be hooked.
  kGapMissedFrees = 1U << 19,      // Blocks were freed by a call that no hook saw.
  kGapMergedStacksCut = 1U << 20,  // The sum of ended children had too many stacks. Only the command sets it.
  kGapUnknownLayout = 1U << 25,    // Some of the mappings that glibc made were not recognised.
  kGapModuleLimit = 1U << 26,      // Modules past the limit have module 0.
  kGapFoldedThreads = 1U << 27,    // Folded rows have thread 0.
};

// Those that leave out a stretch of the run, and those that leave out some of an allocator's calls.
inline constexpr uint32_t kGapsInTime = kGapPaused | kGapCleared | kGapAttached;
inline constexpr uint32_t kGapsInHooks = kGapAllocatorInProgram | kGapAllocatorFirst | kGapPatchForbidden |
                                         kGapPatchUnsafe | kGapUnhookedCalls | kGapMissedFrees;

// Header::control, changed by compare-and-swap from inside or outside. Every call that starts a kernel tick or
// more after a change obeys it.
inline constexpr uint64_t kControlCollecting = 1;
inline constexpr uint64_t kControlClearUnit = uint64_t{1} << 32;  // Add this to ask for a clear.
constexpr uint32_t generation_of(uint64_t control) { return static_cast<uint32_t>(control >> 32); }

struct Totals {
  uint64_t allocations, bytes, frees;
  int64_t live_bytes;
  int64_t peak_bytes;
  uint64_t peak_ms;
  uint32_t peak_epoch;
  uint32_t peak_error;  // The true peak is within this many bytes of `peak_bytes`. It is kept for the heap only.
};

// All that applying a buffer changes besides its rows.
struct Books {
  std::array<Totals, kMemoryKinds> totals;
  uint64_t latest_ms;
  uint64_t cleared_ms;
  uint32_t generation;  // While it differs from that in Header::control, every figure is to be read as zero.
  uint32_t fold_steps;  // Moves on whenever a fold has changed a row, or freed anything.
};

// Lets a reader finish a change of the books, or a step of a fold, that was interrupted.
struct Journal {
  // 0, or (buffer id + 1) << 32: that buffer is being settled, and `books` is how they stood before it.
  // Or journal_merge(): a fold is freeing one row, and replacing another with `rows[0]`.
  // Up to version 3, buffers had no journals. The low half then held an n above 0: the rows of the records before the
  // nth were done, and `rows[n % 2]` was how the nth's row stood before it.
  uint64_t progress;
  uint64_t applications;  // Moves before and after each change; a live reader compares it before and after its copy.
  Books books;
  std::array<Row, 2> rows;
};

// Where the resident memory was when last measured.
struct Resident {
  uint64_t time_ms;
  uint64_t total;  // 0 if never measured.
  uint64_t live_heap, allocator_free, program_mappings, thread_stacks, code_and_files, heapmon;
  uint64_t allocator_known;     // Whether the allocator's memory could be divided into used and free.
  uint64_t allocator_overhead;  // Headers and rounding of the live blocks, and blocks that were not tracked.
  uint64_t program_files;       // `program_mappings` holds the anonymous ones.
  uint64_t untouched_heap;      // Of live blocks, but not resident, and so in none of the parts.
  uint64_t peak;                // The largest `total` so far.
  uint64_t from_outside;        // Measured by the command, which cannot place all anonymous memory.
  // By how much the allocators' statistics say that there is more in use, or less, than was counted. Each is 0 unless
  // the difference is too large to be rounding.
  uint64_t uncounted_heap, overcounted_heap;
};

// Where the large live blocks are listed in the process's memory. A shard begins with the address and the number of its
// entries. An entry begins with a block's address, or 0, and a word that has the block's size in its low bits.
struct BlockTablePlace {
  uint64_t first_shard;
  uint32_t shards, shard_bytes, entry_bytes, size_bits;
};

struct Process {
  uint64_t session;  // Random; shared by the descendants of a first process.
  uint64_t start_monotonic_ns, start_realtime_ns;
  uint64_t end_ms;
  uint32_t pid, parent_pid;
  uint32_t is_first;
  Ending ending;
  int32_t exit_status;
  uint32_t leaks_scanned;
  std::array<char, 256> program;   // Its base name.
  std::array<char, 1024> command;  // Arguments joined by spaces, cut to fit.
  std::array<char, 72> host;
  std::array<char, 32> allocator;       // glibc, jemalloc, tcmalloc, mimalloc or a library's name.
  std::array<char, 4096> start_folder;  // Of the first process: relative paths in the settings start here.
  uint64_t inherited_bytes;  // In a forked child, the most that its parent's blocks can take. They are not tracked.
  BlockTablePlace block_table;
};

enum class PartId : uint8_t { books, journal, statistics, resident, tables, process, settings, unprofiled };
inline constexpr size_t kParts = static_cast<size_t>(PartId::unprofiled) + 1;

struct Extent {
  uint32_t offset, size;
};

// How large the writer's structs were, and where it put the parts of the header. Unused entries are zero.
struct Directory {
  uint32_t counters;  // In Counts.
  uint32_t record_size;
  std::array<Extent, 16> parts;       // By PartId.
  std::array<TableShape, 32> tables;  // By TableId.
};

struct Header {
  // These have the same place in every version.
  std::array<char, 8> magic;  // Written last.
  uint32_t version;
  uint32_t gaps;
  alignas(64) uint64_t control;

  alignas(64) Directory directory;

  // The parts, which a reader finds through the directory.
  alignas(64) Books books;
  Journal journal;
  Statistics statistics;
  Resident resident;
  std::array<Table, kTables> tables;
  Process process;
  Settings settings;
  Unprofiled unprofiled;
};

// The directory of the files that this release writes.
inline constexpr Directory kDirectory = [] {
#define HEAPMON_PART(name) \
  Extent { offsetof(Header, name), sizeof(Header::name) }
  Directory directory{
      .counters = kCounters,
      .record_size = sizeof(Record),
      .parts = {HEAPMON_PART(books), HEAPMON_PART(journal), HEAPMON_PART(statistics), HEAPMON_PART(resident),
                HEAPMON_PART(tables), HEAPMON_PART(process), HEAPMON_PART(settings), HEAPMON_PART(unprofiled)},
      .tables = {}};
#undef HEAPMON_PART
  for (size_t table = 0; table < kTables; ++table) directory.tables[table] = kTableShapes[table];
  return directory;
}();

static_assert(offsetof(Header, control) == 64 && offsetof(Header, directory) == 128 && sizeof(Directory) == 648);
static_assert(std::has_unique_object_representations_v<Books> && std::has_unique_object_representations_v<Process> &&
                  std::has_unique_object_representations_v<Settings>,
              "name the padding");

}  // namespace heapmon::format

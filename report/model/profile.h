// A profile in memory: of one process or of several merged, with or without symbols yet.
//
// It carries all that either kind of file holds, so that every report can be made without the binaries. Readers have
// checked every id, so they may be used as indices. Element 0 of `modules`, `addresses`, `nodes`, `threads` and
// `scopes` is a placeholder for "none". A node's parent has a smaller id, so one pass upward visits callers first.
// Equal chains may be stored more than once, and several rows may share a node. Times are milliseconds since the
// process started.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/format/layout.h"
#include "report/model/figures.h"
#include "report/model/strings.h"

namespace heapmon {

using ModuleId = uint32_t;
using AddressId = uint32_t;
using NodeId = uint32_t;
using RowId = uint32_t;
using format::Kind;
using format::MemoryKind;

enum class Symbols : uint8_t {
  unread,     // Not looked for yet.
  lines,      // Line tables.
  functions,  // A full symbol table only.
  none,       // Stripped: exported names at most.
  missing,    // The file is gone or unreadable.
  changed,    // The file is not the one that was loaded.
};

// Why a module's debug information could not all be used, though it has some. The numbers are in the compact format.
enum class DebugFault : uint8_t {
  none,
  other_build,     // Its debug file belongs to another build.
  unreadable,      // Damaged, or in an unknown form.
  shared_missing,  // The file that dwz made it share is missing.
  split_missing,   // The .dwo file or package of a unit is missing.
};

struct Module {
  StringId path = 0;                           // The bytes that open it, which need not be UTF-8.
  StringId name = 0;                           // Its base name.
  StringId build_id = 0;                       // In hexadecimal.
  uint64_t load_bias = 0, start = 0, end = 0;  // Made up: see report/store/load_addresses.h.
  uint64_t real_start = 0;                     // For looking into the running process. It is never written out.
  uint64_t device = 0, inode = 0, file_size = 0, modified_ns = 0;
  bool is_program = false;
  bool is_allocator = false;
  Symbols symbols = Symbols::unread;
  DebugFault debug_fault = DebugFault::none;
};

enum class Language : uint8_t { unknown, c, cpp, rust, other };

// A wasteful way of writing C++, which the code at a frame shows. Whether it matters depends on the figures.
enum class Mistake : uint8_t { none, copy_by_value, append_by_copy, local_regex, local_stream };

// One function at an address: a real one, or one inlined there.
struct Frame {
  StringId function = 0;  // Demangled.
  StringId file = 0;
  uint32_t line = 0;
  uint32_t function_line = 0;  // Where the function begins; 0 if unknown.
  StringId linkage_name = 0;
  Language language = Language::unknown;
  uint8_t flags = 0;  // Defined in report/symbols; kept in the compact file.
  Mistake mistake = Mistake::none;
  uint32_t stream_line = 0;  // With Mistake::local_stream, where the stream is declared.
};

// An address that stands for a remark, not for code.
// A folded stack starts with `folded_cut` if it has lost outer frames, and otherwise with `folded`.
enum class Mark : uint8_t { none, truncated, no_unwind_data, overflow, folded, folded_cut, recursion, unloaded };

// A return address: `offset - 1` lies in the call. Each appears once in a profile.
struct Address {
  uint64_t offset = 0;  // From the module's load bias; with module 0, a made-up address of generated code.
  ModuleId module = 0;
  uint32_t first_frame = 0;  // In Profile::frames, innermost first; all but the last are inlined.
  uint32_t frame_count = 0;  // 0 if it has no name.
  Mark mark = Mark::none;
  bool is_resolved = false;      // Its symbols have been looked for.
  bool calls_wrapper = false;    // The call is to a known wrapper, which may have left the stack by a jump.
  bool is_left_untyped = false;  // The search for types reached its limit before it came to this call.
  // The binary was consulted about tail calls and about `calls_wrapper`, so a later reading need not open it again.
  bool is_searched_for_jumps = false, is_searched_for_wrapper = false;
  uint8_t unnamed_flags = 0;  // In place of Frame::flags, if it has no frames.
};

struct Node {
  NodeId parent = 0;  // The caller.
  AddressId address = 0;
};

// Live bytes at times (i + 1) * Profile::history_step_ms, for i below Profile::history_points.
using History = std::array<float, format::kHistoryPoints>;

// One stack, size class, thread group, scope and kind.
struct Row {
  NodeId node = 0;    // The innermost frame; 0 for an empty stack.
  StringId type = 0;  // Set with the symbols.
  uint32_t thread = 0;
  uint32_t scope = 0;
  uint64_t first_size = 0;  // Of one of its blocks; the others are of the same format::size_class().
  Kind kind = Kind::heap;
  Figures figures;
  History history{};
};

// Live blocks of a row that begin with the address of a vtable, stored as it is (not plus one).
struct VtableFinding {
  RowId row = 0;
  AddressId address = 0;
  int64_t blocks = 0, bytes = 0;
};

// Blocks of `row` that are leaked indirectly, through a directly leaked block of `holder`.
struct HeldLeak {
  RowId row = 0, holder = 0;
  int64_t blocks = 0, bytes = 0;
};

// One thread, or several like ones.
struct ThreadGroup {
  StringId name = 0;
  NodeId creator = 0;   // The stack that called pthread_create.
  AddressId start = 0;  // The start routine.
  uint32_t threads = 0;
  uint32_t first_tid = 0;
};

struct Scope {
  StringId name = 0;
  uint64_t calls = 0, nanoseconds = 0;
  std::array<format::CallCounts, format::kCallNames.size()> by_call{};

  Scope& operator+=(const Scope& more);  // Keeps its name.
};

// Of the heap.
struct TimelinePoint {
  struct Share {
    RowId row = 0;
    float live_bytes = 0;
  };
  uint64_t time_ms = 0;
  uint64_t live_bytes = 0;
  uint64_t highest_bytes = 0;  // Since the point before.
  uint64_t allocations = 0, total_bytes = 0;
  uint64_t resident_bytes = 0;  // 0 if unknown.
  std::vector<Share> largest;
};

enum class Ending : uint8_t { running, exited, replaced_by_exec, closed, detached, cut_short, killed };

struct MemoryTotals {
  Figures figures;  // The sum of the process's rows.
  int64_t peak_bytes = 0;
  uint64_t peak_ms = 0;
  uint32_t peak_error = 0;  // How far threads may have put the heap's peak off, in either direction.
};

// Descendants of one kind that left no profile.
struct UnprofiledChildren {
  std::string program{};  // Empty for all whose names found no room.
  format::Obstacle obstacle = format::Obstacle::none;
  int64_t count = 0;
  uint32_t pid = 0;  // Of one of them; 0 if unknown.
};

// An allocator whose calls were not hooked, known by the memory that it mapped.
struct UnseenAllocator {
  std::string allocator, module;
  uint64_t mapped_bytes = 0;  // 0 if there is none.
};

// One image of a process. All text but `start_folder` and `path` is valid UTF-8.
struct Process {
  std::string path;  // Of the file that it was read from.
  std::string program, command, host, allocator, start_folder;
  uint64_t session = 0;
  uint32_t pid = 0, parent_pid = 0;
  bool is_first = false;
  bool is_collecting = true;
  bool leaks_scanned = false;
  Ending ending = Ending::running;
  int exit_status = 0;  // With Ending::killed, the signal.
  uint64_t start_monotonic_ns = 0, start_realtime_ns = 0;
  uint64_t end_ms = 0;  // For one that is running, when it was read.
  uint64_t cleared_ms = 0;
  uint32_t generation = 0;  // How often it was cleared.
  uint32_t gaps = 0;        // format::Gap bits.
  std::array<MemoryTotals, format::kMemoryKinds> totals{};
  format::Statistics statistics{};
  format::Resident resident{};
  UnseenAllocator unseen;
  Settings settings;
  std::vector<UnprofiledChildren> unprofiled;
  uint64_t inherited_bytes = 0;           // See format::Process.
  format::BlockTablePlace block_table{};  // For looking into the running process. It is never written out.
  uint64_t merged_processes = 0;          // If not 0, it is the sum of so many children, with the largest one's peak.

  [[nodiscard]] const MemoryTotals& of(MemoryKind memory_kind) const {
    return totals[static_cast<size_t>(memory_kind)];
  }
};

struct Profile {
  std::vector<Process> processes;
  StringPool strings;
  std::vector<Module> modules{1};
  std::vector<Frame> frames;
  std::vector<Address> addresses{1};
  std::vector<Node> nodes{1};
  std::vector<Row> rows;
  std::vector<VtableFinding> vtables;
  std::vector<HeldLeak> held_leaks;
  std::vector<ThreadGroup> threads{1};
  std::vector<Scope> scopes{1};
  std::vector<TimelinePoint> timeline;  // Of processes[peak_process].
  size_t peak_process = 0;              // The one whose heap had the largest peak.
  // The rows' history: Row::figures holds one more point, at `history_end_ms`. Merged runs are aligned at their ends.
  uint64_t history_step_ms = 0, history_end_ms = 0;
  uint32_t history_points = 0;
  bool is_compact = false;  // It was read from compact files only.
  std::string kept_names;   // Of a mapped profile: see report/store/kept_names.h.

  [[nodiscard]] std::span<const Frame> frames_of(const Address& address) const {
    return std::span(frames).subspan(address.first_frame, address.frame_count);
  }
};

// What all the processes of a profile come to, in one kind of memory.
struct Summary {
  Figures figures;
  int64_t peak_bytes = 0;     // Of the largest process: never a sum.
  int64_t peak_error = 0;     // See MemoryTotals.
  uint64_t duration_ms = 0;   // Of the longest.
  uint64_t sample_bytes = 0;  // The largest; 0 if all are exact.
  uint64_t lost_events = 0;
  uint32_t gaps = 0;
  bool leaks_scanned = false;      // In every process.
  Ending ending = Ending::exited;  // The least complete.
  format::Statistics statistics{};
};

Summary summarize(const Profile& profile, MemoryKind memory_kind = MemoryKind::heap);

// Whether some process had an allocator that heapmon could not see.
inline bool is_blind(const Summary& summary) {
  return (summary.gaps & (format::kGapAllocatorInProgram | format::kGapSanitizer | format::kGapAllocatorFirst)) != 0;
}

// A merged profile of ended children counts for as many as it holds.
int64_t process_count(std::span<const Process> processes);

// Such as env, or a script that ends with exec.
bool is_mere_wrapper(const Process& process);

uint64_t milliseconds_since_start(const Process& process);  // Meaningful on its own host only.

std::string_view name_of(Ending ending);       // As in JSON: exited, cut_short.
std::string_view name_of(Mark mark);           // As in a stack: (truncated).
std::string_view name_of(Language language);   // C++; empty if unknown.
std::string label_of(const Process& process);  // shop[4121], or shop[700 merged]

}  // namespace heapmon

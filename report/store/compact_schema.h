// The fields of the compact profile, described once for its writer and its reader. docs/format.md lists them.
//
// After the magic and the version come chunks: a length, a CRC-32 and a Protocol Buffers message. The first holds the
// process and the last is empty. Readers skip fields that they do not know, so a field may be added without a new
// version; a number is never reused. Placeholders (id 0) are not stored.
#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "report/model/profile.h"

namespace heapmon::compact {

struct ChunkHead {
  uint32_t length;
  uint32_t checksum;
};

uint32_t checksum_of(std::string_view bytes);

inline constexpr uint64_t kFirstChunkOffset = 12;
inline constexpr uint32_t kLongestChunk = uint32_t{64} << 20;

// Fields of a chunk. All but the first two repeat, and append to their table.
enum Part : uint32_t {
  kProcess = 1,
  kHistory,
  kString,
  kModule,
  kFrame,
  kAddress,
  kNodes,
  kRows,
  kVtable,
  kThread,
  kScope,
  kTimelinePoint,
  kHeldLeak,
};

// Nodes and rows are stored in blocks, as one packed field a column. Zeros at a column's end are left out, except in
// the required columns, which bound the memory that a byte of the file can ask for.
inline constexpr size_t kBlockElements = 1024;
enum NodeColumn : uint32_t { kNodeDistanceToParent = 1, kNodeAddress };
enum RowColumn : uint32_t {
  kRowNode = 1,
  kRowType,
  kRowThread,
  kRowScope,
  kRowFirstSize,
  kRowKind,
  kRowHistory = 16,  // One for each point.
  kRowFigures = 32,  // One for each of kFigureFields.
};
constexpr bool is_required_column(uint32_t column) {
  return column == kRowNode || column == kRowFirstSize || column == kRowFigures || column == kRowFigures + 1;
}

// Calls visit(column, member) for each column, where member(row) is a reference into the row.
template <typename Visit>
void row_columns(const Visit& visit) {
  visit(
      kRowNode, [](auto& row) -> auto& { return row.node; });
  visit(
      kRowType, [](auto& row) -> auto& { return row.type; });
  visit(
      kRowThread, [](auto& row) -> auto& { return row.thread; });
  visit(
      kRowScope, [](auto& row) -> auto& { return row.scope; });
  visit(
      kRowFirstSize, [](auto& row) -> auto& { return row.first_size; });
  visit(
      kRowKind, [](auto& row) -> auto& { return row.kind; });
  for (uint32_t i = 0; i < format::kHistoryPoints; ++i) {
    visit(
        kRowHistory + i, [i](auto& row) -> auto& { return row.history[i]; });
  }
  for (uint32_t i = 0; i < kFigureFields.size(); ++i) {
    visit(
        kRowFigures + i, [field = kFigureFields[i]](auto& row) -> auto& { return row.figures.*field; });
  }
}

template <typename Value>
concept Number = std::is_arithmetic_v<Value> || std::is_enum_v<Value>;

// Structs that hold only 64-bit counters, and are stored as a packed field.
template <typename Value>
concept Counters = std::is_same_v<Value, format::Statistics> || std::is_same_v<Value, format::Resident> ||
    std::is_same_v<Value, decltype(Scope::by_call)>;

template <typename Value, typename Wanted>
concept Is = std::is_same_v<std::remove_const_t<Value>, Wanted>;

// Each of these calls field(number, member) for the members of one message.

void describe(Is<Settings> auto& settings, const auto& field) {
  field(1, settings.threshold_bytes);
  field(2, settings.interval_ms);
  field(3, settings.top);
  field(4, settings.sample_bytes);
  field(5, settings.seed);
  field(6, settings.depth);
  field(7, settings.max_stacks);
  field(8, settings.export_keep);
  field(9, settings.sort);
  field(10, settings.unwinder);
  field(11, settings.log);
  field(12, settings.detail);
  field(13, settings.collect);
  field(14, settings.follow);
  field(15, settings.leaks);
  field(16, settings.debuginfod);
  field(17, settings.output);
  field(18, settings.skip);
  field(19, settings.suppressions);
  field(20, settings.export_folder);
  field(70, settings.keep);
  field(80, settings.watch);
  field(81, settings.symbols);
  field(90, settings.memory_bytes);
  field(110, settings.own);
}

void describe(Is<MemoryTotals> auto& totals, const auto& field) {
  field(1, totals.peak_bytes);
  field(2, totals.peak_ms);
  field(90, totals.peak_error);
  for (uint32_t i = 0; i < kFigureFields.size(); ++i) field(kRowFigures + i, totals.figures.*kFigureFields[i]);
}

void describe(Is<UnprofiledChildren> auto& children, const auto& field) {
  field(1, children.program);
  field(2, children.obstacle);
  field(3, children.count);
  field(4, children.pid);
}

void describe(Is<Process> auto& process, const auto& field) {
  field(1, process.program);
  field(2, process.command);
  field(3, process.host);
  field(4, process.allocator);
  field(5, process.start_folder);
  field(6, process.session);
  field(7, process.pid);
  field(8, process.parent_pid);
  field(9, process.is_first);
  field(10, process.is_collecting);
  field(11, process.leaks_scanned);
  field(12, process.ending);
  field(13, process.exit_status);
  field(14, process.start_monotonic_ns);
  field(15, process.start_realtime_ns);
  field(16, process.end_ms);
  field(17, process.cleared_ms);
  field(18, process.generation);
  field(19, process.gaps);
  field(20, process.statistics);
  field(21, process.resident);
  field(22, process.settings);
  field(60, process.unseen.allocator);
  field(61, process.unseen.module);
  field(62, process.unseen.mapped_bytes);
  field(70, process.unprofiled);
  field(71, process.inherited_bytes);
  field(72, process.merged_processes);
  for (uint32_t i = 0; i < format::kMemoryKinds; ++i) field(32 + i, process.totals[i]);
}

void describe(Is<Profile> auto& profile, const auto& field) {
  field(1, profile.history_step_ms);
  field(2, profile.history_end_ms);
  field(3, profile.history_points);
}

void describe(Is<Module> auto& module, const auto& field) {
  field(1, module.path);
  field(2, module.name);
  field(3, module.build_id);
  field(4, module.load_bias);
  field(5, module.start);
  field(6, module.end);
  field(7, module.device);
  field(8, module.inode);
  field(9, module.file_size);
  field(10, module.modified_ns);
  field(11, module.is_program);
  field(12, module.is_allocator);
  field(13, module.symbols);
  field(120, module.debug_fault);
}

void describe(Is<Frame> auto& frame, const auto& field) {
  field(1, frame.function);
  field(2, frame.file);
  field(3, frame.line);
  field(4, frame.function_line);
  field(5, frame.linkage_name);
  field(6, frame.language);
  field(7, frame.flags);
  field(130, frame.mistake);
  field(131, frame.stream_line);
}

void describe(Is<Address> auto& address, const auto& field) {
  field(1, address.offset);
  field(2, address.module);
  field(3, address.first_frame);
  field(4, address.frame_count);
  field(5, address.mark);
  field(6, address.is_resolved);
  field(7, address.calls_wrapper);
  field(130, address.is_left_untyped);
  field(80, address.is_searched_for_jumps);
  field(81, address.is_searched_for_wrapper);
  field(110, address.unnamed_flags);
}

void describe(Is<VtableFinding> auto& finding, const auto& field) {
  field(1, finding.row);
  field(2, finding.address);
  field(3, finding.blocks);
  field(4, finding.bytes);
}

void describe(Is<HeldLeak> auto& leak, const auto& field) {
  field(1, leak.row);
  field(2, leak.holder);
  field(3, leak.blocks);
  field(4, leak.bytes);
}

void describe(Is<ThreadGroup> auto& group, const auto& field) {
  field(1, group.name);
  field(2, group.creator);
  field(3, group.start);
  field(4, group.threads);
  field(5, group.first_tid);
}

void describe(Is<Scope> auto& scope, const auto& field) {
  field(1, scope.name);
  field(2, scope.calls);
  field(3, scope.nanoseconds);
  field(4, scope.by_call);
}

// A point of the timeline is one packed field: how each of these changed since the point before, in zigzag form, and
// then a row, its bytes, the next row...
inline constexpr std::array kTimelineFields{&TimelinePoint::time_ms,       &TimelinePoint::live_bytes,
                                            &TimelinePoint::highest_bytes, &TimelinePoint::allocations,
                                            &TimelinePoint::total_bytes,   &TimelinePoint::resident_bytes};

}  // namespace heapmon::compact

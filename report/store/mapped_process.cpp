#include "report/store/mapped_process.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "core/format/secrets.h"
#include "report/model/local_pid.h"
#include "report/model/unprofiled.h"
#include "report/store/checks.h"
#include "report/store/large_totals.h"
#include "report/store/locks.h"
#include "report/support/proc.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

// For file systems without locks. The device is not compared: overlayfs and btrfs show another one here.
bool is_mapped_by(uint32_t pid, const ProfileFile& file) {
  return std::ranges::any_of(read_maps(pid), [&](const Mapping& mapping) {
    return mapping.is_shared && mapping.is_writable && mapping.inode == file.inode();
  });
}

// The process may have wiped an argument since the library last looked.
void take_present_command(const ProfileFile& file, Process& process) {
  const int pid = local_pid(process);
  std::string arguments(2 * sizeof format::Process::command, '\0');
  std::ifstream(fmt::format("/proc/{}/cmdline", pid)).read(arguments.data(), std::ssize(arguments));
  decltype(format::Process::command) command;
  mask_secrets(arguments, command);
  const std::string_view present = trimmed(command.data());
  if (!present.empty() && present != process.command && is_mapped_by(pid, file)) process.command = present;
}

Settings settings_of(const ProfileFile& file, const format::Header& header) {
  Settings settings = header.settings;
  file.require(accept_settings(settings), "a setting has an impossible value");
  return settings;
}

Ending ending_of(const ProfileFile& file, const format::Process& stored) {
  switch (stored.ending) {
    case format::Ending::running:
      return is_byte_locked(file.descriptor(), LockedByte::recording) || is_mapped_by(stored.pid, file)
                 ? Ending::running
                 : Ending::cut_short;
    case format::Ending::exited:
      return Ending::exited;
    case format::Ending::replaced_by_exec:
      return Ending::replaced_by_exec;
    case format::Ending::closed:
      return Ending::closed;
    case format::Ending::detached:
      return Ending::detached;
  }
  throw file.corrupt("its process has an impossible ending");
}

}  // namespace

Process process_of(const ProfileFile& file, const format::Header& header) {
  const format::Process& stored = header.process;
  Process process;
  process.path = file.path();
  process.program = text_in(stored.program);
  process.command = text_in(stored.command);
  process.host = text_in(stored.host);
  process.allocator = text_in(stored.allocator);
  process.start_folder = text_in(stored.start_folder);
  process.session = stored.session;
  process.pid = stored.pid;
  process.parent_pid = stored.parent_pid;
  process.is_first = stored.is_first != 0;
  process.is_collecting = (header.control & format::kControlCollecting) != 0;
  process.leaks_scanned = stored.leaks_scanned != 0;
  process.ending = ending_of(file, stored);
  process.exit_status = stored.exit_status;
  process.start_monotonic_ns = stored.start_monotonic_ns;
  process.start_realtime_ns = stored.start_realtime_ns;
  process.end_ms = std::max(header.books.latest_ms,
                            process.ending == Ending::running ? milliseconds_since_start(process) : stored.end_ms);
  process.cleared_ms = header.books.cleared_ms;
  process.generation = header.books.generation;
  process.gaps = header.gaps | (process.generation != 0 ? uint32_t{format::kGapCleared} : 0);
  process.statistics = header.statistics;
  process.resident = header.resident;
  process.settings = settings_of(file, header);
  process.inherited_bytes = stored.inherited_bytes;
  process.block_table = stored.block_table;
  for (const auto* table : {&header.unprofiled.own, &header.unprofiled.written, &header.unprofiled.relayed}) {
    for (const format::UnprofiledChild& child : table->entries) {
      add_unprofiled(process.unprofiled, {std::string(text_in(child.program)), child.obstacle, child.count, child.pid});
    }
  }
  for (size_t memory_kind = 0; memory_kind < format::kMemoryKinds; ++memory_kind) {
    const format::Totals& totals = header.books.totals[memory_kind];
    MemoryTotals& ours = process.totals[memory_kind];
    ours.figures.allocations = static_cast<int64_t>(totals.allocations);
    ours.figures.total_bytes = static_cast<int64_t>(totals.bytes);
    ours.figures.live_bytes = std::max<int64_t>(totals.live_bytes, 0);
    ours.peak_bytes = totals.peak_bytes;
    ours.peak_ms = totals.peak_ms;
    ours.peak_error = memory_kind == static_cast<size_t>(MemoryKind::heap) ? totals.peak_error : 0;
  }
  if (process.ending == Ending::running) take_present_command(file, process);
  cap_large_totals(process);
  check_process(file, process);
  return process;
}

}  // namespace heapmon

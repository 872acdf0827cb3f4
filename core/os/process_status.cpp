#include "core/os/process_status.h"

#include <algorithm>

#include "core/os/system.h"

namespace heapmon {
namespace {

uint64_t take_field(std::string_view& fields, unsigned base = 10) {
  fields.remove_prefix(std::min(fields.find_first_not_of(" \t"), fields.size()));
  return take_number(fields, base);
}

// One id for each nested namespace, the innermost last.
uint32_t last_field(std::string_view fields) {
  uint64_t last = 0;
  while (!fields.empty()) last = take_field(fields);
  return static_cast<uint32_t>(last);
}

}  // namespace

void parse_status_line(std::string_view line, ProcessStatus& status) {
  const size_t colon = line.find(':');
  if (colon == std::string_view::npos) return;
  const std::string_view key(line.data(), colon);
  line.remove_prefix(colon + 1);
  const auto id = [&](std::string_view name, uint32_t& field) {
    if (key == name) field = last_field(line);
  };
  const auto ids = [&](std::string_view name, std::array<uint32_t, 4>& fields) {
    if (key == name) std::ranges::generate(fields, [&] { return static_cast<uint32_t>(take_field(line)); });
  };
  const auto bits = [&](std::string_view name, uint64_t& field) {
    if (key == name) field = take_field(line, 16);
  };
  const auto size = [&](std::string_view name, uint64_t& field) {
    if (key == name) field = take_field(line) << 10;
  };
  if (key == "State" && line.size() > 1) status.state = line[1];
  if (key == "voluntary_ctxt_switches") status.sleeps = take_field(line);
  if (key == "nonvoluntary_ctxt_switches") status.preemptions = take_field(line);
  if (key == "x86_Thread_features") status.has_shadow_stack = line.find("shstk") != std::string_view::npos;
  id("Tgid", status.listed_pid);
  id("Tgid", status.pid);
  id("NStgid", status.pid);
  id("Pid", status.tid);
  id("NSpid", status.tid);
  id("PPid", status.parent_pid);
  id("TracerPid", status.tracer_pid);
  id("Threads", status.threads);
  id("Seccomp", status.seccomp_mode);
  if (key == "Seccomp") status.seccomp_filters = status.seccomp_mode != 0 ? 1 : 0;
  id("Seccomp_filters", status.seccomp_filters);
  bits("SigPnd", status.pending_signals);
  bits("SigBlk", status.blocked_signals);
  bits("SigIgn", status.ignored_signals);
  bits("SigCgt", status.caught_signals);
  size("VmSize", status.size_bytes);
  size("VmData", status.data_bytes);
  size("VmLck", status.locked_bytes);
  size("VmRSS", status.resident_bytes);
  size("VmHWM", status.peak_resident_bytes);
  ids("Uid", status.privileges.users);
  ids("Gid", status.privileges.groups);
  bits("CapInh", status.privileges.inheritable);
  bits("CapPrm", status.privileges.permitted);
  bits("CapEff", status.privileges.effective);
  bits("CapBnd", status.privileges.bounding);
  bits("CapAmb", status.privileges.ambient);
  bits("NoNewPrivs", status.privileges.no_new_privileges);
}

std::optional<ProcessStatus> read_process_status(const char* path) {
  ProcessStatus status{};
  std::array<char, 2048> room;
  const bool is_read = for_each_line(path, room, [&](std::string_view line) {
    parse_status_line(line, status);
    return true;
  });
  return is_read && status.pid != 0 ? std::optional(status) : std::nullopt;
}

}  // namespace heapmon

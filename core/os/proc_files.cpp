#include "core/os/proc_files.h"

#include <dirent.h>
#include <unistd.h>
#include <algorithm>

namespace heapmon {
namespace {

std::string_view take_word(std::string_view& text) {
  const std::string_view word(text.data(), std::min(text.find(' '), text.size()));
  text.remove_prefix(std::min(text.find_first_not_of(' ', word.size()), text.size()));
  return word;
}

}  // namespace

MapsLine MapsLine::parse(std::string_view line) {
  MapsLine mapping{};
  mapping.start = take_number(line, 16);
  mapping.end = take_number(line, 16);
  const std::string_view access = take_word(line);
  mapping.is_readable = access.starts_with('r');
  mapping.is_writable = access.find('w') != std::string_view::npos;
  mapping.is_executable = access.find('x') != std::string_view::npos;
  mapping.is_shared = access.ends_with('s');
  mapping.offset = take_number(line, 16);
  take_word(line);  // The device.
  std::string_view inode = take_word(line);
  mapping.inode = take_number(inode, 10);
  mapping.name = line;
  return mapping;
}

FixedText<64> MapsLine::range() const {
  FixedText<64> text{};
  text.add_number(start, 16, 1) << "-";
  return text.add_number(end, 16, 1);
}

bool for_each_number_in(int descriptor, bool (*visit)(void* context, int id), void* context) {
  alignas(dirent64) std::array<char, 512> entries;
  system_call(SYS_lseek, descriptor, 0L, SEEK_SET);
  long size = 0;
  while ((size = system_call(SYS_getdents64, descriptor, entries.data(), entries.size())) > 0) {
    for (long offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(entries.data() + offset);
      offset += entry->d_reclen;
      std::string_view name = entry->d_name;
      const auto id = static_cast<int>(take_number(name, 10));
      if (id != 0 && !visit(context, id)) return false;
    }
  }
  return size == 0;
}

std::array<char, 16> read_thread_name(std::string_view folder) {
  std::array<char, 16> name{};
  const OpenFile file(proc_path(folder, "comm").c_str(), O_RDONLY);
  const long size = system_call(SYS_read, file.number(), name.data(), name.size());
  if (size > 0) name[size - 1] = '\0';
  return name;
}

std::optional<uint64_t> read_resident_bytes(std::string_view folder) {
  std::optional<uint64_t> bytes;
  std::array<char, 128> room{};
  for_each_line(proc_path(folder, "statm").c_str(), room, [&](std::string_view line) {
    take_number(line, 10);
    bytes = take_number(line, 10) * page_bytes();
    return false;
  });
  return bytes;
}

namespace {

std::optional<unsigned> read_stat_field(std::string_view folder, int fields_after_name) {
  std::optional<unsigned> value;
  std::array<char, 1024> room{};
  // The name ends at the last bracket, and may itself hold brackets, spaces and newlines.
  for_each_line(proc_path(folder, "stat").c_str(), room, [&](std::string_view line) {
    line.remove_prefix(line.rfind(')') + 1);
    for (int field = 0; field < fields_after_name; ++field) line.remove_prefix(line.find(' ') + 1);
    value = static_cast<unsigned>(take_number(line, 10));
    return true;
  });
  return value;
}

}  // namespace

std::optional<unsigned> last_processor(std::string_view folder) { return read_stat_field(folder, 37); }

std::optional<int> read_exit_status(std::string_view folder) { return read_stat_field(folder, 50); }

std::optional<uint64_t> last_run_time(std::string_view folder) {
  uint64_t time = 0;
  std::array<char, 256> room{};
  for_each_line(proc_path(folder, "sched").c_str(), room, [&](std::string_view line) {
    if (!line.starts_with("se.exec_start      ")) return true;
    line.remove_prefix(line.rfind(' ') + 1);
    time = take_number(line, 10) * 1'000'000;
    time += take_number(line, 10);
    return false;
  });
  return time != 0 ? std::optional(time) : std::nullopt;
}

}  // namespace heapmon

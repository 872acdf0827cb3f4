#include "core/os/memory_map.h"

#include <algorithm>
#include <array>

namespace heapmon {
namespace {

uint64_t next_number(std::string_view& text, unsigned base) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return take_number(text, base);
}

// Of a line such as "Rss:   12 kB"; 0 if it has another label.
uint64_t bytes_labelled(std::string_view label, std::string_view line) {
  if (!line.starts_with(label)) return 0;
  line.remove_prefix(label.size());
  return next_number(line, 10) * 1024;
}

Backing backing_of(std::string_view name) {
  if (name.empty() || name.starts_with("[anon")) return Backing::anonymous;
  if (name == "[heap]") return Backing::break_heap;
  if (name == "[stack]") return Backing::main_stack;
  if (name.starts_with('[')) return Backing::kernel;
  if (name.ends_with(".heapmon") || name.ends_with(".heapmon (deleted)")) return Backing::profile;
  const bool is_memory = name.starts_with("/dev/zero") || name.starts_with("/dev/shm/");
  return !name.starts_with('/') || (name.starts_with("/dev/") && !is_memory) ? Backing::device : Backing::file;
}

Area parse_area(std::string_view line) {
  const MapsLine mapping = MapsLine::parse(line);
  Area area;
  area.start = mapping.start;
  area.end = mapping.end;
  area.is_plain = area.is_readable = mapping.is_readable;
  area.is_writable = mapping.is_writable;
  area.is_executable = mapping.is_executable;
  area.is_shared = mapping.is_shared;
  area.inode = mapping.inode;
  area.backing = backing_of(mapping.name);
  return area;
}

void parse_flags(std::string_view line, Area& area) {
  const auto has = [&](std::string_view flag) { return line.find(flag) != std::string_view::npos; };
  if (has(" um") || has(" ui") || has(" gu")) area.is_plain = false;
  area.has_own_flags = has(" nr") && has(" nh") && (has(" dc") || has(" wf"));
}

constexpr size_t kBufferBytes = 32 * 1024;  // More than the longest line: a path with every byte escaped.

}  // namespace

bool parse_map_line(std::string_view line, LastingVector<Area>& areas) {
  if (line.empty()) return true;
  if (line.front() < 'A' || line.front() > 'Z') {
    Area area = parse_area(line);
    // The list is not read in one instant, so an area that grows meanwhile may appear twice.
    if (!areas.empty()) area.start = std::max(area.start, areas[areas.size() - 1].end);
    area.end = std::max(area.start, area.end);
    return areas.push_back(area);
  }
  if (areas.empty()) return true;
  Area& area = areas[areas.size() - 1];
  if (line.starts_with("ProtectionKey:") && !line.ends_with(" 0")) area.is_plain = false;
  if (line.starts_with("VmFlags:")) parse_flags(line, area);
  const uint64_t swapped = bytes_labelled("Swap:", line);
  area.resident += bytes_labelled("Rss:", line);
  area.written += bytes_labelled("Anonymous:", line) + bytes_labelled("Private_Hugetlb:", line) + swapped;
  area.swapped += swapped;
  return true;
}

bool read_memory_map(std::string_view folder, LastingVector<Area>& areas) {
  // The buffer is the vector's own tail, so that no mapping that the list shows is gone when it is used.
  constexpr size_t kBufferAreas = kBufferBytes / sizeof(Area) + 1;
  for (size_t room = 512; areas.reserve(room + kBufferAreas); room *= 8) {
    areas.clear();
    const std::span buffer(reinterpret_cast<char*>(areas.begin() + room), kBufferBytes);
    const auto parse = [&](std::string_view line) { return areas.size() < room && parse_map_line(line, areas); };
    if (!for_each_line(proc_path(folder, "smaps").c_str(), buffer, parse)) break;
    if (areas.size() < room) return !areas.empty();
  }
  return false;
}

const Area* area_at(std::span<const Area> areas, uintptr_t address) {
  const auto found = std::ranges::upper_bound(areas, address, {}, &Area::end);
  return found != areas.end() && found->start <= address ? &*found : nullptr;
}

}  // namespace heapmon

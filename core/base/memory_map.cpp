#include "core/base/memory_map.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace heapmon {
namespace {

std::string_view next_word(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const std::string_view word(text.data(), std::min(text.find(' '), text.size()));
  text.remove_prefix(word.size());
  return word;
}

int digit_of(char letter) {
  if (letter >= '0' && letter <= '9') return letter - '0';
  return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

// Also takes the character after the number.
uint64_t next_number(std::string_view& text, int base) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  uint64_t number = 0;
  while (!text.empty()) {
    const int digit = digit_of(text.front());
    text.remove_prefix(1);
    if (digit < 0 || digit >= base) break;
    number = number * base + digit;
  }
  return number;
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
  Area area;
  area.start = next_number(line, 16);
  area.end = next_number(line, 16);
  const std::string_view access = next_word(line);
  area.is_plain = area.is_readable = access.find('r') != std::string_view::npos;
  area.is_writable = access.find('w') != std::string_view::npos;
  area.is_executable = access.find('x') != std::string_view::npos;
  area.is_shared = access.ends_with('s');
  next_word(line);  // The offset,
  next_word(line);  // and the device.
  area.inode = next_number(line, 10);
  line.remove_prefix(std::min(line.find_first_not_of(' '), line.size()));
  area.backing = backing_of(line);
  return area;
}

template <typename Visit>
bool for_each_line(const ProcFile& file, std::span<char> buffer, Visit visit) {
  size_t held = 0;
  for (uint64_t offset = 0;;) {
    const size_t count = file.read_at(offset, buffer.data() + held, buffer.size() - held);
    if (count == 0) return offset > 0 && held == 0;
    offset += count;
    std::string_view text(buffer.data(), held + count);
    for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1)) {
      if (!visit(std::string_view(text.data(), end))) return false;
    }
    held = text.size();
    std::memmove(buffer.data(), text.data(), held);
  }
}

constexpr size_t kBufferBytes = 32 * 1024;  // More than the longest line: a path with every byte escaped.

}  // namespace

bool parse_map_line(std::string_view line, LastingVector<Area>& areas) {
  if (line.empty()) return true;
  if (digit_of(line.front()) >= 0) {
    Area area = parse_area(line);
    // The list is not read in one instant, so an area that grows meanwhile may appear twice.
    if (!areas.empty()) area.start = std::max(area.start, areas[areas.size() - 1].end);
    area.end = std::max(area.start, area.end);
    return areas.push_back(area);
  }
  if (areas.empty()) return true;
  Area& area = areas[areas.size() - 1];
  if (line.starts_with("ProtectionKey:") && !line.ends_with(" 0")) area.is_plain = false;
  if (line.starts_with("VmFlags:")) {
    for (const char* flag : {" um", " ui", " gu"})
      area.is_plain = area.is_plain && line.find(flag) == std::string_view::npos;
  }
  const uint64_t swapped = bytes_labelled("Swap:", line);
  area.resident += bytes_labelled("Rss:", line);
  area.written += bytes_labelled("Anonymous:", line) + bytes_labelled("Private_Hugetlb:", line) + swapped;
  area.swapped += swapped;
  return true;
}

bool read_memory_map(const ProcFile& process, LastingVector<Area>& areas) {
  // The buffer is the vector's own tail, so that no mapping that the list shows is gone when it is used.
  constexpr size_t kBufferAreas = kBufferBytes / sizeof(Area) + 1;
  for (size_t room = 512; areas.reserve(room + kBufferAreas); room *= 8) {
    areas.clear();
    const std::span buffer(reinterpret_cast<char*>(areas.begin() + room), kBufferBytes);
    const auto parse = [&](std::string_view line) { return areas.size() < room && parse_map_line(line, areas); };
    if (for_each_line(ProcFile(process, "smaps"), buffer, parse)) return true;
    if (areas.size() < room) break;
  }
  return false;
}

const Area* area_at(std::span<const Area> areas, uintptr_t address) {
  const auto found = std::ranges::upper_bound(areas, address, {}, &Area::end);
  return found != areas.end() && found->start <= address ? &*found : nullptr;
}

uint64_t peak_resident_bytes(const ProcFile& process) {
  ScratchVector<char> buffer;
  uint64_t peak = 0;
  if (!buffer.reserve(kBufferBytes)) return 0;
  for_each_line(ProcFile(process, "status"), {buffer.begin(), kBufferBytes}, [&](std::string_view line) {
    peak = bytes_labelled("VmHWM:", line);
    return peak == 0;
  });
  return peak;
}

}  // namespace heapmon

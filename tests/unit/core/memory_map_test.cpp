#include "core/os/memory_map.h"
#include "tests/unit/catch.h"

namespace heapmon {
namespace {

TEST_CASE("smaps lines become areas", "[memory_map]") {
  ScratchVector<Area> areas;
  for (const char* line :
       {"1000-3000 r-xp 00000000 fe:01 1234      /opt/my app/[heap]", "Rss:     8 kB",
        "3000-9000 rw-p 00000000 00:00 0 ", "Rss:    12 kB", "Anonymous:  12 kB", "AnonHugePages: 2048 kB",
        "Swap: 4 kB", "SwapPss: 4 kB", "VmFlags: rd wr mr", "8000-a000 rw-p 00000000 00:00 0     [heap]",
        "b000-c000 rw-s 00000000 00:05 9   /dev/dri/card0", "c000-d000 rw-s 00000000 00:01 7   /dev/zero (deleted)"}) {
    REQUIRE(parse_map_line(line, areas));
  }
  REQUIRE(areas.size() == 5);
  CHECK((areas[0].backing == Backing::file && areas[0].is_executable && !areas[0].is_writable));
  CHECK((areas[0].inode == 1234 && areas[0].resident == 8192 && areas[0].written == 0));
  CHECK((areas[1].backing == Backing::anonymous && areas[1].resident == 12288 && areas[1].written == 16384));
  CHECK((areas[2].backing == Backing::break_heap && areas[2].start == 0x9000));
  CHECK(areas[3].backing == Backing::device);
  CHECK((areas[4].backing == Backing::file && areas[4].is_shared));
  CHECK(area_at(areas, 0x3000) == &areas[1]);
  CHECK(area_at(areas, 0xa000) == nullptr);
}

TEST_CASE("a long memory map is read whole", "[memory_map]") {
  constexpr size_t kPages = 1500;
  auto* pages =
      static_cast<char*>(mmap(nullptr, kPages * kSmallestPage, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (size_t page = 0; page < kPages; page += 2) mprotect(pages + page * kSmallestPage, kSmallestPage, PROT_READ);
  ScratchVector<Area> areas;
  REQUIRE(read_memory_map("/proc/self", areas));
  for (size_t page = 0; page < kPages; ++page) {
    const Area* area = area_at(areas, reinterpret_cast<uintptr_t>(pages) + page * kSmallestPage);
    REQUIRE((area != nullptr && area->is_readable == (page % 2 == 0)));
  }
  munmap(pages, kPages * kSmallestPage);
}

}  // namespace
}  // namespace heapmon

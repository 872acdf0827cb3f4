// Room for millions of elements. Huge pages save most of the page faults, which otherwise dominate a large report.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace heapmon {

template <typename Element>
void reserve_large(std::vector<Element>& elements, size_t count) {
  constexpr size_t kHugePage = size_t{2} << 20;
  elements.reserve(count);
  const size_t bytes = elements.capacity() * sizeof(Element);
  if (bytes < 2 * kHugePage) return;
  auto* start = reinterpret_cast<char*>(elements.data());
  const size_t skipped = -reinterpret_cast<uintptr_t>(start) % kHugePage;
  madvise(start + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

template <typename Element>
std::vector<Element> large_vector(size_t count) {
  std::vector<Element> elements;
  reserve_large(elements, count);
  elements.resize(count);
  return elements;
}

}  // namespace heapmon

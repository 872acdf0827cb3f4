// libdw reads DWARF only from the sections of an ELF file. This makes such a file from sections that lie elsewhere.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace heapmon::symbols {

using Bytes = std::vector<uint8_t>;

struct ImageSection {
  std::string name;
  Bytes contents;
};

Bytes make_elf_image(std::span<const ImageSection> sections);

// In this machine's byte order.
template <typename T>
void append_value(Bytes& bytes, const T& value) {
  const auto* start = reinterpret_cast<const uint8_t*>(&value);
  for (const uint8_t byte : std::span(start, sizeof value)) bytes.push_back(byte);
}

}  // namespace heapmon::symbols

// An ELF file, mapped for reading.
//
// Its path came from a profile, so anything may lie there by now: only a regular file is opened, and nothing is read
// until it is asked for. It holds no descriptor.
#pragma once

#include <gelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace heapmon::symbols {

class ElfFile {
 public:
  struct Section {
    std::string_view name;
    GElf_Shdr header;
    Elf_Scn* handle;
  };

  static std::optional<ElfFile> open(const std::string& path);

  [[nodiscard]] Elf* elf() const { return elf_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] uint64_t modified_ns() const { return modified_ns_; }
  [[nodiscard]] std::span<const uint8_t> bytes() const { return bytes_; }
  [[nodiscard]] std::string build_id() const;
  [[nodiscard]] bool is_fixed() const { return is_fixed_; }  // Not position-independent.

  // Those with contents in this file.
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const Section* section_of_type(uint32_t type) const;
  [[nodiscard]] bool has_dwarf() const;

  // From an address to the end of its section; empty if the file does not hold it.
  [[nodiscard]] std::span<const uint8_t> bytes_at(uint64_t address) const;

 private:
  struct Closer {
    void operator()(Elf* elf) const { elf_end(elf); }
  };

  void list_sections();

  std::unique_ptr<Elf, Closer> elf_;
  std::string path_;
  uint64_t modified_ns_ = 0;
  bool is_fixed_ = false;
  std::span<const uint8_t> bytes_;
  std::vector<Section> sections_;
};

}  // namespace heapmon::symbols

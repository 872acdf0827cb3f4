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

    // Also in GNU's old compressed form, where .debug_info is .zdebug_info.
    [[nodiscard]] bool is_named(std::string_view plain) const {
      return name == plain || (name.starts_with(".z") && name.substr(2) == plain.substr(1));
    }
  };

  static std::optional<ElfFile> open(const std::string& path);
  static std::optional<ElfFile> from_bytes(std::vector<uint8_t> bytes);

  [[nodiscard]] Elf* elf() const { return elf_.get(); }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] uint64_t modified_ns() const { return modified_ns_; }
  [[nodiscard]] uint64_t inode() const { return inode_; }
  [[nodiscard]] std::span<const uint8_t> bytes() const { return bytes_; }
  [[nodiscard]] std::string build_id() const;
  [[nodiscard]] bool is_fixed() const { return is_fixed_; }  // Not position-independent.

  // Those with contents in this file.
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const Section* section_of_type(uint32_t type) const;
  [[nodiscard]] const Section* section(std::string_view name) const;
  [[nodiscard]] bool has_dwarf() const { return section(".debug_info") != nullptr; }
  [[nodiscard]] uint64_t lowest_code() const { return lowest_code_; }  // Known in a debug file too.

  // Unpacked, if need be; empty if that fails. From then on libdw finds the section unpacked too, whatever compression
  // it knows. So the first call for a section must not race with any other use of the file.
  [[nodiscard]] std::span<const uint8_t> contents(const Section& section) const;
  [[nodiscard]] std::span<const uint8_t> contents(std::string_view name) const;
  // Makes libelf and libdw read those bytes instead. They must outlive this.
  void replace_contents(std::string_view name, std::span<const uint8_t> bytes) const;

  // From an address to the end of its section; empty if the file does not hold it.
  [[nodiscard]] std::span<const uint8_t> bytes_at(uint64_t address) const;

 private:
  struct Closer {
    void operator()(Elf* elf) const { elf_end(elf); }
  };

  bool read_headers();
  void list_sections();
  void unpack(const Section& section) const;

  mutable std::vector<std::vector<uint8_t>> buffers_;  // What is not in a mapped file.
  mutable std::vector<const Elf_Scn*> unpacked_;       // Or that failed to unpack.
  std::unique_ptr<Elf, Closer> elf_;
  std::string path_;
  uint64_t modified_ns_ = 0, inode_ = 0;
  uint64_t lowest_code_ = 0;
  bool is_fixed_ = false;
  std::span<const uint8_t> bytes_;
  std::vector<Section> sections_;
};

}  // namespace heapmon::symbols

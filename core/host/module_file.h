// The loader maps only part of a module: not its section headers, its full symbol table or its debug information. This
// maps the whole file, if it is still the one that was loaded. It uses no malloc. Any thread may call.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace heapmon {

class ModuleFile {
 public:
  // It has no sections if the file cannot be read, or is not the module's. The program is found without a path.
  ModuleFile(const link_map* module, const char* path);
  ~ModuleFile() { close(); }
  ModuleFile(const ModuleFile&) = delete;
  ModuleFile& operator=(const ModuleFile&) = delete;

  [[nodiscard]] std::span<const ElfW(Shdr)> sections() const { return sections_; }
  [[nodiscard]] const ElfW(Shdr) * section(std::string_view name) const;  // Null if there is none.

  // Empty unless it lies wholly in the file.
  template <class T>
  [[nodiscard]] std::span<const T> array_at(uint64_t offset, uint64_t count) const {
    if (offset > bytes_.size() || offset % alignof(T) != 0 || count > (bytes_.size() - offset) / sizeof(T)) return {};
    return {reinterpret_cast<const T*>(bytes_.data() + offset), count};
  }

  // Takes the pages that were read out of the resident size.
  void forget_pages() const;

 private:
  bool open(const link_map* module, const char* path);
  void close();

  std::span<const uint8_t> bytes_;
  std::span<const ElfW(Shdr)> sections_;
};

}  // namespace heapmon

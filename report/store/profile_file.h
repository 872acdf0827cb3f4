// An open profile of either kind. Bytes are copied, never mapped, so a file that shrinks cannot raise SIGBUS.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "report/support/error.h"

namespace heapmon {

class ProfileFile {
 public:
  // Borrows the descriptor. Throws unless the file begins as a profile of a known version.
  ProfileFile(int descriptor, std::string path);

  void read(uint64_t offset, void* into, size_t bytes) const;

  template <typename Value>
  [[nodiscard]] Value read(uint64_t offset) const {
    Value value;
    read(offset, &value, sizeof value);
    return value;
  }

  [[nodiscard]] uint64_t size() const;  // Now: a running process's file grows.
  [[nodiscard]] uint64_t inode() const { return inode_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_compact() const { return is_compact_; }

  [[nodiscard]] Error truncated() const;
  [[nodiscard]] Error corrupt(std::string_view cause) const;

  void require(bool holds, std::string_view otherwise) const {
    if (!holds) throw corrupt(otherwise);
  }

 private:
  int descriptor_;
  std::string path_;
  uint64_t inode_ = 0;
  bool is_compact_ = false;
};

}  // namespace heapmon

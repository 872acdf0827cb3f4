// Finds the library that belongs to this command, and words LD_PRELOAD for it.
#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include "core/host/allocators.h"

namespace heapmon {

// Beside the command, or where the installation puts it relative to the command. Throws Error if it is missing.
std::filesystem::path find_library();

// LD_PRELOAD cannot quote a space or a colon, so a library with one in its path is linked into a temporary folder.
class PreloadList {
 public:
  // heapmon comes first, so that it sees every call; then `allocator`, if not null; then what LD_PRELOAD holds now.
  // Throws Error if `loader`, the program's, cannot find the allocator. It is empty for a program that has none.
  PreloadList(const KnownAllocator* allocator, const std::string& loader);
  ~PreloadList();
  PreloadList(const PreloadList&) = delete;
  PreloadList& operator=(const PreloadList&) = delete;

  [[nodiscard]] const std::string& text() const { return text_; }

  // For when processes outlive the command, and may start more.
  void keep_links() { links_.clear(); }
  void remove_links();

 private:
  std::filesystem::path links_;
  std::string text_;
};

}  // namespace heapmon

// Records a module in the profile when a stack first passes through it, so that it keeps its name once unloaded.
// CodeMap calls it, one thread at a time.
#pragma once

#include <link.h>

#include <array>
#include <cstdint>

#include "core/track/profile_file.h"
#include "core/unwind/code_map.h"

namespace heapmon {

class ModuleNames {
 public:
  void start(ProfileFile& profile, CodeMap& code, const link_map* own_module, const link_map* allocator_module);
  // For a program that may be killed for looking at files.
  void stop_using_paths() { store_relaxed(are_paths_forbidden_, true); }

 private:
  uint16_t name(const link_map* map);
  void find_path(const link_map* map);
  void guess_path(const link_map* map);

  ProfileFile* profile_;
  CodeMap* code_;
  const link_map* own_module_;
  const link_map* allocator_module_;
  bool are_paths_forbidden_;
  PathText path_;
  std::array<char, 4400> line_;
};

}  // namespace heapmon

// Records a module in the profile when a stack first passes through it, so that it keeps its name once unloaded.
// Its id is given out again once it is unloaded and no stack has it. CodeMap calls it, one thread at a time.
#pragma once

#include <link.h>

#include <array>
#include <cstdint>

#include "core/track/id_pool.h"
#include "core/track/library_code.h"
#include "core/track/profile_file.h"
#include "core/unwind/code_map.h"

namespace heapmon {

class ModuleNames {
 public:
  void start(ProfileFile& profile, OwnMemory& memory, CodeMap& code, const link_map* own_module,
             const link_map* allocator_module);
  // For a program that may be killed for looking at files.
  void stop_using_paths() { store_relaxed(are_paths_forbidden_, true); }

  [[nodiscard]] const IdPool& ids() const { return ids_; }
  // For a fold.
  const LibraryCode& library_code() {
    library_code_.learn(*profile_, *code_, !load_relaxed(are_paths_forbidden_));
    return library_code_;
  }
  // For a fold, which keeps the modules that stacks have. Null if there is no memory.
  IdPool* begin_census(OwnMemory& memory) { return ids_.begin_census(memory) ? &ids_ : nullptr; }
  void end_census(bool are_stacks_counted);

 private:
  uint16_t add(format::Module module);
  uint16_t name(const link_map* map);
  const char* path_of(uint16_t id);
  uint64_t find_path(const link_map* map);
  void guess_path(const link_map* map);

  ProfileFile* profile_;
  CodeMap* code_;
  IdPool ids_;
  const link_map* own_module_;
  const link_map* allocator_module_;
  bool are_paths_forbidden_;
  PathText path_;
  std::array<char, 4400> line_;
  LibraryCode library_code_;
};

}  // namespace heapmon

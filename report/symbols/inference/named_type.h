// What the names of the functions on a stack say of its blocks.
#pragma once

#include <string>

namespace heapmon::symbols {

struct NamedType {
  std::string type;   // Empty if the names say nothing.
  size_t frames = 0;  // How many it rests on.
  // The block is only room for something that the names do not give, so the code's own type for it would mislead.
  bool is_mere_storage = false;
  // It holds only if no frame is missing, so inlined calls must be known.
  bool needs_lines = false;
  // Only an allocator's argument speaks for it, and that may be a stand-in.
  bool needs_members = false;
};

}  // namespace heapmon::symbols

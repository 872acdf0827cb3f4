// Installs hooks that the loader's symbol look-up would not reach.
//
// The defining module's symbol table is changed, so that modules loaded later, lazy bindings and dlsym all get the
// hook; so is every address that the loader has already filled in. The list of modules must not change meanwhile.
#pragma once

#include <span>
#include <string_view>

namespace heapmon {

struct Redirection {
  std::string_view name;
  void* from;
  void* to;
};

// To undo it, call again with `from` and `to` exchanged. False if some page could not be written.
bool redirect(std::span<const Redirection> redirections);

// Makes the loader overlook one of our exports from now on.
void hide_export(std::string_view name);

}  // namespace heapmon

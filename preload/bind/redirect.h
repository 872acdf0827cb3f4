// Installs hooks that the loader's symbol look-up would not reach.
//
// The defining module's symbol table is changed, so that modules loaded later, lazy bindings and dlsym all get the
// hook; so is every address that the loader has already filled in. The list of modules must not change meanwhile.
#pragma once

#include <link.h>

#include <span>
#include <string_view>

namespace heapmon {

struct Redirection {
  std::string_view name;
  void* from;
  void* to;
  const link_map* definer;
};

// To undo it, call again with `from` and `to` exchanged. False if some page could not be written.
bool redirect(std::span<const Redirection> redirections);

// Makes the loader overlook our forms of operator new and delete that no other module has. With no C++ runtime so far,
// a plugin must go on finding its own, which then call malloc.
void hide_unused_operators();

// Programs find out whether libc has a function by a weak import or by dlsym, and must not find a hook that has nothing
// to call. This withdraws those hooks, and restores any whose function has come since; missing_functions.c.
void match_exports_to_libc();

}  // namespace heapmon

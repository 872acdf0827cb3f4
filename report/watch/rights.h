// A watcher that runs as root also serves processes that have become another user. Such a process can write whatever it
// likes into its profile, including the paths of its modules. So those paths are opened, and the files parsed, only
// with that user's rights.
#pragma once

#include <sys/types.h>

#include <vector>

#include "report/model/profile.h"
#include "report/symbols/symbol_options.h"

namespace heapmon {

struct Rights {
  uid_t user = 0;
  gid_t group = 0;
  std::vector<gid_t> groups{};
};

// For good. Throws Error if it cannot be done.
void take_rights(const Rights& rights);

// symbolize(), in a child that has those rights. The whole profile comes back from it, and is no more to be trusted.
void symbolize_as(const Rights& rights, Profile& profile, const SymbolOptions& options);

}  // namespace heapmon

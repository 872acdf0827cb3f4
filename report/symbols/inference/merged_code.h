// GCC keeps one copy of functions whose code is the same. Mostly the others' names stay in the symbol table, which
// gives the merge away, but link-time optimisation leaves no sign: `vector<Refund>::resize` simply reads as
// `vector<Order>::resize`. All that can be known is whether the caller's source file has such a twin.
#pragma once

#include <map>
#include <utility>

#include "report/symbols/debug_info.h"

namespace heapmon::symbols {

class MergedCode {
 public:
  // Whether a template's function, as `caller` called it, may stand for another instance of that template.
  // Functions that touch no memory are merged more readily than those that do, since the rules on aliasing tell their
  // types apart.
  bool may_stand_for_another(const Die& function, const Die& caller, bool touches_memory, DebugInfo& info);

 private:
  std::map<std::pair<const void*, const void*>, bool> has_twin_;  // By the instance and the caller's unit.
};

}  // namespace heapmon::symbols

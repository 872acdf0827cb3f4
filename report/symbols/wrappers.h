// Functions that only allocate on behalf of their callers, and so are never a site.
//
// The built-in list names the wrappers of well-known projects, one by one. A pattern such as `*alloc*` would hide a
// user's own `alloc_session`, and a hidden site is worse than one that HEAPMON_SKIP can remove.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace heapmon::symbols {

// `malloc`, `operator new` and the like, wherever they are defined.
bool is_allocator_entry(std::string_view function);

bool is_known_wrapper(std::string_view function);

// The globs of HEAPMON_SKIP. One matches a function with or without its template arguments and its scope.
class SkipList {
 public:
  explicit SkipList(std::string_view globs);

  [[nodiscard]] bool matches_function(std::string_view function) const;
  [[nodiscard]] bool matches_module(std::string_view name) const;  // Only globs that hold ".so".

 private:
  std::vector<std::string> globs_;
};

}  // namespace heapmon::symbols

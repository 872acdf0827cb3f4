// The lists of HEAPMON_SKIP and HEAPMON_OWN. People type a function, a folder or a library as they think of it, so one
// glob is tried in each of the forms that it could mean. All matching ignores letter case.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/model/profile.h"

namespace heapmon::symbols {

class GlobList {
 public:
  explicit GlobList(std::string_view globs);  // Separated by commas.

  [[nodiscard]] bool empty() const { return globs_.empty(); }

  // With or without its template arguments and its scope.
  [[nodiscard]] bool matches_function(std::string_view function) const;

  // The same, but only by a glob that has no star.
  [[nodiscard]] bool names_function(std::string_view function) const;

  // A glob that holds a slash or a dot matches any run of a path's parts: `third_party/`, `zlib/*.c`, `table.h`.
  [[nodiscard]] bool matches_file(std::string_view path) const;

  // As a file, or by a glob such as `libz*`.
  [[nodiscard]] bool matches_module(std::string_view path) const;

  // Those that match no function, file or module of the profile, as they were typed.
  [[nodiscard]] std::vector<std::string> unmatched_in(const Profile& profile) const;

 private:
  struct Glob {
    std::string typed, function;
    std::string path;  // Empty if it cannot be one.
  };

  std::vector<Glob> globs_;
};

}  // namespace heapmon::symbols

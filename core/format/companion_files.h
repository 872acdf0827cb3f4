// The files that heapmon keeps beside a profile have ordinary names, such as results.csv, which the program or its user
// may have taken. heapmon knows its own by how they begin, and leaves any other file alone: its own then gets the
// second name, results.heapmon.csv. The library and the command must agree on all of this. Allocates nothing.
#pragma once

#include <array>
#include <string_view>

#include "core/base/fixed_text.h"

namespace heapmon::format {

struct Companion {
  std::string_view ending;
  std::string_view first_bytes;
  bool is_hidden = false;
};

inline constexpr Companion kSitesFile{".csv", "site,function,file,line,module,allocations,"};
inline constexpr Companion kStacksFile{".stacks.csv", "site,stack,allocations,"};
inline constexpr Companion kIntervalsFile{".intervals.csv", "start_seconds,end_seconds,site,function,"};
inline constexpr Companion kScopesFile{".scopes.csv", "start_seconds,end_seconds,scope,calls,"};
// A compact profile: the reading with which the last interval ended.
inline constexpr Companion kIntervalStateFile{".state", "HEAPMONC", true};

// What goes between the prefix and the ending, in order of preference.
inline constexpr std::array<std::string_view, 2> kCompanionInfixes{"", ".heapmon"};

inline void name_companion(PathText& path, std::string_view prefix, std::string_view infix, const Companion& file) {
  const std::string_view name = base_name(prefix);
  prefix.remove_suffix(name.size());
  path.cut_to(0) << prefix << (file.is_hidden ? "." : "") << name << infix << file.ending;
}

}  // namespace heapmon::format

// The user's own line for every stack of a profile. Filled by find_sites() in report/symbols.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "report/model/profile.h"

namespace heapmon {

using SiteIndex = uint32_t;

struct SiteRules {
  std::string skip{}, own{};         // As HEAPMON_SKIP and HEAPMON_OWN.
  std::set<std::string> wrappers{};  // Functions that another profile has shown to be wrappers.
};

struct Site {
  std::string id;        // The `site` column: the same across runs and load addresses.
  std::string function;  // Without symbols, module+0xoffset.
  StringId file = 0;
  uint32_t line = 0;
  StringId module = 0;  // Its base name.
  Language language = Language::unknown;
  AddressId address = 0;  // One place where it is,
  uint32_t frame = 0;     // and which of Profile::frames_of() that address.
  StringId via = 0;  // The outermost library function or wrapper beneath it, on the stacks that allocated the most.
};

struct Sites {
  std::vector<Site> all;
  std::vector<SiteIndex> of_node;     // For each node that a row or a thread's creator names, node 0 included.
  std::vector<StringId> via_of_node;  // Likewise.
  std::set<std::string> wrappers;     // The functions that were passed over because of evidence.

  [[nodiscard]] const Site& of(NodeId node) const { return all[of_node[node]]; }
};

}  // namespace heapmon

// What the page tells the reader to look at first.
#pragma once

#include <string>
#include <vector>

#include "report/analysis/diff.h"

namespace heapmon::page {

struct Finding {
  std::string_view tag;              // Leak, Growth, More...
  const Profile* profile = nullptr;  // Whose strings name the site.
  const Site* site = nullptr;        // Null for one about the whole process.
  std::string text;
};

std::vector<Finding> findings_of(const Report& report, const Table& sites);

// For each measure, the sites that rose and fell the most.
std::vector<Finding> findings_of(const Diff& diff);

}  // namespace heapmon::page

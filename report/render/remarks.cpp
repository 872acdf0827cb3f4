#include "report/render/remarks.h"

#include <fmt/core.h>

#include "report/analysis/caveats.h"
#include "report/render/wording.h"
#include "report/support/text.h"

namespace heapmon {

std::vector<std::string> remarks(const Report& report, const Table& table) {
  std::vector<std::string> lines = caveats(report, table);
  const std::string_view kind = kMemoryKindNames[static_cast<size_t>(table.view.memory_kind)];
  lines.insert(lines.begin(), fmt::format("heapmon {} profile: {}", kind, headline(report, table)));
  for (std::string& line : lines) line = terminal_safe(line);
  return lines;
}

}  // namespace heapmon

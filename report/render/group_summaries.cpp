#include "report/render/group_summaries.h"

#include "core/base/fixed_text.h"
#include "core/format/group_summary.h"
#include "report/analysis/grouping.h"

namespace heapmon {
namespace {

std::string name_of(const Report& report, const TableRow& row) {
  if (report.view.by != GroupBy::site || row.site == nullptr || row.site->line == 0) return row.name;
  return row.name + " (" + std::string(report.profile.strings[row.site->file]) + ":" + std::to_string(row.site->line) +
         ")";
}

}  // namespace

void render_group_summaries(const Report& report, Output& out) {
  for (const TableRow& row : make_table(report, report.view).rows) {
    const Figures& figures = row.figures;
    format::GroupSummary group{{},
                               static_cast<uint64_t>(figures.allocations),
                               static_cast<uint64_t>(figures.total_bytes),
                               static_cast<uint64_t>(figures.live_allocations),
                               static_cast<uint64_t>(figures.live_bytes),
                               static_cast<uint64_t>(figures.bytes_at_peak)};
    copy_text(group.name, name_of(report, row));
    out << std::string_view(reinterpret_cast<const char*>(&group), sizeof group);
  }
}

}  // namespace heapmon

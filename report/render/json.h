// One JSON object: `summary`, `processes`, `caveats`, `findings`, `rows` and `statistics`.
#pragma once

#include <span>
#include <string_view>

#include "report/render/columns.h"
#include "report/support/output.h"

namespace heapmon {

void render_json(const Report& report, Output& out);

// An array with an object a row.
void write_json_rows(std::span<const Column> columns, std::span<const TableRow> rows, Output& out);
void write_json_summary(const Report& report, const Table& table, Output& out);
void write_json_statistics(const format::Statistics& statistics, Output& out);
void write_json_string(std::string_view text, Output& out);

}  // namespace heapmon

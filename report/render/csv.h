// RFC 4180 in UTF-8. Text that a spreadsheet would take for a formula gets a leading apostrophe.
#pragma once

#include <span>

#include "report/render/columns.h"
#include "report/support/output.h"

namespace heapmon {

void render_csv(const Report& report, Output& out);

void write_csv(const Report& report, const Table& table, Output& out);
void write_csv_header(std::span<const Column> columns, Output& out);
void write_csv_rows(std::span<const Column> columns, std::span<const TableRow> rows, Output& out);

}  // namespace heapmon

// The columns of a table, by name: one definition for CSV, JSON and the page.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <variant>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

// Empty, a count, a measure or text. Text is valid until the column's next cell is asked for.
using Cell = std::variant<std::monostate, int64_t, double, std::string_view>;

struct Column {
  std::string_view name;
  std::function<Cell(const TableRow&)> cell;
};

// They refer to the report.
std::vector<Column> columns_of(const Report& report, const Table& table);

}  // namespace heapmon

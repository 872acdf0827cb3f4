// The columns of a table, by name: one definition for CSV, JSON and the page.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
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

// Those of the intervals file, after its two times.
std::vector<Column> interval_columns(const Report& report, const Table& table);

// A scope's own counters, and those of each allocator function beneath it.
using ScopeOfRow = std::function<Scope(const TableRow&)>;
ScopeOfRow scopes_of(const Profile& profile, const Table& by_scope);
std::vector<Column> scope_columns(const ScopeOfRow& scope_of, double run_seconds);
double observed_seconds(const Profile& profile);  // What a scope's share is of.

std::string_view start_function_of(const Profile& profile, const TableRow& thread);  // Empty if unknown.
std::string_view mapping_name(Kind kind);                                            // anonymous, file
std::string plain_number(double value);                                              // Never with an exponent.

}  // namespace heapmon

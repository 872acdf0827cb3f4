// Conclusions drawn from the figures. Each stays silent unless they support it.
#pragma once

#include <string>
#include <vector>

#include "report/analysis/growth.h"
#include "report/model/table.h"

namespace heapmon {

// Fills the age, growth chains, keeper, hint and sizes of a finished table's rows.
void add_answers(const Report& report, Table& table);

// Cells of the text report: "16-31 B 75%, 4-8 KiB 20%", and the mean lifetime.
std::string sizes_text(const TableRow& row);
std::string lifetime_text(const Figures& figures);

// At most five lines for the exit summary, without indentation or newline. They draw on every site, listed or not:
// of the table, only the view and the summary are read.
std::vector<std::string> answer_lines(const Report& report, const Table& table);

// The same at length, for the end of the text report. An empty line comes before each section.
std::vector<std::string> answer_sections(const Report& report, const Table& table);

}  // namespace heapmon

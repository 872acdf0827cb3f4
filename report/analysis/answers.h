// Conclusions drawn from the figures. Each stays silent unless they support it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/model/table.h"

namespace heapmon {

// Runs once, when the sites are known. `suppressions` is a file's path, or empty.
void classify_leaks(Report& report, const std::string& suppressions);

// Of a group of rows. Called for every group when sorting by growth, otherwise for each that is listed.
double growth_bytes_per_second(const Profile& profile, std::span<const RowId> members);

// Fills the age, hint and sizes of a finished table's rows.
void add_answers(const Report& report, Table& table);

// Lines for the end of the exit summary and the text report, without indentation or newline.
std::vector<std::string> answer_lines(const Report& report, const Table& table);

}  // namespace heapmon

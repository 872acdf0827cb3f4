// The summary that the first process prints on standard error: about 15 lines at most.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/table.h"
#include "report/support/output.h"

namespace heapmon {

// `sites` is the table that was written to `csv_path`, which is empty if that failed. `answers` are answer_lines().
std::string exit_summary(const Report& report, const Table& sites, std::span<const std::string> answers,
                         std::span<const Process> children, std::string_view csv_path, const Output& terminal);

// Its table: a heading and at most `count` rows, safe for a terminal.
std::vector<std::string> summary_site_lines(const Profile& profile, const Table& table, size_t count, size_t width);

}  // namespace heapmon

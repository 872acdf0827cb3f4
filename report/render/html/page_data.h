// The parts of the JSON that the page's script reads (page/data.js). It is private to the two, and may change.
//
// A table is an object with a list for each column, which spares a large one its repeated keys. What was not
// measured is null.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "report/render/html/page_findings.h"
#include "report/render/html/page_stacks.h"
#include "report/support/output.h"

namespace heapmon::page {

using Json = nlohmann::json;

void append_row(Json& table, Json row);

Json measures_of(const Figures& figures, bool leaks_scanned);
Json place_of(const Profile& profile, const Site* site);  // A site's id, function, file, line, module and via.
Json table_of(const std::vector<Finding>& findings);
Json summary_of(const Report& report, const Table& table);
Json timeline_of(const Profile& profile, const SiteOfRow& site_of_row, const std::string& label);

// Adds the view, the stacks and a caveat if some were summed, and writes the whole file.
void write_page(Json data, const View& view, const Stacks& stacks, Output& out);

}  // namespace heapmon::page

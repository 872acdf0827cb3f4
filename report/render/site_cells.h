// How a site is shown in text: where it is, what it allocates through, its type and its hint. The reports share this,
// so that all of them abbreviate alike and fit the terminal.
#pragma once

#include <string>
#include <string_view>

#include "report/model/table.h"
#include "report/render/text_grid.h"

namespace heapmon {

// They refer to the profile and the row.
Abbreviable where_cell(const Profile& profile, const TableRow& row);
Abbreviable via_cell(std::string_view function);  // via QString::append; empty if the function is.
Abbreviable type_cell(const TableRow& row);

GridColumn where_column(size_t most_width);
GridColumn via_column();
GridColumn type_column(size_t most_width);
GridColumn hint_column();

// The end of a line in which the place would start at column `used`, after two spaces. What does not fit goes on
// further lines.
std::string place_after_figures(const Abbreviable& place, std::string_view via, size_t used, size_t width);

}  // namespace heapmon

// Phrases that the exit summary and the text report share. They are not yet safe for a terminal.
#pragma once

#include <string>

#include "report/model/table.h"

namespace heapmon {

std::string how_it_ended(const Process& process);                   // exited 0
std::string headline(const Report& report, const Table& table);     // shop[4121] exited 0 after 2.1 s, exact
std::string totals_line(const Report& report, const Table& table);  // peak 66.1 MiB, live at exit 0 B, ...
std::string place_of(const Profile& profile, const Site& site, size_t function_width);  // shop.cpp:13 load_orders

// For a site without a name, it adds the nearest caller that has one: libz.so.1+0x4a10 (under deflateInit2_).
std::string place_of(const Profile& profile, const TableRow& row, size_t function_width);

std::string brief_type(std::string_view types, size_t width);  // Of a `type` cell: Order + others

// 48.0 MiB, or of an estimate, 48.0 MiB ±3%.
std::string bytes_with_error(int64_t bytes, float variance);

}  // namespace heapmon

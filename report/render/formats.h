// The one list of `--format` values.
#pragma once

#include <span>
#include <string_view>

#include "report/model/table.h"
#include "report/support/output.h"

namespace heapmon {

struct OutputFormat {
  std::string_view name;
  void (*render)(const Report& report, Output& out);
  std::string_view ending;  // Of a file's name that asks for it.
  bool is_binary = false;   // Refused on a terminal.
};

std::span<const OutputFormat> output_formats();

}  // namespace heapmon

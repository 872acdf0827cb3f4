// One HTML file that loads nothing else: the page in html/page, with a profile's data inside it.
#pragma once

#include "report/analysis/diff.h"
#include "report/support/output.h"

namespace heapmon {

void render_html(const Report& report, Output& out);
void render_html_diff(const Diff& diff, Output& out);

}  // namespace heapmon

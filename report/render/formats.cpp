#include "report/render/formats.h"

#include <vector>

#include "report/render/csv.h"
#include "report/render/folded.h"
#include "report/render/html.h"
#include "report/render/json.h"
#include "report/render/massif.h"
#include "report/render/pprof.h"
#include "report/render/prometheus.h"
#include "report/render/text_report.h"

namespace heapmon {

std::span<const OutputFormat> output_formats() {
  static const std::vector<OutputFormat> formats{
      // One line a format; the first is the default.
      {"text", render_text},
      {"csv", render_csv},
      {"json", render_json},
      {"pprof", render_pprof, true},
      {"folded", render_folded},
      {"massif", render_massif},
      {"prometheus", render_prometheus},
      {"html", render_html},
  };
  return formats;
}

}  // namespace heapmon

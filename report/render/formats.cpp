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
      {"text", render_text, ".txt"},
      {"csv", render_csv, ".csv"},
      {"json", render_json, ".json"},
      {"pprof", render_pprof, ".pb.gz", true},
      {"folded", render_folded, ".folded"},
      {"massif", render_massif, ".massif"},
      {"prometheus", render_prometheus, ".prom"},
      {"html", render_html, ".html"},
  };
  return formats;
}

}  // namespace heapmon

#include <algorithm>
#include <memory>

#include "report/cli/format_choice.h"
#include "report/cli/profile_arguments.h"
#include "report/publish/own_files.h"
#include "report/render/formats.h"
#include "report/support/error.h"
#include "report/support/log.h"

namespace heapmon::cli {
namespace {

constexpr uint64_t kTextRows = 30;

struct ReportState {
  std::vector<std::string> profiles;
  const OutputFormat* format = nullptr;
  std::string output;
  ViewOptions view;
  LoadOptions load;
};

const OutputFormat& format_of(const ReportState& state) {
  if (state.format != nullptr) return *state.format;
  std::vector<std::string_view> endings;
  for (const OutputFormat& format : output_formats()) endings.push_back(format.ending);
  return output_formats()[format_for_file(state.output, endings)];
}

int run_report(const ReportState& state) {
  const OutputFormat& format = format_of(state);
  Report report = load_report(profile_paths(state.profiles), state.load);
  std::ranges::for_each(unmatched_options(state.load, report), log::warn);
  if (format.name == "text" && !state.view.threshold_bytes) report.view.top = kTextRows;
  report.view = state.view.over(report.view);
  write_chosen_file(state.output, [&](Output& out) {
    if (format.is_binary && out.is_terminal()) {
      throw Error(std::string(format.name) + " is a binary format: name a file with -o, or use a pipe");
    }
    format.render(report, out);
  });
  return 0;
}

}  // namespace

Verb report_verb() {
  const auto state = std::make_shared<ReportState>();
  std::vector<std::string_view> formats;
  for (const OutputFormat& format : output_formats()) formats.push_back(format.name);
  Verb verb;
  verb.name = "report";
  verb.summary = "Show a profile, or several merged";
  verb.description =
      "Works on a process that has ended, was killed or is still running. Text lists the top 30 rows and the other "
      "formats list all, unless --top or --threshold says otherwise.";
  verb.options = {
      profiles_argument(state->profiles),
      choice_option("-f,--format", "FORMAT", "What to write; by default as -o's ending says, or text", formats,
                    [state](uint64_t index) { state->format = &output_formats()[index]; }),
      text_option("-o,--output", "FILE", "Write here instead of to standard output", state->output),
  };
  add_view_options(verb, state->view);
  add_load_options(verb, state->load);
  verb.examples = {
      {"heapmon report heapmon.app.4121.heapmon --sort peak", "The sites that held the most at the peak"},
      {"heapmon report 4121 --sort growth --top 5", "What grows in a running process"},
      {"heapmon report profiles/ --by process", "One row for each profile in a folder"},
      {"heapmon report app.heapmon -o app.html", "A page with a flame graph"},
  };
  verb.run = [state] {
    refuse_to_overwrite_profile(state->output);
    return run_report(*state);
  };
  return verb;
}

}  // namespace heapmon::cli

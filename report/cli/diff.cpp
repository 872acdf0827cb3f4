#include "report/analysis/diff.h"

#include <algorithm>
#include <array>
#include <memory>

#include "report/cli/format_choice.h"
#include "report/cli/profile_arguments.h"
#include "report/publish/own_files.h"
#include "report/render/diff_data.h"
#include "report/render/diff_text.h"
#include "report/render/html.h"
#include "report/support/log.h"
#include "report/support/text.h"

namespace heapmon::cli {
namespace {

constexpr uint64_t kDiffTextRows = 30;

struct DiffFormat {
  std::string_view name;
  void (*render)(const Diff& diff, Output& out);
  bool shows_caveats = true;
};

constexpr std::array kDiffFormats{
    DiffFormat{"text", render_text_diff},
    DiffFormat{"csv", render_csv_diff, false},
    DiffFormat{"json", render_json_diff},
    DiffFormat{"html", render_html_diff},
};

constexpr std::array<std::string_view, kDiffFormats.size()> kEndings{".txt", ".csv", ".json", ".html"};

struct DiffOptions {
  std::string before, after;
  const DiffFormat* format = nullptr;
  std::string output;
  ViewOptions view;
  LoadOptions load;
};

const DiffFormat& format_of(const DiffOptions& options) {
  if (options.format != nullptr) return *options.format;
  return kDiffFormats[format_for_file(options.output, kEndings)];
}

int run_diff(const DiffOptions& options) {
  refuse_to_overwrite_profile(options.output);
  const DiffFormat& format = format_of(options);
  const std::vector<std::string> before_paths = profile_paths({&options.before, 1});
  Report after = load_report(profile_paths({&options.after, 1}), options.load);
  Report before = load_report(before_paths, options_to_compare_with(after, options.load));
  agree_on_wrappers(before, after);
  std::ranges::for_each(unmatched_options(options.load, after, &before), log::warn);
  View defaults = after.view;
  if (format.name == "text" && !options.view.threshold_bytes) defaults.top = kDiffTextRows;
  const Diff diff = make_diff(before, after, options.view.over(defaults));
  write_chosen_file(options.output, [&](Output& out) { format.render(diff, out); });
  if (!format.shows_caveats) {
    for (const std::string& caveat : diff.caveats) log::warn(caveat);
  }
  return 0;
}

}  // namespace

Verb diff_verb() {
  const auto options = std::make_shared<DiffOptions>();
  std::vector<std::string_view> formats;
  formats.reserve(kDiffFormats.size());
  for (const DiffFormat& format : kDiffFormats) formats.push_back(format.name);
  Verb verb{
      .name = "diff",
      .summary = "Show what changed between two profiles",
      .description =
          "Figures are after minus before, the largest change first. Sites match across rebuilds and moved lines, and "
          "those that did not change are left out. The binaries are not needed.",
      .options =
          {
              required(text_option("BEFORE", "", "A .heapmon file, a folder of them, or a pid", options->before)),
              required(text_option("AFTER", "", "The same, for the later run or moment", options->after)),
              choice_option("-f,--format", "FORMAT", "What to write; by default as the ending of -o says, or text",
                            formats, [options](uint64_t index) { options->format = &kDiffFormats[index]; }),
              text_option("-o,--output", "FILE", "Write here instead of to standard output", options->output),
          },
      .examples =
          {
              {"heapmon diff old.heapmon new.heapmon --sort peak", "What a change did to the peak"},
              {"heapmon diff morning.heapmon 4121 --sort live", "What a server has gained since a snapshot"},
          },
      .run = [options] { return run_diff(*options); },
  };
  add_view_options(verb, options->view);
  for (Option& option : verb.options) {
    if (option.names == "--by") option.choices = {"site", "function", "module", "type"};
    if (option.names == "--threshold") option.help = "List a row when its bytes changed by at least this";
  }
  add_load_options(verb, options->load);
  return verb;
}

}  // namespace heapmon::cli

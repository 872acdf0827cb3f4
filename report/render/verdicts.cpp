#include "report/render/verdicts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "report/render/site_cells.h"
#include "report/render/wording.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr size_t kWordWidth = 8;
constexpr size_t kAmountWidth = 20;

struct Wording {
  std::string_view word, colour;
};

// In the order of Outcome, and of Measure.
constexpr std::array kOutcomes{Wording{"ok", "32"}, Wording{"FAILED", "1;31"}, Wording{"UNKNOWN", "33"}};
constexpr std::array kFigureNames{"peak", "live bytes", "total bytes", "allocations", "leaked bytes"};

std::string amount_text(Measure measure, int64_t amount) {
  return measure == Measure::allocations ? human_count(amount) : human_bytes(amount);
}

std::string comparison(const Verdict& verdict) {
  std::string value = amount_text(verdict.measure, verdict.value);
  std::string limit = amount_text(verdict.measure, verdict.limit);
  if (value == limit && verdict.value != verdict.limit) {  // Rounding hid the difference.
    value = human_count(verdict.value) + " B";
    limit = human_count(verdict.limit) + " B";
  }
  if (const int64_t margin = wrapping_sum(verdict.sampling_margin, verdict.thread_margin); margin != 0) {
    value += fmt::format(" ({}+/- {})", verdict.sampling_margin != 0 ? "estimated, " : "",
                         amount_text(verdict.measure, margin));
  }
  return fmt::format("{} {}, limit {}", kFigureNames[static_cast<size_t>(verdict.measure)], value, limit);
}

std::string growth_text(const Verdict& verdict) {
  const std::string base = amount_text(verdict.measure, verdict.baseline);
  if (verdict.baseline == 0 || verdict.baseline == verdict.value) return "the baseline has " + base;
  const double ratio = static_cast<double>(verdict.value) / static_cast<double>(verdict.baseline);
  return fmt::format("{:+.1f}% on the baseline's {}", (ratio - 1) * 100, base);
}

std::string sentence_of(const Profile& profile, const Budgets& budgets, const Verdict& verdict) {
  std::string text =
      verdict.is_growth
          ? fmt::format("--max-growth {}%: {} ({})", budgets.growth_percent, comparison(verdict), growth_text(verdict))
          : fmt::format("--max-{}: {}", kMeasureNames[static_cast<size_t>(verdict.measure)], comparison(verdict));
  if (profile.processes.size() == 1) return text;
  if (verdict.measure != Measure::peak)
    return fmt::format("{}, summed over {} processes", text, process_count(profile.processes));
  return fmt::format("{}, in {}, the largest of {} processes", text, label_of(profile.processes[profile.peak_process]),
                     process_count(profile.processes));
}

}  // namespace

void render_verdicts(const Report& report, const Budgets& budgets, std::span<const Verdict> verdicts, Output& out) {
  for (const Verdict& verdict : verdicts) {
    const auto& [word, colour] = kOutcomes[static_cast<size_t>(verdict.outcome)];
    const std::string line =
        wrapped(fmt::format("{:{}}{}", word, kWordWidth, terminal_safe(sentence_of(report.profile, budgets, verdict))),
                out.width());
    const size_t coloured = out.wants_colour() ? std::min(kWordWidth, line.find('\n')) : 0;
    if (coloured != 0) out << fmt::format("\x1b[{}m{}\x1b[0m", colour, line.substr(0, coloured));
    out << line.substr(coloured) << '\n';
    for (const Culprit& culprit : verdict.culprits) {
      const auto place = [&](size_t name_width) {
        return place_of(report.profile, *culprit.site, name_width) + (culprit.is_new ? " (new)" : "");
      };
      out << fmt::format("{:>{}}", (verdict.is_growth ? "+" : "") + amount_text(verdict.measure, culprit.amount),
                         kAmountWidth)
          << place_after_figures(place, report.profile.strings[culprit.site->via], kAmountWidth + 2, out.width())
          << '\n';
    }
    if (verdict.more_culprits != 0) {
      write_line(fmt::format("{:{}}  and {}", "", kAmountWidth,
                             counted(static_cast<int64_t>(verdict.more_culprits), "smaller site")),
                 out);
    }
  }
}

}  // namespace heapmon

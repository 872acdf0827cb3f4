#include "report/analysis/caveats.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <set>
#include <string_view>
#include <tuple>

#include "report/analysis/folding.h"
#include "report/analysis/load.h"
#include "report/analysis/unseen.h"
#include "report/model/unprofiled.h"
#include "report/support/text.h"
#include "report/symbols/frame_flags.h"
#include "report/symbols/ownership.h"

namespace heapmon {
namespace {

using Lines = std::vector<std::string>;

constexpr uint64_t kFewestUsefulSamples = 10;

struct GapText {
  uint32_t gap;
  std::string_view text;
};

constexpr std::array kGapTexts{
    GapText{
        format::kGapAllocatorInProgram,
        "the allocator is built into the executable and could not be hooked, so heapmon cannot see its allocations: "
        "link malloc dynamically, or without -flto"},
    GapText{
        format::kGapPatchForbidden,
        "the system does not let the program's code be changed (MemoryDenyWriteExecute, SELinux or a seccomp filter), "
        "so the allocator in the executable was left alone"},
    GapText{
        format::kGapPatchUnsafe,
        "the allocator in the executable begins with instructions that cannot be moved safely, so it was left alone"},
    GapText{format::kGapUnhookedCalls,
            "some calls to the allocator could not be hooked, such as inlined ones or those through a pointer from "
            "before an attach: their blocks are missing, or still look live"},
    GapText{format::kGapMissedFrees,
            "some blocks were freed in a way that heapmon cannot see, so the live and peak figures are too high"},
    GapText{format::kGapSanitizer,
            "a sanitizer owns the allocator, so heapmon cannot see the allocations: build without -fsanitize"},
    GapText{format::kGapAllocatorFirst,
            "another library's allocator comes first, so heapmon cannot see the allocations: put libheapmon.so first "
            "in LD_PRELOAD"},
    GapText{format::kGapStackLimit,
            "too many stacks held live blocks at once: later ones are summed in (overflow), and the totals stay exact; "
            "HEAPMON_MAX_STACKS raises it"},
    GapText{format::kGapProfileFull,
            "the profile could not grow (a full disk or a limit on file size): later stacks are summed in (overflow)"},
    GapText{format::kGapOutOfMemory, "heapmon ran out of memory to track some blocks or threads"},
    GapText{format::kGapPaused,
            "collection was paused for part of the run: what was allocated meanwhile is not counted"},
    GapText{format::kGapFileTruncated,
            "something truncated the profile during the run, as log rotation does, and that cleared its figures"},
    GapText{format::kGapCleared, "the figures were cleared during the run: they cover only the time since"},
    GapText{format::kGapAttached,
            "this covers only the window in which heapmon was attached: older blocks are not counted"},
    GapText{format::kGapThreadLimit, "there were too many kinds of thread: later ones are listed as (unknown)"},
    GapText{format::kGapFoldedThreads,
            "there were too many kinds of thread to keep apart: folded stacks are listed under the thread (unknown)"},
    GapText{format::kGapModuleLimit,
            "too many modules held live blocks at once: frames in later ones are listed as (generated code)"},
    GapText{format::kGapScopeLimit, "there were too many scope names: later ones are counted under (no scope)"},
    GapText{format::kGapLeakScanFailed,
            "the leak scan could not stop every thread or read their memory (a debugger, or a change of user, prevents "
            "it), so no leaks are reported"},
    GapText{format::kGapLeakScanPartial,
            "the leak scan may have missed some leaks: the process has blocks that were not tracked"},
    GapText{format::kGapUnknownLayout,
            "heapmon did not recognise some of glibc's heaps or thread stacks: the counts are exact, but part of the "
            "resident size is unexplained, and a leak scan may miss leaks"},
    GapText{format::kGapLeakScanSampled, "no leak scan ran, because it needs every block: unset HEAPMON_SAMPLE"},
    GapText{
        format::kGapMergedStacksCut,
        "the children beyond HEAPMON_KEEP had too many stacks: the smallest are cut short at their site or summed in "
        "(overflow), and the totals stay exact"},
    GapText{format::kGapNoLibunwind, "libunwind could not be loaded, so the cached unwinder was used alone"},
};

// "a, b, c and 4 more"
std::string few_of(const std::set<std::string>& names) {
  constexpr size_t kNamed = 3;
  if (names.size() <= kNamed) return join(names, ", ");
  return fmt::format("{} and {} more", join(names.begin(), std::next(names.begin(), kNamed), ", "),
                     names.size() - kNamed);
}

// Says it of the processes for which `applies` holds, and names them if there are several in the profile.
template <typename Applies>
void say_of(const Profile& profile, Lines& lines, std::string_view text, const Applies& applies) {
  std::set<std::string> names;
  for (const Process& process : profile.processes) {
    if (applies(process)) names.insert(label_of(process));
  }
  if (names.empty()) return;
  lines.push_back(profile.processes.size() == 1 ? std::string(text) : fmt::format("{}: {}", few_of(names), text));
}

void add_gaps(const Profile& profile, Lines& lines) {
  uint32_t known = 0;
  for (const GapText& entry : kGapTexts) {
    known |= entry.gap;
    say_of(profile, lines, entry.text, [&](const Process& process) { return (process.gaps & entry.gap) != 0; });
  }
  say_of(profile, lines, "the profile is incomplete, for a reason that only a newer heapmon can name",
         [&](const Process& process) { return (process.gaps & ~known) != 0; });
  say_of(
      profile, lines, "the run was cut short: the figures count every call that had returned by then",
      [](const Process& process) { return process.ending == Ending::cut_short || process.ending == Ending::killed; });
  say_of(profile, lines, "no leak scan ran, because the process did not reach its exit", [](const Process& process) {
    return process.settings.leaks && !process.leaks_scanned && process.ending != Ending::running &&
           process.ending != Ending::exited && (process.gaps & format::kGapLeakScanFailed) == 0;
  });
}

void add_repeats(const Profile& profile, Lines& lines) {
  std::set<std::tuple<uint64_t, uint32_t, uint64_t, std::string_view>> seen;
  say_of(profile, lines, "counted more than once, since several of the files are copies or snapshots of it",
         [&](const Process& process) {
           return !seen.emplace(process.session, process.pid, process.start_monotonic_ns, process.program).second;
         });
}

void add_statistics(const Summary& summary, Lines& lines) {
  using format::Statistic;
  const auto say = [&](Statistic which, std::string_view noun, std::string_view rest) {
    const auto count = static_cast<int64_t>(summary.statistics[which]);
    if (count != 0) lines.push_back(fmt::format("{} {}", counted(count, noun), rest));
  };
  say(Statistic::lost_events, "event", "lost: the figures are incomplete");
  say(Statistic::stacks_truncated, "stack", "truncated: raise HEAPMON_DEPTH to see the outer frames");
  say(Statistic::unwinder_disagreements, "stack", "on which the two unwinders disagreed");
  say(Statistic::unbalanced_scope_ends, "unbalanced scope end",
      "ignored: heapmon_scope_end() was called with no scope open");
}

void add_modules(const Report& report, Lines& lines) {
  const Profile& profile = report.profile;
  std::vector<bool> has_site(profile.modules.size()), has_site_without_file(profile.modules.size());
  for (const Site& site : report.sites.all) {
    const Address& address = profile.addresses[site.address];
    if (symbols::is_runtime(profile, profile.modules[address.module])) continue;
    has_site[address.module] = true;
    const bool is_standard =
        address.frame_count != 0 && (profile.frames_of(address)[site.frame].flags & symbols::kFrameIsStandard) != 0;
    if (site.file == 0 && !is_standard) has_site_without_file[address.module] = true;
  }
  // A library has sites of its own where no line of the user's is on the stack, as while it starts up. Those are
  // slight.
  const symbols::Ownership ownership(profile);
  std::vector<double> bytes(profile.modules.size());
  for (const Row& row : profile.rows) {
    bytes[profile.addresses[report.sites.of(row.node).address].module] += static_cast<double>(row.figures.total_bytes);
  }
  const double notable = std::accumulate(bytes.begin(), bytes.end(), 0.0) / 20;
  for (ModuleId id = 1; id < profile.modules.size(); ++id) {
    if (ownership.has_own_program() && ownership.is_library(id) && bytes[id] < notable)
      has_site[id] = has_site_without_file[id] = false;
  }
  const auto say = [&](const auto& applies, std::string_view before, std::string_view after) {
    std::set<std::string> names;
    for (size_t id = 1; id < profile.modules.size(); ++id) {
      if (applies(id)) names.emplace(profile.strings[profile.modules[id].name]);
    }
    if (!names.empty()) lines.push_back(fmt::format("{} {}{}", before, few_of(names), after));
  };
  const auto is = [&](Symbols symbols) {
    return [&, symbols](size_t id) { return profile.modules[id].symbols == symbols; };
  };
  // Most system libraries are stripped, which matters only if the user's own code is in one.
  const auto lacks = [&](Symbols symbols, const std::vector<bool>& matters) {
    return [&, symbols](size_t id) {
      return matters[id] && profile.modules[id].symbols == symbols &&
             profile.modules[id].debug_fault == DebugFault::none;
    };
  };
  const auto has = [&](DebugFault fault) {
    return [&, fault](size_t id) { return profile.modules[id].debug_fault == fault; };
  };
  say(is(Symbols::changed), "no symbols for", ": rebuilt or replaced since the run");
  say(is(Symbols::missing), "no symbols for", ": the file is gone or unreadable");
  say(lacks(Symbols::none, has_site), "no symbols in", ": build with -g, or install the debug package");
  say(lacks(Symbols::functions, has_site), "no line tables in", ", so sites there are functions: build with -g");
  say(lacks(Symbols::lines, has_site_without_file), "no line tables for part of",
      ", so some sites there are functions: build all of it with -g");
  say(has(DebugFault::other_build), "no line tables in", ": its debug file is that of another build");
  say(has(DebugFault::unreadable), "no line tables in", ": its debug information is damaged, or in an unknown form");
  say(has(DebugFault::shared_missing), "no line tables in",
      ": the file that dwz shares (.gnu_debugaltlink) is missing; give its folder to --symbols");
  say(has(DebugFault::split_missing), "split debug information is missing for",
      ", so some sites there lack their line or inlined function: put the .dwp or .dwo files of this build beside it, "
      "or give their folder to --symbols");
}

void add_untyped_calls(const Profile& profile, Lines& lines) {
  if (const auto calls = std::ranges::count(profile.addresses, true, &Address::is_left_untyped); calls != 0) {
    lines.push_back(fmt::format("the search for types reached its limit, so it left out the {} that allocated least",
                                counted(calls, "call")));
  }
}

}  // namespace

std::vector<std::string> caveats(const Report& report, const Table& table) {
  Lines lines;
  const Summary& summary = table.summary;
  if (summary.sample_bytes != 0 && table.view.memory_kind == MemoryKind::heap) {
    lines.push_back(fmt::format("figures are estimates, sampled every {} on average; errors are for 95% confidence",
                                human_bytes(static_cast<int64_t>(summary.sample_bytes))));
    if (static_cast<uint64_t>(summary.figures.total_bytes) / kFewestUsefulSamples < summary.sample_bytes) {
      lines.emplace_back("too little was allocated for the samples to mean much: lower or unset HEAPMON_SAMPLE");
    }
  }
  std::ranges::move(unseen_lines(report), std::back_inserter(lines));
  add_gaps(report.profile, lines);
  if (const std::string list = list_unprofiled(report.profile.processes); !list.empty()) {
    lines.push_back("not profiled, so missing from the figures: " + list);
  }
  say_of(
      report.profile, lines, "the total bytes are too many to count, and are capped at 1 EiB; the other figures hold",
      [&](const Process& process) { return process.of(table.view.memory_kind).figures.total_bytes == kCappedBytes; });
  add_repeats(report.profile, lines);
  add_statistics(summary, lines);
  describe_folding(report, table, lines);
  add_modules(report, lines);
  add_untyped_calls(report.profile, lines);
  std::ranges::move(unmatched_settings(report), std::back_inserter(lines));
  return lines;
}

}  // namespace heapmon

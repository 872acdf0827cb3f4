// heapmon top: a live view of a running process.
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>

#include "report/cli/pid_argument.h"
#include "report/cli/profile_arguments.h"
#include "report/live/profile_follower.h"
#include "report/render/top/terminal.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/output.h"
#include "report/support/text.h"

namespace heapmon::cli {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;
using top::Terminal;

constexpr milliseconds kShortestInterval{50};
constexpr milliseconds kLongestInterval = std::chrono::hours(24);
constexpr int kKeyWaitMs = 50;
constexpr size_t kPlainWidth = 80;
constexpr size_t kPlainChartHeight = 5;

struct TopOptions {
  int pid = 0;
  milliseconds interval{1000};
  ActivityOrder order = ActivityOrder::live;
  bool is_plain = false;
  uint64_t count = 1;
  uint64_t sites = 20;
  LoadOptions load;
};

void print(const Activity& activity, const TopOptions& options, Output& out) {
  std::vector<SiteActivity> sites = activity.sorted_sites(options.order);
  const size_t hidden = options.sites == 0 ? 0 : sites.size() - std::min(sites.size(), options.sites);
  sites.resize(sites.size() - hidden);
  for (const top::Lines& part :
       {top::status_lines(activity), top::chart(activity.timeline, kPlainWidth, kPlainChartHeight, false),
        top::site_lines(activity, sites, options.order, 0)}) {
    for (const top::Line& line : part) out << line.text << '\n';
  }
  if (hidden != 0) out << "  and " << counted(static_cast<int64_t>(hidden), "more site") << " (--top 0 lists all)\n";
  out.flush();
}

// The first reading is only the one that the rates start from.
void print_readings(ProfileFollower& follower, const TopOptions& options) {
  Output out(STDOUT_FILENO, "standard output");
  follower.read();
  for (uint64_t printed = 0; options.count == 0 || printed < options.count; ++printed) {
    std::this_thread::sleep_for(options.interval);
    if (printed != 0) out << '\n';
    print(*follower.read(), options, out);
    if (follower.has_ended()) return;
  }
}

// On a thread of its own, so that keys are answered meanwhile. Quitting does not wait for it.
std::future<std::shared_ptr<const Activity>> start_reading(const std::shared_ptr<ProfileFollower>& follower) {
  std::packaged_task<std::shared_ptr<const Activity>()> task([follower] { return follower->read(); });
  auto reading = task.get_future();
  std::thread(std::move(task)).detach();
  return reading;
}

void show_readings(const std::shared_ptr<ProfileFollower>& follower, const TopOptions& options) {
  top::TopView view(options.order);
  view.set_notice("reading symbols...");
  Clock::time_point started = Clock::now();
  Clock::time_point next = Clock::time_point::max();
  auto reading = start_reading(follower);
  for (bool is_stale = true;;) {
    if (is_stale) Terminal::draw(view.lines(Terminal::area()));
    const Terminal::Event event = Terminal::wait(kKeyWaitMs);
    if (event.is_quit) return;
    if (event.key) view.press(*event.key);
    is_stale = event.key || event.is_resize;
    const Clock::time_point now = Clock::now();
    if (reading.valid() && reading.wait_for(milliseconds(0)) == std::future_status::ready) {
      view.show(reading.get());
      view.set_notice(follower->has_ended() ? "the profile has ended: these are its last figures" : "");
      is_stale = true;
      // However large the profile, reading it takes at most half of one processor.
      if (!follower->has_ended()) next = std::max(started + options.interval, now + (now - started));
    } else if (now >= next) {
      started = now;
      next = Clock::time_point::max();
      reading = start_reading(follower);
    }
  }
}

int run_top(const TopOptions& options) {
  if (options.interval < kShortestInterval || options.interval > kLongestInterval) {
    throw Error("--interval must lie between 50ms and 24h");
  }
  const auto follower = std::make_shared<ProfileFollower>(options.pid, options.load);
  std::unique_ptr<Terminal> terminal = options.is_plain ? nullptr : Terminal::open();
  if (!terminal) {
    print_readings(*follower, options);
    return 0;
  }
  log::set_level(LogLevel::error);  // Anything less would be written over the screen.
  show_readings(follower, options);
  terminal.reset();
  _exit(0);  // A reading may still be using what exit() would destroy.
}

}  // namespace

Verb top_verb() {
  const auto options = std::make_shared<TopOptions>();
  Verb verb{
      .name = "top",
      .summary = "Watch a running process's heap in the terminal",
      .description =
          "Shows the heap over time and its sites. Keys: arrows move, Enter opens a site's stacks, Esc goes back, "
          "l, g, r and a sort by live bytes, growth, bytes a second and allocations a second, q quits. "
          "When not on a terminal it prints plain text.",
      .options = {pid_argument(options->pid),
                  choice_option("--sort", "FIGURE", "The order of the sites; live by default", kActivityOrderNames,
                                [options](uint64_t index) { options->order = static_cast<ActivityOrder>(index); }),
                  milliseconds_option("--interval", "Time between readings (default 1s)",
                                      [options](uint64_t time) { options->interval = milliseconds(time); }),
                  flag_option("--plain", "Print plain text, even on a terminal", options->is_plain),
                  count_option("-n,--count", "In plain text, print this many readings; 0 is until the end (default 1)",
                               [options](uint64_t count) { options->count = count; }),
                  count_option("--top", "In plain text, list this many sites; 0 is all (default 20)",
                               [options](uint64_t count) { options->sites = count; })},
      .examples = {{"heapmon top $(pidof server)", "Watch a server"},
                   {"heapmon top 4121 --sort growth --interval 1m --count 0 > growth.log", "Log what grows"}},
      .run = [options] { return run_top(*options); }};
  add_load_options(verb, options->load);
  return verb;
}

}  // namespace heapmon::cli

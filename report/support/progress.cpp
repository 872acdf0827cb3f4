#include "report/support/progress.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "report/support/log_level.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kFirstDraw{1000};
constexpr std::chrono::milliseconds kRedraw{200};
constexpr size_t kUsualColumns = 80;

struct Step {
  std::string activity;
  size_t done, total;
};

struct Display {
  std::mutex mutex;
  std::condition_variable ended;
  std::vector<Step> steps;
  std::thread painter;
  bool is_drawn = false;
};

Display& display() {
  static Display instance;
  return instance;
}

bool is_wanted() {
  const char* terminal = std::getenv("TERM");
  return log::is_enabled(LogLevel::info) && isatty(STDERR_FILENO) != 0 && terminal != nullptr &&
         std::string_view(terminal) != "dumb";
}

// Leaves the cursor in the first column, so that the line does least damage if the process is killed.
void paint(const std::string& text) {
  const std::string line = "\r" + text + "\x1b[K\r";
  display().is_drawn = write(STDERR_FILENO, line.data(), line.size()) > 0 && !text.empty();
}

std::string line_of(const std::vector<Step>& steps, Clock::duration elapsed) {
  std::string line = "heapmon: " + terminal_safe(steps.back().activity);
  for (const Step& step : steps) {
    if (step.total <= 1) continue;
    line = fmt::format("heapmon: {}, {} of {}", terminal_safe(step.activity), step.done, step.total);
    break;
  }
  line += fmt::format(" ({} s)", std::chrono::duration_cast<std::chrono::seconds>(elapsed).count());
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return shortened(line, (size.ws_col > 4 ? size.ws_col : kUsualColumns) - 1);
}

void keep_painting() {
  Display& state = display();
  const Clock::time_point start = Clock::now();
  std::unique_lock lock(state.mutex);
  for (auto pause = kFirstDraw; !state.ended.wait_for(lock, pause, [&] { return state.steps.empty(); });
       pause = kRedraw) {
    // It is -1 in a process that has left the terminal's session, as one that the library starts may have.
    const pid_t foreground = tcgetpgrp(STDERR_FILENO);
    if (foreground < 0 || foreground == getpgrp()) paint(line_of(state.steps, Clock::now() - start));
  }
}

}  // namespace

Progress::Progress(std::string_view activity, size_t total) {
  Display& state = display();
  {
    const std::lock_guard lock(state.mutex);
    level_ = state.steps.size();
    state.steps.push_back({std::string(activity), 0, total});
  }
  if (level_ != 0 || !is_wanted()) return;
  try {
    state.painter = std::thread(keep_painting);
  } catch (const std::system_error&) {
    return;  // The work goes on without a line of progress.
  }
}

Progress::~Progress() {
  Display& state = display();
  {
    const std::unique_lock lock = level_ == 0 ? hide() : std::unique_lock(state.mutex);
    state.steps.pop_back();
  }
  if (level_ != 0 || !state.painter.joinable()) return;
  state.ended.notify_one();
  state.painter.join();
}

void Progress::advance() {  // NOLINT(readability-make-member-function-const): it changes what is shown.
  const std::lock_guard lock(display().mutex);
  ++display().steps[level_].done;
}

std::unique_lock<std::mutex> Progress::hide() {
  std::unique_lock lock(display().mutex);
  if (display().is_drawn) paint("");
  return lock;
}

}  // namespace heapmon

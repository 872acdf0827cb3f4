#include "report/attach/attach.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include <climits>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "core/format/output_path.h"
#include "core/format/secrets.h"
#include "report/attach/attach_window.h"
#include "report/live/control.h"
#include "report/live/profile_of_pid.h"
#include "report/publish/finish.h"
#include "report/run/helper_processes.h"
#include "report/run/preload_list.h"
#include "report/store/read.h"
#include "report/support/log.h"
#include "report/symbols/symbol_folders.h"
#include "report/symbols/symbolize.h"
#include "report/trace/transfer.h"

namespace heapmon {
namespace {

namespace fs = std::filesystem;
using trace::Clock;
using trace::Duration;

constexpr Duration kBetweenLooks{50};
constexpr Duration kDetachingTime{500};

// While it lives every signal is held back, so that none can stop or end the command while it has a thread stopped.
class Interruptions {
 public:
  Interruptions() {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before_);
    sigemptyset(&endings_);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaddset(&endings_, signal);
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
  }

  // Lets the others through again. A second Ctrl-C must not cost the reports, so these stay held.
  void keep_only_endings() const {
    sigset_t held;
    sigorset(&held, &before_, &endings_);
    sigprocmask(SIG_SETMASK, &held, nullptr);
  }

  [[nodiscard]] bool comes_within(Clock::duration time) const {
    const timespec limit{0, std::max<long>(std::chrono::nanoseconds(time).count(), 0)};
    return sigtimedwait(&endings_, nullptr, &limit) > 0;
  }

 private:
  sigset_t before_{}, endings_{};
};

std::string executable_of(const trace::Target& target) {
  std::error_code unreadable;
  std::string path = fs::read_symlink(target.path("exe"), unreadable);
  if (constexpr std::string_view kGone = " (deleted)"; path.ends_with(kGone)) path.resize(path.size() - kGone.size());
  return path;
}

// Servers write their state over their arguments. The kernel keeps the name that they were called by, but cuts it.
std::string program_of(const trace::Target& target) {
  const std::string name = fs::path(executable_of(target)).filename();
  const std::string called = thread_name(target.pid());
  constexpr size_t kLongestName = 15;
  return called.size() == kLongestName && name.starts_with(called) ? name : called;
}

// Makes an empty PREFIX.heapmon, with a number in it if that name is taken.
std::string claim_profile(const std::string& program, int pid, const Settings& settings) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  std::array<char, PATH_MAX - sizeof ".4294967295.intervals.csv"> prefix{};
  const std::string folder = fs::current_path();
  if (!expand_output(settings.output.data(), {folder, program, host.data(), pid, environ}, prefix)) {
    throw Error("the output path is too long");
  }
  if (is_among_devices(prefix.data())) throw Error(fmt::format("{} is no place for files", prefix.data()));
  std::error_code problem;
  fs::create_directories(fs::path(prefix.data()).parent_path(), problem);
  for (unsigned number = 1;; ++number) {
    std::string path = fmt::format("{}{}.heapmon", prefix.data(), number == 1 ? "" : fmt::format(".{}", number));
    if (Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR))) return path;
    if (errno != EEXIST) throw system_failure("cannot write " + path, problem ? problem.value() : errno);
  }
}

class Attachment {
 public:
  explicit Attachment(const AttachRequest& request) : request_(request), pid_(program_behind(request.pid)) {}

  void to_preloaded(const std::string& live_path) {
    const Process before = read_process(live_path);
    if (before.is_collecting || (before.gaps & format::kGapAttached) != 0) {
      throw Error(
          fmt::format("{0} is already being profiled; see it with `heapmon top {1}` or `heapmon report {1}`, "
                      "or keep this moment with `heapmon snapshot {1} -o FILE`",
                      label_of(before), pid_));
    }
    name_unused_settings(before.settings);
    // It keeps its mapped profile when it ends, where the name gets the compact one.
    const Descriptor live(open(live_path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!live) throw system_failure("cannot open " + live_path);
    const std::string held_path = fmt::format("/proc/self/fd/{}", live.get());
    if (!read_profile(held_path).rows.empty()) {
      log::warn(label_of(before) + " had figures from earlier; they are cleared for this window");
      change_control(held_path, ControlAction::clear);
    }
    path_ = claim_profile(before.program, pid_, request_.settings);
    start_ms_ = milliseconds_since_start(before);
    const auto conclude = [&] {
      try {
        finish(held_path);
      } catch (const Error&) {
        change_control(held_path, ControlAction::stop);
        throw;
      }
    };
    const Guardian guardian(conclude);
    remove_profile_on_failure([&] { change_control(held_path, ControlAction::start); });
    watch(
        label_of(before), [&] { return read_process(held_path).ending != Ending::running; }, 0);
    conclude();
  }

  void by_injection() {
    const std::string library = find_library();
    path_ = claim_profile(program_of(target()), pid_, request_.settings);
    const Guardian guardian([this] { conclude_for_killed_command(); });
    AttachWindow window;
    remove_profile_on_failure([&] { inject(library, window); });
    watch(
        target().label(), [&] { return window.is_over() || !target().has_same_image(); },
        request_.settings.interval_ms);
    window.close();
    if (!trace::wait_for(request_.injection.limit, [&] { return window.is_over() || !target().has_same_image(); })) {
      log::warn(target().label() + " is not running; it will detach as soon as it does");
    }
    finish("");
  }

  [[nodiscard]] int pid() const { return pid_; }

 private:
  const trace::Target& target() {
    if (!target_) target_.emplace(pid_);
    return *target_;
  }

  void name_unused_settings(const Settings& own) const {
    const Settings& asked = request_.settings;
    const Settings usual;
    const auto differs = [&](auto Settings::*field) {
      return asked.*field != usual.*field && asked.*field != own.*field;
    };
    if (differs(&Settings::sample_bytes) || differs(&Settings::depth) || differs(&Settings::max_stacks) ||
        differs(&Settings::memory_bytes) || differs(&Settings::unwinder) || differs(&Settings::interval_ms) ||
        differs(&Settings::export_folder)) {
      log::warn("the process was started under heapmon, so it records and reports at intervals by its own settings");
    }
  }

  void remove_profile_on_failure(const std::function<void()>& step) const {
    try {
      step();
    } catch (...) {
      unlink(path_.c_str());
      throw;
    }
  }

  void inject(const std::string& library, AttachWindow& window) {
    trace::InjectionOptions options = request_.injection;
    options.is_cancelled = [this] { return interruptions_.comes_within({}); };
    // A process that was just forked may call exec under our hands.
    while (!trace::with_helper_thread(target(), options, [&](auto& helper) { start(helper, library, window); })) {
      target_.reset();
    }
  }

  void start(trace::HelperThread& helper, const std::string& library, AttachWindow& window) {
    helper.call("prctl", {PR_SET_NAME, helper.place(std::string(format::kOwnThreadName))});
    const uint64_t entry = trace::load_function(helper, library, std::string(format::kAttachFunction));
    format::Attachment attachment{};
    attachment.pid = pid_;
    attachment.settings = request_.settings;
    copy_text(attachment.program, program_of(target()));
    copy_text(attachment.executable, executable_of(target()));
    mask_secrets(target().text("cmdline"), attachment.command);
    copy_text(attachment.start_folder, fs::current_path().native());
    copy_text(attachment.path, path_);
    const trace::SharedFile shared = trace::share_memory(helper, "heapmon");
    window.open(shared.ours, attachment);

    const Descriptor profile(open(path_.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
    if (!profile) throw system_failure("cannot open " + path_);
    const auto result =
        static_cast<int32_t>(helper.call_at(entry, format::kAttachFunction,
                                            {format::kAttachVersion, static_cast<uint64_t>(shared.theirs),
                                             static_cast<uint64_t>(trace::pass_file(helper, profile, path_))}));
    if (result != 0) throw Error(fmt::format("cannot attach to {}: {}", target().label(), explain(result)));
  }

  [[nodiscard]] std::string explain(int32_t result) const {
    if (result < 0) return fmt::format("it cannot record into {}: {}", path_, std::strerror(-result));
    switch (static_cast<format::AttachResult>(result)) {
      case format::AttachResult::already_recording:
        return "another `heapmon attach` is profiling it; end that one first";
      case format::AttachResult::preloaded:
        return "it was started under heapmon, which has closed or does not follow it; restart it";
      case format::AttachResult::cannot_redirect:
        return "its libraries' tables cannot be made writable; start it with `heapmon run --collect 0` instead";
      default:
        return "it has another version of heapmon loaded; use the command that came with that, or restart it";
    }
  }

  // A container's files go when its last process does, unless someone holds them.
  void hold_files() {
    root_ = Descriptor(open(fmt::format("/proc/{}/root", pid_).c_str(), O_PATH | O_CLOEXEC));
    mounts_ = Descriptor(open(fmt::format("/proc/{}/ns/mnt", pid_).c_str(), O_RDONLY | O_CLOEXEC));
  }

  void watch(const std::string& label, const std::function<bool()>& has_ended, uint64_t interval_ms) {
    hold_files();
    interruptions_.keep_only_endings();
    const auto start = Clock::now();
    const auto end = request_.duration ? start + *request_.duration : Clock::time_point::max();
    const Duration interval = trace::duration_of(interval_ms);
    auto next_report = interval_ms == 0 ? Clock::time_point::max() : start + interval;
    log::info(request_.duration ? fmt::format("attached to {} for {}", label, trace::human_duration(*request_.duration))
                                : fmt::format("attached to {}; press Ctrl-C to detach", label));
    for (auto now = start; now < end && !has_ended(); now = Clock::now()) {
      if (now >= next_report) {
        try {
          report_interval(path_);
        } catch (const Error& failure) {
          log::error(failure.what());
        }
        next_report += ((Clock::now() - next_report) / interval + 1) * interval;
      }
      if (interruptions_.comes_within(std::min({now + kBetweenLooks, end, next_report}) - Clock::now())) return;
    }
  }

  // In the guardian. The kernel has closed the window, so the library is detaching, if it ever attached.
  void conclude_for_killed_command() {
    std::error_code gone;
    if (fs::file_size(path_, gone) == 0) unlink(path_.c_str());
    if (!fs::exists(path_, gone)) return;
    trace::wait_for(request_.injection.limit, [&] {
      try {
        return read_process(path_).ending != Ending::running;
      } catch (const Error&) {
        return false;  // The library is still writing its header.
      }
    });
    finish("");
  }

  void finish(const std::string& preloaded_profile) {
    FinishOptions options;
    options.print_summary = true;
    options.name_children = false;
    options.source = preloaded_profile;
    if (root_) options.root = fmt::format("/proc/self/fd/{}", root_.get());
    options.adjust = [&](Process& process) {
      if (process.ending == Ending::running) process.ending = Ending::detached;
      if (process.ending == Ending::cut_short && has_called_exec()) process.ending = Ending::replaced_by_exec;
      if (preloaded_profile.empty()) return;
      // Only now that it has been read: during a pause blocks go on being freed, and none takes their place.
      change_control(preloaded_profile, ControlAction::stop);
      describe_as_window(process);
    };
    // Relative folders start where this command runs, not where the process did.
    options.find_symbols = [this](Profile& profile, SymbolOptions search) {
      search.folders = symbols::split_folders(request_.settings.symbols.data());
      symbolize(profile, search);
    };
    finish_profile(path_, options);
  }

  [[nodiscard]] bool has_called_exec() const {
    return target_ && !target_->has_same_image() && !target_->text("cmdline").empty();
  }

  void describe_as_window(Process& process) const {
    const Settings own = std::exchange(process.settings, request_.settings);
    process.settings.sample_bytes = own.sample_bytes;
    process.settings.depth = own.depth;
    process.settings.max_stacks = own.max_stacks;
    process.settings.memory_bytes = own.memory_bytes;
    process.settings.unwinder = own.unwinder;
    process.settings.interval_ms = 0;
    process.settings.export_folder = {};
    process.cleared_ms = std::min(start_ms_, process.end_ms);
    process.start_folder = fs::current_path();
    process.gaps = (process.gaps & ~(format::kGapPaused | format::kGapCleared)) | format::kGapAttached;
  }

  const AttachRequest& request_;
  const Interruptions interruptions_;
  int pid_;
  std::optional<trace::Target> target_;
  std::string path_;
  uint64_t start_ms_ = 0;  // Of the window, in a process that was preloaded.
  Descriptor root_, mounts_;
};

}  // namespace

void attach_and_report(const AttachRequest& request) {
  log::set_level(request.settings.log);
  Attachment attachment(request);
  std::optional<std::string> live_path;
  try {
    live_path = find_profile_of_pid(attachment.pid());
  } catch (const Error&) {
    const trace::Target target(attachment.pid());  // Its refusals are the more exact, and it waits for an exec.
    live_path = find_profile_of_pid(attachment.pid());
  }
  // After a command that was killed, the library may be just about to detach.
  if (live_path && (read_process(*live_path).gaps & format::kGapAttached) != 0) {
    trace::wait_for(kDetachingTime, [&] { return !(live_path = find_profile_of_pid(attachment.pid())); });
  }
  live_path ? attachment.to_preloaded(*live_path) : attachment.by_injection();
}

}  // namespace heapmon

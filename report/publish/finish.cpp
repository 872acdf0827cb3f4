#include "report/publish/finish.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <functional>
#include <future>
#include <utility>

#include "report/analysis/answers.h"
#include "report/analysis/caveats.h"
#include "report/analysis/grouping.h"
#include "report/analysis/load.h"
#include "report/publish/descendant_profiles.h"
#include "report/publish/export_folder.h"
#include "report/publish/interval_files.h"
#include "report/publish/kept_children.h"
#include "report/publish/own_files.h"
#include "report/render/csv.h"
#include "report/render/exit_summary.h"
#include "report/store/compact.h"
#include "report/store/locks.h"
#include "report/store/mapped_layout.h"
#include "report/store/read.h"
#include "report/support/descriptor.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/parallel.h"
#include "report/support/progress.h"
#include "report/symbols/symbolize.h"

namespace heapmon {
namespace {

// Another command has finished the profile that the watcher holds, or it was removed.
struct ProfileIsGone : std::exception {};

// Waits for the other commands that report on this profile.
Descriptor open_in_turn(const std::string& path, const std::string& held_path, struct stat& status) {
  const char* way = held_path.empty() ? path.c_str() : held_path.c_str();
  for (;;) {
    Descriptor file(open(way, O_RDWR | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    // A process that gave up its privileges can no longer lock its profile, but may still report on it.
    if (!file) file = Descriptor(open(way, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    if (!file) throw system_failure("cannot open " + path);
    if (!lock_byte(file.get(), LockedByte::reporting, true) && errno == EINTR) continue;
    struct stat named {};
    const bool is_named = fstat(file.get(), &status) == 0 && stat(path.c_str(), &named) == 0;
    if (is_named && named.st_ino == status.st_ino) return file;
    if (!held_path.empty()) throw ProfileIsGone();
    if (!is_named) throw system_failure("cannot open " + path);
  }
}

// One process's profile, and the files beside it. A file that cannot be written does not keep the others back.
class Reporter {
 public:
  explicit Reporter(const std::string& path, const FinishOptions& options)
      : path_(path),
        prefix_(path.ends_with(kProfileSuffix) ? path.substr(0, path.size() - kProfileSuffix.size()) : path) {
    struct stat status {};
    file_ = options.is_copy ? Descriptor(dup(STDIN_FILENO)) : open_in_turn(path, options.held_path, status);
    mode_ = options.is_copy ? S_IRUSR | S_IWUSR : status.st_mode & DEFFILEMODE;
    report_.profile = options.source.empty() ? read_profile(file_.get(), path) : read_profile(options.source);
    process().path = path;
    if (options.adjust) options.adjust(process());
    log::set_level(settings().log);
  }

  [[nodiscard]] bool is_finished() const { return report_.profile.is_compact; }
  Process& process() { return report_.profile.processes[0]; }

  void find_symbols(const FinishOptions& options, bool with_types) {
    if (settings().interval_ms != 0) intervals_.emplace(prefix_, report_.profile, mode_);
    const SymbolOptions symbols{.debuginfod = settings().debuginfod, .root = options.root, .with_types = with_types};
    options.find_symbols ? options.find_symbols(report_.profile, symbols) : symbolize(report_.profile, symbols);
  }

  // The process may have been measuring it until now.
  void read_resident_size() {
    while (!lock_byte(file_.get(), LockedByte::measuring, true) && errno == EINTR) {
    }
    const ProfileFile file(file_.get(), path_);
    const format::Header header = MappedLayout(file).read_header();
    process().resident = header.resident;
    process().gaps |= header.gaps & format::kGapUnknownLayout;  // Only the measurement finds this.
  }

  void analyse() { report_ = make_report(std::move(report_.profile)); }

  // Also starts on the compact profile.
  void analyse_and_encode() {
    const auto encode = [this] { write_compact(report_.profile, compact_); };
    // Suppressions change the figures, and the profile keeps those from before.
    const bool must_be_first = process().leaks_scanned;
    if (must_be_first) encode();
    analyse();
    if (!must_be_first) encoding_ = parallel(report_.profile.rows.size(), encode);
  }

  void start_on_summary() {
    answers_ = parallel(report_.profile.rows.size(), [this] {
      Table without_rows;
      without_rows.summary = summarize(report_.profile);
      return answer_lines(report_, without_rows);
    });
  }

  void make_sites() { sites_ = make_table(report_, view()); }

  void make_sites_and_write_tables() {
    sites_ = make_plain_table(report_, view());
    auto stacks = parallel(report_.profile.rows.size(), [this] {
      if (!settings().detail) return;
      replace_companion(prefix_, format::kStacksFile,
                        [&](Output& out) { write_csv(report_, make_stack_table(report_, sites_), out); });
    });
    explain_rows(report_, sites_);
    attempt([&] { stacks.get(); });
    attempt([&] {
      csv_path_ = replace_companion(prefix_, format::kSitesFile, [&](Output& out) { write_csv(report_, sites_, out); });
    });
  }

  void write_interval(bool is_last) {
    // An exec may fail, and then the intervals go on.
    is_last = is_last && process().ending != Ending::replaced_by_exec;
    if (intervals_) {
      attempt([&] { is_last ? intervals_->append_last(report_, view()) : intervals_->append(report_, view()); });
    }
    if (settings().export_folder[0] != '\0') attempt([&] { update_export_folder(report_); });
  }

  void replace_profile() {
    if (encoding_.valid()) encoding_.get();
    attempt([&] {
      replace_file(path_, [&](Output& out) { out << compact_.text(); });
      // It holds the same reading, and the library makes it the state again if its exec fails.
      if (intervals_) intervals_->remove_state();
    });
  }

  void print_summary(bool name_children) {
    if (!log::is_enabled(LogLevel::info)) {
      for (const std::string& caveat : caveats(report_, sites_)) log::warn(caveat);
      return;
    }
    if (is_finished()) csv_path_ = existing_companion(prefix_, format::kSitesFile);
    log::block(exit_summary(report_, sites_, answers_.get(),
                            name_children ? session_processes(process()) : std::vector<Process>{},
                            failure_.empty() ? csv_path_ : "", Output(STDERR_FILENO, "")));
  }

  void throw_if_failed() const {
    if (!failure_.empty()) throw Error(failure_ + "; 'heapmon report " + path_ + "' reads the profile");
  }

 private:
  [[nodiscard]] const Settings& settings() const { return report_.profile.processes[0].settings; }
  [[nodiscard]] View view() const {
    return {.sort = settings().sort, .threshold_bytes = settings().threshold_bytes, .top = settings().top};
  }

  // Failures usually share a cause, so only the first is told.
  void attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (const Error& error) {
      if (failure_.empty()) failure_ = error.what();
    }
  }

  std::string path_, prefix_, csv_path_;
  Descriptor file_;
  unsigned mode_ = 0;
  Report report_;
  Table sites_;
  std::optional<IntervalFiles> intervals_;
  Output compact_;
  std::future<void> encoding_;
  std::future<std::vector<std::string>> answers_;
  std::string failure_;
};

// The user may never have heard of the file, and it is all that is left of the run.
void naming_profile(const std::string& path, const std::function<void()>& report) {
  std::string cause;
  try {
    return report();
  } catch (const ProfileIsGone&) {
    return;
  } catch (const std::bad_alloc&) {
    cause = "out of memory";
  } catch (const std::exception& failure) {
    cause = failure.what();
  }
  if (cause.find(path) != std::string::npos) throw Error(cause);
  throw Error("no report: " + cause + "; the profile is whole, run: heapmon report " + path);
}

void write_final_reports(const std::string& path, const FinishOptions& options) {
  Reporter reporter(path, options);
  Process& process = reporter.process();
  const bool prints =
      options.print_summary.value_or(process.is_first && !is_started_by_run(process.session, process.pid));
  const bool was_finished = reporter.is_finished();
  if (was_finished && !prints) return;
  // A command that the process started may keep its memory, and so its lock, a little longer.
  if (options.ending && (process.ending == Ending::cut_short || process.ending == Ending::running)) {
    process.ending = *options.ending;
    process.exit_status = options.exit_status;
    process.end_ms = std::max(process.end_ms, milliseconds_since_start(process));
  }
  std::optional<Progress> progress;
  if (process.is_first) progress.emplace("reading symbols");
  if (was_finished) {
    reporter.analyse();
  } else {
    reporter.find_symbols(options, true);
    if (options.source.empty()) reporter.read_resident_size();
    reporter.analyse_and_encode();
  }
  if (prints) reporter.start_on_summary();
  if (was_finished) {
    reporter.make_sites();
  } else {
    reporter.make_sites_and_write_tables();
    reporter.write_interval(true);
    if (!options.is_copy) reporter.replace_profile();
  }
  limit_kept_children(reporter.process());
  progress.reset();
  // The summary of the program that a wrapper starts gives it a line.
  if (prints && !is_mere_wrapper(reporter.process())) reporter.print_summary(options.name_children);
  reporter.throw_if_failed();
}

void write_present_reports(const std::string& path, const FinishOptions& options) {
  Reporter reporter(path, options);
  if (reporter.is_finished()) return;
  reporter.find_symbols(options, true);
  reporter.analyse();
  reporter.make_sites_and_write_tables();
  reporter.throw_if_failed();
}

void write_interval_reports(const std::string& path, const FinishOptions& options) {
  Reporter reporter(path, options);
  // No process holds a copy, so it would pass for one that was cut short.
  if (Process& process = reporter.process(); options.is_copy) {
    process.ending = Ending::running;
    process.end_ms = milliseconds_since_start(process);
  }
  if (reporter.is_finished()) return;
  reporter.find_symbols(options, false);
  reporter.analyse();
  reporter.write_interval(false);
  reporter.throw_if_failed();
}

}  // namespace

void finish_profile(const std::string& path, const FinishOptions& options) {
  naming_profile(path, [&] { write_final_reports(path, options); });
}

void report_now(const std::string& path, const FinishOptions& options) {
  naming_profile(path, [&] { write_present_reports(path, options); });
}

void report_interval(const std::string& path, const FinishOptions& options) {
  naming_profile(path, [&] { write_interval_reports(path, options); });
}

}  // namespace heapmon

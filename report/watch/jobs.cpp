#include "report/watch/jobs.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

#include "core/format/output_path.h"
#include "report/model/unprofiled.h"
#include "report/publish/finish.h"
#include "report/store/read.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/proc.h"
#include "report/support/text.h"
#include "report/symbols/symbolize.h"
#include "report/watch/large_sites.h"

namespace heapmon {
namespace {

// A pipe is opened only now, and only if it still has a reader. It is never waited for.
void take_standard_error(int way) {
  if ((fcntl(way, F_GETFL) & O_PATH) == 0) {
    dup2(way, STDERR_FILENO);
    return;
  }
  const Descriptor opened(open(descriptor_path(way).c_str(), O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (opened) dup2(opened.get(), STDERR_FILENO);
}

// The others would keep the watcher's socket, its clients and its locks alive.
void close_all_but(const Member& member) {
  const Descriptor list(open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const std::array kept{STDIN_FILENO, STDOUT_FILENO,        STDERR_FILENO,
                        list.get(),   member.profile.get(), member.executable.get()};
  for_each_number_in(list.get(), [&](int number) {
    if (std::ranges::count(kept, number) == 0) close(number);
    return true;
  });
}

// Another user may be unable to reach them by their paths, though the process has them mapped. Each file's own mode
// still decides whether that user can read it.
std::vector<Descriptor> hold_mapped_files(pid_t pid) {
  std::vector<Descriptor> files;
  for (const Mapping& mapping : read_maps(pid)) {
    if (!mapping.is_executable || !mapping.path.starts_with('/')) continue;
    const std::string link = proc_folder(pid) + "/map_files/" + mapping.range().c_str();
    if (Descriptor file(open(link.c_str(), O_PATH | O_CLOEXEC)); file) files.push_back(std::move(file));
  }
  return files;
}

class Worker {
 public:
  explicit Worker(const Job& job) : job_(job), member_(*job.member), path_(member_.profile_path()) {
    if (member_.other_user && job.kind != Job::Kind::after_end)
      mapped_files_ = hold_mapped_files(listed_pid(member_.pid));
    const bool is_at_home = member_.is_vouched_for && parent_folder(path_) == member_.folder;
    if (member_.other_user && (!is_at_home || job.kind == Job::Kind::names)) take_rights(*member_.other_user);
  }

  void work() const {
    if (path_.empty()) return;
    switch (job_.kind) {
      case Job::Kind::names:
        return keep_names_of_large_sites(member_.profile.get(), path_, with_held_files({}));
      case Job::Kind::interval:
        if (job_.client || is_large_enough()) report_interval(path_, options());
        return;
      case Job::Kind::now:
        return report_now(path_, options());
      case Job::Kind::finish:
        return finish_profile(path_, options());
      case Job::Kind::after_end:
        return finish_after_end();
    }
  }

 private:
  void finish_after_end() const {
    if (is_of_no_use()) {
      unlink(path_.c_str());
      return;
    }
    FinishOptions finishing = options();
    finishing.ending = job_.end.ending;
    finishing.exit_status = job_.end.status;
    finish_profile(path_, finishing);
  }

  [[nodiscard]] bool is_of_no_use() const {
    try {
      const bool is_first = read_process(descriptor_path(member_.profile.get())).is_first;
      return !is_first && member_.settings.interval_ms == 0 && !is_large_enough();
    } catch (const Error&) {
      return member_.has_our_file;  // The process never came to write its header.
    }
  }

  [[nodiscard]] bool is_large_enough() const {
    return is_worth_keeping(read_profile(member_.profile.get(), path_).processes[0]);
  }

  // The file's word on these is not believed.
  void correct(Process& process) const {
    process.settings = member_.settings;
    process.start_folder = member_.start_folder;
    process.program = valid_utf8(member_.program);
    process.session = member_.session;
    process.pid = member_.own_pid;
  }

  [[nodiscard]] SymbolOptions with_held_files(SymbolOptions symbols) const {
    symbols.debuginfod = member_.settings.debuginfod;
    if (member_.executable) symbols.held_files.push_back(descriptor_path(member_.executable.get()));
    for (const Descriptor& file : mapped_files_) symbols.held_files.push_back(descriptor_path(file.get()));
    return symbols;
  }

  [[nodiscard]] FinishOptions options() const {
    FinishOptions options;
    options.held_path = descriptor_path(member_.profile.get());
    options.adjust = [this](Process& process) { correct(process); };
    options.find_symbols = [this](Profile& profile, const SymbolOptions& symbols) {
      const std::optional<Rights>& user = member_.other_user;
      if (!user || user->user == geteuid()) return symbolize(profile, with_held_files(symbols));
      symbolize_as(*user, profile, with_held_files(symbols));
      correct(profile.processes[0]);
    };
    return options;
  }

  const Job& job_;
  const Member& member_;
  std::string path_;
  std::vector<Descriptor> mapped_files_;
};

// If memory or processors are short, the program comes first.
void give_way_to_program(const Job& job) {
  std::ofstream("/proc/self/oom_score_adj") << "1000";
  constexpr int kPoliteness = 5;
  if (job.kind == Job::Kind::names) setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + kPoliteness);
}

// Returns the child's pid, or -1.
template <typename Work>
pid_t start_child(const Job& job, const Work& work) {
  const pid_t child = fork();
  if (child != 0) return child;
  int status = 0;
  try {
    if (job.errors) take_standard_error(job.errors->get());
    close_all_but(*job.member);
    log::set_level(job.member->settings.log);
    work();
  } catch (const std::exception& failure) {
    log::error(failure.what());
    status = 2;
  }
  _exit(status);
}

}  // namespace

pid_t start_job(const Job& job) {
  return start_child(job, [&] {
    give_way_to_program(job);
    Worker(job).work();
  });
}

// In a child, since writing to a terminal may block.
void tell_of_lost_report(const Job& job) {
  start_child(job, [&] {
    const std::string path = job.member->profile_path();
    if (path.empty()) return;
    log::error(
        "no report: the heapmon command was killed, perhaps for lack of memory; the profile is whole, run: "
        "heapmon report " +
        path);
  });
}

}  // namespace heapmon

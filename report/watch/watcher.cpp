#include "report/watch/watcher.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <deque>
#include <thread>

#include "report/support/error.h"
#include "report/watch/jobs.h"
#include "report/watch/schedule.h"

namespace heapmon {
namespace {

using namespace std::chrono_literals;
using format::WatchStep;

// Time for the first process to connect, and later for a daemon whose parent has just gone.
constexpr auto kWaitForFirst = 5s;
constexpr auto kWaitForLatecomers = 250ms;
// Most of a script's commands are gone by then, and cost the watcher next to nothing.
constexpr auto kRestAfterJoins = 10ms;
constexpr size_t kMostBackgroundJobs = 4;
constexpr size_t kMostStrangers = 16;  // That have connected and said nothing yet.

class Watcher {
 public:
  Watcher(Descriptor listener, uint64_t session) : listener_(std::move(listener)), session_(session) {
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, nullptr);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    job_ends_ = Descriptor(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
    if (!listen_to(listener_, Source::listener) || !listen_to(job_ends_, Source::jobs))
      throw system_failure("cannot watch");
    // A member takes three descriptors, and a job or a client up to two.
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    most_members_ = files.rlim_cur / 6;
  }

  void run() {
    for (Instant leave_at = now() + kWaitForFirst; listener_ || !is_idle();) {
      const bool was_idle = is_idle();
      has_news_ = false;
      wait_until(was_idle ? leave_at : next_due_);
      if (now() >= next_due_) attend_to_due_members();
      start_background_jobs();
      if (!is_idle()) continue;
      if (has_news_ || !was_idle) {
        errors_.reset();  // It may lie on a file system that the user is about to unmount.
        leave_at = now() + kWaitForLatecomers;
      } else if (now() >= leave_at) {
        stop_listening();
      }
    }
  }

 private:
  enum class Source : uint32_t { listener, jobs, client, member };

  struct Client {
    Descriptor connection;
    Peer peer;
    bool is_stranger;  // Another user, and no member's descendant as far as /proc tells.
  };

  static Instant now() { return std::chrono::steady_clock::now(); }

  [[nodiscard]] size_t strangers() const {
    return std::ranges::count_if(clients_, [](const auto& client) { return client.second.is_stranger; });
  }

  [[nodiscard]] bool is_idle() const {
    return members_.empty() && clients_.size() == strangers() && running_.empty() && waiting_.empty();
  }

  bool listen_to(const Descriptor& file, Source source, int id = 0) {
    epoll_event event{EPOLLIN, {}};
    event.data.u64 = static_cast<uint64_t>(source) << 32 | static_cast<uint32_t>(id);
    return epoll_ctl(events_.get(), EPOLL_CTL_ADD, file.get(), &event) == 0;
  }

  // Closing is not enough, since a job that has just started shares the descriptor.
  void ignore(const Descriptor& file) { epoll_ctl(events_.get(), EPOLL_CTL_DEL, file.get(), nullptr); }

  void wait_until(Instant deadline) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::clamp(deadline, now(), now() + 1h) - now());
    std::array<epoll_event, 64> events{};
    const int count =
        epoll_wait(events_.get(), events.data(), events.size(), static_cast<int>(std::max(left, 0ms).count()));
    joins_ = 0;
    for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
      const auto id = static_cast<int>(event.data.u64);
      switch (static_cast<Source>(event.data.u64 >> 32)) {
        case Source::listener:
          accept_clients();
          break;
        case Source::jobs:
          reap_jobs();
          break;
        case Source::client:
          hear(id);
          break;
        case Source::member:
          see_if_ended(id);
          break;
      }
    }
    if (joins_ != 0 && running_.empty() && waiting_.empty()) std::this_thread::sleep_for(kRestAfterJoins);
  }

  // Whoever connects from now on is refused, and starts another watcher.
  void stop_listening() {
    shutdown(listener_.get(), SHUT_RDWR);
    accept_clients();
    ignore(listener_);
    listener_ = Descriptor();
  }

  void accept_clients() {
    for (int accepted = 0; accepted < SOMAXCONN; ++accepted) {
      Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (!connection && errno != EAGAIN) std::this_thread::sleep_for(kRestAfterJoins);
      if (!connection) return;
      const std::optional<Peer> peer = peer_of(connection.get());
      const bool is_other_user = peer && peer->rights.user != geteuid();
      if (!peer || (is_other_user && geteuid() != 0) || clients_.size() >= most_members_ / 2) continue;
      Client client{std::move(connection), *peer, is_other_user && ancestry_.nearest_to(peer->pid) == nullptr};
      const int id = client.connection.get();
      if (const auto request = receive_request(id, session_)) {
        serve(std::move(client), *request);
      } else if (errno == EAGAIN && (!client.is_stranger || strangers() < kMostStrangers) &&
                 listen_to(client.connection, Source::client, id)) {
        clients_.emplace(id, std::move(client));
      }
    }
  }

  void hear(int id) {
    if (!clients_.contains(id)) return;
    const auto request = receive_request(id, session_);
    if (!request && errno == EAGAIN) return;
    Client client = std::move(clients_.extract(id).mapped());
    ignore(client.connection);
    if (request) serve(std::move(client), *request);
  }

  void serve(Client client, Request& request) {
    const WatchStep step = request.content.step;
    if (step == WatchStep::watch || step == WatchStep::create) return join(client, request);
    const auto found = members_.find(client.peer.pid);
    if (found == members_.end()) return;
    Member& member = *found->second;
    member.note_user(client.peer.rights);
    if (step == WatchStep::forget) member.profile = Descriptor();
    // A process that gets no answer does the work itself.
    if (member.profile_path().empty()) return;
    if (step == WatchStep::take_intervals) {
      next_due_ = std::min(next_due_, schedules_.at(member.pid).start_intervals(member, now()));
      send_answer(client.connection.get(), 0);
    }
    if (step != WatchStep::interval && step != WatchStep::now && step != WatchStep::finish) return;
    // A process waits for each answer before it asks again.
    const auto is_awaited = [&](const auto& job) { return job.second.member == found->second && job.second.client; };
    if (std::ranges::any_of(running_, is_awaited)) return;
    const auto kind = step == WatchStep::interval ? Job::Kind::interval
                      : step == WatchStep::now    ? Job::Kind::now
                                                  : Job::Kind::finish;
    Descriptor& errors = request.files[format::kWatchErrors];
    Job job{kind, found->second, errors ? std::make_shared<Descriptor>(std::move(errors)) : errors_,
            std::move(client.connection)};
    if (request.content.is_quiet != 0) job.errors.reset();
    if (kind == Job::Kind::finish) cancel_jobs_of(member);
    if (send_answer(job.client.get(), 0)) start(std::move(job));
  }

  void join(const Client& client, Request& request) {
    if (members_.size() >= most_members_) return;
    const bool needs_sponsor = client.peer.rights.user != geteuid() || request.content.step == WatchStep::create;
    const Member* sponsor = needs_sponsor ? ancestry_.sponsor_of(client.peer.pid, request.content.image_key) : nullptr;
    if (needs_sponsor && sponsor == nullptr) return;
    has_news_ = true;
    const std::shared_ptr<Member> member = admit(client.peer, request, sponsor);
    if (request.content.step == WatchStep::create) {
      const Descriptor file = create_profile(*member);
      send_answer(client.connection.get(), std::min(file.get(), 0), file.get(), member->profile_path());
      if (!file) return;
    } else if (member->other_user) {
      send_answer(client.connection.get(), 0);
    } else {
      ++joins_;
    }
    see_if_ended(member->pid);
    if (members_.contains(member->pid)) dismiss(member->pid, {Ending::replaced_by_exec});
    if (member->own_pid == first_pid_of(session_) && request.content.step == WatchStep::watch) {
      Descriptor& errors = request.files[format::kWatchErrors];
      errors_ = errors ? std::make_shared<Descriptor>(std::move(errors)) : nullptr;
    }
    members_[member->pid] = member;
    next_due_ =
        std::min(next_due_, schedules_.insert_or_assign(member->pid, Schedule(*member, now())).first->second.due());
    see_if_ended(member->pid);
    if (members_.contains(member->pid) && !listen_to(member->process, Source::member, member->pid))
      member->process = Descriptor();
  }

  void see_if_ended(pid_t pid) {
    const auto found = members_.find(pid);
    if (found == members_.end() || !has_ended(pid, found->second->process.get())) return;
    Member& member = *found->second;
    // `heapmon run` is its parent, and knows best how it ended.
    if (is_started_by_run(session_, member.own_pid) || member.profile_path().empty()) member.profile = Descriptor();
    if (member.profile) member.look_at_user();
    dismiss(pid, member.profile ? end_of(pid, member.process.get()) : ProcessEnd{});
  }

  void dismiss(pid_t pid, ProcessEnd end) {
    const std::shared_ptr<Member> member = members_.extract(pid).mapped();
    schedules_.erase(pid);
    ancestry_.note_departure(*member);
    ignore(member->process);
    report_after_end(member, end);
  }

  void report_after_end(const std::shared_ptr<Member>& member, ProcessEnd end) {
    cancel_jobs_of(*member);
    if (!member->profile_path().empty())
      waiting_.push_front({Job::Kind::after_end, member, errors_, Descriptor(), end});
  }

  void attend_to_due_members() {
    std::vector<pid_t> due;
    for (const auto& [pid, schedule] : schedules_) {
      if (schedule.due() <= now()) due.push_back(pid);
    }
    for (const pid_t pid : due) {
      see_if_ended(pid);
      if (members_.contains(pid)) attend_to(members_[pid], schedules_.at(pid));
    }
    next_due_ = Instant::max();
    for (const auto& [pid, schedule] : schedules_) next_due_ = std::min(next_due_, schedule.due());
  }

  void attend_to(const std::shared_ptr<Member>& member, Schedule& schedule) {
    const Schedule::Findings findings = schedule.look(*member, now());
    if (findings.has_left_profile) return report_after_end(member, {Ending::replaced_by_exec});
    member->look_at_user();
    if (findings.needs_interval)
      waiting_.push_back({Job::Kind::interval, member, schedule.has_failed_interval() ? nullptr : errors_});
    if (findings.needs_names) waiting_.push_back({Job::Kind::names, member});
  }

  // Those that the last reports make needless.
  void cancel_jobs_of(const Member& member) {
    std::erase_if(waiting_, [&](const Job& job) { return job.member.get() == &member; });
    for (const auto& [pid, job] : running_) {
      if (job.member.get() == &member && job.kind == Job::Kind::names) kill(pid, SIGKILL);
    }
  }

  // No process waits for these. Names are read for one process at a time, since they may take much memory.
  void start_background_jobs() {
    for (auto job = waiting_.begin(); job != waiting_.end() && running_.size() < kMostBackgroundJobs;) {
      if (job->kind == Job::Kind::names && !running_.empty()) {
        ++job;
        continue;
      }
      start(std::move(*job));
      job = waiting_.erase(job);
    }
  }

  void start(Job job) {
    const pid_t pid = start_job(job);
    if (pid < 0) return conclude(job, std::nullopt, {});
    running_.emplace(pid, std::move(job));
  }

  void reap_jobs() {
    signalfd_siginfo signal{};
    while (read(job_ends_.get(), &signal, sizeof signal) > 0) {
    }
    int status = 0;
    rusage usage{};
    for (pid_t pid = 0; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
      const auto job = running_.extract(pid);
      const auto cost = std::chrono::seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
                        std::chrono::microseconds(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
      if (job) conclude(job.mapped(), WIFEXITED(status) ? std::optional(WEXITSTATUS(status)) : std::nullopt, cost);
    }
  }

  // There is no status if the job could not start, or was killed.
  void conclude(const Job& job, std::optional<int> status, std::chrono::microseconds cost) {
    Member& member = *job.member;
    if (job.client && status) send_answer(job.client.get(), *status);
    if (job.kind == Job::Kind::after_end && !status) tell_of_lost_report(job);
    if (job.kind == Job::Kind::after_end || (job.kind == Job::Kind::finish && status)) member.profile = Descriptor();
    const auto present = members_.find(member.pid);
    if (present == members_.end() || present->second != job.member || job.client) return;
    Schedule& schedule = schedules_.at(member.pid);
    if (job.kind == Job::Kind::names) schedule.note_names(now(), status == 0, cost);
    if (job.kind == Job::Kind::interval) schedule.note_interval(status == 0);
  }

  Descriptor listener_;
  uint64_t session_;
  Descriptor events_{epoll_create1(EPOLL_CLOEXEC)};
  Descriptor job_ends_;
  std::shared_ptr<Descriptor> errors_;  // The first process's.
  size_t most_members_ = 0;
  size_t joins_ = 0;
  bool has_news_ = false;          // Someone has joined, and may have gone again.
  std::map<int, Client> clients_;  // Their requests have yet to come.
  Members members_;
  Ancestry ancestry_{members_};
  std::map<pid_t, Schedule> schedules_;
  Instant next_due_ = Instant::max();
  std::deque<Job> waiting_;
  std::map<pid_t, Job> running_;
};

}  // namespace

void watch_tree(Descriptor listener, uint64_t session) {
  // It would keep a file system busy.
  if (chdir("/") != 0) throw system_failure("cannot watch");
  // A real-time priority that was meant for the program would let the reports hold it up.
  if (const int policy = sched_getscheduler(0); policy == SCHED_FIFO || policy == SCHED_RR) {
    const sched_param ordinary{};
    sched_setscheduler(0, SCHED_OTHER, &ordinary);
  }
  Watcher(std::move(listener), session).run();
}

}  // namespace heapmon

#include "preload/runtime/watcher.h"

#include <poll.h>
#include <sys/auxv.h>

#include <cerrno>
#include <cstring>

#include "core/os/own_descriptors.h"
#include "core/os/sandbox.h"
#include "core/os/system.h"
#include "preload/runtime/command.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/session.h"

namespace heapmon {
namespace {

using format::WatchStep;
using Files = std::array<long, format::kWatchFiles>;

// Descriptors that wait in a socket count against their user's limit, commonly 1,024, when the program sends its own.
constexpr int kMostWaiting = 400;
// A watcher that was stopped must not keep the program from ending.
constexpr timespec kLongestSilence{10, 0};

bool may_use_watcher() {
  return launch.settings.watch && !session->is_attached && getauxval(AT_SECURE) == 0 && may_call(SYS_socket) &&
         may_call(SYS_connect) && may_call(SYS_getsockopt) && may_call(SYS_sendmsg) && may_call(SYS_recvmsg) &&
         may_call(SYS_ppoll) && may_call(SYS_close);
}

OpenFile new_socket() {
  return OpenFile(system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK));
}

uint32_t own_user() { return static_cast<uint32_t>(system_call(SYS_geteuid)); }

// From the 128 random bits that the kernel gives each image. libc makes its stack guard of them, so they are not sent
// as they are.
uint64_t image_key() {
  std::array<uint64_t, 2> words{};
  if (const auto* bits = reinterpret_cast<const char*>(getauxval(AT_RANDOM))) {
    std::copy_n(bits, sizeof words, reinterpret_cast<char*>(words.data()));
  }
  return words[0] == 0 ? 0 : mix(mix(words[0], words[1]), words[0]);
}

class Connection {
 public:
  // Returns 0 or a negative errno value.
  long open() {
    if (!socket_.is_open()) return socket_.number();
    const format::WatcherAddress name(launch.session);
    if (const long error = system_call(SYS_connect, socket_.number(), &name.address, name.size)) return error;
    ucred peer{};
    socklen_t size = sizeof peer;
    if (const long error = system_call(SYS_getsockopt, socket_.number(), SOL_SOCKET, SO_PEERCRED, &peer, &size))
      return error;
    user_ = peer.uid;
    const bool is_known = session->watch.is_on && user_ == session->watch.user;
    return is_known || user_ == 0 || user_ == own_user() ? 0 : -EPERM;
  }

  [[nodiscard]] uint32_t user() const { return user_; }

  bool send(WatchStep step, const Files& files, bool is_quiet = false) const {
    format::WatchRequest request;
    request.session = launch.session;
    request.image_key = image_key();
    request.step = step;
    request.pid = session->pid;
    request.files = 0;
    request.is_quiet = is_quiet ? 1 : 0;
    request.program = {};
    request.start_folder = {};
    copy_text(request.program, launch.program.view());
    copy_text(request.start_folder, launch.start_folder.view());
    request.settings = launch.settings;
    format::SentFiles sent{};
    size_t count = 0;
    for (size_t file = 0; file < files.size(); ++file) {
      if (files[file] < 0) continue;
      request.files |= 1U << file;
      sent.numbers[count++] = static_cast<int>(files[file]);
    }
    iovec bytes{&request, sizeof request};
    msghdr message{};
    message.msg_iov = &bytes;
    message.msg_iovlen = 1;
    sent.attach_to(message, count);
    return system_call(SYS_sendmsg, socket_.number(), &message, MSG_NOSIGNAL) == sizeof request;
  }

  // Nothing if the watcher has gone, or is silent for that long. With room for a path, the result is a descriptor.
  std::optional<int> receive(std::optional<timespec> patience, std::span<char> path = {}) const {
    pollfd readable{socket_.number(), POLLIN, 0};
    while (system_call(SYS_ppoll, &readable, 1, patience ? &*patience : nullptr, nullptr, 0) == -EINTR) {
    }
    int32_t answer = 0;
    std::array parts{iovec{&answer, sizeof answer}, iovec{path.data(), path.size()}};
    format::SentFiles sent{};
    msghdr message{};
    message.msg_iov = parts.data();
    message.msg_iovlen = parts.size();
    sent.attach_to(message, path.empty() ? 0 : 1);
    if (system_call(SYS_recvmsg, socket_.number(), &message, MSG_CMSG_CLOEXEC) < long{sizeof answer})
      return std::nullopt;
    if (path.empty() || answer != 0) return answer;
    return sent.count_in(message) == 1 ? sent.numbers[0] : -EMFILE;
  }

 private:
  OpenFile socket_ = new_socket();
  uint32_t user_ = 0;
};

bool is_first_of_namespace_profiled() {
  std::array<char, 4400> room;
  bool has_library = false;
  for_each_line("/proc/1/maps", room, [&](std::string_view line) {
    has_library = base_name(line).starts_with(base_name(launch.library_path.view()));
    return !has_library;
  });
  return has_library;
}

// The watcher becomes an orphan, and the process that adopts it should be neither part of the program nor unprepared.
bool may_start_watcher() {
  if (launch.is_sandboxed || launch.start_folder.view().starts_with("/proc/")) return false;
  // The first child would become the first process of that namespace, and take the namespace with it.
  if (has_new_pid_namespace()) return false;
  // As after `docker exec`. The container's first process is often a server that reaps nothing, and each health check
  // would leave it a zombie.
  const long parent = system_call(SYS_getppid);
  if (session->pid != 1 && parent == 0) return false;
  // A Go program passes no session on, so each of its children is a first process.
  if (session->is_first) return parent != 1 || !is_first_of_namespace_profiled();
  // The watcher has left with all that it knew of the tree. A smaller pid is probably in another namespace.
  const uint32_t first = first_pid_of(launch.session);
  return session->pid > first && system_call(SYS_kill, first, 0) == -ESRCH;
}

// The socket listens before the watcher runs, so nobody has to wait for it. Its name also lets only one process win.
void start_watcher() {
  const OpenFile listener = new_socket();
  const format::WatcherAddress name(launch.session);
  if (system_call(SYS_bind, listener.number(), &name.address, name.size) != 0 ||
      system_call(SYS_listen, listener.number(), kMostWaiting) != 0) {
    return;
  }
  FixedText<24> session_text{};
  session_text.add_number(launch.session, 16, 16);
  if (const int error = start_unseen_command({"watch", session_text.c_str()}, {.input = listener.number()})) {
    say(LogLevel::debug, {"no watcher: ", describe_error(error)});
  }
}

void send_profile(const Connection& connection) {
  const OpenFile process(system_call(SYS_pidfd_open, session->pid, 0));
  const OpenFile profile(session->tracker.tables.profile.path().c_str(), O_PATH | O_NOFOLLOW);
  const OpenFile errors(session->is_first ? open_way_to_standard_error() : -1);
  bool is_on = connection.send(WatchStep::watch, {process.number(), profile.number(), errors.number()});
  // It must find the process alive, to see that it belongs to the tree.
  if (is_on && connection.user() != own_user()) is_on = connection.receive(kLongestSilence) == 0;
  session->watch = {.user = connection.user(), .is_on = is_on, .has_intervals = false};
}

std::optional<int> send_request(WatchStep step, bool is_quiet, int errors, long& error) {
  Connection connection;
  error = connection.open();
  if (error != 0 || !connection.send(step, {-1, -1, errors}, is_quiet)) return std::nullopt;
  if (step == WatchStep::forget) return 0;
  if (connection.receive(kLongestSilence) != 0) return std::nullopt;
  return step == WatchStep::take_intervals ? 0 : connection.receive(std::nullopt);
}

}  // namespace

void announce_profile() {
  if (!may_use_watcher()) return;
  const SignalsBlocked blocked;
  Connection connection;
  long error = connection.open();
  if (error == -ECONNREFUSED && may_start_watcher()) {
    start_watcher();
    error = connection.open();
  }
  if (error == 0) send_profile(connection);
}

int create_through_watcher(PathText& path) {
  if (!may_use_watcher()) return -ENOTCONN;
  const SignalsBlocked blocked;
  Connection connection;
  if (const long error = connection.open()) return static_cast<int>(error);
  const OpenFile process(system_call(SYS_pidfd_open, session->pid, 0));
  if (!connection.send(WatchStep::create, {process.number(), -1, -1})) return -ENOTCONN;
  std::array<char, 4096> name{};
  const int file = connection.receive(kLongestSilence, std::span(name).first(name.size() - 1)).value_or(-ENOTCONN);
  if (file < 0) return file;
  path.cut_to(0) << name.data();
  session->watch = {.user = connection.user(), .is_on = true, .has_intervals = false};
  return file;
}

bool would_watcher_create(const Settings& settings) {
  if (!may_use_watcher() || std::memcmp(&settings, &launch.settings, sizeof settings) != 0) return false;
  Connection connection;
  return connection.open() == 0 && (connection.user() == 0 || connection.user() == own_user());
}

bool is_still_watched() {
  if (session->watch.is_on && may_use_watcher() && Connection().open() == -ECONNREFUSED) session->watch.is_on = false;
  return session->watch.is_on;
}

bool is_watched_by_another_user() { return session->watch.is_on && session->watch.user != own_user(); }

std::optional<int> ask_watcher(WatchStep step, bool is_quiet) {
  if (!session->watch.is_on || !may_use_watcher()) return std::nullopt;
  const SignalsBlocked blocked;
  long error = 0;
  std::optional<int> result = send_request(step, is_quiet, is_quiet ? -1 : standard_error(), error);
  if (error == -EMFILE) with_own_descriptors([&] { result = send_request(step, is_quiet, -1, error); });
  if (error == -ECONNREFUSED) session->watch.is_on = false;
  return result;
}

void give_up_intervals(std::string_view cause) {
  if (launch.settings.interval_ms == 0 || session->is_attached || exchange(session->watch.has_intervals, true)) return;
  if (ask_watcher(WatchStep::take_intervals, true) == 0) return;
  say(LogLevel::warn, {launch.program.view(), " reports no more intervals",
                       launch.settings.export_folder[0] != '\0' ? " and exports nothing: " : ": ", cause});
}

}  // namespace heapmon

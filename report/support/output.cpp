#include "report/support/output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "report/support/descriptor.h"
#include "report/support/error.h"

namespace heapmon {
namespace {

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

void write_to(int descriptor, const std::string& name, const Writer& write) {
  Output out(descriptor, name);
  write(out);
  out.flush();
}

// Follows the links at the end of a path, as far as they can be trusted.
std::string link_target(std::string path) {
  constexpr int kMostLinks = 40;
  for (int links = 0; links < kMostLinks; ++links) {
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0 || !S_ISLNK(status.st_mode)) return path;
    if (status.st_uid != geteuid() && status.st_uid != 0) {
      throw Error(fmt::format("cannot write {}: it is a link that another user made", path));
    }
    // /dev/stdout and the like name a descriptor, not a place in a folder.
    if (path.starts_with("/proc/") || path.starts_with("/dev/fd/")) return path;
    std::array<char, PATH_MAX> target{};
    if (readlink(path.c_str(), target.data(), target.size() - 1) < 0) throw system_failure("cannot write " + path);
    path = target[0] == '/' ? target.data() : folder_of(path) + target.data();
  }
  throw system_failure("cannot write " + path, ELOOP);
}

}  // namespace

Output::Output(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}

Output& Output::number(int64_t value) {
  std::array<char, 24> digits{};
  return *this << std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
}

void Output::flush() {
  if (descriptor_ < 0) return;
  for (std::string_view rest = buffer_; !rest.empty();) {
    const ssize_t written = write(descriptor_, rest.data(), rest.size());
    if (written >= 0) {
      rest.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{descriptor_, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      throw system_failure("cannot write " + name_);
    }
  }
  buffer_.clear();
}

bool Output::is_terminal() const { return isatty(descriptor_) != 0; }

bool Output::wants_colour() const {
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return is_terminal() && (refusal == nullptr || *refusal == '\0') && terminal != nullptr &&
         std::string_view(terminal) != "dumb";
}

void replace_file(const std::string& path, const Writer& write, unsigned mode) {
  std::string hidden;
  Descriptor file;
  for (int attempt = 0; !file; ++attempt) {
    hidden = fmt::format("{}.heapmon-{}-{}.tmp", folder_of(path), getpid(), attempt);
    const int opened = open(hidden.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (opened < 0 && (errno != EEXIST || attempt == 1000)) throw system_failure("cannot write " + path);
    file = Descriptor(opened);
  }
  try {
    write_to(file.get(), path, write);
    // A network file system may report a failed write only now.
    if (close(file.release()) != 0 || rename(hidden.c_str(), path.c_str()) != 0) {
      throw system_failure("cannot write " + path);
    }
  } catch (...) {
    unlink(hidden.c_str());
    throw;
  }
}

void append_to_file(const std::string& path, std::string_view bytes, unsigned mode) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, mode));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw system_failure("cannot write " + path);
  if (!S_ISREG(status.st_mode) || status.st_nlink != 1 || status.st_uid != geteuid()) {
    throw Error(fmt::format("cannot write {}: it is not a plain file of this user", path));
  }
  try {
    write_to(file.get(), path, [bytes](Output& out) { out << bytes; });
  } catch (const Error&) {
    if (ftruncate(file.get(), status.st_size) != 0) throw system_failure("cannot remove half a row from " + path);
    throw;
  }
}

void write_result(const std::string& path, const Writer& write) {
  if (path.empty() || path == "-") return write_to(STDOUT_FILENO, "to standard output", write);
  const std::string target = link_target(path);
  struct stat status {};
  if (lstat(target.c_str(), &status) != 0) return replace_file(target, write);
  if (S_ISREG(status.st_mode)) return replace_file(target, write, status.st_mode & ACCESSPERMS);
  const int links = S_ISLNK(status.st_mode) ? 0 : O_NOFOLLOW;
  const Descriptor file(open(target.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | links));
  if (!file) throw system_failure("cannot write " + path);
  write_to(file.get(), path, write);
}

}  // namespace heapmon

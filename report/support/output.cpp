#include "report/support/output.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "core/base/hash.h"
#include "report/support/descriptor.h"
#include "report/support/error.h"
#include "report/support/text.h"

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

constexpr long kSealPeriodNs = 1'000'000;

// In steps of 100 ns, which is as fine as some file systems keep time.
long seal_of(const struct stat& status) {
  constexpr long kStepNs = 100;
  return static_cast<long>(1 + mix(status.st_size, status.st_ino) % (kSealPeriodNs / kStepNs - 1)) * kStepNs;
}

bool is_sealed(const struct stat& status) { return status.st_mtim.tv_nsec % kSealPeriodNs == seal_of(status); }

// A file system with coarse times loses it, which leaves the file to be known by its content.
void seal(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return;
  std::array<timespec, 2> times{timespec{0, UTIME_OMIT}, status.st_mtim};
  times[1].tv_nsec += seal_of(status) - times[1].tv_nsec % kSealPeriodNs;
  // Never backwards: make would take the file for older than the profile that it came from.
  if (times[1].tv_nsec < status.st_mtim.tv_nsec && times[1].tv_nsec + kSealPeriodNs < 1'000'000'000) {
    times[1].tv_nsec += kSealPeriodNs;
  }
  utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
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

size_t Output::width() const {
  constexpr size_t kNarrowest = 20;
  size_t columns = 0;
  // COLUMNS also holds for a pipe, which usually leads to a pager, but not for a file that was named.
  if (const char* setting = std::getenv("COLUMNS");
      setting != nullptr && (descriptor_ == STDOUT_FILENO || descriptor_ == STDERR_FILENO)) {
    const std::string_view digits = trimmed(setting);
    std::from_chars(digits.data(), digits.data() + digits.size(), columns);
  }
  if (winsize size{}; columns == 0 && ioctl(descriptor_, TIOCGWINSZ, &size) == 0) columns = size.ws_col;
  return columns == 0 ? 0 : std::clamp<size_t>(columns, kNarrowest, UINT16_MAX);
}

bool Output::wants_colour() const {
  const char* refusal = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return is_terminal() && (refusal == nullptr || *refusal == '\0') && terminal != nullptr &&
         std::string_view(terminal) != "dumb";
}

void replace_file(const std::string& path, const Writer& write, unsigned mode) {
  write_and_name(path, write, mode, [&] { return path; });
}

std::string write_and_name(const std::string& path, const Writer& write, unsigned mode,
                           const std::function<std::string()>& name) {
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
    if (close(file.release()) != 0) throw system_failure("cannot write " + path);
    std::string place = name();
    if (rename(hidden.c_str(), place.c_str()) != 0) throw system_failure("cannot write " + place);
    return place;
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

void write_result(const std::string& path, const Writer& write,
                  const std::function<void(const std::string&)>& check_unsealed) {
  if (path.empty() || path == "-") return write_to(STDOUT_FILENO, "to standard output", write);
  const std::string target = link_target(path);
  struct stat status {};
  const bool exists = lstat(target.c_str(), &status) == 0;
  if (!exists || S_ISREG(status.st_mode)) {
    return seal(write_and_name(target, write, exists ? status.st_mode & ACCESSPERMS : DEFFILEMODE, [&] {
      const bool has_content = lstat(target.c_str(), &status) == 0 && status.st_size != 0;
      if (has_content && !is_sealed(status) && check_unsealed) check_unsealed(target);
      return std::string(target);
    }));
  }
  const int links = S_ISLNK(status.st_mode) ? 0 : O_NOFOLLOW;
  const Descriptor file(open(target.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC | links));
  if (!file) throw system_failure("cannot write " + path);
  write_to(file.get(), path, write);
}

}  // namespace heapmon

#include "core/format/output_path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "core/base/hash.h"
#include "core/format/spelling.h"
#include "core/os/system_calls.h"

namespace heapmon {
namespace {

using namespace spelling;

constexpr std::string_view kDefaultName = "heapmon.%e.%p";

// A file name has 255 bytes, and the longest program name alone would fill them.
constexpr size_t kLongestSubstitution = 100;

std::string_view variable(const char* const* environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    std::string_view entry = *environment;
    if (consume(entry, name) && consume(entry, "=")) return entry;
  }
  return {};
}

// The text stays within one component of the path.
void put_substitution(Writer& path, std::string_view text) {
  const bool names_a_folder = text == "." || text == "..";
  for (const char c : whole_characters(text, kLongestSubstitution)) {
    path.put(names_a_folder || c == '/' || is_control(c) ? '_' : c);
  }
}

void put_number(Writer& path, unsigned number) {
  std::array<char, 10> digits{};
  size_t first = digits.size();
  do {
    digits[--first] = static_cast<char>('0' + number % 10);
    number /= 10;
  } while (number != 0);
  path.put(after({digits.data(), digits.size()}, first));
}

// Returns false at a '%' that starts no placeholder.
bool put_pattern(Writer& path, std::string_view pattern, const OutputFacts& facts) {
  while (!pattern.empty()) {
    if (consume(pattern, "%e")) {
      put_substitution(path, facts.program);
    } else if (consume(pattern, "%h")) {
      put_substitution(path, facts.host);
    } else if (consume(pattern, "%p")) {
      put_number(path, static_cast<unsigned>(facts.pid));
    } else if (consume(pattern, "%q{")) {
      const size_t end = pattern.find('}');
      if (end == 0 || end == std::string_view::npos) return false;
      put_substitution(path, variable(facts.environment, head(pattern, end)));
      pattern.remove_prefix(end + 1);
    } else if (consume(pattern, "%%")) {
      path.put('%');
    } else if (pattern.front() == '%') {
      return false;
    } else {
      path.put(pattern.front());
      pattern.remove_prefix(1);
    }
  }
  return true;
}

// A raw system call, because another preloaded library may wrap stat() and allocate in it.
struct stat status_of(const char* path) {
  struct stat status {};
  system_call(SYS_newfstatat, AT_FDCWD, path, &status, 0);
  return status;
}

bool is_folder(const char* path) { return S_ISDIR(status_of(path).st_mode); }

// Whoever asks for out.csv wants that file, and not out.csv.csv.
std::string_view own_ending_of(std::string_view pattern) {
  for (const std::string_view ending : {".csv", ".heapmon"}) {
    if (pattern.size() <= ending.size()) continue;
    const size_t start = pattern.size() - ending.size();
    if (after(pattern, start) == ending && pattern[start - 1] != '/') return ending;
  }
  return {};
}

void put_folder(Writer& path, std::string_view folder) {
  path.put(folder);
  if (folder.empty() || folder.back() != '/') path.put('/');
}

}  // namespace

bool is_output_pattern(std::string_view pattern) {
  Writer nowhere({});
  return put_pattern(nowhere, pattern, {});
}

bool is_among_devices(char* prefix) {
  const mode_t mode = status_of(prefix).st_mode;
  if (S_ISCHR(mode) || S_ISBLK(mode)) return true;
  // /dev/stdout may lead to a pipe or a file, and a mistyped /dev/nul leads nowhere.
  char* const name = prefix + std::string_view(prefix).rfind('/') + 1;
  const char first = std::exchange(*name, '\0');
  const struct stat folder = status_of(prefix);
  *name = first;
  const struct stat devices = status_of("/dev");
  return S_ISDIR(folder.st_mode) && folder.st_dev == devices.st_dev && folder.st_ino == devices.st_ino;
}

PathText& name_spare_folder(PathText& folder, std::string_view temporary, uint64_t session) {
  while (temporary.ends_with('/')) temporary.remove_suffix(1);
  return (folder.cut_to(0) << temporary << "/heapmon-").add_number(mix(session, 0) >> 32, 16, 8) << "-";
}

bool expand_output(std::string_view pattern, const OutputFacts& facts, std::span<char> prefix) {
  Writer path(prefix);
  // A shell leaves the tilde alone in quotes, and after "--output=".
  const std::string_view home = variable(facts.environment, "HOME");
  if (head(home, 1) == "/" && consume(pattern, "~/")) {
    put_folder(path, home);
  } else if (head(pattern, 1) != "/") {
    put_folder(path, facts.start_folder);
    consume(pattern, "./");
    if (pattern == ".") pattern = {};
  }
  if (!put_pattern(path, pattern, facts) || !path.fits()) return false;

  if (path.text().back() != '/') {
    if (!is_folder(prefix.data())) {
      prefix[path.text().size() - own_ending_of(pattern).size()] = '\0';
      return true;
    }
    path.put('/');
  }
  return put_pattern(path, kDefaultName, facts) && path.fits();
}

}  // namespace heapmon

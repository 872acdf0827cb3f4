#include "report/publish/own_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "report/support/descriptor.h"
#include "report/support/error.h"

namespace heapmon {
namespace {

// Of the first line of each kind of file. Folded stacks have no room for anything of the kind.
constexpr std::array kFirstLines{
    "HEAPMON[CM]*",
    "*,total_bytes,live_allocations,live_bytes,*",
    "*scope,calls,seconds,*",
    "*[[]*] * after *, exact",
    "*[[]*] * after *, sampled estimate",
    "*[[]*] * after *, *incomplete*",
    "* processes merged, the longest ran *",
    "before: *[[]*] *, after: *",
    "desc: heapmon *",
    "# heapmon *: *",
};
// Where the first line is common to a whole format.
constexpr std::array<std::array<std::string_view, 2>, 2> kStartsAndMarks{{
    {"{\"version\":", "\n\"summary\":{\"allocations\":"},
    {"<!DOCTYPE html>\n", "<title>heapmon</title>\n<link rel=\"icon\" href=\"data:,\">"},
}};

std::string head_of(const std::string& path) {
  constexpr size_t kHeadBytes = 2048;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  std::string head(kHeadBytes, '\0');
  head.resize(file ? std::max<ssize_t>(read(file.get(), head.data(), head.size()), 0) : 0);
  return head;
}

// Its remarks are among the strings at its end.
bool is_own_pprof(const std::string& path) {
  constexpr std::string_view kRemark = "heapmon heap profile: ";
  constexpr char kSampleTypeField = 0x0a;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file || gzgetc(file.get()) != kSampleTypeField) return false;
  std::string window;
  std::array<char, 16384> chunk{};
  for (int size = 0; (size = gzread(file.get(), chunk.data(), chunk.size())) > 0;) {
    window.erase(0, window.size() - std::min(window.size(), kRemark.size())).append(chunk.data(), size);
    if (window.find(kRemark) != std::string::npos) return true;
  }
  return false;
}

bool has_own_content(const std::string& path) {
  const std::string head = head_of(path);
  if (head.starts_with("\x1f\x8b")) return is_own_pprof(path);
  const std::string line = head.substr(0, head.find('\n'));
  return std::ranges::any_of(kFirstLines, [&](const char* glob) { return fnmatch(glob, line.c_str(), 0) == 0; }) ||
         std::ranges::any_of(kStartsAndMarks, [&](const auto& texts) {
           return head.starts_with(texts[0]) && head.find(texts[1]) != std::string::npos;
         });
}

enum class Holder { nobody, heapmon, empty_file, other };

Holder holder_of(const std::string& path, const format::Companion& file) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return Holder::nobody;
  if (!S_ISREG(status.st_mode)) return Holder::other;
  if (status.st_size == 0) return Holder::empty_file;
  return head_of(path).starts_with(file.first_bytes) ? Holder::heapmon : Holder::other;
}

std::string name_of(const std::string& prefix, std::string_view infix, const format::Companion& file) {
  PathText path{};
  format::name_companion(path, prefix, infix, file);
  return std::string(path.view());
}

}  // namespace

std::string companion_path(const std::string& prefix, const format::Companion& file, bool may_be_emptied) {
  std::string usual = name_of(prefix, format::kCompanionInfixes[0], file);
  std::string second = name_of(prefix, format::kCompanionInfixes[1], file);
  const Holder of_usual = holder_of(usual, file);
  const Holder of_second = holder_of(second, file);
  if (of_usual == Holder::nobody || of_usual == Holder::heapmon) return usual;
  // Otherwise an empty file is one that its owner has yet to write.
  if (of_usual == Holder::empty_file && may_be_emptied && of_second == Holder::nobody) return usual;
  if (of_second != Holder::other) return second;
  throw Error(fmt::format("cannot write {}: it and {} are files that heapmon did not write", usual, second));
}

std::string existing_companion(const std::string& prefix, const format::Companion& file) {
  for (const std::string_view infix : format::kCompanionInfixes) {
    if (std::string path = name_of(prefix, infix, file); holder_of(path, file) == Holder::heapmon) return path;
  }
  return {};
}

std::string replace_companion(const std::string& prefix, const format::Companion& file, const Writer& write,
                              unsigned mode) {
  return write_and_name(companion_path(prefix, file), write, mode, [&] { return companion_path(prefix, file); });
}

void write_chosen_file(const std::string& path, const Writer& write) {
  write_result(path, write, [&](const std::string& existing) {
    if (has_own_content(existing)) return;
    throw Error(
        fmt::format("cannot write {}: heapmon did not write the file that is there; remove it, or give -o "
                    "another name",
                    path));
  });
}

}  // namespace heapmon

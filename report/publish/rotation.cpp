#include "report/publish/rotation.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <zlib.h>

#include <array>
#include <cstdio>
#include <memory>
#include <vector>

#include "report/render/gzip.h"
#include "report/support/descriptor.h"
#include "report/support/error.h"

namespace heapmon {
namespace {

constexpr size_t kArchives = 8;

bool is_free_or_own_archive(const std::string& path, const format::Companion& file) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return true;
  if (!S_ISREG(status.st_mode)) return false;
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> archive(gzopen(path.c_str(), "rbe"), gzclose);
  std::string head(file.first_bytes.size(), '\0');
  return archive && gzread(archive.get(), head.data(), head.size()) > 0 && head == file.first_bytes;
}

// The newest first.
std::vector<std::string> archive_paths(const std::string& path, const format::Companion& file) {
  std::vector<std::string> paths;
  for (size_t number = 1; number <= 2 * kArchives && paths.size() < kArchives; ++number) {
    std::string name = fmt::format("{}.{}.csv.gz", path.substr(0, path.rfind('.')), number);
    if (is_free_or_own_archive(name, file)) paths.push_back(std::move(name));
  }
  return paths;
}

void compress_file(const Descriptor& source, const std::string& path, Output& out) {
  GzipWriter gzip(out);
  std::array<char, 65536> chunk{};
  for (ssize_t size = 0; (size = read(source.get(), chunk.data(), chunk.size())) != 0;) {
    if (size < 0 && errno != EINTR) throw system_failure("cannot read " + path);
    if (size > 0) gzip.write({chunk.data(), static_cast<size_t>(size)});
  }
  gzip.finish();
}

}  // namespace

void archive_file(const std::string& path, const format::Companion& file) {
  const Descriptor source(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!source || fstat(source.get(), &status) != 0) throw system_failure("cannot read " + path);
  const std::vector<std::string> paths = archive_paths(path, file);
  if (paths.empty()) throw Error(fmt::format("cannot rotate {}: other files have all its archives' names", path));
  // Nothing moves until the new archive is whole.
  const auto make_room = [&] {
    for (size_t i = paths.size() - 1; i > 0; --i) std::rename(paths[i - 1].c_str(), paths[i].c_str());
    return std::string(paths[0]);
  };
  write_and_name(
      paths[0], [&](Output& out) { compress_file(source, path, out); }, status.st_mode & DEFFILEMODE, make_room);
}

void remove_archives(const std::string& path, const format::Companion& file) {
  for (const std::string& archive : archive_paths(path, file)) unlink(archive.c_str());
}

}  // namespace heapmon

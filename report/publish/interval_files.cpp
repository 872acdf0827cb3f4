#include "report/publish/interval_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "report/analysis/interval.h"
#include "report/publish/own_files.h"
#include "report/publish/rotation.h"
#include "report/render/interval_csv.h"
#include "report/store/compact.h"
#include "report/store/read.h"
#include "report/support/descriptor.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/symbols/known_names.h"

namespace heapmon {
namespace {

std::optional<Profile> read_state(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid()) return std::nullopt;
  try {
    return read_profile(file.get(), path);
  } catch (const Error& error) {
    log::warn(fmt::format("{}; the next interval covers the whole run", error.what()));
    return std::nullopt;
  }
}

bool is_from_this_run(const std::string& path, const Process& process) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return false;
  return static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec >
         process.start_realtime_ns;
}

// `text(with_header)` gives the rows. A file that was rotated away gets its header again.
template <typename Text>
void add_rows(const std::string& prefix, const format::Companion& file, const Process& process, bool is_first,
              const Text& text) {
  // An interval also looks like the first when the state was lost, which must not cost the earlier rows.
  const auto start_afresh = [&] { return replace_companion(prefix, file, [&](Output& out) { out << text(true); }); };
  if (is_first && !is_from_this_run(existing_companion(prefix, file), process)) {
    remove_archives(start_afresh(), file);
    return;
  }
  const std::string path = companion_path(prefix, file, true);
  struct stat status {};
  const bool is_empty = lstat(path.c_str(), &status) != 0 || status.st_size == 0;
  // A file of another user is left to append_to_file(), which refuses it.
  if (!is_empty && status.st_size >= kFullFileBytes && status.st_uid == geteuid()) {
    archive_file(path, file);
    start_afresh();
  } else {
    append_to_file(path, text(is_empty));
  }
}

}  // namespace

IntervalFiles::IntervalFiles(std::string prefix, Profile& profile, unsigned mode)
    : prefix_(std::move(prefix)), mode_(mode) {
  earlier_ = read_state(existing_companion(prefix_, format::kIntervalStateFile));
  if (earlier_ && !is_earlier_reading(*earlier_, profile)) earlier_.reset();
  if (earlier_) copy_names(*earlier_, profile);
}

void IntervalFiles::append(const Report& report, const View& view) const {
  // The new state takes effect only if the rows were written, and they are written only if it could be.
  replace_companion(
      prefix_, format::kIntervalStateFile,
      [&](Output& out) {
        write_compact(report.profile, out);
        out.flush();
        append_rows(report, view);
      },
      mode_);
}

void IntervalFiles::append_last(const Report& report, const View& view) const {
  remove_state();
  append_rows(report, view);
}

void IntervalFiles::remove_state() const {
  const std::string path = existing_companion(prefix_, format::kIntervalStateFile);
  if (!path.empty()) unlink(path.c_str());
}

void IntervalFiles::append_rows(const Report& report, const View& view) const {
  const Interval interval = interval_between(earlier_ ? &*earlier_ : nullptr, report, view);
  if (report.profile.scopes.size() > 1) {
    add_rows(prefix_, format::kScopesFile, report.profile.processes[0], !earlier_ || earlier_->scopes.size() == 1,
             [&](bool with_header) { return interval_scopes_csv(interval, with_header); });
  }
  add_rows(prefix_, format::kIntervalsFile, report.profile.processes[0], !earlier_,
           [&](bool with_header) { return interval_sites_csv(report, interval, with_header); });
}

}  // namespace heapmon

#include "report/publish/interval_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "report/analysis/interval.h"
#include "report/render/interval_csv.h"
#include "report/store/compact.h"
#include "report/store/read.h"
#include "report/support/descriptor.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

std::optional<Profile> read_state(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0 || status.st_uid != geteuid()) return std::nullopt;
  try {
    return read_profile(file.get(), path);
  } catch (const Error& error) {
    log::warn(fmt::format("{}; the intervals file starts anew", error.what()));
    return std::nullopt;
  }
}

// `text(with_header)` gives the rows. A file that was rotated away gets its header again.
template <typename Text>
void add_rows(const std::string& path, bool is_first, const Text& text) {
  struct stat status {};
  if (is_first) return replace_file(path, [&](Output& out) { out << text(true); });
  append_to_file(path, text(lstat(path.c_str(), &status) != 0 || status.st_size == 0));
}

}  // namespace

IntervalFiles::IntervalFiles(std::string prefix, Profile& profile, unsigned mode)
    : prefix_(std::move(prefix)), mode_(mode) {
  const std::string_view name = base_name(prefix_);
  state_path_ = fmt::format("{}.{}.state", prefix_.substr(0, prefix_.size() - name.size()), name);
  earlier_ = read_state(state_path_);
  if (earlier_ && !is_earlier_reading(*earlier_, profile)) earlier_.reset();
  if (earlier_) reuse_symbols(*earlier_, profile);
}

void IntervalFiles::append(const Report& report, const View& view) const {
  // The new state takes effect only if the rows were written, and they are written only if it could be.
  replace_file(
      state_path_,
      [&](Output& out) {
        write_compact(report.profile, out);
        out.flush();
        append_rows(report, view);
      },
      mode_);
}

void IntervalFiles::append_last(const Report& report, const View& view) const {
  unlink(state_path_.c_str());
  append_rows(report, view);
}

void IntervalFiles::append_rows(const Report& report, const View& view) const {
  const Interval interval = interval_between(earlier_ ? &*earlier_ : nullptr, report, view);
  if (report.profile.scopes.size() > 1) {
    add_rows(prefix_ + ".scopes.csv", !earlier_ || earlier_->scopes.size() == 1,
             [&](bool with_header) { return interval_scopes_csv(interval, with_header); });
  }
  add_rows(prefix_ + ".intervals.csv", !earlier_,
           [&](bool with_header) { return interval_sites_csv(report, interval, with_header); });
}

}  // namespace heapmon

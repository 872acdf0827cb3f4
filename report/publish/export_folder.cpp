#include "report/publish/export_folder.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <tuple>

#include "report/analysis/grouping.h"
#include "report/render/pprof.h"
#include "report/render/prometheus.h"
#include "report/support/error.h"
#include "report/support/output.h"

namespace heapmon {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kNameStart = "heapmon.";
constexpr std::string_view kMetricsEnding = ".prom";
constexpr std::string_view kProfileEnding = ".pb.gz";
constexpr size_t kRunDigits = 8;

// A Prometheus file's first line says when its process is to be taken for gone. The least is long enough for the last
// figures to be scraped.
constexpr std::string_view kExpiryComment = "# heapmon: stale after ";
constexpr time_t kLeastLifeSeconds = 300;
constexpr time_t kIntervalsOfLife = 3;

// heapmon.PROGRAM.PID.RUN
std::string stem_of(const Process& process) {
  constexpr size_t kLongestName = 64;
  std::string name = process.program.substr(0, kLongestName);
  std::ranges::replace_if(
      name, [](unsigned char byte) { return isalnum(byte) == 0 && byte != '-'; }, '_');
  return fmt::format("{}{}.{}.{}", kNameStart, name, process.pid, run_id(process));
}

bool is_stem(std::string_view text) {
  return text.starts_with(kNameStart) && std::ranges::count(text, '.') == 3 &&
         text.find_last_not_of("0123456789abcdef") == text.size() - kRunDigits - 1;
}

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

struct ExportedFile {
  fs::path path;
  std::string stem;
  std::optional<int64_t> number;  // Of a pprof file.
  timespec modified{};
};

std::optional<ExportedFile> recognise(const fs::path& path) {
  const std::string whole_name = path.filename();
  std::string_view name = whole_name;
  std::optional<int64_t> number;
  if (name.ends_with(kProfileEnding)) {
    name.remove_suffix(kProfileEnding.size());
    number = whole_number(name.substr(name.rfind('.') + 1));
    if (!number) return std::nullopt;
  } else if (!name.ends_with(kMetricsEnding)) {
    return std::nullopt;
  }
  name = name.substr(0, name.rfind('.'));
  return is_stem(name) ? std::optional(ExportedFile{path, std::string(name), number}) : std::nullopt;
}

std::vector<ExportedFile> exported_files(const fs::path& folder) {
  std::vector<ExportedFile> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (std::optional<ExportedFile> file = recognise(entry->path())) files.push_back(std::move(*file));
  }
  if (error) throw system_failure("cannot list " + folder.string(), error.value());
  return files;
}

// Also fills in its time.
bool is_own_plain_file(ExportedFile& file) {
  struct stat status {};
  if (lstat(file.path.c_str(), &status) != 0) return false;
  file.modified = status.st_mtim;
  return S_ISREG(status.st_mode) && status.st_uid == geteuid();
}

bool is_stale(ExportedFile& metrics, time_t now) {
  if (!is_own_plain_file(metrics) || now < metrics.modified.tv_sec + kLeastLifeSeconds) return false;
  std::string line;
  std::getline(std::ifstream(metrics.path), line);
  return line.starts_with(kExpiryComment) && whole_number(line.substr(kExpiryComment.size())).value_or(now) < now;
}

// Another process may have removed one first, which is as good.
template <typename AgeOf>
void keep_newest(std::vector<ExportedFile> files, size_t keep, const AgeOf& age_of) {
  std::ranges::sort(files, std::greater{}, age_of);
  for (size_t i = keep; i < files.size(); ++i) unlink(files[i].path.c_str());
}

// The pprof files of all processes that are gone count as one series.
void clear_up_after_others(std::vector<ExportedFile>& files, const std::string& own_stem, size_t keep, time_t now) {
  std::set<std::string> present{own_stem};
  for (ExportedFile& file : files) {
    if (file.number) continue;
    if (is_stale(file, now)) {
      unlink(file.path.c_str());
    } else {
      present.insert(file.stem);
    }
  }
  std::vector<ExportedFile> left_behind;
  for (ExportedFile& file : files) {
    if (!file.number || present.contains(file.stem) || !is_own_plain_file(file)) continue;
    // A young one's Prometheus file may have been missed by a listing that raced with its renaming.
    if (now >= file.modified.tv_sec + kLeastLifeSeconds) left_behind.push_back(file);
  }
  keep_newest(std::move(left_behind), keep, [](const ExportedFile& file) {
    return std::tuple(file.modified.tv_sec, file.modified.tv_nsec, file.number);
  });
}

void extend_series(const Report& report, const std::vector<ExportedFile>& files, const fs::path& stem, size_t keep) {
  std::vector<ExportedFile> series;
  int64_t last = 0;
  for (const ExportedFile& file : files) {
    if (!file.number || file.stem != stem.filename()) continue;
    series.push_back(file);
    last = std::max(last, *file.number);
  }
  const Table stacks = make_table(report, {.by = GroupBy::stack, .sort = SortKey::live});
  replace_file(fmt::format("{}.{:08}{}", stem.string(), wrapping_sum(last, 1), kProfileEnding),
               [&](Output& out) { write_pprof(report, stacks, out); });
  keep_newest(std::move(series), keep - 1, &ExportedFile::number);
}

}  // namespace

void update_export_folder(const Report& report) {
  const Process& process = report.profile.processes[0];
  const Settings& settings = process.settings;
  const fs::path folder = fs::path(process.start_folder) / settings.export_folder.data();
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) throw system_failure("cannot make the export folder " + folder.string(), error.value());

  const std::string stem = stem_of(process);
  const time_t now = time(nullptr);
  const auto interval_seconds =
      static_cast<time_t>(process.ending == Ending::running ? settings.interval_ms / 1000 : 0);
  replace_file(folder / (stem + std::string(kMetricsEnding)), [&](Output& out) {
    (out << kExpiryComment).number(now + std::max(kLeastLifeSeconds, kIntervalsOfLife * interval_seconds)) << '\n';
    write_prometheus(report, {.sort = settings.sort, .threshold_bytes = settings.threshold_bytes, .top = settings.top},
                     out);
  });
  std::vector<ExportedFile> files = exported_files(folder);
  if (settings.export_keep != 0) extend_series(report, files, folder / stem, settings.export_keep);
  clear_up_after_others(files, stem, std::max(settings.export_keep, Settings{}.export_keep), now);
}

}  // namespace heapmon

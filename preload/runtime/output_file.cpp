#include "preload/runtime/output_file.h"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "core/base/hash.h"
#include "core/format/companion_files.h"
#include "core/format/output_path.h"
#include "core/os/environment.h"
#include "core/os/system.h"
#include "preload/runtime/launch.h"

namespace heapmon {
namespace {

// The file shows where the program's code is loaded.
constexpr int kOwnerOnly = 0600;
constexpr std::string_view kSuffix = ".heapmon";

int create_new(const PathText& path) {
  const long file = system_call(SYS_openat, AT_FDCWD, path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, kOwnerOnly);
  // Whatever the program's umask.
  if (file >= 0) system_call(SYS_fchmod, file, kOwnerOnly);
  return static_cast<int>(file);
}

int rename_to_new(const PathText& from, const PathText& to) {
  const long result = system_call(SYS_renameat2, AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE);
  if (result != -EINVAL && result != -ENOSYS) return static_cast<int>(result);
  // NFS has no such flag, so the name is claimed first.
  const int claim = create_new(to);
  if (claim < 0) return claim;
  system_call(SYS_close, claim);
  return static_cast<int>(system_call(SYS_renameat, AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str()));
}

// Makes the missing folders on the way to a prefix.
int prepare_folders(std::string_view prefix, PathText& folder) {
  const auto user = static_cast<uid_t>(system_call(SYS_geteuid));
  struct stat parent {};
  system_call(SYS_newfstatat, AT_FDCWD, "/", &parent, 0);
  for (size_t end = 0; (end = prefix.find('/', end + 1)) != std::string_view::npos;) {
    folder.cut_to(0) << std::string_view(prefix.data(), end);
    struct stat status {};
    long result = system_call(SYS_newfstatat, AT_FDCWD, folder.c_str(), &status, AT_SYMLINK_NOFOLLOW);
    if (result == -ENOENT) {
      result = system_call(SYS_mkdirat, AT_FDCWD, folder.c_str(), 0777);
      if (result != 0 && result != -EEXIST) return static_cast<int>(result);
      result = system_call(SYS_newfstatat, AT_FDCWD, folder.c_str(), &status, AT_SYMLINK_NOFOLLOW);
    }
    if (result != 0) return static_cast<int>(result);
    if (S_ISLNK(status.st_mode)) {
      // A link of the folder's own owner is part of the layout, unless anyone may write there.
      const bool is_owners = status.st_uid == parent.st_uid && (parent.st_mode & S_IWOTH) == 0;
      if (status.st_uid != user && status.st_uid != 0 && !is_owners) return -ELOOP;
      system_call(SYS_newfstatat, AT_FDCWD, folder.c_str(), &status, 0);
    }
    parent = status;
  }
  return 0;
}

// Without following a link, or waiting for a pipe's writer.
bool begins_with(const PathText& path, std::string_view bytes) {
  struct stat status {};
  system_call(SYS_newfstatat, AT_FDCWD, path.c_str(), &status, AT_SYMLINK_NOFOLLOW);
  if (!S_ISREG(status.st_mode)) return false;
  std::array<char, 64> head{};
  const long file = system_call(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return false;
  const long size = system_call(SYS_read, file, head.data(), head.size());
  system_call(SYS_close, file);
  return size >= std::ssize(bytes) && std::string_view(head.data(), bytes.size()) == bytes;
}

const PathText& companion_of(const PathText& profile, std::string_view infix, const format::Companion& file) {
  static PathText path;
  format::name_companion(path, {profile.c_str(), profile.size() - kSuffix.size()}, infix, file);
  return path;
}

// `take()` tries the name that is in `path`.
template <class Take>
int take_free_name(PathText& path, Take take) {
  const auto pid = own_pid();
  int result = take();
  size_t stem = path.size() - kSuffix.size();
  uint64_t copy = 2;
  // Thousands of children with one prefix should not each try every number.
  if (result == -EEXIST && pid != launch.first_pid &&
      std::string_view(launch.settings.output.data()).find("%p") == std::string_view::npos) {
    stem = (path.cut_to(stem) << "." << pid).size();
    copy = 1;
  }
  for (; result == -EEXIST; ++copy) {
    path.cut_to(stem);
    if (copy > 1) path << "." << copy;
    path << kSuffix;
    result = take();
  }
  return result;
}

// access() would tell root that it may write in /proc, and anyone in a folder that was removed.
bool may_write_in(const PathText& folder) {
  static PathText inside;
  static PathText draft;
  const OpenFile trial(create_beside(inside.cut_to(0) << folder.view() << "/", draft));
  if (trial.is_open()) system_call(SYS_unlinkat, AT_FDCWD, draft.c_str(), 0);
  return trial.is_open();
}

int choose_path_from(std::string_view start_folder, PathText& path) {
  static std::array<char, 4000> prefix;
  static utsname system;
  system_call(SYS_uname, &system);
  const auto pid = own_pid();
  const std::string_view pattern = launch.settings.output.data();
  const bool has_own_environment = environ != nullptr && getauxval(AT_SECURE) == 0;
  const OutputFacts facts{start_folder, launch.program.view(), system.nodename, static_cast<int>(pid),
                          has_own_environment ? environ : launch.first_environment};
  if (!expand_output(pattern, facts, prefix)) {
    path.cut_to(0) << pattern;
    return -ENAMETOOLONG;
  }
  if (is_among_devices(prefix.data())) {
    path.cut_to(0) << prefix.data();
    return -ENODEV;
  }
  return make_folders_for(path.cut_to(0) << prefix.data() << kSuffix);
}

}  // namespace

int choose_profile_path(PathText& path) { return choose_path_from(launch.start_folder.view(), path); }

SpareFolder choose_spare_path(PathText& path) {
  const std::string_view pattern = launch.settings.output.data();
  if (pattern.starts_with('/') || pattern.starts_with("~/") || pattern.find("../") != std::string_view::npos ||
      getauxval(AT_SECURE) != 0 || may_write_in(launch.start_folder)) {
    return SpareFolder::none;
  }
  static PathText folder;
  const auto user = static_cast<uid_t>(system_call(SYS_geteuid));
  for (const char* temporary : temporary_folders(first_variable("TMPDIR"))) {
    if (*temporary != '/') continue;
    name_spare_folder(folder, temporary, launch.session) << user;
    const bool is_made = system_call(SYS_mkdirat, AT_FDCWD, folder.c_str(), S_IRWXU) == 0;
    struct stat status {};
    system_call(SYS_newfstatat, AT_FDCWD, folder.c_str(), &status, AT_SYMLINK_NOFOLLOW);
    const bool is_private =
        S_ISDIR(status.st_mode) && status.st_uid == user && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
    if (is_private && choose_path_from(folder.view(), path) == 0)
      return is_made ? SpareFolder::made : SpareFolder::found;
  }
  return SpareFolder::none;
}

int make_folders_for(const PathText& path) {
  static PathText folder;
  return prepare_folders(path.view(), folder);
}

int create_beside(const PathText& path, PathText& draft) {
  (draft.cut_to(0) << path.view()).cut_to(path.size() - base_name(path.view()).size()) << ".heapmon-draft-";
  draft.add_number(mix(precise_ns(), own_pid()), 16, 16);
  return create_new(draft);
}

int publish(const PathText& draft, PathText& path) {
  return take_free_name(path, [&] { return rename_to_new(draft, path); });
}

int create_in_place(PathText& path) {
  return take_free_name(path, [&] { return create_new(path); });
}

void remove_reports(const PathText& path) {
  for (const format::Companion* file : {&format::kSitesFile, &format::kStacksFile}) {
    for (const std::string_view infix : format::kCompanionInfixes) {
      const PathText& report = companion_of(path, infix, *file);
      if (begins_with(report, file->first_bytes)) system_call(SYS_unlinkat, AT_FDCWD, report.c_str(), 0);
    }
  }
}

int replace_finished_profile(const PathText& draft, const PathText& path) {
  const format::Companion& state = format::kIntervalStateFile;
  if (!begins_with(path, state.first_bytes)) return rename_to_new(draft, path);
  for (const std::string_view infix : format::kCompanionInfixes) {
    if (launch.settings.interval_ms == 0 || rename_to_new(path, companion_of(path, infix, state)) == 0) break;
  }
  return static_cast<int>(system_call(SYS_renameat, AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str()));
}

}  // namespace heapmon

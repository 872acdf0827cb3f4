#include "preload/runtime/next_image.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "core/format/output_path.h"
#include "core/format/spelling.h"
#include "core/host/program_file.h"
#include "core/host/spawn_actions.h"
#include "core/os/sandbox.h"
#include "core/os/shield.h"
#include "core/os/system.h"
#include "preload/runtime/descendants.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/watcher.h"

namespace heapmon {
namespace {

using format::Obstacle;
using spelling::head;

// Otherwise the program is linked with the library, and nobody expects other programs to load it.
bool was_preloaded;

bool is_missing(long result) {
  return result == -ENOENT || result == -ENOTDIR || result == -EACCES || result == -EFAULT;
}

// An exec answers a bad pointer with EFAULT.
bool is_readable_text(const char* text) { return is_readable(reinterpret_cast<uintptr_t>(text) / 8 * 8); }

bool is_executable(int folder, const char* path) {
  struct stat status {};
  const long result = system_call(SYS_newfstatat, folder, path, &status, 0);
  if (result == 0 ? !S_ISREG(status.st_mode) : is_missing(result)) return false;
  return !is_missing(check_access(folder, path, X_OK));
}

// Gives a path by which any thread can open the program.
bool locate(const NextImage& image, PathText& path) {
  const std::string_view name = image.path;
  const auto start_for = [&](std::string_view rest) -> PathText& {
    path.cut_to(0);
    if (rest.starts_with('/')) return path;
    if (image.actions != nullptr) folder_after(*image.actions, path);
    if (image.folder == AT_FDCWD) return path;
    return path << "/proc/self/fd/" << static_cast<uint64_t>(image.folder) << (rest.empty() ? "" : "/");
  };
  if (!image.searches_path || name.find('/') != std::string_view::npos) {
    return is_executable(AT_FDCWD, (start_for(name) << name).c_str());
  }
  const char* variable = getenv("PATH");
  for (std::string_view folders = variable != nullptr ? variable : "/bin:/usr/bin";;) {
    const std::string_view folder = head(folders, folders.find(':'));
    start_for(folder) << (folder.empty() ? "." : folder) << "/" << name;
    if (is_executable(AT_FDCWD, path.c_str())) return true;
    if (folder.size() == folders.size()) return false;
    folders.remove_prefix(folder.size() + 1);
  }
}

// The program that a shell's command starts with, if it does. Any other word may be a secret.
bool locate_first_word(std::string_view command, PathText& path) {
  spelling::consume(command, "exec ");
  PathText word{};
  word << head(command, command.find_first_of(" \t\n;&|<>"));
  return locate({.path = word.c_str(), .environment = nullptr, .searches_path = true}, path);
}

void name_program(const NextImage& image, PathText& path, format::UnprofiledChild& child) {
  copy_text(child.program, base_name(path.view()));
  if (image.command != nullptr && locate_first_word(image.command, path)) {
    copy_text(child.program, base_name(path.view()));
  } else if (path.view().starts_with("/proc/") || path.view().starts_with("/dev/fd/")) {
    std::array<char, sizeof path> target{};
    if (system_call(SYS_readlinkat, AT_FDCWD, path.c_str(), target.data(), target.size() - 1) > 0) {
      copy_text(child.program, base_name(target.data()));
    }
  }
}

// By the real user, which leaves out the capabilities that the exec will drop.
long check_next_access(const char* path, int way) { return system_call(SYS_faccessat, AT_FDCWD, path, way); }

bool can_load_library(std::string_view library) {
  // A relative path is made absolute for the child, and the loader expands $LIB itself.
  if (!library.starts_with('/') || library.find('$') != std::string_view::npos) return true;
  PathText path{};
  return !is_missing(check_next_access((path << library).c_str(), R_OK));
}

bool can_write_output(const Settings& settings, const NextImage& image, std::string_view program) {
  std::array<char, sizeof(PathText)> prefix{};
  const OutputFacts facts{launch.start_folder.view(), program, "", 0, image.environment};
  if (!expand_output(settings.output.data(), facts, prefix) || is_among_devices(prefix.data())) return true;
  // The library makes the folders that are missing.
  for (size_t end = 0; (end = std::string_view(prefix.data()).rfind('/')) != std::string_view::npos;) {
    prefix[end] = '\0';
    const long result = check_next_access(end == 0 ? "/" : prefix.data(), W_OK | X_OK);
    if (result != -ENOENT) return result != -EACCES && result != -EROFS;
  }
  return true;
}

Obstacle obstacle_around(const NextImage& image, const PathText& path, const Privileges& privileges) {
  const std::string_view library = preloaded_library_in(image.environment);
  if (library.empty()) return Obstacle::environment;
  if (!can_load_library(library)) return Obstacle::library_out_of_reach;
  // An image of the same user can reach this process's profile, and tells of its own failure.
  if (privileges.users[1] == getauxval(AT_EUID)) return Obstacle::none;
  Settings settings;
  read_settings(image.environment, settings, nullptr, nullptr);
  const bool is_wanted = settings.follow || own_pid() == launch.first_pid;
  if (!is_wanted || can_write_output(settings, image, base_name(path.view()))) return Obstacle::none;
  return would_watcher_create(settings) ? Obstacle::none : Obstacle::output_out_of_reach;
}

}  // namespace

void prepare_for_next_images() { was_preloaded = !preloaded_library_in(launch.first_environment).empty(); }

bool may_exist(const NextImage& image) {
  if (!image.searches_path) {
    const bool is_descriptor = image.folder != AT_FDCWD && is_readable_text(image.path) && *image.path == '\0';
    return is_descriptor ? image.folder >= 0 : is_executable(image.folder, image.path);
  }
  return shielded([&] {
    PathText path{};
    return locate(image, path);
  });
}

Forecast foresee(const NextImage& image) {
  Forecast forecast;
  PathText path{};
  if (!was_preloaded || !is_readable_text(image.path) || !locate(image, path)) return forecast;
  const std::optional<Privileges> known = KnownFilters::privileges();
  Privileges privileges = known ? *known : own_privileges();
  if (image.resets_ids) {
    privileges.users[1] = privileges.users[0];
    privileges.groups[1] = privileges.groups[0];
  }
  ProgramFile program;
  examine_program(path.c_str(), privileges, program);
  forecast.survives_preload = program.survives_preload();
  format::UnprofiledChild& child = forecast.child;
  child.obstacle = program.obstacle != Obstacle::none ? program.obstacle : obstacle_around(image, path, privileges);
  child.count = 1;
  if (child.obstacle != Obstacle::none) name_program(image, path, child);
  return forecast;
}

}  // namespace heapmon

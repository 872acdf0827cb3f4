#include "preload/runtime/startup.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>

#include "core/format/output_path.h"
#include "core/host/libc.h"
#include "core/os/own_descriptors.h"
#include "core/os/sandbox.h"
#include "preload/bind/install.h"
#include "preload/bind/program_habits.h"
#include "preload/bind/real.h"
#include "preload/bind/redirect.h"
#include "preload/runtime/command.h"
#include "preload/runtime/early_events.h"
#include "preload/runtime/ending.h"
#include "preload/runtime/fork.h"
#include "preload/runtime/launch.h"
#include "preload/runtime/messages.h"
#include "preload/runtime/output_file.h"
#include "preload/runtime/profile_recovery.h"
#include "preload/runtime/recording.h"
#include "preload/runtime/session.h"
#include "preload/runtime/unprofiled.h"

namespace heapmon {
namespace {

bool is_prepared;
// Of the image: a forked child finds another pid here.
uint32_t prepared_pid;

// What only a recording needs, and a process that begins with a log may never do.
void prepare_for_recordings() {
  static bool is_done;
  if (exchange(is_done, true)) return;
  launch.ticks = Ticks::find();
  find_command();
  real.gaps |= hook_glibcs_entries();
}

bool prepare_session() {
  session = static_cast<Session*>(map_wiped_on_fork(sizeof(Session)));
  if (session == nullptr) return false;
  session->pid = prepared_pid = own_pid();
  __register_atfork(before_fork, in_forking_parent, in_forked_child, &__dso_handle);
  prepare_endings();
  return true;
}

int start_at_configured_path(PathText& path) {
  // The output folder is outside the jail, and its path must not be made anew inside.
  const bool is_jailed = has_changed_root();
  if (is_jailed && start_in_watchers_file(path, recover_from_file_failure) == 0) return 0;
  int error = choose_profile_path(path);
  if (error == 0) error = start_in_new_file(path, recover_from_file_failure);
  if (error != -EACCES && error != -EPERM && error != -EROFS && error != -ENOENT) return error;
  if (!is_jailed && start_in_watchers_file(path, recover_from_file_failure) == 0) return 0;
  static PathText spare;
  const SpareFolder folder = choose_spare_path(spare);
  if (folder == SpareFolder::none || start_in_new_file(spare, recover_from_file_failure) != 0) return error;
  if (folder == SpareFolder::made) {
    say(LogLevel::warn, {"cannot write in ", launch.start_folder.view(), ": ", describe_error(error),
                         "; the profile and reports go to ", parent_folder(spare.view()), " (or set HEAPMON_OUTPUT)"});
  }
  // The rest of the run has its files elsewhere. For a new image, the one that started it has said so.
  if (system_call(SYS_geteuid) != static_cast<long>(getauxval(AT_EUID))) note_missing_file(true);
  path = spare;
  return 0;
}

// The first export may be hours away.
void check_export_folder() {
  const std::string_view setting = launch.settings.export_folder.data();
  if (setting.empty()) return;
  static PathText folder;
  folder.cut_to(0);
  if (!setting.starts_with('/')) folder << launch.start_folder.view() << "/";
  folder << setting << "/";
  if (!may_call(SYS_mkdirat) || !may_call(SYS_faccessat2)) return;
  long error = make_folders_for(folder);
  if (error == 0) error = check_access(AT_FDCWD, folder.c_str(), W_OK | X_OK);
  // The command judges links for itself, and some containers refuse the question with EPERM.
  if (error == 0 || error == -ELOOP || error == -EPERM) return;
  say(LogLevel::error, {"cannot export to ", folder.cut_to(folder.size() - 1).view(), ": ", describe_error(error)});
}

bool start_own_recording() {
  if (session->pid == 0) {
    session->pid = own_pid();
    launch.start_monotonic_ns = precise_ns();
  }
  session->is_first = session->pid == launch.first_pid;
  if (!launch.is_enabled || launch.is_sandboxed || (!session->is_first && !launch.settings.follow)) return false;
  probe_filter(launch.settings.leaks ? Need::optional : Need::reporting);
  close_early_log();
  prepare_for_recordings();
  // A child may be in a time namespace, where the kernel's page is another.
  if (session->pid != prepared_pid) launch.ticks = launch.ticks.checked();

  static PathText path;
  session->file_error = start_at_configured_path(path);
  if (session->file_error == -EMFILE)
    with_own_descriptors([] { session->file_error = start_at_configured_path(path); });
  if (session->file_error == 0) {
    say(LogLevel::debug, {"recording into ", path.view(), ", on ", real.allocator_name});
    if (session->is_first) check_export_folder();
    return true;
  }
  if (session->is_first) complain_of_no_file(path.view());
  note_missing_file(true);
  // The C API still works.
  return start_recording(-1, path.view(), recover_from_file_failure) == 0;
}

}  // namespace

void prepare_library(char** arguments, char** environment) {
  if (exchange(is_prepared, true)) return;
  found_real();
  match_exports_to_libc();
  if (real.is_second_copy) return;
  probe_filter(Need::reporting);
  read_launch(arguments, environment);
  hide_unused_operators();
  if (!libc.is_usable) {
    // The program that started it may read its standard error, and an ancestor's report will name it.
    if (launch.first_pid != 0) {
      say(LogLevel::error,
          {launch.program.view(), " is not profiled: ",
           libc.version == 0 ? "it does not run on glibc" : "heapmon does not know its dynamic loader"});
    }
    return note_own_obstacle(format::Obstacle::other_libc);
  }
  if (real.has_sanitizer) {
    say(LogLevel::error, {launch.program.view(), " is not profiled: a sanitizer owns its allocator; build it without"});
    note_own_obstacle(format::Obstacle::sanitizer);
    return;
  }
  if (!prepare_session()) return say(LogLevel::error, {launch.program.view(), " is not profiled: there is no memory"});
  prepare_for_next_images();
  if (!launch.is_enabled) return;
  const bool begins_with_log = prepare_early_events();
  if (begins_with_log && !program_habits().looks_up_symbols) postpone_glibcs_entries();
  if (!install_hooks()) real.gaps |= format::kGapAllocatorFirst;
  if (!begins_with_log) prepare_for_recordings();
}

bool prepare_for_attach(const char* const* arguments) {
  if (exchange(is_prepared, true)) return session != nullptr;
  found_real();
  trust_inherited_filter();
  set_log_level(LogLevel::off);
  describe_program(arguments);
  launch.ticks = Ticks::find();
  return prepare_session();
}

bool ensure_recording() {
  prepare_library();
  if (session == nullptr) return false;
  auto state = static_cast<uint32_t>(session->state());
  if (state == static_cast<uint32_t>(Session::State::unstarted) &&
      compare_exchange(session->state_word, state, static_cast<uint32_t>(Session::State::starting))) {
    const int saved_errno = errno;
    if (!start_own_recording()) session->set_state(Session::State::off);
    errno = saved_errno;
  }
  while (session->state() == Session::State::starting) {
    wait_while(session->state_word, static_cast<uint32_t>(Session::State::starting));
  }
  return session->state() == Session::State::recording;
}

}  // namespace heapmon

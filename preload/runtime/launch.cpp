#include "preload/runtime/launch.h"

#include <sys/auxv.h>
#include <sys/random.h>

#include <tuple>
#include <utility>

#include "core/base/hash.h"
#include "core/host/loaded_object.h"
#include "core/os/system.h"
#include "preload/bind/real.h"
#include "preload/runtime/arguments.h"
#include "preload/runtime/command_environment.h"
#include "preload/runtime/messages.h"

namespace heapmon {

constinit Launch launch{};

namespace {

constexpr std::string_view kPreloadPrefix = "LD_PRELOAD=";
constexpr std::array<const char*, 1> kNoEnvironment{};

const char* find_entry(const char* const* environment, std::string_view name) {
  for (; *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (entry.size() > name.size() && entry.starts_with(name) && entry[name.size()] == '=') return *environment;
  }
  return nullptr;
}

void read_working_folder(PathText& folder) {
  static std::array<char, 4096> letters;
  // A folder that was removed has no name, and nothing can be made in it.
  const bool is_named = system_call(SYS_getcwd, letters.data(), letters.size()) > 0 && letters[0] == '/';
  folder.cut_to(0) << (is_named ? letters.data() : "/proc/self/cwd");
}

std::pair<uint64_t, uint64_t> root_identity() {
  struct stat root {};
  system_call(SYS_newfstatat, AT_FDCWD, "/", &root, 0);
  return {root.st_dev, root.st_ino};
}

// The session's high half is the first process's pid, so that it knows itself again after an exec.
void join_session(const char* entry) {
  const auto pid = own_pid();
  std::string_view value = entry != nullptr ? entry + kSessionVariable.size() + 1 : "";
  launch.session = take_number(value, 16);
  if (value.starts_with('/')) {
    launch.start_folder.cut_to(0) << value;
  } else {
    const auto drawn = static_cast<uint32_t>(mix(clock_ns(CLOCK_REALTIME), pid));
    launch.session = uint64_t{pid} << 32 | drawn | 1U << 31;
  }
  if (launch.session >> 32 == pid || is_started_by_run(launch.session, pid)) launch.first_pid = pid;
  (launch.session_entry << kSessionVariable << "=").add_number(launch.session, 16, 16)
      << ":" << launch.start_folder.view();
}

// A child that starts in another folder would not find the library.
void prepare_absolute_preload(const char* entry) {
  const std::string_view name = real.own_module->l_name;
  if (entry == nullptr || name.starts_with('/') ||
      launch.library_path.view().find_first_of(": ") != std::string_view::npos)
    return;
  std::string_view rest = entry + kPreloadPrefix.size();
  launch.absolute_preload_entry << kPreloadPrefix;
  while (!rest.empty()) {
    const std::string_view item(rest.data(), std::min(rest.find_first_of(": "), rest.size()));
    const bool is_ours = item == name || item == base_name(name);
    launch.absolute_preload_entry << (is_ours ? launch.library_path.view() : item);
    if (is_ours) launch.relative_preload_entry.cut_to(0) << entry;
    if (item.size() < rest.size()) launch.absolute_preload_entry << ":";
    rest.remove_prefix(std::min(item.size() + 1, rest.size()));
  }
}

// Of the kinds that __cxa_finalize does not run.
bool may_libraries_have_handlers() {
  for (const link_map* map = LoadedObject::first()->l_next; map != nullptr; map = map->l_next) {
    const LoadedObject module(map);
    for (const ElfW(Sym) & symbol : module.undefined_symbols()) {
      const std::string_view name = module.name_of(symbol);
      if (symbol.st_shndx == SHN_UNDEF && (name == "on_exit" || name == "__cxa_at_quick_exit") && !is_heapmon(map))
        return true;
    }
  }
  return false;
}

}  // namespace

void describe_program(const char* const* arguments) {
  prepare_clock(find_definition(LoadedObject::first(), kVdsoClockSymbol));
  launch.start_monotonic_ns = precise_ns();
  const auto* executed = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const bool is_named = executed != nullptr && !std::string_view(executed).starts_with("/proc/") &&
                        !std::string_view(executed).starts_with("/dev/fd/");
  launch.program.cut_to(0) << base_name(is_named ? executed : *arguments != nullptr ? *arguments : "program");
  remember_arguments(arguments);
  read_working_folder(launch.start_folder);
  std::tie(launch.root_device, launch.root_inode) = root_identity();
  const std::string_view name = real.own_module->l_name;
  launch.library_path.cut_to(0);
  if (!name.starts_with('/')) launch.library_path << launch.start_folder.view() << "/";
  launch.library_path << name;
}

bool has_changed_root() { return root_identity() != std::pair(launch.root_device, launch.root_inode); }

void read_launch(char** arguments, char** environment) {
  launch.is_before_libc = arguments != nullptr && environ == nullptr;
  launch.has_last_handler = launch.is_before_libc || !may_libraries_have_handlers();
  if (arguments == nullptr) {
    arguments = first_arguments;
    environment = first_variables();
  }
  // Whoever starts a privileged program must not choose what it writes.
  const char* const* trusted = getauxval(AT_SECURE) != 0 ? kNoEnvironment.data() : environment;
  launch.first_environment = trusted;
  remember_standard_error();
  describe_program(arguments);
  copy_command_environment(trusted, launch.start_folder.view());
  const char* session_entry = find_entry(trusted, kSessionVariable);
  join_session(session_entry);
  prepare_absolute_preload(find_entry(trusted, "LD_PRELOAD"));

  const bool is_clean = read_settings(trusted, launch.settings, nullptr, nullptr);
  set_log_level(launch.settings.log);
  // Read again now that the log level is known. A whole tree of processes complains once.
  if (!is_clean && session_entry == nullptr) {
    read_settings(
        trusted, launch.settings, [](void*, std::string_view line) { say(LogLevel::error, {line}); }, nullptr);
  }
  launch.is_enabled = launch.first_pid != 0 || launch.settings.follow;
}

}  // namespace heapmon

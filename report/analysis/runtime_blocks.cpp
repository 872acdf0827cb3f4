#include "report/analysis/runtime_blocks.h"

#include <algorithm>
#include <array>
#include <string_view>
#include "core/host/allocators.h"
#include "core/host/libc_files.h"

namespace heapmon {
namespace {

// How the names begin, less leading underscores. Each is exported or lies under one that is, so no debug files are
// needed.
constexpr auto kCKeepers = std::to_array<std::string_view>({"IO_file_doallocate",
                                                            "IO_wfile_doallocate",
                                                            "IO_doallocbuf",
                                                            "IO_wdoallocbuf",
                                                            "setlocale",
                                                            "tzset",
                                                            "localtime",
                                                            "gmtime",
                                                            "mktime",
                                                            "ctime",
                                                            "cxa_atexit",
                                                            "cxa_thread_atexit",
                                                            "cxa_at_quick_exit",
                                                            "on_exit",
                                                            "register_atfork",
                                                            "pthread_setspecific",
                                                            "pthread_create",
                                                            "setenv",
                                                            "putenv",
                                                            "nss_",
                                                            "getpwnam",
                                                            "getpwuid",
                                                            "getgrnam",
                                                            "getgrgid",
                                                            "gethostby",
                                                            "dlerror",
                                                            "strerror",
                                                            "strsignal",
                                                            "bindtextdomain",
                                                            "textdomain",
                                                            "dcgettext",
                                                            "dcigettext",
                                                            "gconv_load_conf",
                                                            "resolv_conf_",
                                                            "dlopen",
                                                            "dlmopen"});
constexpr auto kCppKeepers = std::to_array<std::string_view>(
    {"std::ios_base::sync_with_stdio", "std::ios_base::Init", "GLOBAL__sub_I_eh_alloc"});

bool is_among(std::span<const std::string_view> beginnings, std::string_view function) {
  if (function.starts_with("__GI_")) function.remove_prefix(5);
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  return std::ranges::any_of(beginnings, [&](std::string_view start) { return function.starts_with(start); });
}

bool is_cpp_runtime(std::string_view module) {
  return module.starts_with("libstdc++.so") || module.starts_with("libc++.so") || module.starts_with("libc++abi.so");
}

}  // namespace

Keeper keeper_of(const Profile& profile, NodeId stack) {
  bool is_under_cpp = false;
  for (NodeId node = stack; node != 0; node = profile.nodes[node].parent) {
    const Address& address = profile.addresses[profile.nodes[node].address];
    const std::string_view module = profile.strings[profile.modules[address.module].name];
    // The leak scan does not look at an allocator's data, which is what holds such a block.
    const KnownAllocator* allocator = node == stack ? allocator_in_file(module) : nullptr;
    if (allocator != nullptr && allocator->allocates_for_itself) return Keeper::c_runtime;
    if (is_loader_file(module)) {
      // Its own tables and thread-local storage; or the emergency pool, made by the C++ runtime's constructor.
      if (node == stack) return Keeper::c_runtime;
      if (is_under_cpp) return Keeper::cpp_runtime;
      continue;
    }
    for (const Frame& frame : profile.frames_of(address)) {
      const std::string_view function = profile.strings[frame.function];
      const bool may_be_cpp_runtime = is_cpp_runtime(module) || function.starts_with("_GLOBAL_");
      if (may_be_cpp_runtime && is_among(kCppKeepers, function)) return Keeper::cpp_runtime;
      if (is_libc_file(module) && is_among(kCKeepers, function)) return Keeper::c_runtime;
    }
    is_under_cpp = node == stack && is_cpp_runtime(module);
    if (!is_libc_file(module) && !is_cpp_runtime(module)) break;
  }
  return Keeper::program;
}

std::vector<Keeper> find_keepers(const Profile& profile) {
  std::vector<Keeper> keepers;
  keepers.reserve(profile.rows.size());
  for (const Row& row : profile.rows) {
    const bool is_live = row.kind == Kind::heap && row.figures.live_allocations > 0;
    keepers.push_back(is_live ? keeper_of(profile, row.node) : Keeper::program);
  }
  return keepers;
}

}  // namespace heapmon

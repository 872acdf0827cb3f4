#include "report/symbols/debuginfod.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>

#include "report/support/log.h"
#include "report/support/other_program.h"

namespace heapmon::symbols {
namespace {

// The signatures of <elfutils/debuginfod.h>, which the build does not need.
using Begin = void* (*)();
using Find = int (*)(void* client, const char* build_id, int length, char** path);

struct Client {
  void* handle = nullptr;
  Find find_binary = nullptr;
  Find find_debug_file = nullptr;
  bool uses_program = false;  // The static command can load no library, and runs debuginfod-find.
};

Client load_client() {
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (servers == nullptr || *servers == '\0') {
    log::warn("debuginfod was asked for, but DEBUGINFOD_URLS names no server");
    return {};
  }
  void* library = dlopen("libdebuginfod.so.1", RTLD_NOW);
  if (library == nullptr) {
    if (output_of({"debuginfod-find", "--version"})) return {.uses_program = true};
    log::warn("debuginfod was asked for, but its client is not installed (on Debian, the package debuginfod)");
    return {};
  }
  return {reinterpret_cast<Begin>(dlsym(library, "debuginfod_begin"))(),
          reinterpret_cast<Find>(dlsym(library, "debuginfod_find_executable")),
          reinterpret_cast<Find>(dlsym(library, "debuginfod_find_debuginfo"))};
}

}  // namespace

std::string ask_debuginfod(Download what, const std::string& build_id) {
  static const Client kClient = load_client();
  static std::mutex one_at_a_time;
  if (kClient.uses_program) {
    const std::string line =
        output_of({"debuginfod-find", what == Download::binary ? "executable" : "debuginfo", build_id}).value_or("");
    return line.substr(0, line.find('\n'));
  }
  if (kClient.handle == nullptr) return {};

  const std::scoped_lock lock(one_at_a_time);
  const Find find = what == Download::binary ? kClient.find_binary : kClient.find_debug_file;
  char* path = nullptr;
  const int descriptor = find(kClient.handle, build_id.c_str(), 0, &path);  // Length 0: the id is hexadecimal.
  if (descriptor < 0) return {};
  close(descriptor);
  std::string result = path;
  std::free(path);
  return result;
}

}  // namespace heapmon::symbols

#include "preload/runtime/descendants.h"

#include <sys/mman.h>
#include <unistd.h>

#include <string_view>

#include "core/format/spelling.h"
#include "core/os/system.h"
#include "preload/runtime/launch.h"

namespace heapmon {
namespace {

constexpr std::string_view kPreloadStart = "LD_PRELOAD=";

std::string_view library_among(std::string_view items) {
  while (!items.empty()) {
    const std::string_view item = spelling::head(items, items.find_first_of(": "));
    if (is_library_name(base_name(item))) return item;
    items = spelling::after(items, item.size() + 1);
  }
  return {};
}

bool is_session_entry(std::string_view entry) {
  return entry.starts_with(kSessionVariable) && entry.data()[kSessionVariable.size()] == '=';
}

bool is_relative_preload(std::string_view entry) {
  return !entry.empty() && entry == launch.relative_preload_entry.view();
}

}  // namespace

bool is_library_name(std::string_view name) {
  return name == base_name(launch.library_path.view()) || name.starts_with("libheapmon");
}

std::string_view preloaded_library_in(const char* const* environment) {
  std::string_view items;
  // The loader takes the last.
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (std::string_view entry = *environment; spelling::consume(entry, kPreloadStart)) items = entry;
  }
  return library_among(items);
}

size_t room_for_descendant(char* const* environment) {
  if (launch.session_entry.size() == 0 || preloaded_library_in(environment).empty()) return 0;
  bool has_session = false;
  bool has_relative_preload = false;
  size_t count = 0;
  for (; environment[count] != nullptr; ++count) {
    const std::string_view entry = environment[count];
    has_session |= is_session_entry(entry);
    has_relative_preload |= is_relative_preload(entry);
  }
  return !has_session || has_relative_preload ? count + 2 : 0;
}

char** copy_for_descendant(char* const* environment, char** room) {
  char** next = room;
  bool has_session = false;
  for (; *environment != nullptr; ++environment) {
    has_session |= is_session_entry(*environment);
    *next++ =
        is_relative_preload(*environment) ? const_cast<char*>(launch.absolute_preload_entry.c_str()) : *environment;
  }
  if (!has_session) *next++ = const_cast<char*>(launch.session_entry.c_str());
  *next = nullptr;
  return room;
}

size_t room_without_library(char* const* environment) {
  size_t bytes = sizeof(char*);
  for (; *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    bytes += sizeof(char*) + (entry.starts_with(kPreloadStart) ? entry.size() + 1 : 0);
  }
  return bytes;
}

char** copy_without_library(char* const* environment, void* room) {
  auto** next = static_cast<char**>(room);
  size_t count = 0;
  while (environment[count] != nullptr) ++count;
  char* text = reinterpret_cast<char*>(next + count + 1);
  for (char* entry : std::span(environment, count)) {
    *next++ = entry;
    std::string_view items = entry;
    if (!spelling::consume(items, kPreloadStart)) continue;
    const std::string_view library = library_among(items);
    if (library.empty()) continue;
    next[-1] = text;
    const std::string_view before(entry, library.data());
    const std::string_view rest = spelling::after(entry, before.size() + library.size() + 1);
    text = std::ranges::copy(rest, std::ranges::copy(before, text).out).out;
    *text++ = '\0';
  }
  *next = nullptr;
  return static_cast<char**>(room);
}

void prepare_own_environment() {
  const size_t room = room_for_descendant(environ);
  if (room == 0) return;
  // Not setenv, which frees the old list under a thread that may be reading it.
  const long copy =
      system_call(SYS_mmap, nullptr, room * sizeof(char*), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (copy >= 0) store_release(environ, copy_for_descendant(environ, reinterpret_cast<char**>(copy)));
}

}  // namespace heapmon

#include "preload/runtime/arguments.h"

#include <array>
#include <string_view>

#include "core/base/atomic.h"
#include "core/format/secrets.h"
#include "core/format/spelling.h"

namespace heapmon {
namespace {

// Some more than a profile keeps, so that a secret at its end is seen whole.
constexpr size_t kMostBytes = sizeof format::Process::command + 256;
using Text = std::array<char, kMostBytes>;

// In `first_seen`, a byte that the program has wiped.
constexpr char kWiped = '\x01';

// The program's own bytes: the arguments follow each other, each with its NUL.
const char* live;
size_t size;
Text first_seen;
Text last_seen;
bool is_in_use;

bool has_changed() {
  for (size_t i = 0; i < size; ++i) {
    if (load_relaxed(live[i]) != load_relaxed(last_seen[i])) return true;
  }
  return false;
}

// strtok and its like end a word in place, which hides nothing.
bool is_wiped(char before, char now) {
  return before != now && (now != '\0' || std::string_view("=,:; ").find(before) == std::string_view::npos);
}

// The program's name is no secret, and servers overwrite it with a title.
void forget_wiped_bytes() {
  bool is_past_name = false;
  for (size_t i = 0; i < size; ++i) {
    store_relaxed(last_seen[i], load_relaxed(live[i]));
    if (first_seen[i] == '\0') {
      is_past_name = true;
    } else if (is_past_name && is_wiped(first_seen[i], last_seen[i])) {
      first_seen[i] = kWiped;
    }
  }
}

// A wipe with "x" leaves a password's own x's as they were, so all of the value goes, and only a flag's name stays.
size_t harmless_bytes(std::string_view before_wipe) {
  if (spelling::head(before_wipe, 1) != "-") return 0;
  if (spelling::head(before_wipe, 2) != "--") return std::min<size_t>(before_wipe.size(), 2);
  return before_wipe.find('=') + 1;
}

void write_command(format::Header& header) {
  static Text room;
  spelling::Writer shown(room);
  for (std::string_view rest(first_seen.data(), size); !rest.empty();) {
    const std::string_view argument = spelling::head(rest, rest.find('\0'));
    const size_t wipe = argument.find(kWiped);
    if (wipe == std::string_view::npos) {
      shown.put(argument);
    } else {
      shown.put(spelling::head(argument, harmless_bytes(spelling::head(argument, wipe))));
      shown.put(kMask);
    }
    shown.put('\0');
    rest = spelling::after(rest, argument.size() + 1);
  }
  mask_secrets(shown.text(), header.process.command);
}

}  // namespace

void remember_arguments(const char* const* arguments) {
  live = *arguments;
  for (; *arguments != nullptr && *arguments == live + size && size < kMostBytes; ++arguments) {
    size = std::min(size + std::string_view(*arguments).size() + 1, kMostBytes);
  }
  for (size_t i = 0; i < size; ++i) first_seen[i] = live[i];
}

void adopt_command(std::string_view command) {
  live = first_seen.data();
  size = std::min(command.size(), kMostBytes);
  for (size_t i = 0; i < size; ++i) first_seen[i] = command[i];
}

void describe_command(format::Header& header) {
  forget_wiped_bytes();
  write_command(header);
  // A fork may have caught another thread at it.
  store_release(is_in_use, false);
}

void honour_wiped_arguments(format::Header& header) {
  if (has_changed() && !exchange(is_in_use, true)) describe_command(header);
}

}  // namespace heapmon

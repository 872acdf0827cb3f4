#include "report/live/profile_of_pid.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <filesystem>
#include <fstream>
#include <vector>

#include "core/format/layout.h"
#include "report/store/mapped_layout.h"
#include "report/support/descriptor.h"
#include "report/support/error.h"
#include "report/support/log.h"
#include "report/support/proc.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

namespace fs = std::filesystem;

struct AddressSpace {
  std::string folder;  // In /proc.
  std::vector<Mapping> mappings;
};

std::string describe(int pid) {
  const std::string name = thread_name(pid);
  return "process " + std::to_string(pid) + (name.empty() ? "" : " (" + name + ")");
}

Error not_permitted(int pid, const std::string& what) {
  return Error{"no permission to read " + what + " of " + describe(pid) +
               ": it belongs to another user, or has changed its user; try again as that user or with sudo"};
}

// Tries each thread, because the first has no mappings once it has called pthread_exit.
AddressSpace read_address_space(int pid) {
  std::error_code gone;
  const fs::directory_iterator threads(proc_folder(pid) + "/task", gone);
  if (gone == std::errc::permission_denied) throw not_permitted(pid, "the memory map");
  if (gone) throw Error("no such process: " + std::to_string(pid));
  for (const fs::directory_entry& thread : threads) {
    const int id = std::stoi(thread.path().filename());
    std::vector<Mapping> mappings = read_maps(id);
    if (!mappings.empty()) return {proc_folder(id), std::move(mappings)};
    if (errno == EACCES || errno == EPERM) throw not_permitted(pid, "the memory map");
  }
  throw Error(describe(pid) + " has ended, or is part of the kernel");
}

enum class Verdict : uint8_t { recording, other, unreadable };

// A viewer maps profiles too, and a forked child may still have its parent's.
Verdict examine(const std::string& path, uint32_t pid, uint32_t own_pid) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (file.get() < 0) return Verdict::unreadable;
  format::Header header{};
  const bool is_whole = pread(file.get(), &header.magic, sizeof header.magic, 0) == sizeof header.magic;
  if (!is_whole || header.magic != format::kMappedMagic) return Verdict::other;
  try {
    const ProfileFile profile(file.get(), path);
    header = MappedLayout(profile).read_header();
  } catch (const Error&) {
    return Verdict::recording;  // Its reader will say what is wrong.
  }
  // `heapmon attach` records the pid that it was given.
  const bool is_its_own = header.process.pid == own_pid || header.process.pid == pid;
  const bool is_recording = is_its_own && header.process.ending == format::Ending::running;
  return is_recording ? Verdict::recording : Verdict::other;
}

// The plain path is right for a chroot, and the one under `root` for another mount namespace. A process with a pid of
// its own gets the latter too, for local_pid().
std::vector<std::string> ways_to_open(const AddressSpace& space, const Mapping& mapping, bool has_same_pid) {
  const std::string inside = space.folder + "/root" + mapping.path;
  const std::string by_address = space.folder + "/map_files/" + mapping.range().c_str();
  std::error_code ignored;
  if (has_same_pid && fs::equivalent(inside, mapping.path, ignored)) return {mapping.path, by_address};
  return {inside, mapping.path, by_address};
}

bool is_heapmon_run(int pid) {
  std::ifstream command(proc_folder(pid) + "/cmdline");
  std::string program;
  std::string verb;
  std::getline(command, program, '\0');
  std::getline(command, verb, '\0');
  return base_name(program) == "heapmon" && verb == "run";
}

}  // namespace

std::optional<std::string> find_profile_of_pid(int pid) {
  const AddressSpace space = read_address_space(pid);
  const uint32_t own_pid = status_of(pid).pid;  // In a container it knows itself by another number.
  std::optional<std::string> unreachable;
  for (const Mapping& mapping : space.mappings) {
    const bool is_header = mapping.is_shared && mapping.is_writable && mapping.offset == 0;
    if (!is_header || base_name(mapping.path).find(".heapmon") == std::string_view::npos) continue;
    bool was_read = false;
    for (const std::string& path : ways_to_open(space, mapping, own_pid == static_cast<uint32_t>(pid))) {
      const Verdict verdict = examine(path, pid, own_pid);
      if (verdict == Verdict::recording) return path;
      was_read = was_read || verdict == Verdict::other;
    }
    if (!was_read) unreachable = mapping.path;
  }
  if (!unreachable) return std::nullopt;
  if (!unreachable->ends_with(" (deleted)")) throw not_permitted(pid, "the profile " + *unreachable);
  throw Error("the profile of " + describe(pid) + " is " + *unreachable + "; only root can still read it");
}

int program_behind(int pid) {
  if (!is_heapmon_run(pid)) return pid;
  std::ifstream children(proc_folder(pid) + "/task/" + std::to_string(pid) + "/children");
  for (int child = 0; children >> child;) {
    try {
      if (find_profile_of_pid(child)) return child;
    } catch (const Error& failure) {
      log::debug(failure.what());
    }
  }
  return pid;
}

std::string profile_of_pid(int pid) {
  pid = program_behind(pid);
  if (std::optional<std::string> path = find_profile_of_pid(pid)) return *std::move(path);
  if (is_heapmon_run(pid)) {
    throw Error(describe(pid) + " is a 'heapmon run' whose program has no profile that you can read: " +
                "give the pid of the program or of one of its children");
  }
  for (const Mapping& mapping : read_address_space(pid).mappings) {
    if (base_name(mapping.path).starts_with("libheapmon.so")) {
      throw Error(describe(pid) + " has heapmon loaded but no profile: it has closed it, could not write it, " +
                  "or is a child that is not followed or has allocated next to nothing so far");
    }
  }
  throw Error(describe(pid) + " is not running under heapmon: start it with 'heapmon run', or use 'heapmon attach " +
              std::to_string(pid) + "'");
}

int parse_pid(const std::string& text) {
  const std::string_view digits = trimmed(text);
  int pid = 0;
  const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), pid);
  if (problem != std::errc{} || end != digits.end() || pid <= 0) {
    throw Error("'" + text + "' is not a process id: give a number, as pgrep or pidof prints it");
  }
  return pid;
}

}  // namespace heapmon

#include "core/host/program_file.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>

#include <cstring>

#include "core/format/spelling.h"
#include "core/host/libc_files.h"
#include "core/os/system.h"

extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace heapmon {
namespace {

using format::Obstacle;
using spelling::after;
using spelling::head;

constexpr int kMostInterpreters = 4;  // The kernel's limit on scripts that run scripts.

// As much of a file as the kernel reads to tell its kind.
using FirstBytes = std::array<char, 256>;

bool is_glibc_loader(std::string_view path) { return is_loader_file(base_name(path)); }

// glibc's loader names no loader either, but it can be run as a program and then obeys LD_PRELOAD.
bool is_glibc_loader(const OpenFile& file, std::string_view path) {
  FixedText<64> link{};
  link << "/proc/thread-self/fd/" << static_cast<uint64_t>(file.number());
  std::array<char, sizeof(PathText)> target;
  const long size = system_call(SYS_readlinkat, AT_FDCWD, link.c_str(), target.data(), target.size());
  return is_glibc_loader(size > 0 ? std::string_view(target.data(), static_cast<size_t>(size)) : path);
}

std::string_view interpreter_in(const FirstBytes& bytes) {
  constexpr std::string_view kEndings(" \t\n\0", 4);
  std::string_view line(bytes.data(), bytes.size());
  if (!spelling::consume(line, "#!")) return {};
  line = after(line, std::min(line.find_first_not_of(" \t"), line.size()));
  return head(line, line.find_first_of(kEndings));
}

// False if the file is no program.
template <class Header, class Segment>
bool read_loader(const OpenFile& file, const FirstBytes& bytes, ProgramFile& program) {
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.e_phentsize != sizeof(Segment)) return false;
  for (uint64_t index = 0; index < header.e_phnum; ++index) {
    Segment segment{};
    const uint64_t offset = header.e_phoff + index * sizeof segment;
    if (system_call(SYS_pread64, file.number(), &segment, sizeof segment, offset) != sizeof segment) return false;
    if (segment.p_type != PT_INTERP) continue;
    std::array<char, 256> name{};
    if (system_call(SYS_pread64, file.number(), name.data(), name.size() - 1, segment.p_offset) <= 0) return false;
    program.loader << name.data();
    break;
  }
  return header.e_phnum != 0;
}

Obstacle obstacle_in_binary(const OpenFile& file, const FirstBytes& bytes, ProgramFile& program) {
  if (std::string_view(bytes.data(), SELFMAG) != ELFMAG) return Obstacle::none;
  const bool is_program = bytes[EI_CLASS] == ELFCLASS32 ? read_loader<Elf32_Ehdr, Elf32_Phdr>(file, bytes, program)
                                                        : read_loader<Elf64_Ehdr, Elf64_Phdr>(file, bytes, program);
  if (!is_program) return Obstacle::none;
  if (bytes[EI_CLASS] == ELFCLASS32) return Obstacle::word_size;
  Elf64_Half machine = 0;
  std::memcpy(&machine, &bytes[offsetof(Elf64_Ehdr, e_machine)], sizeof machine);
  if (machine != __ehdr_start.e_machine) return Obstacle::processor;
  if (!program.survives_preload()) return Obstacle::other_libc;
  const bool has_loader = program.loader.size() != 0 || is_glibc_loader(file, program.binary.view());
  return has_loader ? Obstacle::none : Obstacle::static_link;
}

// The loader takes no path from LD_PRELOAD if the program gains privileges.
Obstacle obstacle_in_privileges(const Privileges& privileges, ProgramFile& program) {
  const char* path = program.binary.c_str();
  struct stat file {};
  if (system_call(SYS_newfstatat, AT_FDCWD, path, &file, 0) != 0) return Obstacle::none;
  const bool sets_user = (file.st_mode & S_ISUID) != 0;
  const bool sets_group = (file.st_mode & S_ISGID) != 0;
  const bool has_capabilities =
      privileges.users[0] != 0 && system_call(SYS_getxattr, path, "security.capability", nullptr, 0) > 0;
  if (has_capabilities) program.privilege = Obstacle::capabilities;
  if (sets_user || sets_group) program.privilege = sets_user ? Obstacle::set_uid : Obstacle::set_gid;

  struct statfs disk {};
  if (program.privilege != Obstacle::none) system_call(SYS_statfs, path, &disk);
  const bool is_honoured = (disk.f_flags & ST_NOSUID) == 0;
  const bool may_change_ids = is_honoured && privileges.no_new_privileges == 0;
  const uint32_t user = may_change_ids && sets_user ? file.st_uid : privileges.users[1];
  const uint32_t group = may_change_ids && sets_group ? file.st_gid : privileges.groups[1];
  if (user == privileges.users[0] && group == privileges.groups[0] && !(is_honoured && has_capabilities)) {
    return Obstacle::none;
  }
  return program.privilege != Obstacle::none ? program.privilege : Obstacle::effective_ids;
}

}  // namespace

bool ProgramFile::survives_preload() const {
  const bool is_foreign = obstacle == Obstacle::word_size || obstacle == Obstacle::processor;
  return loader.size() == 0 || (is_glibc_loader(loader.view()) && !is_foreign);
}

Privileges own_privileges() {
  if (const std::optional<ProcessStatus> status = read_process_status()) return status->privileges;
  Privileges privileges{};
  privileges.users.fill(static_cast<uint32_t>(system_call(SYS_geteuid)));
  privileges.groups.fill(static_cast<uint32_t>(getauxval(AT_GID)));
  return privileges;
}

void examine_program(const char* path, const Privileges& privileges, ProgramFile& program) {
  program = {};
  program.binary << path;
  for (int scripts = 0; scripts <= kMostInterpreters; ++scripts) {
    struct stat status {};
    // Opening a device may do something.
    if (system_call(SYS_newfstatat, AT_FDCWD, program.binary.c_str(), &status, 0) != 0 || !S_ISREG(status.st_mode)) {
      return;
    }
    const OpenFile file(program.binary.c_str(), O_RDONLY | O_NONBLOCK);
    FirstBytes bytes{};
    system_call(SYS_pread64, file.number(), bytes.data(), bytes.size(), 0);
    const std::string_view interpreter = interpreter_in(bytes);
    if (interpreter.empty()) {
      program.obstacle = obstacle_in_binary(file, bytes, program);
      break;
    }
    program.binary.cut_to(0) << interpreter;
  }
  if (program.obstacle == Obstacle::none) program.obstacle = obstacle_in_privileges(privileges, program);
}

}  // namespace heapmon

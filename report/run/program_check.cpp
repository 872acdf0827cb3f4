#include "report/run/program_check.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "report/support/error.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

constexpr int kMostInterpreters = 4;  // The kernel's limit on scripts that run scripts.
constexpr size_t kFirstLineBytes = 256;

struct ElfFacts {
  int word_class = 0;
  int machine = 0;
  std::string loader;
};

std::optional<ElfFacts> facts_of(Elf* elf) {
  GElf_Ehdr header;
  size_t segments = 0;
  if (gelf_getehdr(elf, &header) == nullptr || elf_getphdrnum(elf, &segments) != 0 || segments == 0) {
    return std::nullopt;
  }
  ElfFacts facts{gelf_getclass(elf), header.e_machine, {}};
  for (size_t i = 0; i < segments; ++i) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf, static_cast<int>(i), &segment) == nullptr) return std::nullopt;
    if (segment.p_type != PT_INTERP) continue;
    const Elf_Data* text =
        elf_getdata_rawchunk(elf, static_cast<int64_t>(segment.p_offset), segment.p_filesz, ELF_T_BYTE);
    if (text == nullptr || text->d_size == 0) return std::nullopt;
    facts.loader.assign(static_cast<const char*>(text->d_buf), text->d_size - 1);
  }
  return facts;
}

std::optional<ElfFacts> read_elf(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  elf_version(EV_CURRENT);
  Elf* elf = elf_begin(file, ELF_C_READ_MMAP, nullptr);
  std::optional<ElfFacts> facts = facts_of(elf);
  elf_end(elf);
  close(file);
  return facts;
}

std::string interpreter_of(const std::string& path) {
  std::array<char, kFirstLineBytes> line{};
  std::ifstream(path).get(line.data(), line.size());
  if (line[0] != '#' || line[1] != '!') return {};
  std::string interpreter;
  std::istringstream(&line[2]) >> interpreter;
  return interpreter;
}

bool is_glibc_loader(std::string_view path) {
  return base_name(path).starts_with("ld-linux") || base_name(path) == "ld.so";
}

// The loader takes no LD_PRELOAD path from a program that gains privileges.
ProgramCheck check_privileges(const std::string& path, const std::string& subject) {
  struct stat file {};
  struct statvfs disk {};
  if (stat(path.c_str(), &file) != 0 || statvfs(path.c_str(), &disk) != 0) return {};
  const bool sets_user = (file.st_mode & S_ISUID) != 0;
  const bool sets_group = (file.st_mode & S_ISGID) != 0;
  const bool gains_capabilities = getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0;
  if (!sets_user && !sets_group && !gains_capabilities) return {};

  const std::string_view kind = sets_user ? "is set-uid" : sets_group ? "is set-gid" : "has file capabilities";
  const bool changes_identity = ((sets_user && file.st_uid != getuid()) || (sets_group && file.st_gid != getgid())) &&
                                prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1;
  if ((disk.f_flag & ST_NOSUID) != 0 || !(changes_identity || gains_capabilities)) {
    return {fmt::format("{} {}, but gains no privileges in this run, so it can be profiled", subject, kind)};
  }
  return {fmt::format("{} {}, so the loader ignores LD_PRELOAD and it runs unprofiled; profile a plain copy of it, "
                      "as the user that it needs to be",
                      subject, kind),
          false};
}

ProgramCheck check_binary(const std::string& path, const std::string& subject) {
  const std::optional<ElfFacts> program = read_elf(path);
  const std::optional<ElfFacts> own = read_elf("/proc/self/exe");
  if (!program || !own) return check_privileges(path, subject);
  // A loader other than glibc's stops the program at a library that it cannot load.
  const bool survives = program->loader.empty() || is_glibc_loader(program->loader);
  const auto unseen = [&](std::string_view cause, std::string_view cure) {
    return ProgramCheck{fmt::format("{} {}, so it runs unprofiled; {}", subject, cause, cure), false, survives};
  };
  if (program->word_class == ELFCLASS32 && own->word_class == ELFCLASS64) {
    return unseen("is a 32-bit program and libheapmon.so is 64-bit", "build it with -m64 to profile it");
  }
  if (program->machine != own->machine) {
    return unseen("is built for another processor than libheapmon.so", "profile it on that processor");
  }
  if (!survives) {
    return unseen(fmt::format("is loaded by {} and libheapmon.so needs glibc", program->loader),
                  "build it against glibc to profile it");
  }
  std::error_code ignored;
  if (program->loader.empty() && !is_glibc_loader(std::filesystem::canonical(path, ignored).native())) {
    return unseen("is statically linked and takes no preloaded library", "link it without -static to profile it");
  }
  return check_privileges(path, subject);
}

bool is_runnable(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::string find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (is_runnable(name)) return name;
    if (access(name.c_str(), F_OK) != 0) throw system_failure("cannot run " + name);
    throw Error(fmt::format("cannot run {}: it is not an executable file", name));
  }
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(std::string(search_path != nullptr ? search_path : "/bin:/usr/bin") + ':');
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string candidate = (folder.empty() ? "." : folder) + '/' + name;
    if (is_runnable(candidate)) return candidate;
  }
  if (name.find('=') != std::string::npos) {
    throw Error(fmt::format("cannot run '{}': to set a variable, put it before 'heapmon run'", name));
  }
  throw Error(fmt::format("cannot run '{}': not found in PATH{}", name,
                          is_runnable("./" + name) ? fmt::format("; did you mean ./{}?", name) : ""));
}

ProgramCheck check_program(const std::string& path) {
  std::string binary = path;
  for (int i = 0; i < kMostInterpreters; ++i) {
    const std::string interpreter = interpreter_of(binary);
    if (!is_runnable(interpreter)) break;
    binary = interpreter;
  }
  return check_binary(binary, binary == path ? path : fmt::format("{}, the interpreter of {},", binary, path));
}

}  // namespace heapmon

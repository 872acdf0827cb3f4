#include "report/run/program_check.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "core/host/program_file.h"
#include "report/support/error.h"

namespace heapmon {
namespace {

using format::Obstacle;

std::string_view privilege_text(Obstacle privilege) {
  if (privilege == Obstacle::set_uid) return "is set-uid";
  return privilege == Obstacle::set_gid ? "is set-gid" : "has file capabilities";
}

// The rest of a sentence about the binary. Empty if there is nothing to say.
std::string explanation_of(const ProgramFile& program) {
  const auto unseen = [](std::string_view cause, std::string_view cure) {
    return fmt::format("{}, so it runs unprofiled; {}", cause, cure);
  };
  switch (program.obstacle) {
    case Obstacle::none:
      if (program.privilege == Obstacle::none) return {};
      return fmt::format("{}, but gains no privileges in this run, so it can be profiled",
                         privilege_text(program.privilege));
    case Obstacle::word_size:
      return unseen("is a 32-bit program and libheapmon.so is 64-bit", "build it with -m64 to profile it");
    case Obstacle::processor:
      return unseen("is built for another processor than libheapmon.so", "profile it on that processor");
    case Obstacle::other_libc:
      return unseen(fmt::format("is loaded by {} and libheapmon.so needs glibc", program.loader.view()),
                    "build it against glibc to profile it");
    case Obstacle::static_link:
      return unseen("is statically linked and takes no preloaded library", "link it without -static to profile it");
    case Obstacle::effective_ids:
      return unseen("is started with an effective user or group that is not the real one",
                    "make them the same, or the loader ignores LD_PRELOAD");
    default:
      return fmt::format(
          "{}, so the loader ignores LD_PRELOAD and it runs unprofiled; profile a plain copy of it, as the user that "
          "it "
          "needs to be",
          privilege_text(program.privilege));
  }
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
  ProgramFile program{};
  examine_program(path.c_str(), own_privileges(), program);
  std::string explanation = explanation_of(program);
  if (!explanation.empty()) {
    const std::string_view binary = program.binary.view();
    explanation = binary == path ? fmt::format("{} {}", path, explanation)
                                 : fmt::format("{}, the interpreter of {}, {}", binary, path, explanation);
  }
  return {explanation, program.obstacle == Obstacle::none, program.survives_preload(),
          program.obstacle == Obstacle::none ? std::string(program.loader.view()) : ""};
}

}  // namespace heapmon

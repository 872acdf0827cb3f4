#include "report/trace/target.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "report/support/text.h"
#include "report/trace/wait_for.h"

namespace heapmon::trace {
namespace {

constexpr Duration kExecTime{2000};

std::string file_text(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return std::move(text).str();
}

int number_in(const std::string& text) { return static_cast<int>(std::strtol(text.c_str(), nullptr, 10)); }

bool is_alive(int thread) { return status_of(thread).is_alive(); }

}  // namespace

std::optional<BlockedThread> where_blocked(int thread) {
  return read_blocked_thread(fmt::format("/proc/{}/syscall", thread).c_str());
}

Target::Target(int id) : pid_(static_cast<int>(status_of(id).listed_pid)) {
  if (pid_ == 0) throw Error(fmt::format("there is no process {}", id));
  if (pid_ == getpid()) throw Error(fmt::format("process {} is this command itself", id));
  label_ = fmt::format("{}[{}]", thread_name(pid_), pid_);
  const int thread = live_thread();
  if (!is_alive(thread)) throw Error(label_ + " has already ended");
  if (status_of(thread).size_bytes == 0) throw Error(label_ + " is part of the kernel, or is ending");
  memory_ = Descriptor(open(path("mem").c_str(), O_RDWR | O_CLOEXEC));
  if (!memory_) throw refusal(thread);
  // During an exec the kernel fills it in last.
  wait_for(kExecTime, [&] {
    auxiliary_vector_ = text("auxv");
    return auxiliary_vector_.find_first_not_of('\0') != std::string::npos || !is_alive(thread);
  });
}

int Target::live_thread() const {
  if (is_alive(pid_)) return pid_;
  const std::vector<int> alive = threads();
  return alive.empty() ? pid_ : alive.front();
}

std::string Target::text(std::string_view entry) const { return file_text(path(entry)); }

std::vector<int> Target::threads() const {
  std::vector<int> alive;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/task", pid_), error), end;
       !error && entry != end; entry.increment(error)) {
    if (const int thread = number_in(entry->path().filename()); is_alive(thread)) alive.push_back(thread);
  }
  return alive;
}

std::optional<uint64_t> Target::auxiliary_value(uint64_t type) const {
  Elf64_auxv_t entry{};
  for (size_t at = 0; at + sizeof entry <= auxiliary_vector_.size(); at += sizeof entry) {
    std::memcpy(&entry, auxiliary_vector_.data() + at, sizeof entry);
    if (entry.a_type == type) return entry.a_un.a_val;
  }
  return std::nullopt;
}

bool Target::has_same_image() const {
  // An image that nobody uses any more reads as empty, where an unmapped address is an error.
  char byte = 0;
  return pread(memory_.get(), &byte, 1, 0) != 0 && text("auxv") == auxiliary_vector_;
}

bool Target::read_bytes(uint64_t address, void* bytes, size_t size) const {
  return pread(memory_.get(), bytes, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
}

bool Target::write(uint64_t address, const void* bytes, size_t size) const {
  return pwrite(memory_.get(), bytes, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
}

Error Target::refusal(int thread) const {
  const auto because = [&](const std::string& cause) {
    return Error(fmt::format("cannot trace {}: {}", label_, cause));
  };
  if (const uint32_t tracer = status_of(thread).tracer_pid; tracer != 0) {
    return because(fmt::format("it is already traced by {}[{}]; detach that debugger or tracer first",
                               thread_name(tracer), tracer));
  }
  const int yama = number_in(file_text("/proc/sys/kernel/yama/ptrace_scope"));
  if (yama >= 3) {
    return because(
        "Yama forbids tracing until the next boot (kernel.yama.ptrace_scope is 3); start the program with "
        "`heapmon run --collect 0` instead");
  }
  const uid_t owner = status_of(thread).privileges.users[0];
  if (geteuid() == 0) {
    return because(
        "no permission, even for root; in a container add the capability SYS_PTRACE, or run heapmon on "
        "the host");
  }
  if (owner != getuid()) {
    return because(fmt::format("no permission, as it belongs to user {}; run heapmon as root, with sudo", owner));
  }
  if (yama > 0) {
    return because(
        fmt::format("Yama gives no permission (kernel.yama.ptrace_scope is {}); run heapmon with sudo, or "
                    "`sudo sysctl kernel.yama.ptrace_scope=0`",
                    yama));
  }
  return because(
      "no permission, as it has privileges, changed its user or made itself undumpable; run heapmon as "
      "root, with sudo");
}

}  // namespace heapmon::trace

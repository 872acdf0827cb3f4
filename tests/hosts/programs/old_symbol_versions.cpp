// An old binary is bound to the posix_spawn that hands a script without a #! line to the shell, and to the quick_exit
// that runs thread-local destructors.
// expect: site_old allocations=1 bytes=100
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#ifdef __x86_64__
__asm__(".symver posix_spawn, posix_spawn@GLIBC_2.2.5");
__asm__(".symver posix_spawnp, posix_spawnp@GLIBC_2.2.5");
__asm__(".symver quick_exit, quick_exit@GLIBC_2.10");
#else
__asm__(".symver quick_exit, quick_exit@GLIBC_2.17");  // Its glibc never had the old posix_spawn.
#endif

struct Log {
  ~Log() { dprintf(1, "flushed %d\n", lines); }
  int lines = 0;
};
thread_local Log the_log;
void* volatile sink;

extern "C" __attribute__((noinline)) void site_old() { sink = malloc(100); }

int main() {
  site_old();
  std::string name = "./script";
#ifdef __x86_64__
  std::ofstream(name) << "echo spawned\n";
#else
  std::ofstream(name) << "#!/bin/sh\necho spawned\n";
#endif
  chmod(name.c_str(), 0700);
  std::array<char*, 2> arguments{name.data(), nullptr};
  for (auto* spawn : {posix_spawn, posix_spawnp}) {
    pid_t child = 0;
    if (spawn(&child, name.c_str(), nullptr, nullptr, arguments.data(), environ) != 0) return 1;
    wait(nullptr);
    ++the_log.lines;
  }
  quick_exit(0);
}

// Preloaded into the heapmon command. Just before its STEPth call that acts on the target, sends SIGNAL to VICTIM, or
// to the command itself. It says so on standard error.
// flags: -shared -fPIC
#include <signal.h>
#include <sys/syscall.h>

#include "tests/program.h"

static long number_from(const char* name, long otherwise) {
  const char* text = getenv(name);
  return text ? strtol(text, NULL, 10) : otherwise;
}

static void take_step(void) {
  static long steps;
  if (++steps != number_from("STEP", 0)) return;
  dprintf(STDERR_FILENO, "sabotaged\n");
  kill((pid_t)number_from("VICTIM", getpid()), (int)number_from("SIGNAL", SIGKILL));
}

long ptrace(int request, pid_t thread, long address, long data) {
  enum { kPokeText = 4 };  // Many in a row, and all alike.
  if (request != kPokeText) take_step();
  return syscall(SYS_ptrace, request, thread, address, data);
}

ssize_t pwrite64(int descriptor, const void* bytes, size_t size, off64_t offset) {
  take_step();
  return syscall(SYS_pwrite64, descriptor, bytes, size, offset);
}

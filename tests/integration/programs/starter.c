// Starts a program in one of the ways that libc has, and exits with its status, or with 127 if it cannot be started.
// usage: starter WAY PROGRAM [TIMES]
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "tests/program.h"

static const char* way;
static char* arguments[2];

static int is(const char* name) { return strcmp(way, name) == 0; }

static void replace_image(void) {
  char* const program = arguments[0];
  char* const nothing[] = {NULL};
  if (is("execl")) execl(program, program, NULL);
  if (is("execvp")) execvp(program, arguments);
  if (is("fexecve")) fexecve(open(program, O_RDONLY), arguments, environ);
  if (is("execveat")) execveat(open(".", O_PATH), program, arguments, environ, 0);
  if (is("syscall")) syscall(SYS_execve, program, arguments, environ);
  if (is("no_environment")) execve(program, arguments, nothing);
  if (is("other_user")) CHECK(setgid(65534) == 0 && setuid(65534) == 0);
  if (is("other_effective_user")) CHECK(seteuid(65534) == 0);
  if (is("other_user") || is("other_effective_user")) execv(program, arguments);
  _exit(127);
}

// It came with glibc 2.39.
int pidfd_spawnp(int*, const char*, const posix_spawn_file_actions_t*, const posix_spawnattr_t*, char* const*,
                 char* const*) __attribute__((weak));

static int spawn_for_pidfd(void) {
  int pidfd = -1;
  int status = 0;
  CHECK(pidfd_spawnp(&pidfd, arguments[0], NULL, NULL, arguments, environ) == 0 && close(pidfd) == 0 &&
        wait(&status) > 0);
  return WEXITSTATUS(status);
}

static int spawn(void) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addclose(&actions, STDIN_FILENO);
  if (is("spawn_chdir")) posix_spawn_file_actions_addchdir_np(&actions, "bin");
  if (is("spawn_fchdir")) posix_spawn_file_actions_addfchdir_np(&actions, open("bin", O_RDONLY));
  pid_t child = 0;
  const int error =
      (is("spawnp") ? posix_spawnp : posix_spawn)(&child, arguments[0], &actions, NULL, arguments, environ);
  posix_spawn_file_actions_destroy(&actions);
  return error != 0 ? 127 : exit_status_of(child);
}

// The program is started only after its parent has gone. This process adopts it, and then says nothing of it.
static int leave_orphan(void) {
  CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  const pid_t parent = fork();
  if (parent == 0) {
    CHECK(unsetenv("HEAPMON_SESSION") == 0);
    execl("/proc/self/exe", "starter", "daemon", arguments[0], NULL);
  }
  while (wait(NULL) > 0) {
  }
  return 0;
}

static int become_daemon(void) {
  const pid_t parent = getpid();
  if (fork() != 0) return 0;
  while (getppid() == parent) usleep(1000);
  return execv(arguments[0], arguments);
}

static int start(void) {
  if (strncmp(way, "spawn", 5) == 0) return spawn();
  if (is("pidfd")) return spawn_for_pidfd();
  if (is("orphan")) return leave_orphan();
  if (is("daemon")) return become_daemon();
  if (is("system_cleared")) CHECK(clearenv() == 0);
  if (is("system") || is("system_cleared")) return WEXITSTATUS(system(arguments[0]));
  if (is("popen")) return WEXITSTATUS(pclose(popen(arguments[0], "w")));
  if (is("vfork")) {
    const pid_t child = vfork();
    if (child == 0) {
      execv(arguments[0], arguments);
      _exit(127);
    }
    return exit_status_of(child);
  }
  const pid_t child = fork();
  if (child == 0) replace_image();
  return exit_status_of(child);
}

int main(int argc, char** argv) {
  CHECK(argc >= 3);
  way = argv[1];
  arguments[0] = argv[2];
  int status = 0;
  for (int times = argc > 3 ? atoi(argv[3]) : 1; times > 0; times--) status |= start();
  return status;
}

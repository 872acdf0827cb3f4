// Sleeps in read, and does what each line of its input says. It answers each with "ok".
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>

#include "tests/program.h"

SITE(before_attach)
SITE(on_request)
SITE(in_child)
SITE(in_thread)
RESIZING_SITE(resize_older, realloc(old, size))

static void* older[2];

static void* allocate_in_thread(void* unused) {
  keep_one_of(7, in_thread, 70);
  return unused;
}

static void use_plugin(const char* path) {
  void* plugin = dlopen(path, RTLD_NOW);
  CHECK(plugin);
  keep_one_of(5, (void* (*)(size_t))dlsym(plugin, "in_plugin"), 500);
}

static void fork_child(void) {
  const pid_t child = fork();
  if (child == 0) {
    keep_one_of(100, in_child, 1 << 20);
    exit(0);
  }
  CHECK(exit_status_of(child) == 0);
}

// The child serves in its place.
static void hand_over(void) {
  const pid_t child = fork();
  if (child != 0) exit(exit_status_of(child));
}

static void install_filter(void) {
  struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
  const struct sock_fprog filter = {1, &allow};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

MARKER void obey(const char* line) {
  pthread_t thread;
  if (strcmp(line, "allocate") == 0) keep_one_of(1000, on_request, 100);
  if (strcmp(line, "older") == 0) free(older[0]), resize_older(older[1], 5000);
  if (strcmp(line, "copy") == 0) KEEP(strdup("made inside the C library"));
  if (strcmp(line, "thread") == 0)
    CHECK(!pthread_create(&thread, 0, allocate_in_thread, 0) && !pthread_join(thread, 0));
  if (strcmp(line, "fork") == 0) fork_child();
  if (strcmp(line, "hand over") == 0) hand_over();
  if (strcmp(line, "seccomp") == 0) install_filter();
  if (strcmp(line, "unshare") == 0) CHECK(unshare(CLONE_NEWUSER) == 0);
  if (strcmp(line, "exit") == 0) exit(7);
  if (strcmp(line, "exec") == 0) execlp("cat", "cat", NULL);
  if (strcmp(line, "user") == 0) CHECK(setgid(65534) == 0 && setuid(65534) == 0);
  if (strcmp(line, "fail to load") == 0) CHECK(!dlopen("/no/such/plugin", RTLD_NOW));
  if (strcmp(line, "see why") == 0) CHECK(dlerror());
  if (strncmp(line, "plugin ", 7) == 0) use_plugin(line + 7);
  if (strncmp(line, "chroot ", 7) == 0) CHECK(chroot(line + 7) == 0);
}

MARKER void serve(void) {
  char line[PATH_MAX];
  for (;;) {
    CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3);
    errno = EXDEV;
    const ssize_t length = read(STDIN_FILENO, line, sizeof line);
    CHECK(length >= 0 && errno == EXDEV);
    if (length == 0) return;
    line[length - 1] = '\0';
    obey(line);
  }
}

static void* serve_in_thread(void* unused) {
  serve();
  return unused;
}

int main(int argc, char** argv) {
  older[0] = before_attach(1000);
  older[1] = before_attach(1000);
  if (argc > 1 && strcmp(argv[1], "without_main") == 0) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, serve_in_thread, NULL) == 0);
    pthread_exit(NULL);
  }
  serve();
  return 0;
}

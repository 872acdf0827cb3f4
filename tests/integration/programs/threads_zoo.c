// Named threads in known places. For each line of input it prints their stacks from inside; at the end of the input
// it checks that no blocked call was disturbed.
#include <alloca.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "heapmon.h"
#include "tests/program.h"

static int wake[2];
static sem_t started;
static atomic_int is_done;

static void begin(const char* name) {
  pthread_setname_np(pthread_self(), name);
  sem_post(&started);
}

static inline __attribute__((always_inline)) void inlined_poll(void) {
  struct pollfd readable = {wake[0], POLLIN, 0};
  CHECK(poll(&readable, 1, 3600000) == 1);  // poll
}

MARKER void* poller(void* unused) {
  begin("poller");
  inlined_poll();
  return unused;
}

MARKER void* epoller(void* unused) {
  struct epoll_event event = {.events = EPOLLIN};
  const int set = epoll_create1(0);
  CHECK(epoll_ctl(set, EPOLL_CTL_ADD, wake[0], &event) == 0);
  begin("a\033[1m \"name\"");
  CHECK(epoll_wait(set, &event, 1, -1) == 1);
  return unused;
}

MARKER void* sleeper(void* unused) {
  const struct timespec hour = {3600, 0};
  begin("sleeper");
  CHECK(nanosleep(&hour, NULL) == 0);
  return unused;
}

MARKER void* deaf(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  begin("deaf");
  CHECK(sigwaitinfo(&all, NULL) == SIGUSR1);
  return unused;
}

MARKER void* spinner(void* unused) {
  CHECK(nice(19) != -1);
  begin("spinner");
  while (!is_done) KEEP(0);
  return unused;
}

MARKER void* ended(void* unused) {
  begin("ended");
  return unused;
}

// Until its child exits, the parent of a vfork takes neither a signal nor a stop.
MARKER void* stuck(void* unused) {
  pthread_setname_np(pthread_self(), "stuck");
  struct pollfd readable = {wake[0], POLLIN, 0};
  const pid_t child = vfork();                                             // NOLINT(bugprone-unsafe-functions)
  if (child == 0) _exit(sem_post(&started) + poll(&readable, 1, -1) - 1);  // NOLINT(clang-analyzer-unix.Vfork)
  CHECK(exit_status_of(child) == 0);
  return unused;
}

// Blocks even glibc's own signals, and never sleeps.
MARKER void* mute(void* unused) {
  const uint64_t all = UINT64_MAX;
  CHECK(nice(19) != -1 && syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, NULL, sizeof all) == 0);
  begin("mute");
  while (!is_done) KEEP(0);
  return unused;
}

// Is always just about to sleep, or to wake.
MARKER void* napper(void* unused) {
  const struct timespec moment = {0, 1000};
  CHECK(nice(19) != -1 && prctl(PR_SET_TIMERSLACK, 1) == 0);
  begin("napper");
  while (!is_done) CHECK(nanosleep(&moment, NULL) == 0 && poll(NULL, 0, 0) == 0);
  return unused;
}

// These leave old return addresses where the variables of the next call will lie.
MARKER int litter(int depth) { return depth == 0 ? getpid() : litter(depth - 1) ^ getpid(); }

MARKER void wait_with_many_arguments(long a, long b, long c, long d, long e, long f, long g, long h) {
  char unwritten[900];
  KEEP(unwritten);
  inlined_poll();
  KEEP(a + b + c + d + e + f + g + h);
}

MARKER void wait_under_alloca(size_t size) {
  KEEP(alloca(size));
  inlined_poll();
}

MARKER void* roomy(void* unused) {
  begin("roomy");
  KEEP(litter(50));
  wait_with_many_arguments(1, 2, 3, 4, 5, 6, 7, 8);
  return unused;
}

MARKER void* stretchy(void* unused) {
  begin("stretchy");
  KEEP(litter(50));
  wait_under_alloca(700);
  return unused;
}

MARKER void print_stacks(const char* request) {
  struct heapmon_threads sample = {0};
  const enum heapmon_detail by = strcmp(request, "function\n") == 0 ? HEAPMON_FUNCTIONS : HEAPMON_LINES;
  errno = EXDEV;
  const int error = heapmon_take_threads(by, strcmp(request, "hasty\n") == 0 ? 200 : 60000, &sample);
  CHECK(errno == EXDEV);
  if (error != 0) printf("error\t%d\n", -error);
  for (const struct heapmon_thread* thread = sample.threads; thread < sample.threads + sample.count; thread++) {
    printf("thread\t%d\t%s\t%d\n", thread->id, thread->name, thread->state);
    for (const struct heapmon_frame* it = thread->frames; it < thread->frames + thread->frame_count; it++) {
      printf("frame\t%s\t%s\t%u\t%s\t%d\n", it->function, it->file, it->line, it->module, it->is_inlined);
    }
  }
  heapmon_release_threads(&sample);
}

static void obey(const char* request) {
  if (strcmp(request, "close\n") == 0)
    CHECK(heapmon_close() == 0);
  else if (strcmp(request, "collect\n") == 0)
    CHECK(heapmon_set_collecting(1) == 0);
  else
    print_stacks(request);
}

int main(int argc, char** argv) {
  const char* mode = argc > 1 ? argv[1] : "";
  if (strcmp(mode, "user") == 0) CHECK((getuid() != 0 || setuid(65534) == 0) && prctl(PR_SET_DUMPABLE, 0) == 0);
  void* (*const extra)(void*) = strcmp(mode, "stuck") == 0 ? stuck : strcmp(mode, "mute") == 0 ? mute : napper;
  void* (*const jobs[])(void*) = {deaf, sleeper, ended, poller, epoller, spinner, roomy, stretchy, extra};
  enum { kCount = sizeof jobs / sizeof *jobs };
  pthread_t threads[kCount];
  CHECK(pipe(wake) == 0 && sem_init(&started, 0, 0) == 0);
  for (int i = 0; i < kCount; i++) CHECK(pthread_create(&threads[i], NULL, jobs[i], NULL) == 0 && !sem_wait(&started));
  CHECK(pthread_join(threads[2], NULL) == 0);

  char request[32];
  while (puts("ok") >= 0 && fflush(stdout) == 0 && fgets(request, sizeof request, stdin)) obey(request);

  is_done = 1;
  CHECK(write(wake[1], "", 1) == 1 && pthread_kill(threads[0], SIGUSR1) == 0 && pthread_join(threads[0], NULL) == 0);
  for (int i = 3; i < kCount; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  return 0;
}

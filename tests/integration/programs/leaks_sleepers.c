// Threads go to sleep in libc, in many ways, on stacks whose dead frames are full of pointers to a lost block. Other
// threads sleep while libc has the only pointer to a block. Prints how many blocks of 100 bytes were lost.
// flags: -Wl,-z,now
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "tests/program.h"

SITE(lost)
SITE_CALLING(held, calloc(1, size))

static sem_t never;
static pthread_mutex_t taken = PTHREAD_MUTEX_INITIALIZER, mutexes[2];
static pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t conditions[3];
static pthread_barrier_t barrier;
static pthread_t main_thread;
static struct timespec far = {.tv_sec = 4000000000};
static struct epoll_event event;
static sigset_t no_signals;
static int silent[2], epoll, number;
static char* text;
static FILE* streams[4];
static _Atomic pid_t sleeper;

#define SLEEP(name, call)         \
  MARKER void name(void) {        \
    sleeper = gettid();           \
    KEEP(call);                   \
    CHECK(!"the thread woke up"); \
  }

SLEEP(in_pause, pause())
SLEEP(in_sleep, sleep(1000))
SLEEP(in_usleep, usleep(1000000000))
SLEEP(in_nanosleep, nanosleep(&far, NULL))
SLEEP(in_poll, poll(NULL, 0, -1))
SLEEP(in_ppoll, ppoll(NULL, 0, &far, NULL))
SLEEP(in_select, select(0, NULL, NULL, NULL, NULL))
SLEEP(in_epoll_wait, epoll_wait(epoll, &event, 1, -1))
SLEEP(in_syscall, syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0))
SLEEP(in_sigwait, sigwait(&no_signals, &number))
SLEEP(in_sem_wait, sem_wait(&never))
SLEEP(in_sem_timedwait, sem_timedwait(&never, &far))
SLEEP(in_mutex_lock, pthread_mutex_lock(&taken))
SLEEP(in_rwlock_rdlock, pthread_rwlock_rdlock(&written))
SLEEP(in_cond_wait, pthread_cond_wait(&conditions[0], &mutexes[0]))
SLEEP(in_cond_timedwait, pthread_cond_timedwait(&conditions[1], &mutexes[1], &far))
SLEEP(in_barrier_wait, pthread_barrier_wait(&barrier))
SLEEP(in_join, pthread_join(main_thread, NULL))
SLEEP(in_read, read(silent[0], &number, 1))
SLEEP(in_recv, recv(silent[0], &number, 1, 0))
SLEEP(in_getc, getc(streams[0]))

SLEEP(holding_in_read, read(silent[0], held(64), 64))
SLEEP(holding_in_sem_wait, sem_wait(held(sizeof(sem_t))))
SLEEP(holding_in_cond_wait, pthread_cond_wait(&conditions[2], held(sizeof(pthread_mutex_t))))
SLEEP(holding_in_sigwait, sigwait(held(sizeof(sigset_t)), held(sizeof(int))))
SLEEP(holding_in_fgets, fgets(held(64), 64, streams[1]))
SLEEP(holding_in_fread, fread(held(64), 1, 64, streams[2]))
SLEEP(holding_in_scanf, fscanf(streams[3], "%ms%63s", &text, (char*)held(64)))

// The block is in a register that libc saves.
MARKER void holding_in_register(void) {
  void* block = held(64);
  sleeper = gettid();
  sleep(1000);
  free(block);
}

MARKER void lose_all_over_the_stack(void) {
  void* volatile slots[512];
  slots[0] = lost(100);
  for (int i = 1; i < 512; i++) slots[i] = slots[0];
  // The test's own sleeping functions have their frames here.
  for (int i = 508; i < 512; i++) slots[i] = NULL;
}

static void* lose_and_sleep(void* sleep) {
  lose_all_over_the_stack();
  ((void (*)(void))sleep)();
  return NULL;
}

static void* only_sleep(void* sleep) {
  ((void (*)(void))sleep)();
  return NULL;
}

MARKER int is_asleep(pid_t tid) {
  char line[64];
  snprintf(line, sizeof line, "/proc/self/task/%d/syscall", tid);
  FILE* file = fopen(line, "r");
  CHECK(file != NULL && fgets(line, sizeof line, file) != NULL && fclose(file) == 0);
  return line[0] != 'r' && line[0] != '-';
}

static void start(void* (*run)(void*), void (*sleep)(void)) {
  pthread_t thread;
  sleeper = 0;
  CHECK(pthread_create(&thread, NULL, run, (void*)sleep) == 0);
  while (sleeper == 0 || !is_asleep(sleeper)) usleep(1000);
}

// A stream that has the start of a word, and then stays silent.
static FILE* stream_with(const char* start) {
  int ends[2];
  CHECK(pipe(ends) == 0 && write(ends[1], start, strlen(start)) >= 0);
  return fdopen(ends[0], "r");
}

int main(void) {
  main_thread = pthread_self();
  epoll = epoll_create1(0);
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, silent) == 0 && pthread_barrier_init(&barrier, NULL, 2) == 0);
  CHECK(pthread_mutex_lock(&taken) == 0 && pthread_rwlock_wrlock(&written) == 0);
  for (int i = 0; i < 4; i++) streams[i] = stream_with(i == 0 ? "" : "word");
  void (*const losing[])(void) = {
      in_pause,          in_sleep,        in_usleep,  in_nanosleep, in_poll,          in_ppoll,      in_select,
      in_epoll_wait,     in_syscall,      in_sigwait, in_sem_wait,  in_sem_timedwait, in_mutex_lock, in_cond_wait,
      in_cond_timedwait, in_barrier_wait, in_join,    in_read,      in_rwlock_rdlock, in_recv,       in_getc};
  void (*const holding[])(void) = {holding_in_read,  holding_in_sem_wait, holding_in_cond_wait, holding_in_sigwait,
                                   holding_in_fgets, holding_in_fread,    holding_in_scanf,     holding_in_register};
  for (size_t i = 0; i < sizeof losing / sizeof *losing; i++) start(lose_and_sleep, losing[i]);
  for (size_t i = 0; i < sizeof holding / sizeof *holding; i++) start(only_sleep, holding[i]);
  dprintf(STDOUT_FILENO, "%zu\n", sizeof losing / sizeof *losing);
  _exit(0);
}

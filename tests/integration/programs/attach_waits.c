// Waits in the call that its argument names until SIGUSR1 comes, which is the only thing that may end the call.
#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <time.h>

#include "tests/program.h"

static volatile sig_atomic_t was_signalled;

static void note(int signal) { was_signalled = signal; }

static int wait_in(const char* call) {
  const struct timespec hour = {3600, 0};
  struct timeval timeout = {3600, 0};
  struct epoll_event event;
  sigset_t none, one;
  sigemptyset(&none);
  sigemptyset(&one);
  if (strcmp(call, "pause") == 0) return pause();
  if (strcmp(call, "nanosleep") == 0) return nanosleep(&hour, NULL);
  if (strcmp(call, "poll") == 0) return poll(NULL, 0, 3600000);
  if (strcmp(call, "select") == 0) return select(0, NULL, NULL, NULL, &timeout);
  if (strcmp(call, "epoll_wait") == 0) return epoll_wait(epoll_create1(0), &event, 1, 3600000);
  if (strcmp(call, "sem_wait") == 0) {
    sem_t never;
    return sem_init(&never, 0, 0) + sem_wait(&never);
  }
  if (strcmp(call, "recv") == 0) {
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0);
    return (int)recv(ends[0], &event, 1, 0);
  }
  if (strcmp(call, "sigtimedwait") == 0) {
    sigaddset(&one, SIGUSR2);
    return sigtimedwait(&one, NULL, &hour);
  }
  // These take the signal only while they wait.
  sigaddset(&one, SIGUSR1);
  sigprocmask(SIG_BLOCK, &one, NULL);
  const int result =
      strcmp(call, "sigsuspend") == 0 ? sigsuspend(&none) : epoll_pwait(epoll_create1(0), &event, 1, -1, &none);
  sigprocmask(SIG_BLOCK, NULL, &one);
  CHECK(sigismember(&one, SIGUSR1) && !sigismember(&one, SIGUSR2));
  return result;
}

int main(int argc, char** argv) {
  const struct sigaction action = {.sa_handler = note};
  CHECK(argc == 2 && sigaction(SIGUSR1, &action, NULL) == 0);
  CHECK(write(STDOUT_FILENO, "ok\n", 3) == 3);
  CHECK(wait_in(argv[1]) == -1 && errno == EINTR && was_signalled);
  return 0;
}

// Makes one blocking call that a stop would disturb, and checks that it ends as it does when left alone.
// usage: attach_calls transfer|timeout CALL [hidden]
// With `hidden` the call is made under a frame that has no unwind data, so `heapmon threads` wants to stop it.
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>

#include "tests/program.h"

enum { kBytes = 8 << 20, kSeconds = 1000 };

static unsigned data[kBytes / sizeof(unsigned)];
static const char* call;

static int is(const char* name) { return strcmp(call, name) == 0; }

// The standard input is a socket. What is sent or received is the numbers from 0 up.
static long transfer_once(void) {
  char* bytes = (char*)data;
  struct iovec pieces[] = {{bytes, 100}, {bytes + 100, kBytes / 2}, {bytes + 100 + kBytes / 2, kBytes / 2 - 100}};
  struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 3};
  if (is("write")) return write(0, data, kBytes);
  if (is("send")) return send(0, data, kBytes, 0);
  if (is("writev")) return writev(0, pieces, 3);
  if (is("sendmsg")) return sendmsg(0, &message, 0);
  if (is("sendfile")) {
    const int file = memfd_create("data", 0);
    CHECK(pwrite(file, data, kBytes, 0) == kBytes);
    const long count = sendfile(0, file, NULL, kBytes);
    return close(file) + count;
  }
  memset(data, 0, kBytes);
  const long count = is("recv") ? recv(0, data, kBytes, MSG_WAITALL) : recvmsg(0, &message, MSG_WAITALL);
  for (unsigned i = 0; i < kBytes / sizeof *data; i++) CHECK(data[i] == i);
  return count;
}

MARKER void transfer(void) {
  for (unsigned i = 0; i < kBytes / sizeof *data; i++) data[i] = i;
  char letter = 0;
  if (is("getrandom")) {  // It never blocks, so it repeats until the socket is shut.
    while (recv(0, &letter, 1, MSG_DONTWAIT) < 0) CHECK(getrandom(data, kBytes, 0) == kBytes);
  } else {
    CHECK(transfer_once() == kBytes);
  }
}

MARKER void timeout(void) {
  const struct timespec limit = {kSeconds, 0};
  struct epoll_event event;
  sigset_t none;
  sigemptyset(&none);
  if (is("epoll_wait")) epoll_wait(epoll_create1(0), &event, 1, kSeconds * 1000);
  if (is("epoll_pwait")) epoll_pwait(epoll_create1(0), &event, 1, kSeconds * 1000, &none);
  if (is("epoll_pwait2")) epoll_pwait2(epoll_create1(0), &event, 1, &limit, &none);
  if (is("sigtimedwait")) sigtimedwait(&none, NULL, &limit);
  if (is("syscall")) syscall(SYS_epoll_pwait, epoll_create1(0), &event, 1, kSeconds * 1000, NULL, 0);
  if (is("recv")) {
    const struct timeval minute = {60, 0};
    CHECK(setsockopt(0, SOL_SOCKET, SO_RCVTIMEO, &minute, sizeof minute) == 0 && recv(0, &event, 1, 0) == 0);
    return;
  }
  CHECK(!"the wait has ended");
}

void hide(void (*work)(void));
#ifdef __x86_64__
__asm__(".text; hide: push %rbp; xor %ebp, %ebp; call *%rdi; pop %rbp; ret");
#else
__asm__(".text; hide: stp x29, x30, [sp, #-16]!; mov x29, #0; blr x0; ldp x29, x30, [sp], #16; ret");
#endif

MARKER void show(void (*work)(void)) { work(); }

int main(int argc, char** argv) {
  CHECK(argc >= 3 && write(STDOUT_FILENO, "ok\n", 3) == 3);
  call = argv[2];
  void (*volatile way)(void (*)(void)) = argc > 3 ? hide : show;
  way(strcmp(argv[1], "transfer") == 0 ? transfer : timeout);
  return 0;
}

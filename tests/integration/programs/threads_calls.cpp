// Samples its own threads while they sleep in calls that any signal would end, or run in calls that any signal would
// cut short. Each sleeper must be found in its own function, though its stack holds the remains of other waits. usage:
// threads_calls dumpable|undumpable
#include <poll.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include <array>
#include <condition_variable>
#include <cstring>
#include <fstream>
#include <future>
#include <string>
#include <thread>

#include "heapmon.h"
#include "tests/program.h"

namespace {

std::array<char, 4 << 20> data;
std::array<int, 2> unread, silent;
sem_t never;
std::atomic<pid_t> latest;

}  // namespace

MARKER void nap_deep_down(int depth) {
  std::array<char, 1000> unwritten;
  KEEP(unwritten.data());
  depth == 0 ? static_cast<void>(usleep(1)) : nap_deep_down(depth - 1);
  KEEP(depth);
}

// Leaves the remains of another wait, and then makes the call.
#define SLEEPER(name, call)       \
  MARKER void name() {            \
    nap_deep_down(5);             \
    latest = gettid();            \
    call;                         \
    CHECK(!"the thread woke up"); \
  }

MARKER void jump_to_wait() { sem_wait(&never); }

#ifdef __x86_64__
SLEEPER(in_raw_poll, syscall(SYS_poll, nullptr, 0, 3600000))
#else
const timespec hour{3600, 0};
SLEEPER(in_raw_poll, syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &hour, nullptr))  // There is no such call.
#endif
SLEEPER(in_sleep, sleep(3600))
SLEEPER(in_write, KEEP(write(unread[1], data.data(), data.size())))
SLEEPER(in_fgets, KEEP(fgets(data.data(), 2, fdopen(silent[0], "r"))))
SLEEPER(in_tail_call, jump_to_wait())
SLEEPER(in_condition, std::mutex mutex; std::unique_lock lock(mutex); std::condition_variable().wait(lock))
SLEEPER(in_future, std::promise<void> promise; promise.get_future().wait())

MARKER void run_in_kernel() {
  CHECK(nice(19) != -1);
  for (;;) CHECK(getrandom(data.data(), data.size(), 0) == std::ssize(data));
}

MARKER void run_and_nap() {
  CHECK(nice(19) != -1 && prctl(PR_SET_TIMERSLACK, 1) == 0);
  const timespec moment{0, 1000};
  for (;;) CHECK(syscall(SYS_nanosleep, &moment, nullptr) == 0);
}

namespace {

bool is_asleep(pid_t thread) {
  std::string line;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), line);
  return line.find(") S ") != std::string::npos;
}

bool has_frame(const heapmon_threads& sample, pid_t id, const char* function) {
  for (const heapmon_thread* thread = sample.threads; thread < sample.threads + sample.count; thread++) {
    bool is_found = false;
    for (size_t i = 0; thread->id == id && i < thread->frame_count; i++) {
      CHECK(strcmp(thread->frames[i].function, "nap_deep_down") != 0);
      is_found = is_found || strcmp(thread->frames[i].function, function) == 0;
    }
    if (is_found) return thread->state == HEAPMON_STACK_WHOLE;
  }
  dprintf(STDERR_FILENO, "no %s\n", function);
  return false;
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 2 && pipe(unread.data()) == 0 && pipe(silent.data()) == 0 && sem_init(&never, 0, 0) == 0);
  if (strcmp(argv[1], "undumpable") == 0) CHECK((getuid() != 0 || setuid(65534) == 0) && !prctl(PR_SET_DUMPABLE, 0));
  struct Sleeper {
    void (*run)();
    const char* name;
    pid_t id = 0;
  };
#define NAMED(function) Sleeper{function, #function}
  std::array sleepers{NAMED(in_raw_poll),  NAMED(in_sleep),     NAMED(in_write), NAMED(in_fgets),
                      NAMED(in_tail_call), NAMED(in_condition), NAMED(in_future)};
  for (Sleeper& sleeper : sleepers) {
    latest = 0;
    std::thread(sleeper.run).detach();
    while ((sleeper.id = latest) == 0 || !is_asleep(sleeper.id)) usleep(1000);
  }
  std::thread(run_in_kernel).detach();
  std::thread(run_and_nap).detach();
  for (int round = 0; round < 5; round++) {
    heapmon_threads sample{};
    CHECK(heapmon_take_threads(HEAPMON_FUNCTIONS, 60000, &sample) == 0);
    for (const Sleeper& sleeper : sleepers) CHECK(has_frame(sample, sleeper.id, sleeper.name));
    heapmon_release_threads(&sample);
  }
  _exit(0);
}

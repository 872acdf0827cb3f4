// Loses blocks as C++ programs do, some of them on threads that then go to sleep.
// usage: leaks_threads return|exit|_exit|quick_exit
#include <semaphore.h>

#include <atomic>
#include <cstring>
#include <fstream>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "tests/program.h"

namespace {

struct Partner {
  std::shared_ptr<Partner> other;
};

// Volatile, so that the pointers are really stored and really lost.
void* volatile sink;
std::string* volatile no_strings;
sem_t never;
std::atomic<pid_t> sleeper;

}  // namespace

MARKER void lose_block() {
  sink = malloc(100);
  sink = nullptr;
}

MARKER void lose_cycle() {
  const auto first = std::make_shared<Partner>();
  first->other = std::make_shared<Partner>(Partner{first});
}

MARKER void lose_vector() {
  sink = new std::vector<int>(100);
  sink = nullptr;
}

MARKER void lose_resized() {
  for (size_t size = 50; size <= 5000; size += 50) sink = realloc(sink, size);
  sink = nullptr;
}

MARKER void hold_empty_array(size_t count) { no_strings = new std::string[count]; }

// A thread that is still running may have the pointer in a register.
MARKER bool is_asleep(pid_t tid) {
  std::string number;
  std::ifstream("/proc/self/task/" + std::to_string(tid) + "/syscall") >> number;
  return number != "running";
}

template <typename Sleep>
void lose_and_sleep(Sleep sleep) {
  sleeper = 0;
  std::thread([sleep] {
    lose_block();
    sleeper = gettid();
    sleep();
  }).detach();
  while (sleeper == 0 || !is_asleep(sleeper)) usleep(1000);
}

int main(int argc, char** argv) {
  CHECK(argc == 2 && sem_init(&never, 0, 0) == 0);
  lose_and_sleep([] { pause(); });
  lose_and_sleep([] { sem_wait(&never); });
  lose_and_sleep([] { sleep(1000); });
  hold_empty_array(0);
  lose_cycle();
  lose_vector();
  lose_resized();
  lose_block();
  if (strcmp(argv[1], "exit") == 0) exit(0);
  if (strcmp(argv[1], "_exit") == 0) _exit(0);
  if (strcmp(argv[1], "quick_exit") == 0) quick_exit(0);
  return 0;
}

// A service whose own memory is steady, but which never repeats itself: each request has a new thread with a new name
// and takes new paths through the code, and every fifth also forks a child. It serves 50 requests a second. As it ends,
// it writes the monotonic clock to the file `ended`. usage: service SECONDS
#include <pthread.h>

#include <array>
#include <chrono>
#include <fstream>
#include <random>
#include <thread>
#include <utility>

#include "tests/program.h"

SITE(site_scratch)
SITE(site_cached)
SITE(site_child)

static std::mt19937_64 choices;
static std::array<void*, 4096> cache;

// No frame repeats, so these stacks can only be folded by cutting them.
template <int kLevel>
OPAQUE void route(uint64_t path) {
  if constexpr (kLevel == 0) {
    free(site_scratch(100));
    if (path % 16 == 0) free(std::exchange(cache[choices() % cache.size()], site_cached(1 + choices() % 2000)));
  } else {
    if (path % 2 == 0) route<kLevel - 1>(path / 2);
    KEEP(path);
    if (path % 2 == 1) route<kLevel - 1>(path / 2);
  }
  KEEP(path);
}

static OPAQUE void parse(int depth) {
  const bool is_list = choices() % 2 == 0;
  if (depth == 0) return route<24>(choices());
  if (is_list) parse(depth - 1);
  KEEP(depth);
  if (!is_list) parse(depth - 1);
  KEEP(depth);
}

static void serve() {
  std::array<char, 16> name{};
  snprintf(name.data(), name.size(), "conn-%08x", static_cast<unsigned>(choices()));
  pthread_setname_np(pthread_self(), name.data());
  for (int step = 0; step < 200; step++) parse(static_cast<int>(choices() % 20));
}

int main(int argc, char** argv) {
  using Clock = std::chrono::steady_clock;
  CHECK(argc == 2);
  const auto end = Clock::now() + std::chrono::duration<double>(atof(argv[1]));
  auto next = Clock::now();
  for (long request = 0; Clock::now() < end; request++) {
    std::thread(serve).join();
    if (request % 5 == 0) {
      const pid_t child = fork();
      if (child == 0) {
        keep_one_of(100, site_child, 64);
        _exit(0);
      }
      CHECK(exit_status_of(child) == 0);
    }
    std::this_thread::sleep_until(next += std::chrono::milliseconds(20));
  }
  std::ofstream("ended") << Clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

// Threads allocate from ever new stacks, at sites that lie at different depths, and free nearly everything at once.
// Each also keeps some blocks for a while, and at the end one leaks. With ROUNDS 0 it runs until it is killed. The
// number of calls to site_counted that have returned is kept in the file `count`. usage: new_stacks SEED THREADS ROUNDS
// flags: -O0
#include <fcntl.h>
#include <regex.h>
#include <sys/mman.h>

#include <array>
#include <atomic>
#include <map>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/program.h"

SITE(site_counted)
SITE(site_kept)
SITE(site_leak)

using Index = std::map<int, std::vector<std::string>>;
static std::atomic<uint64_t>* count;

// Some twenty frames of the standard library lie beneath these, and they recurse.
MARKER void site_copies(const Index& index) {
  const Index copy = index;  // NOLINT(performance-unnecessary-copy-initialization)
}
MARKER void site_copies_too(const Index& index) {
  const Index copy = index;  // NOLINT(performance-unnecessary-copy-initialization)
}

MARKER void site_compiles(uint64_t depth) {
  const std::string pattern = std::string(depth, '(') + "a|b" + std::string(depth, ')');
  regex_t compiled;
  CHECK(regcomp(&compiled, pattern.c_str(), REG_EXTENDED) == 0);
  regfree(&compiled);
}

struct Worker {
  std::mt19937_64 random;
  Index index;
  std::array<void*, 32> kept{};

  void work() {
    const uint64_t choice = random() % 256;
    if (choice == 0) site_copies(index);
    if (choice == 1) site_copies_too(index);
    if (choice == 2) site_compiles(random() % 6);
    if (choice < 16) free(std::exchange(kept[random() % kept.size()], site_kept(1 + random() % 20000)));
    void* block = site_counted(48);
    ++*count;
    free(block);
  }
};

// No frame repeats, and each has four lines to be called from.
template <int kLevel>
void descend(Worker& worker, uint64_t path) {
  if constexpr (kLevel == 0) {
    worker.work();
  } else {
    if (path % 4 == 0) descend<kLevel - 1>(worker, path / 4);
    if (path % 4 == 1) descend<kLevel - 1>(worker, path / 4);
    if (path % 4 == 2) descend<kLevel - 1>(worker, path / 4);
    if (path % 4 == 3) descend<kLevel - 1>(worker, path / 4);
  }
}

MARKER void start_leak() {
  for (int i = 0; i < 100; i++) site_leak(10000);
}

static void run(uint64_t seed, long rounds) {
  Worker worker{std::mt19937_64(seed), {}};
  for (int key = 0; key < 7; key++) worker.index[key] = {std::string(40, 'x')};
  for (long round = 0; rounds == 0 || round < rounds; round++) descend<16>(worker, worker.random());
  for (void* block : worker.kept) free(block);
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  const int file = open("count", O_RDWR | O_CREAT, 0600);
  CHECK(ftruncate(file, sizeof *count) == 0);
  count =
      static_cast<std::atomic<uint64_t>*>(mmap(nullptr, sizeof *count, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  std::vector<std::thread> others;
  for (long i = 1; i < atol(argv[2]); i++) others.emplace_back(run, atol(argv[1]) * 1000 + i, atol(argv[3]));
  run(atol(argv[1]), atol(argv[3]));
  for (std::thread& other : others) other.join();
  start_leak();
}

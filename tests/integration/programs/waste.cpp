// Wasteful habits, each beside an innocent one that looks much the same.
#include <cstring>
#include <deque>
#include <map>
#include <random>
#include <sstream>
#include <string>
#include <vector>

#include "tests/program.h"

namespace {

size_t random_below(size_t limit) {
  static std::minstd_rand engine;
  return engine() % limit;
}

}  // namespace

MARKER void unreserved_vector() {
  std::vector<long> numbers;
  for (long i = 0; i < 1 << 19; ++i) numbers.push_back(i);  // NOLINT(performance-inefficient-vector-operation)
  KEEP(numbers.data());
}

// Its destructor makes it copied rather than moved, so blocks are freed while the vector grows.
struct Named {
  std::string name;
  virtual ~Named() = default;
};

MARKER void vector_of_copies() {
  std::vector<Named> all;
  Named one;
  one.name.assign(20, 'x');
  for (int i = 0; i < 1 << 12; ++i) all.push_back(one);  // NOLINT(performance-inefficient-vector-operation)
}

MARKER void unreserved_string() {
  std::string text;
  for (int i = 0; i < 100'000; ++i) text += "word ";
  KEEP(text.data());
}

MARKER void growing_stream() {
  std::ostringstream text;
  for (int i = 0; i < 100'000; ++i) text << "word ";
}

MARKER void doubling_realloc() {
  void* buffer = nullptr;
  for (size_t size = 16; size <= 1 << 20; size *= 2) KEEP(buffer = realloc(buffer, size));
  free(buffer);
}

MARKER void creeping_realloc() {
  void* buffer = nullptr;
  for (size_t size = 8; size <= 8000; size += 8) KEEP(buffer = realloc(buffer, size));
  free(buffer);
}

SITE(scratch_buffer)
SITE(tiny_blocks)
SITE(three_sizes)
SITE(short_lived)
SITE(long_lived)
SITE(replaced_at_random)
SITE(source_of_resizes)
RESIZING_SITE(shrunk_to_fit, realloc(old, size))
RESIZING_SITE(resized_at_random, realloc(old, size))
RESIZING_SITE(resized_to_the_same, realloc(old, size))

MARKER void reserved_vector() {
  std::vector<long> numbers;
  numbers.reserve(1 << 19);
  for (long i = 0; i < 1 << 19; ++i) numbers.push_back(i);
  KEEP(numbers.data());
}

MARKER void node_containers() {
  std::map<int, long> map;
  std::deque<long> queue;
  for (int i = 0; i < 50'000; ++i) queue.push_back(map[i]);
}

MARKER void innocent_resizing() {
  void* random_size = nullptr;
  void* same_size = nullptr;
  void* replaced = nullptr;
  for (int i = 0; i < 2000; ++i) {
    free(shrunk_to_fit(source_of_resizes(4096), 100 + random_below(1000)));
    random_size = resized_at_random(random_size, 1 + random_below(10'000));
    same_size = resized_to_the_same(same_size, 5000);
    void* fresh = replaced_at_random(1 + random_below(10'000));
    free(replaced);
    replaced = fresh;
  }
}

MARKER void lifetimes() {
  std::vector<void*> blocks(600'000);
  for (void*& block : blocks) block = tiny_blocks(8);
  for (void* block : blocks) free(block);
  KEEP(long_lived(100));
  for (int i = 0; i < 100; ++i) blocks[i] = short_lived(100);
  usleep(300'000);
  for (int i = 0; i < 100; ++i) free(blocks[i]);
}

int main() {
  unreserved_vector();
  vector_of_copies();
  unreserved_string();
  growing_stream();
  doubling_realloc();
  creeping_realloc();
  reserved_vector();
  node_containers();
  innocent_resizing();
  for (int i = 0; i < 5000; ++i) free(scratch_buffer(256));
  for (const size_t size : {20, 20, 31, 32, 5000}) KEEP(three_sizes(size));
  lifetimes();
}

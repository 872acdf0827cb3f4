// Each marked line allocates through a library or a wrapper, and must be the site, in the function named.
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

#include "tests/program.h"

constexpr const char* kText = "a text that is too long for a string to hold inside itself";

void* volatile sink;
OPAQUE void use(void* block) { sink = block; }

MARKER void* xmalloc(size_t size) {
  void* block = malloc(size);
  CHECK(block != nullptr);
  return block;
}

MARKER void* alloc_session(size_t size) {
  void* block = xmalloc(size);  // site: alloc_session
  KEEP(block);
  return block;
}

struct Document {
  std::string title;
  std::vector<int> pages;
};

struct Pooled {
  OPAQUE static void* operator new(size_t size) {
    void* block = malloc(size);
    KEEP(block);
    return block;
  }
  static void operator delete(void* block) { free(block); }
  long content = 0;
};

template <typename T>
struct CountingAllocator : std::allocator<T> {
  template <typename Other>
  struct rebind {  // NOLINT(readability-identifier-naming)
    using other = CountingAllocator<Other>;
  };
  T* allocate(size_t count) { return static_cast<T*>(malloc(count * sizeof(T))); }
  void deallocate(T* block, size_t /*count*/) { free(block); }
};

// A namespace with the name of one of Rust's.
namespace core {
struct Cart {
  std::vector<long> items;
  void add(long item) {
    items.push_back(item);  // site: core::Cart::add
  }
};

template <typename T>
OPAQUE void fill(std::vector<T>& values) {
  values.resize(100);  // site: core::fill<std::string>
  KEEP(&values);
}
}  // namespace core

namespace {
OPAQUE void hidden() {
  use(std::make_shared<Document>().get());  // site: hidden
  KEEP(0);
}
}  // namespace

template <>
struct std::hash<Document> {
  size_t operator()(const Document& document) const {
    std::string twice = document.title + document.title;  // site: std::hash<Document>::operator()
    use(twice.data());
    return twice.size();
  }
};

int main() {
  core::Cart cart;
  for (long item = 0; item < 100; item++) cart.add(item);
  use(&cart);
  std::vector<std::string> names;
  core::fill(names);
  hidden();
  use(alloc_session(100));
  use(xmalloc(100));   // site: main
  use(strdup(kText));  // site: main
  use(new Pooled);     // site: main
  Document document;
  document.title = kText;    // site: main
  Document copy = document;  // site: main
  use(&copy);
  KEEP(std::hash<Document>()(document));
  std::map<std::string, int> counts;
  ++counts[kText];  // site: main
  std::ostringstream stream;
  stream << kText << kText;  // site: main
  std::vector<int, CountingAllocator<int>> counted;
  counted.resize(100);  // site: main
  use(&counted);
  const std::function<void()> callback = [&] {
    names[0] = kText;  // site: main::*::operator()
    KEEP(0);
  };
  callback();
  FILE* file = fopen("/dev/null", "r");  // site: main
  fclose(file);
}

// Keeps one block in sixteen, which pins the pages of the others, and maps a table for itself.
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <vector>

auto& records = *new std::vector<char*>(200'000);

[[gnu::noinline]] void* map_table(size_t bytes) {
  void* table = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return table == MAP_FAILED ? nullptr : std::memset(table, 1, bytes / 2);
}

int main() {
  for (char*& record : records) record = new char[500]();
  for (size_t i = 0; i < records.size(); ++i) {
    if (i % 16 != 0) delete[] records[i];
  }
  return map_table(128 << 20) == nullptr ? 1 : 0;
}

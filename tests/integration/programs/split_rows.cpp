// Sites beneath inlined code of the standard library, in a program of two units: this file with and without -DSECOND.
#include <vector>

#include "tests/program.h"

struct Cell {
  char text[40];
};

#ifdef SECOND
static inline __attribute__((always_inline)) void add_cells(std::vector<Cell>& cells, size_t count) {
  for (size_t i = 0; i < count; ++i) cells.reserve(cells.capacity() + 1000);  // line: add_cells
}

OPAQUE void load_cells(size_t count) {
  std::vector<Cell> cells;
  add_cells(cells, count);
  KEEP(cells.data());
}
#else
void load_cells(size_t count);

OPAQUE void load_rows() {
  static std::vector<char> rows[100];
  for (auto& row : rows) row = std::vector<char>(4096);  // line: load_rows
}

int main(int count, char**) {
  load_rows();
  load_cells(count);
}
#endif

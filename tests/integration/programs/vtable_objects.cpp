// Objects that only their vtables can name, since they are built long after their memory is allocated.
#include <array>
#include <new>

#include "tests/program.h"

struct Shape {
  virtual ~Shape() = default;
  long size = 0;
};
struct Circle : Shape {};
struct Square : Shape {};

// It begins with a vtable that is not its own.
struct Framed {
  Circle circle;
  long border = 0;
};

std::array<void* volatile, 100'000> slots;

#define ALLOCATING(name)                                        \
  MARKER void name(size_t count, size_t size) {                 \
    for (size_t i = 0; i < count; ++i) slots[i] = malloc(size); \
  }
ALLOCATING(few_circles)
ALLOCATING(many_squares)
ALLOCATING(circles_and_squares)
ALLOCATING(circles_and_bytes)
ALLOCATING(framed_circles)

template <typename T>
OPAQUE void build(size_t from, size_t to) {
  for (size_t i = from; i < to; ++i) new (slots[i]) T;
}

int main(int argc, char** /*argv*/) {
  few_circles(3, sizeof(Circle));
  build<Circle>(0, 3);
  circles_and_squares(10, sizeof(Circle));
  build<Circle>(0, 9);
  build<Square>(9, 10);
  circles_and_bytes(10, sizeof(Circle));
  build<Circle>(0, 5);
  framed_circles(10, sizeof(Framed));
  build<Framed>(0, 10);
  if (argc == 1) return 0;
  many_squares(slots.size(), sizeof(Square));
  build<Square>(0, slots.size());
}

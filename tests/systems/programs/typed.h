// What the programs that state their types have in common.
#pragma once

#include "tests/program.h"

struct Order {
  long id = 0;
  double price = 0, amount = 0;
};
struct Refund {
  long id = 0;
  double price = 0, amount = 0;
};

OPAQUE static int opaque(int value) {
  KEEP(value);
  return value;
}
OPAQUE static void use(const void* object) { KEEP(object); }

#define REPEAT for (int i = 0, count = opaque(1000); i < count; i++)
// Runs the statement many times on one container, which is called `each`.
#define FILL(statement, ...) \
  {                          \
    __VA_ARGS__ each;        \
    REPEAT statement;        \
    use(&each);              \
  }

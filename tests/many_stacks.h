// Makes a profile grow.
#pragma once

#include "tests/program.h"

// Allocates and frees one block from each of 2^levels distinct stacks.
static OPAQUE void from_many_stacks(int levels, void* (*site)(size_t), size_t size) {
  if (levels == 0) {
    free(site(size));
  } else {
    from_many_stacks(levels - 1, site, size);
    KEEP(0);
    from_many_stacks(levels - 1, site, size);
  }
  KEEP(levels);
}

// Keeps (rank + 1) MiB, where the rank is Open MPI's or 0, and then one more MiB for each byte of its input.
#include "tests/program.h"

SITE(rank_site)
SITE(request_site)

int main(void) {
  const char* rank = getenv("OMPI_COMM_WORLD_RANK");
  rank_site((size_t)(rank == NULL ? 1 : atoi(rank) + 1) << 20);
  for (char request = 0; read(STDIN_FILENO, &request, 1) == 1;) {
    request_site(1 << 20);
    CHECK(write(STDOUT_FILENO, &request, 1) == 1);
  }
  return 0;
}

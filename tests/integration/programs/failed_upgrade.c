// A server that allocates a block for each line of input, and at "upgrade" tries to exec a damaged file. It answers
// each line when it is done.
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "tests/program.h"

SITE(site_request)

int main(void) {
  CHECK(!close(open("damaged", O_CREAT | O_WRONLY, 0700)));
  for (char line[16]; fgets(line, sizeof line, stdin);) {
    CHECK(site_request(1000));
    if (strcmp(line, "upgrade\n") == 0) CHECK(execl("./damaged", "damaged", NULL) == -1 && errno == ENOEXEC);
    puts("ok");
    fflush(stdout);
  }
}

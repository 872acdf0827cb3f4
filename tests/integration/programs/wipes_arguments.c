// Allocates, and then overwrites what follows "hide" in each argument, with WIPE's first letter or else with NULs. It
// cuts other arguments at a comma. Then it obeys its input: "a" allocates from a new stack, "f" forks a child that
// does, and "k" kills it. It echoes each letter, and a first "." when it has wiped.
#include <signal.h>
#include <string.h>

#include "tests/program.h"

SITE(site_before)
SITE(site_after)

int main(int argc, char** argv) {
  CHECK(site_before(4000000));
  const char* letter = getenv("WIPE");
  for (int i = 1; i < argc; i++) {
    char* secret = strstr(argv[i], "hide");
    if (secret) memset(secret, letter ? *letter : 0, strlen(secret));
    *strchrnul(argv[i], ',') = '\0';
  }
  for (char step = '.'; write(1, &step, 1) == 1 && read(0, &step, 1) == 1;) {
    const pid_t child = step == 'f' ? fork() : -1;
    if (step == 'a' || child == 0) CHECK(site_after(4000000));
    if (step == 'k' || child == 0) raise(SIGKILL);
    if (child > 0) CHECK(waitpid(child, NULL, 0) == child);
  }
}

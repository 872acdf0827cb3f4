// Does as it is told, by its arguments and then by the lines of its standard input, and answers each order.
#include <signal.h>
#include <string.h>

#include "tests/program.h"

SITE(ordered_site)

static void* last_block;

static void say(const char* text) { CHECK(write(STDOUT_FILENO, text, strlen(text)) >= 0); }

static void on_signal(int signal, siginfo_t* info, void* context) {
  (void)context;
  say(signal == SIGRTMIN && info->si_value.sival_int == 77 ? "caught 77\n" : "caught\n");
}

static void obey(const char* order) {
  int number = 0;
  if (sscanf(order, "allocate=%d", &number) == 1) {
    last_block = ordered_site(number);
  } else if (sscanf(order, "exit=%d", &number) == 1) {
    exit(number);
  } else if (sscanf(order, "raise=%d", &number) == 1) {
    raise(number);
  } else if (sscanf(order, "catch=%d", &number) == 1) {
    const struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_RESTART | SA_SIGINFO};
    CHECK(sigaction(number, &action, NULL) == 0);
  } else if (strcmp(order, "free") == 0) {
    free(last_block);
  } else if (strcmp(order, "own-group") == 0) {
    CHECK(setpgid(0, 0) == 0);
  } else if (strcmp(order, "close") == 0) {
    close(STDOUT_FILENO);
    pause();
  } else if (strcmp(order, "sleep") == 0) {
    pause();
  } else {
    CHECK(strcmp(order, "pid") == 0);
    char text[32];
    snprintf(text, sizeof text, "pid %d\n", getpid());
    say(text);
  }
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) obey(argv[i]);
  char line[64];
  size_t length = 0;
  while (length < sizeof line && read(STDIN_FILENO, &line[length], 1) == 1) {
    if (line[length++] != '\n') continue;
    line[length - 1] = '\0';
    length = 0;
    obey(line);
    say("done\n");
  }
  return 0;
}

// Changes its signal mask and its action for SIGBUS at random, and prints all that it can see of them.
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile sig_atomic_t handled;

static void on_bus(int number) { handled += number == SIGBUS; }

static void* print_state(void* unused) {
  sigset_t mask;
  struct sigaction action;
  pthread_sigmask(SIG_BLOCK, NULL, &mask);
  sigaction(SIGBUS, NULL, &action);
  const int kind = action.sa_handler == SIG_DFL   ? 0
                   : action.sa_handler == SIG_IGN ? 1
                   : action.sa_handler == on_bus  ? 2
                                                  : 3;
  printf("%lx %d %x %d\n", mask.__val[0], kind, (unsigned)action.sa_flags, handled);
  return unused;
}

static void change_mask(void) {
  sigset_t set;
  random() % 2 == 0 ? sigfillset(&set) : sigemptyset(&set);
  const int numbers[] = {SIGBUS, SIGSTKFLT, SIGUSR1};
  for (size_t i = 0; i < 3; ++i) {
    if (random() % 3 == 0) sigismember(&set, numbers[i]) ? sigdelset(&set, numbers[i]) : sigaddset(&set, numbers[i]);
  }
  const int ways[] = {SIG_BLOCK, SIG_UNBLOCK, SIG_SETMASK};
  sigset_t old;
  sigprocmask(ways[random() % 3], &set, &old);
  printf("%lx ", old.__val[0]);
}

static void show_in_child(char* program) {
  char* arguments[] = {program, NULL};
  fflush(stdout);
  const pid_t child = fork();
  if (child == 0) execv(program, arguments);
  waitpid(child, NULL, 0);
}

int main(int count, char** arguments) {
  print_state(NULL);
  if (count == 1) return 0;
  srandom((unsigned)strtoul(arguments[1], NULL, 10));
  signal(SIGBUS, on_bus);
  int is_ignored = 0;
  for (int round = 0; round < 400; ++round) {
    const long choice = random() % 40;
    pthread_t thread;
    if (choice == 1 || choice == 2) is_ignored = choice == 1;
    if (choice == 0) show_in_child(arguments[0]);
    if (choice == 1) signal(SIGBUS, SIG_IGN);
    if (choice == 2) sigaction(SIGBUS, &(struct sigaction){.sa_handler = on_bus, .sa_flags = SA_NODEFER}, NULL);
    if ((choice == 3 || choice == 4) && !is_ignored) raise(SIGBUS);
    if (choice == 5 && pthread_create(&thread, NULL, print_state, NULL) == 0) pthread_join(thread, NULL);
    if (choice > 5) change_mask();
    print_state(NULL);
  }
  return 0;
}

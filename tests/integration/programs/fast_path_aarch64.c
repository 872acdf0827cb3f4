// Steps a child through pairs of malloc and free, 17 frames down. Prints the fewest instructions of heapmon's in a
// pair: now and then one is timed or sampled, and takes the long way.
#include <elf.h>
#include <link.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "tests/program.h"

enum { ROUNDS = 4, MOST_STEPS = 2000 };

// Stepping is so slow that every pair would meet a new tick, so loads from the kernel's clock get an earlier copy.
static struct {
  uint64_t stopped_clock[512];
  int is_in_pair;
} volatile* shared;
static uintptr_t code_start, code_end, clock_page;

SITE(site_block)

static int find_code(struct dl_phdr_info* module, size_t size, void* unused) {
  (void)size, (void)unused;
  for (int i = 0; i < module->dlpi_phnum && strstr(module->dlpi_name, "libheapmon") != NULL; i++) {
    if ((module->dlpi_phdr[i].p_flags & PF_X) == 0) continue;
    code_start = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
    code_end = code_start + module->dlpi_phdr[i].p_memsz;
  }
  return 0;
}

static void find_clock_page(void) {
  static char line[PATH_MAX + 100];
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) {
    if (strstr(line, "[vvar]") != NULL) clock_page = strtoul(line, NULL, 16);
  }
  fclose(maps);
}

// One call site, so that the last pair finds the stack that the others made known.
MARKER void make_pairs(void) {
  const pid_t self = getpid();
  for (int round = 0; round < ROUNDS; round++) {
    for (volatile int left = 1000; left >= 0; left--) {
      if (left == 1) memcpy((void*)shared->stopped_clock, (void*)clock_page, sizeof shared->stopped_clock);
      shared->is_in_pair = left == 0;
      kill(self, SIGSTOP * shared->is_in_pair);
      free(site_block(100));
      shared->is_in_pair = 0;
    }
  }
}

// No two of these frames are alike, as they would be in a recursion.
// NOLINTBEGIN(bugprone-macro-parentheses): a definition, not a product.
#define LEVEL(name, inner) \
  MARKER void name(void) { \
    inner();               \
    KEEP(0);               \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define FOUR_LEVELS(name, inner) \
  LEVEL(name##_3, inner) LEVEL(name##_2, name##_3) LEVEL(name##_1, name##_2) LEVEL(name, name##_1)
FOUR_LEVELS(inner, make_pairs)
FOUR_LEVELS(middle, inner)
FOUR_LEVELS(outer, middle)

static int count_pair(pid_t child) {
  struct {
    uint64_t x[31], sp, pc, flags;
  } state;
  struct iovec place = {&state, sizeof state};
  int count = 0;
  for (int steps = 0; shared->is_in_pair; steps++) {
    if (steps == MOST_STEPS) return INT_MAX;
    CHECK(ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &place) == 0);
    const int is_ours = state.pc >= code_start && state.pc < code_end;
    const uint32_t instruction = is_ours ? *(const uint32_t*)state.pc : 0;
    const uint32_t base = instruction >> 5 & 31;
    const int is_load = instruction >> 22 == 0x3e5 && base != 31;  // ldr of a word, with an offset.
    const uint64_t offset = is_load ? state.x[base] + (instruction >> 10 & 0xfff) * 8 - clock_page : UINT64_MAX;
    count += is_ours;
    CHECK(ptrace(PTRACE_SINGLESTEP, child, 0, 0) == 0 && waitpid(child, NULL, 0) == child);
    if (offset >= sizeof shared->stopped_clock) continue;
    CHECK(ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &place) == 0);
    state.x[instruction & 31] = shared->stopped_clock[offset / 8];
    CHECK(ptrace(PTRACE_SETREGSET, child, NT_PRSTATUS, &place) == 0);
  }
  return count;
}

int main(void) {
  dl_iterate_phdr(find_code, NULL);
  find_clock_page();
  shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  CHECK(code_start != 0 && clock_page != 0 && shared != MAP_FAILED);
  const pid_t child = fork();
  if (child == 0) {
    CHECK(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
    outer();
    raise(SIGKILL);
  }
  int fewest = INT_MAX;
  for (int status = 0; waitpid(child, &status, 0) == child && WIFSTOPPED(status); ptrace(PTRACE_CONT, child, 0, 0)) {
    const int count = WSTOPSIG(status) == SIGSTOP ? count_pair(child) : INT_MAX;
    if (count < fewest) fewest = count;
  }
  printf("%d\n", fewest);
}

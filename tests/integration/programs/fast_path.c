// Steps through pairs of malloc and free, 17 frames down, with the trap flag, on two threads in turn. Prints for each
// "instructions N" of heapmon's in a pair, then "reads ADDRESS" and "writes ADDRESS" of the cache lines that they use.
// flags: -lZydis
#include <Zydis/Zydis.h>
#include <link.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "tests/program.h"

enum { ROUNDS = 20, MOST_ACCESSES = 4096, LINE = 64, TRAP_FLAG = 0x100 };

struct trace {
  int instructions, access_count;
  struct {
    uint64_t line;
    int is_write;
  } accesses[MOST_ACCESSES];
};

static uintptr_t code_start, code_end;
// Stepping is so slow that every pair would meet a new tick, so loads from the kernel's clock get an earlier copy.
static uintptr_t clock_page;
static greg_t stopped_clock[2][512], loaded_value;
static intptr_t stepped_thread;
static ZydisRegister loaded_register;
static struct trace current, shortest[2];
static int least_total = INT_MAX;
static sem_t turns[2];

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

static greg_t* register_named(ZydisRegister name, greg_t* registers) {
  static const int kInOrder[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                 REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  return &registers[kInOrder[name - ZYDIS_REGISTER_RAX]];
}

static uint64_t value_of(ZydisRegister name, greg_t* registers, size_t length) {
  if (name == ZYDIS_REGISTER_NONE) return 0;
  return name == ZYDIS_REGISTER_RIP ? registers[REG_RIP] + length : (uint64_t)*register_named(name, registers);
}

static void before_instruction(int signal_number, siginfo_t* info, void* context) {
  (void)signal_number, (void)info;
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  if (loaded_register != ZYDIS_REGISTER_NONE) *register_named(loaded_register, registers) = loaded_value;
  loaded_register = ZYDIS_REGISTER_NONE;
  const uintptr_t pc = registers[REG_RIP];
  if (pc < code_start || pc >= code_end) return;
  current.instructions++;
  ZydisDecoder decoder;
  ZydisDecodedInstruction instruction;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  CHECK(ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, (void*)pc, code_end - pc, &instruction, operands)));
  for (int i = 0; i < instruction.operand_count && instruction.mnemonic != ZYDIS_MNEMONIC_NOP; i++) {
    const ZydisDecodedOperandMem* memory = &operands[i].mem;
    if (operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY || memory->type != ZYDIS_MEMOP_TYPE_MEM) continue;
    const uint64_t address = (memory->segment == ZYDIS_REGISTER_FS ? pthread_self() : 0) + memory->disp.value +
                             value_of(memory->base, registers, instruction.length) +
                             value_of(memory->index, registers, instruction.length) * memory->scale;
    if (address - clock_page < sizeof stopped_clock[0]) {
      loaded_register = operands[0].reg.value;
      loaded_value = stopped_clock[stepped_thread][(address - clock_page) / sizeof loaded_value];
    }
    const int at = current.access_count++ % MOST_ACCESSES;
    current.accesses[at].line = address / LINE * LINE;
    current.accesses[at].is_write = (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  }
}

static void set_flags(uint64_t trap_flag) {
  __builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG) | trap_flag);
}

// One call site, so that the last pair finds the stack that the others made known.
static inline void trace_pair(intptr_t thread, int earlier_pairs, struct trace* trace) {
  stepped_thread = thread;
  for (int left = earlier_pairs; left >= 0; left--) {
    KEEP(left);
    if (left == 1) memcpy(stopped_clock[thread], (void*)clock_page, sizeof stopped_clock[thread]);
    current.instructions = current.access_count = 0;
    set_flags(left == 0 ? TRAP_FLAG : 0);
    free(site_block(100));
    set_flags(0);
  }
  *trace = current;
}

// The first thread is traced before and after the second: if both traces are short, it kept its buffer in between.
// Now and then a pair is timed or sampled, and takes the long way. So the shortest round counts.
MARKER void take_turns(void* number) {
  static struct trace round[3];
  const intptr_t thread = (intptr_t)number;
  for (int turn = (int)thread; turn < 4 * ROUNDS; turn += 2) {
    CHECK(sem_wait(&turns[thread]) == 0);
    const int total = round[0].instructions + round[1].instructions + round[2].instructions;
    if (turn % 4 != 3) {
      trace_pair(thread, turn % 4 == 2 ? 0 : 10000, &round[turn % 4]);
    } else if (total < least_total) {
      least_total = total;
      memcpy(shortest, round, sizeof shortest);
    }
    CHECK(sem_post(&turns[1 - thread]) == 0);
  }
}

// No two of these frames are alike, as they would be in a recursion.
// NOLINTBEGIN(bugprone-macro-parentheses): a definition, not a product.
#define LEVEL(name, inner)          \
  MARKER void* name(void* thread) { \
    inner(thread);                  \
    KEEP(thread);                   \
    return NULL;                    \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define FOUR_LEVELS(name, inner) \
  LEVEL(name##_3, inner) LEVEL(name##_2, name##_3) LEVEL(name##_1, name##_2) LEVEL(name, name##_1)
FOUR_LEVELS(inner, take_turns)
FOUR_LEVELS(middle, inner)
FOUR_LEVELS(outer, middle)

int main(void) {
  dl_iterate_phdr(find_code, NULL);
  find_clock_page();
  const struct sigaction step = {.sa_sigaction = before_instruction, .sa_flags = SA_SIGINFO};
  CHECK(code_start != 0 && clock_page != 0 && sigaction(SIGTRAP, &step, NULL) == 0);
  CHECK(sem_init(&turns[0], 0, 1) == 0 && sem_init(&turns[1], 0, 0) == 0);
  pthread_t threads[2];
  for (intptr_t i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, outer, (void*)i) == 0);
  for (int i = 0; i < 2; i++) CHECK(pthread_join(threads[i], NULL) == 0);
  for (int i = 0; i < 2; i++) {
    CHECK(shortest[i].access_count < MOST_ACCESSES);
    printf("%d instructions %d\n", i, shortest[i].instructions);
    for (int at = 0; at < shortest[i].access_count; at++) {
      printf("%d %s %lu\n", i, shortest[i].accesses[at].is_write ? "writes" : "reads", shortest[i].accesses[at].line);
    }
  }
}

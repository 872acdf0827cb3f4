// Steps through pairs of malloc and free, 17 frames down, with the trap flag, on two threads in turn. Prints for each
// "instructions N" of heapmon's in a pair, then "reads ADDRESS" and "writes ADDRESS" of the cache lines that they use.
// flags: -lZydis
#include <Zydis/Zydis.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

#include "tests/program.h"

enum { MOST_ACCESSES = 4096, LINE = 64, TRAP_FLAG = 0x100 };

struct trace {
  int instructions, access_count;
  struct {
    uint64_t line;
    int is_write;
  } accesses[MOST_ACCESSES];
};

static uintptr_t code_start, code_end;
static struct trace current, shortest[2];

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

static uint64_t value_of(ZydisRegister name, const greg_t* registers, size_t length) {
  static const int kInOrder[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                 REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  if (name == ZYDIS_REGISTER_NONE) return 0;
  return name == ZYDIS_REGISTER_RIP ? registers[REG_RIP] + length
                                    : (uint64_t)registers[kInOrder[name - ZYDIS_REGISTER_RAX]];
}

static void before_instruction(int signal_number, siginfo_t* info, void* context) {
  (void)signal_number, (void)info;
  const greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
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
    const int at = current.access_count++ % MOST_ACCESSES;
    current.accesses[at].line = address / LINE * LINE;
    current.accesses[at].is_write = (operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
  }
}

static void set_flags(uint64_t trap_flag) {
  __builtin_ia32_writeeflags_u64((__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG) | trap_flag);
}

// A pair that meets a new tick of the clock, or is timed or sampled, takes the long way. So the shortest counts.
MARKER void trace_pairs(struct trace* best) {
  best->instructions = INT_MAX;
  for (int pair = 0; pair < 1000000; pair++) {
    const int is_traced = pair > 500000 && pair % 20000 == 0;
    current.instructions = current.access_count = 0;
    set_flags(is_traced ? TRAP_FLAG : 0);
    free(site_block(100));
    set_flags(0);
    if (is_traced && current.instructions < best->instructions) *best = current;
  }
}

// No two of these frames are alike, as they would be in a recursion.
#define LEVEL(name, inner)               \
  MARKER void name(struct trace* best) { \
    inner(best);                         \
    KEEP(best);                          \
  }
#define FOUR_LEVELS(name, inner) \
  LEVEL(name##_3, inner) LEVEL(name##_2, name##_3) LEVEL(name##_1, name##_2) LEVEL(name, name##_1)
FOUR_LEVELS(inner, trace_pairs)
FOUR_LEVELS(middle, inner)
FOUR_LEVELS(outer, middle)

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_done;

static void* take_turn(void* best) {
  pthread_mutex_lock(&turn);
  outer(best);
  pthread_mutex_unlock(&turn);
  pthread_barrier_wait(&both_done);
  return NULL;
}

int main(void) {
  dl_iterate_phdr(find_code, NULL);
  const struct sigaction step = {.sa_sigaction = before_instruction, .sa_flags = SA_SIGINFO};
  CHECK(code_start != 0 && sigaction(SIGTRAP, &step, NULL) == 0 && pthread_barrier_init(&both_done, NULL, 2) == 0);
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) CHECK(pthread_create(&threads[i], NULL, take_turn, &shortest[i]) == 0);
  for (int i = 0; i < 2; i++) {
    CHECK(pthread_join(threads[i], NULL) == 0 && shortest[i].access_count < MOST_ACCESSES);
    printf("%d instructions %d\n", i, shortest[i].instructions);
    for (int at = 0; at < shortest[i].access_count; at++) {
      printf("%d %s %lu\n", i, shortest[i].accesses[at].is_write ? "writes" : "reads", shortest[i].accesses[at].line);
    }
  }
}

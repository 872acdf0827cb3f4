// Generated code that calls back into the program: with unwind data that is registered in each of libgcc's ways, with
// a frame pointer, and with a frame pointer that has been damaged. Each piece takes the address of the one before.
// flags: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "tests/program.h"

SITE(site_object)

static unsigned char* page;

MARKER void helper(void) {
  free(site_object(40));
  KEEP(0);
}

static void install(const unsigned char* code, size_t size) {
  CHECK(!mprotect(page, 4096, PROT_READ | PROT_WRITE));
  memcpy(page, code, size);
  CHECK(!mprotect(page, 4096, PROT_READ | PROT_EXEC));
}

#define CALLER(name)                                                                         \
  MARKER void name(uintptr_t value) {                                                        \
    for (int i = 0; i < 10; i++) ((void (*)(void (*)(void), uintptr_t))page)(helper, value); \
  }
CALLER(by_frame)
CALLER(by_info)
CALLER(by_table)
CALLER(in_child)
CALLER(withdrawn)
CALLER(by_frame_pointer)
CALLER(damaged)

static struct __attribute__((packed, aligned(8))) {
  uint32_t cie_length, cie_id;
  uint8_t cie[16];
  uint32_t fde_length, cie_distance;
  void* start;
  uint64_t size;
  uint8_t fde[8];
  uint32_t end;
} data = {20, 0, {1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1}, 28, 28, NULL, 64, {0}, 0};

// The instructions do not tell the size of this frame. With `is_based_on_rbx`, no short rule can.
static void generate(uint8_t frame_bytes, int is_based_on_rbx) {
  const unsigned char code[] = {
      0x53, 0x48, 0x89, 0xe3,               // push rbx; mov rbx, rsp
      0x48, 0x83, 0xec, frame_bytes,        // sub rsp, frame_bytes
      0xff, 0xd7,                           // call rdi
      0x48, 0x89, 0xdc, 0x5b,        0xc3,  // mov rsp, rbx; pop rbx; ret
  };
  install(code, sizeof code);
  data.start = page;
  memcpy(data.fde, (uint8_t[]){0x48, 0x0c, is_based_on_rbx ? 3 : 7, is_based_on_rbx ? 16 : 16 + frame_bytes, 0x83, 2},
         6);
}

// With the argument `late`, libgcc comes as a plugin's dependency would.
int main(int count, char** arguments) {
  void* runtime = dlopen("libgcc_s.so.1", RTLD_NOW | (count > 1 && !strcmp(arguments[1], "late") ? 0 : RTLD_NOLOAD));
  CHECK(runtime);
#define CALL(name, ...) ((void* (*)())(dlsym(RTLD_DEFAULT, name) ?: dlsym(runtime, name)))(__VA_ARGS__)
  void* (*find)(void*, void**) = dlsym(runtime, "_Unwind_Find_FDE");
  void *object[8], *bases[3], *table[] = {&data, NULL};
  page = mmap(NULL, 8192, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int round = 0; round < 10; round++) {
    generate(16 * (round % 3), round % 4 == 3);
    CALL("__register_frame", &data);
    by_frame(0);
    CHECK(find(page + 9, bases));
    CALL("__deregister_frame", &data);
    CHECK(!find(page + 9, bases));
    withdrawn(0);
    generate(48, 0);
    CALL("__register_frame_info", &data, object);
    by_info(0);
    CHECK(CALL("__deregister_frame_info", &data) == object);
  }

  static const unsigned char kWithFramePointer[] = {
      0x55, 0x48, 0x89, 0xe5,  // push rbp; mov rbp, rsp
      0x55, 0x55,              // push rbp; push rbp
      0x48, 0x01, 0xf5,        // add rbp, rsi
      0xff, 0xd7,              // call rdi
      0x48, 0x85, 0xe4,        // test rsp, rsp
      0x75, 0x02, 0xc9, 0xc3,  // jnz over; leave; ret
      0x48, 0x8b, 0x24, 0x24,  // over: mov rsp, [rsp]
      0x5d, 0xc3,              // pop rbp; ret
  };
  install(kWithFramePointer, sizeof kWithFramePointer);
  by_frame_pointer(0);
  const uintptr_t here = (uintptr_t)__builtin_frame_address(0);
  const uintptr_t errors[] = {1, -8, -16, -4096, 1 << 24, -here, (uintptr_t)page + 4096 - here, 1ULL << 63};
  for (size_t i = 0; i < sizeof errors / sizeof *errors; i++) damaged(errors[i]);

  generate(64, 0);
  CALL("__register_frame_info_table", table, object);
  by_table(0);
  const pid_t child = fork();
  if (child == 0) in_child(0);
  return child == 0 ? 0 : exit_status_of(child);
}

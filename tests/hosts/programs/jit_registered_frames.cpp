// Generated code registers unwind data with libgcc, which allocates under its own lock when it first sorts that data.
// A helper that the code calls allocates, and throws through it.
// expect: site_object allocations=200 bytes=8000 live_allocations=0 live_bytes=0
// expect-stack: site_object<runtime_helper<??<main allocations=200
#include <sys/mman.h>

#include <cstdint>
#include <cstring>

#include "tests/program.h"

extern "C" void __register_frame(void* eh_frame);
extern "C" void __deregister_frame(void* eh_frame);

SITE(site_object)

MARKER void runtime_helper() {
  free(site_object(40));
  throw 42;
}

#ifdef __x86_64__
constexpr unsigned char kCode[] = {0x50, 0xff, 0xd7, 0x59, 0xc3};  // push rax; call rdi; pop rcx; ret
#else
// str x30, [sp, #-16]!; blr x0; ldr x30, [sp], #16; ret
constexpr uint32_t kCode[] = {0xf81f0ffe, 0xd63f0000, 0xf84107fe, 0xd65f03c0};
#endif

struct [[gnu::packed]] UnwindData {
  uint32_t cie_length = 20, cie_id = 0;
#ifdef __x86_64__
  // Version 1, no augmentation, factors 1 and -8, return address in r16; CFA is rsp+8, with r16 just under it.
  uint8_t cie[16] = {1, 0, 1, 0x78, 16, 0x0c, 7, 8, 0x90, 1};
#else
  // Version 1, no augmentation, factors 4 and -8, return address in x30; CFA is sp.
  uint8_t cie[16] = {1, 0, 4, 0x78, 30, 0x0c, 31, 0};
#endif
  uint32_t fde_length = 28, cie_distance = 28;
  void* start = nullptr;
  uint64_t size = sizeof kCode;
#ifdef __x86_64__
  uint8_t fde[8] = {0x41, 0x0e, 16, 0x43, 0x0e, 8};  // CFA is rsp+16 between the push and the pop.
#else
  uint8_t fde[8] = {0x41, 0x0e, 16, 0x9e, 2};  // After the store CFA is sp+16, with x30 at sp.
#endif
  uint32_t end = 0;
};

int main() {
  int caught = 0;
  for (int round = 0; round < 20; round++) {
    void* page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    std::memcpy(page, kCode, sizeof kCode);
    CHECK(!mprotect(page, 4096, PROT_READ | PROT_EXEC));
    alignas(8) UnwindData data{.start = page};
    __register_frame(&data);
    for (int i = 0; i < 10; i++) {
      try {
        reinterpret_cast<void (*)(void (*)())>(page)(runtime_helper);
      } catch (int value) {
        caught += value == 42;
      }
    }
    __deregister_frame(&data);
    CHECK(!munmap(page, 4096));
  }
  CHECK(caught == 200);
  puts("ok");
}

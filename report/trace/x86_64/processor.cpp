#include "report/trace/processor.h"

#include <cpuid.h>
#include <sys/syscall.h>

#include <cstddef>
#include <cstring>
#include <tuple>

#include "core/os/blocking_calls.h"

// Position independent, and only ever copied. The numbers are checked against the structures below.
asm(R"(
  .pushsection .rodata
  .intel_syntax noprefix
  .set FUNCTION, 8;  .set RESULT_TO, 64;  .set RESULT, 72;  .set DESCRIPTORS, 80;  .set MAILBOX_BYTES, 32768
  .set OWN_MASK, 24; .set WORKING_MASK, 32; .set MAILBOX, 40; .set ERROR, 48;      .set REGISTERS, 56
  .set STACK_BYTES, 0x40000; .set SCRATCH_BYTES, STACK_BYTES + 0x10000

heapmon_code_begin:
  mov rbx, rsp                          # The Departure.
  lea rsi, [rbx + WORKING_MASK]
  call .Lset_mask
  mov esi, SCRATCH_BYTES
  call .Lmap
  js .Lrecord_error
  lea rsp, [rax + STACK_BYTES]          # The stack lies below this, the vector state above.
  or eax, -1
  or edx, -1
  xsave64 [rsp]
  call [rbx]                            # __errno_location
  mov r12, rax
  mov r13d, [rax]

  mov esi, MAILBOX_BYTES
  call .Lmap
  mov r14, rax
  js .Lrestore
  mov r15, rax
  lea rdi, [rbx + MAILBOX]              # Holds the pthread_t for a moment.
  mov rsi, [rbx + ERROR]                # See Departure::to_load.
  test rsi, rsi
  cmovnz rdi, [rdi]
  lea rdx, [rip + .Lhelper]
  mov rcx, r15
  call [rbx + 8]                        # pthread_create
  movsxd r14, eax
  neg r14
  jz .Lstarted
  mov rdi, r15
  mov esi, MAILBOX_BYTES
  call .Lunmap
  jmp .Lrestore
.Lstarted:
  mov rdi, [rbx + MAILBOX]
  call [rbx + 16]                       # pthread_detach
  mov [rbx + MAILBOX], r15

.Lrestore:
  mov [r12], r13d
  or eax, -1
  or edx, -1
  xrstor64 [rsp]
  lea rdi, [rsp - STACK_BYTES]
  mov rsp, rbx
  mov esi, SCRATCH_BYTES
  call .Lunmap
  mov rax, r14
.Lrecord_error:
  neg rax
  mov [rbx + ERROR], rax
  mov eax, 39                           # getpid
  syscall
heapmon_code_checkpoint:
  lea rsi, [rbx + OWN_MASK]
  call .Lset_mask
  add rsp, REGISTERS
  .irp name, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15
  pop \name
  .endr
  popfq
  ret 128                               # Over the red zone.

.Lset_mask:                             # To the set at rsi.
  mov eax, 14                           # rt_sigprocmask
  mov edi, 2                            # SIG_SETMASK
  xor edx, edx
  mov r10d, 8
  syscall
  ret

.Lmap:                                  # rsi bytes; sets the sign flag on failure.
  mov eax, 9                            # mmap
  xor edi, edi
  mov edx, 3                            # PROT_READ | PROT_WRITE
  mov r10d, 0x22                        # MAP_PRIVATE | MAP_ANONYMOUS
  or r8, -1
  xor r9d, r9d
  syscall
  test rax, rax
  ret

.Lhelper:
  push rbx
  push rbp
  push 0                                # A timespec.
  push 0
  push rdi
  mov rbx, rdi
.Lidle:
  mov ebp, 550                          # Naps, each 20 microseconds longer than the last: 3 s in all.
  and qword ptr [rsp + 16], 0
.Lpoll:
  cmp qword ptr [rbx], 1                # asked
  je .Lserve
  add qword ptr [rsp + 16], 20000
  mov eax, 230                          # clock_nanosleep
  mov edi, 1                            # CLOCK_MONOTONIC
  xor esi, esi
  lea rdx, [rsp + 8]
  xor r10d, r10d
  syscall
  dec ebp
  jnz .Lpoll
  and qword ptr [rsp], 0                # The mailbox stays.
  jmp .Lleave
.Lserve:
  mov r11, [rbx + FUNCTION]
  test r11, r11
  jz .Lleave
  mov rdi, [rbx + FUNCTION + 8]
  mov rsi, [rbx + FUNCTION + 16]
  mov rdx, [rbx + FUNCTION + 24]
  mov rcx, [rbx + FUNCTION + 32]
  mov r8, [rbx + FUNCTION + 40]
  mov r9, [rbx + FUNCTION + 48]
  xor eax, eax
  call r11
  mov [rbx + RESULT], rax
  mov rcx, [rbx + RESULT_TO]
  jrcxz .Lserved
  mov [rcx], eax
.Lserved:
  and qword ptr [rbx], 0                # idle
  jmp .Lidle
.Lleave:
  mov ebp, 12
.Lclose:
  movzx ecx, word ptr [rbx + DESCRIPTORS - 2 + rbp * 2]
  jrcxz .Lclosed
  mov edi, [rbx + rcx]
  mov eax, 3                            # close
  syscall
.Lclosed:
  dec ebp
  jnz .Lclose
  mov qword ptr [rbx], 2                # left
  pop rdi
  add rsp, 16
  pop rbp
  pop rbx
  mov esi, MAILBOX_BYTES
  test rdi, rdi
  jz .Lreturn
.Lunmap:                                # rsi bytes at rdi.
  mov eax, 11                           # munmap
  syscall
.Lreturn:
  ret

  syscall                               # The rest of a transfer. The kernel's restart leads here.
heapmon_code_transferred:
  pop rcx                               # The WayBack. A system call overwrites rcx anyway.
  test rax, rax
  jns .Ladd
  xor eax, eax
.Ladd:
  add rax, rcx
  .irp name, rdi, rsi, rdx, r10
  pop \name
  .endr
  popfq
  pop rcx
  pop rsp
  jmp rcx
heapmon_code_end:
  .att_syntax
  .popsection
)");

extern "C" {
[[gnu::visibility("hidden")]] extern const char heapmon_code_begin[], heapmon_code_checkpoint[],
    heapmon_code_transferred[], heapmon_code_end[];
}

namespace heapmon::trace {
namespace {

static_assert(offsetof(Mailbox, request) == 8 && offsetof(Mailbox::Request, int_result_to) == 56 &&
              offsetof(Mailbox, result) == 72 && offsetof(Mailbox, descriptors) == 80 && sizeof(Mailbox) == 32768);
static_assert(offsetof(Departure, own_mask) == 24 && offsetof(Departure, mailbox) == 40 && sizeof(Departure) == 56);

constexpr uint64_t kSystemCallBytes = 2;
constexpr uint64_t kDirectionAndAlignmentFlags = 0x400 | 0x40000;

struct WayBack {
  uint64_t done;
  std::array<uint64_t, 4> arguments;
  uint64_t flags, address, stack_pointer;
};

uint64_t offset_of(const char* label) {
  return reinterpret_cast<uintptr_t>(label) - reinterpret_cast<uintptr_t>(heapmon_code_begin);
}

// The registers with which the thread can go on without the kernel's help.
Registers resumable(Registers state) {
  if (!system_call_of(state)) return state;
  const auto result = static_cast<long>(state.rax);
  if (asks_for_restart(result)) {
    state.rax = result == kRestartFromBlock ? SYS_restart_syscall : state.orig_rax;
    state.rip -= kSystemCallBytes;
  }
  return state;
}

}  // namespace

format::SampledRegisters dwarf_registers(const Registers& registers) {
  const Registers& r = registers;
  return {{r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15,
           r.rip},
          UINT64_MAX};
}

bool can_borrow_threads() {
  unsigned unused = 0, features = 0;
  return __get_cpuid(1, &unused, &unused, &features, &unused) != 0 && (features & bit_OSXSAVE) != 0;
}

bool can_be_diverted(const Registers& /*registers*/) { return true; }

std::optional<SystemCall> system_call_of(const Registers& registers) {
  const auto number = static_cast<long>(registers.orig_rax);
  const Registers& r = registers;
  return number < 0 ? std::nullopt : std::optional(SystemCall{number, {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}});
}

bool make_restartable(Registers& registers) {
  const auto call = system_call_of(registers);
  if (!call || static_cast<long>(registers.rax) != -EINTR || !is_never_restarted(call->number)) {
    return false;
  }
  registers.rax = kRestartWithoutHandler;
  return true;
}

bool will_restart(const Registers& registers, long call) {
  return static_cast<long>(registers.orig_rax) == call && resumable(registers).rip != registers.rip;
}

std::optional<uint64_t> count_returned(const Registers& registers) {
  return system_call_of(registers) && static_cast<long>(registers.rax) >= 0 ? std::optional(registers.rax)
                                                                            : std::nullopt;
}

void set_arguments(Registers& registers, const SystemCall& call) {
  Registers& r = registers;
  std::tie(r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9) = std::tuple_cat(call.arguments);
}

uint64_t below_red_zone(const Registers& registers) { return registers.rsp - kRedZoneBytes; }

Diversion enter_transfer(const Registers& own, const SystemCall& rest, uint64_t free_below, uint64_t code) {
  Diversion detour{.words = {}, .address = free_below - sizeof(WayBack), .registers = own};
  detour.append(WayBack{own.rax, {own.rdi, own.rsi, own.rdx, own.r10}, own.eflags, own.rip, own.rsp});
  set_arguments(detour.registers, rest);
  detour.registers.rax = kRestartWithoutHandler;
  detour.registers.rip = code + offset_of(heapmon_code_transferred);
  detour.registers.rsp = detour.address;
  return detour;
}

std::optional<Registers> leave_transfer(const Target& target, const Registers& registers, uint64_t code) {
  if (registers.rip != code + offset_of(heapmon_code_transferred)) return std::nullopt;
  const auto way_back = target.read<WayBack>(registers.rsp);
  if (!way_back) return std::nullopt;
  Registers own = registers;
  own.rax = way_back->done + count_returned(registers).value_or(0);
  std::tie(own.rdi, own.rsi, own.rdx, own.r10) = std::tuple_cat(way_back->arguments);
  own.eflags = way_back->flags;
  own.rcx = own.rip = way_back->address;
  own.rsp = way_back->stack_pointer;
  return own;
}

std::vector<uint64_t> injected_code() {
  const uintptr_t size = offset_of(heapmon_code_end);
  std::vector<uint64_t> words((size + 7) / 8);
  std::memcpy(words.data(), heapmon_code_begin, size);
  return words;
}

Diversion divert(const Registers& own, const Departure& departure, uint64_t code) {
  const Registers r = resumable(own);
  const std::array popped{r.rax, r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp,    r.r8, r.r9,
                          r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.eflags, r.rip};
  Diversion diversion{.words = {}, .address = below_red_zone(own) - sizeof departure - sizeof popped, .registers = own};
  diversion.append(departure);
  diversion.append(popped);
  diversion.registers.rip = code;
  diversion.registers.rsp = diversion.address;
  diversion.registers.orig_rax = -1;  // Nothing to restart there.
  diversion.registers.eflags &= ~kDirectionAndAlignmentFlags;
  return diversion;
}

bool is_in_injected_code(const Registers& registers, uint64_t code) {
  return registers.rip - code < offset_of(heapmon_code_end);
}

bool is_at_checkpoint(const Registers& registers, uint64_t code) {
  return registers.rip - code == offset_of(heapmon_code_checkpoint);
}

}  // namespace heapmon::trace

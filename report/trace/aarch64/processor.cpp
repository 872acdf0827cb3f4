#include "report/trace/processor.h"

#include <sys/syscall.h>

#include <cstddef>

#include "core/os/blocking_calls.h"

extern "C" {
[[gnu::visibility("hidden")]] extern const char heapmon_code_begin[], heapmon_code_checkpoint[], heapmon_code_slept[],
    heapmon_code_transferred[], heapmon_code_end[];
}

namespace heapmon::trace {
namespace {

constexpr uint64_t kInstructionBytes = sizeof kSystemCallInstruction;
constexpr uint64_t kBranchTypeFlags =
    0xc00;  // Set between a call through a pointer and its target's first instruction.

// What the injected code makes a signal's frame from. The frame's further records follow.
struct WayBack {
  Departure departure;
  uint64_t first_argument, resumes_sleep, record_bytes;
  Registers::General general;
  uint64_t padding, vector_header;
};

static_assert(offsetof(Mailbox, request) == 8 && offsetof(Mailbox::Request, int_result_to) == 56 &&
              offsetof(Mailbox, result) == 72 && offsetof(Mailbox, descriptors) == 80 && sizeof(Mailbox) == 32768);
static_assert(offsetof(Departure, own_mask) == 24 && offsetof(Departure, mailbox) == 40 &&
              offsetof(WayBack, first_argument) == 56 && offsetof(WayBack, general) == 80 &&
              sizeof(WayBack) == 80 + 36 * 8);
static_assert(place_in_signal_frame(0) == 312 && kSignalContextOffset + offsetof(ucontext_t, uc_sigmask) == 168 &&
              kSignalContextOffset + offsetof(ucontext_t, uc_mcontext.__reserved) + sizeof(fpsimd_context) == 1120);

uint64_t offset_of(const char* label) {
  return reinterpret_cast<uintptr_t>(label) - reinterpret_cast<uintptr_t>(heapmon_code_begin);
}

long result_in(const Registers& registers) { return static_cast<long>(registers.general.values[0]); }

uint64_t record_header(uint32_t magic, size_t bytes) { return magic | bytes << 32; }

// The scalable registers, if they are in use, and the empty record that ends all.
std::vector<uint64_t> further_records(const Registers& own) {
  std::vector<uint64_t> words;
  if (const std::vector<uint64_t>& scalable = own.scalable_vectors; !scalable.empty()) {
    // The registers lie as they do for ptrace, after a header that has their length.
    words = scalable;
    words[0] = record_header(SVE_MAGIC, scalable.size() * sizeof(uint64_t));
    words[1] = static_cast<uint16_t>(scalable[1]);
  }
  words.resize(words.size() + 2);
  return words;
}

Diversion with_way_back(const Registers& own, WayBack way_back, uint64_t free_below) {
  const std::vector<uint64_t> records = further_records(own);
  way_back.record_bytes = records.size() * sizeof(uint64_t);
  way_back.vector_header = record_header(FPSIMD_MAGIC, sizeof(fpsimd_context));
  Diversion diversion{.words = {}, .address = 0, .registers = own};
  diversion.append(way_back);
  diversion.words.insert(diversion.words.end(), records.begin(), records.end());
  diversion.address = (free_below - diversion.words.size() * sizeof(uint64_t)) / 16 * 16;
  diversion.registers.general.values[kStackPointer] = diversion.address;
  diversion.registers.general.flags &= ~kBranchTypeFlags;
  return diversion;
}

// A thread whose tracer died sleeps on in the injected code, with the WayBack at x19 and the signal's frame at x24.
std::optional<Registers> leave_sleep(const Target& target, const Registers& registers) {
  constexpr uint64_t kVectorRecord = kSignalContextOffset + offsetof(ucontext_t, uc_mcontext.__reserved);
  const auto way_back = target.read<WayBack>(registers.general.values[19]);
  const auto vectors = target.read<fpsimd_context>(registers.general.values[24] + kVectorRecord);
  if (!way_back || !vectors) return std::nullopt;
  Registers own = registers;
  own.general = way_back->general;
  own.general.values[0] = registers.general.values[0];
  std::memcpy(own.vectors.data(), vectors->vregs, sizeof vectors->vregs);
  own.vectors[2 * std::size(vectors->vregs)] = vectors->fpsr | uint64_t{vectors->fpcr} << 32;
  return own;
}

}  // namespace

format::SampledRegisters dwarf_registers(const Registers& registers) { return {registers.general.values, UINT64_MAX}; }

bool can_borrow_threads() { return true; }

// Vectors of more than 512 bits would need a frame of another kind.
bool can_be_diverted(const Registers& registers) {
  return !registers.is_streaming && sizeof(fpsimd_context) + further_records(registers).size() * sizeof(uint64_t) <=
                                        sizeof(mcontext_t::__reserved);
}

std::optional<SystemCall> system_call_of(const Registers& registers) { return registers.call; }

bool make_restartable(Registers& registers) {
  if (!registers.call || result_in(registers) != -EINTR || !is_never_restarted(registers.call->number)) return false;
  registers.general.values[0] = kRestartWithoutHandler;
  return true;
}

bool will_restart(const Registers& registers, long call) {
  return registers.call && registers.call->number == call && asks_for_restart(result_in(registers));
}

std::optional<uint64_t> count_returned(const Registers& registers) {
  return registers.call && result_in(registers) >= 0 ? std::optional(registers.general.values[0]) : std::nullopt;
}

// The first is the kernel's to put back.
void set_arguments(Registers& registers, const SystemCall& call) {
  std::copy(call.arguments.begin() + 1, call.arguments.end(), registers.general.values.begin() + 1);
  registers.call = call;
}

// There is no red zone. But a signal's frame ends with room for records of which few processors need all.
uint64_t below_red_zone(const Registers& registers) { return registers.general.values[kStackPointer] - 64; }

Diversion enter_transfer(const Registers& own, const SystemCall& rest, uint64_t free_below, uint64_t code) {
  WayBack way_back{};
  way_back.departure.own_mask = own.signal_mask;
  way_back.first_argument = own.call.value_or(rest).arguments[0];
  way_back.general = own.general;
  Diversion detour = with_way_back(own, way_back, free_below);
  heapmon::Registers& values = detour.registers.general.values;
  std::ranges::copy(rest.arguments, values.begin());
  values[kProgramCounter] = code + offset_of(heapmon_code_transferred) - kInstructionBytes;
  return detour;
}

std::optional<Registers> leave_transfer(const Target& target, const Registers& registers, uint64_t code) {
  const heapmon::Registers& values = registers.general.values;
  if (registers.call && values[kProgramCounter] == code + offset_of(heapmon_code_slept))
    return leave_sleep(target, registers);
  if (!registers.call || values[kProgramCounter] != code + offset_of(heapmon_code_transferred)) return std::nullopt;
  const auto way_back = target.read<WayBack>(values[kStackPointer]);
  if (!way_back) return std::nullopt;
  Registers own = registers;
  own.general = way_back->general;
  heapmon::Registers& saved = own.general.values;
  own.call = {registers.call->number, {way_back->first_argument, saved[1], saved[2], saved[3], saved[4], saved[5]}};
  saved[0] += count_returned(registers).value_or(0);
  return own;
}

std::vector<uint64_t> injected_code() {
  const uintptr_t size = offset_of(heapmon_code_end);
  std::vector<uint64_t> words((size + 7) / 8);
  std::memcpy(words.data(), heapmon_code_begin, size);
  return words;
}

Diversion divert(const Registers& own, const Departure& departure, uint64_t code) {
  WayBack way_back{};
  way_back.departure = departure;
  way_back.general = own.general;
  if (own.call && asks_for_restart(result_in(own))) {
    way_back.first_argument = way_back.general.values[0] = own.call->arguments[0];
    way_back.resumes_sleep = result_in(own) == kRestartFromBlock ? 1 : 0;
    if (way_back.resumes_sleep == 0) way_back.general.values[kProgramCounter] -= kInstructionBytes;
  }
  Diversion diversion = with_way_back(own, way_back, below_red_zone(own));
  diversion.registers.general.values[0] = 0;  // Nothing to restart there.
  diversion.registers.general.values[kProgramCounter] = code;
  return diversion;
}

bool is_in_injected_code(const Registers& registers, uint64_t code) {
  return registers.general.values[kProgramCounter] - code < offset_of(heapmon_code_end);
}

bool is_at_checkpoint(const Registers& registers, uint64_t code) {
  return registers.general.values[kProgramCounter] - code == offset_of(heapmon_code_checkpoint);
}

}  // namespace heapmon::trace

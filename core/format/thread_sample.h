// What the library and `heapmon internal threads` hand each other for heapmon_take_threads().
//
// The library only copies registers and memory, which cannot fault or wait for a lock. The command unwinds the copy.
#pragma once

#include <array>
#include <cstdint>

#include "core/arch/registers.h"
#include "core/os/blocked_thread.h"

namespace heapmon::format {

// A sample is a ThreadSampleHeader and then chunks, each followed by its bytes.
struct ThreadSampleHeader {
  int32_t caller;  // Its thread id.
  uint32_t depth;
  uint32_t by_line;
};

struct SampleChunk {
  enum class Kind : uint64_t { line_of_maps, memory, thread };
  Kind kind;
  uint64_t address;  // Of memory.
  uint64_t size;
};

// By DWARF number. Of a thread that is blocked the kernel tells only some.
struct SampledRegisters {
  Registers values;
  uint64_t known;  // A bit for each.

  static SampledRegisters of(const BlockedThread& thread) {
    SampledRegisters registers{};
    for (size_t i = 0; thread.call.number >= 0 && i < kSystemCallArguments.size(); ++i) {
      registers.set(kSystemCallArguments[i], thread.call.arguments[i]);
    }
    registers.set(kStackPointer, thread.stack_pointer);
    registers.set(kProgramCounter, thread.program_counter);
    return registers;
  }

  void set(unsigned number, uint64_t value) {
    values[number] = value;
    known |= uint64_t{1} << number;
  }
  [[nodiscard]] bool has(unsigned number) const { return (known >> number & 1) != 0; }
};

struct SampledThread {
  int64_t id;
  std::array<char, 16> name;
  // None is known if it did not answer. If only the stack pointer is, that is a lower bound: the thread sleeps, and the
  // kernel does not say where.
  SampledRegisters registers;
};

// The answer is the number of threads, as a uint64_t, and these: the structures of heapmon.h, with offsets from the
// start of the answer for pointers.
struct NamedThread {
  uint64_t name, frames, frame_count;
  int32_t id, state;
};

struct NamedFrame {
  uint64_t function, file, module, offset;
  uint32_t line;
  int32_t is_inlined;
};

}  // namespace heapmon::format

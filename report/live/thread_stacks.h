// Every thread's stack in another process, now.
//
// A thread that sleeps is left asleep. Others are stopped one at a time, each only while it is unwound; symbols are
// read afterwards. heapmon's own threads and frames are left out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "report/symbols/module_symbols.h"
#include "report/trace/images.h"
#include "report/trace/target.h"
#include "report/trace/wait_for.h"

namespace heapmon {

// As heapmon_stack_state.
enum class StackState : uint8_t {
  whole,
  truncated,  // By the limit on frames, or by code without unwind data.
  no_answer,
};

struct ThreadFrame {
  symbols::SourceFrame source;
  std::string module;  // Its base name; empty for generated code.
  uint64_t offset;     // In the module, or else the address.
};

struct ThreadStack {
  int id;
  std::string name;
  StackState state;
  std::vector<ThreadFrame> frames;  // Innermost first.
};

struct ThreadStackOptions {
  bool by_line = true;
  trace::Duration timeout{1000};  // For each thread to stop.
  size_t depth = 256;
};

struct RawThread {
  int id;
  std::string name;
  trace::RawStack stack;  // Without frames if it did not answer.
};

// Throws Error if the process may not be traced.
std::vector<RawThread> unwind_threads(const trace::Target& target, trace::Images& images,
                                      const ThreadStackOptions& options);
std::vector<ThreadStack> name_frames(int pid, const std::vector<RawThread>& threads, const ThreadStackOptions& options);

}  // namespace heapmon

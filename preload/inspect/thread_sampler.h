// Copies the registers and the stack of each of this process's threads into a file: see core/format/thread_sample.h.
//
// A blocked thread is not disturbed: /proc says where it is, and whether it stayed there while its stack was copied.
// Where /proc does not say, its whole stack is copied for the command to search. Only a thread that runs is paused.
// Memory is copied by the kernel, so no address can fault. One thread at a time may
// call, with its signals blocked; it blocks.
#pragma once

#include <cstdint>

#include "core/format/thread_sample.h"

namespace heapmon::inspect {

struct SampleRequest {
  format::ThreadSampleHeader header;
  format::SampledRegisters caller_registers;  // Of a frame that lasts throughout.
  uint64_t timeout_ms;                        // For each thread.
  const uint32_t& spared;                     // The id of heapmon's own thread, which may be just starting.
};

// Returns 0 or a negative errno value.
int write_thread_sample(const SampleRequest& request, int file);

}  // namespace heapmon::inspect

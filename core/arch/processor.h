// System calls, atomic pairs and the other instructions that C++ has no words for, for the processor that this build is
// for.
#pragma once

#if defined(__x86_64__)
#include "core/arch/x86_64/processor.h"
#elif defined(__aarch64__)
#include "core/arch/aarch64/processor.h"
#else
#error "heapmon does not support this processor"
#endif

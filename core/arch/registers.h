// The registers that the unwinder follows, for the processor that this build is for.
#pragma once

#if defined(__x86_64__)
#include "core/arch/x86_64/registers.h"
#elif defined(__aarch64__)
#include "core/arch/aarch64/registers.h"
#else
#error "heapmon does not support this processor"
#endif

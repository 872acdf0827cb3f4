// Resuming code that a signal has interrupted, on the processor that this is built for.
#pragma once

#if defined(__x86_64__)
#include "core/arch/x86_64/resume.h"
#elif defined(__aarch64__)
#include "core/arch/aarch64/resume.h"
#else
#error "heapmon does not support this processor"
#endif

// The few machine instructions that heapmon recognises in other code, for the processor that this build is for.
#pragma once

#if defined(__x86_64__)
#include "core/arch/frame_guess.h"
#include "core/arch/x86_64/instructions.h"
#include "core/arch/x86_64/undo.h"
#elif defined(__aarch64__)
#include "core/arch/aarch64/instructions.h"
#else
#error "heapmon does not support this processor"
#endif

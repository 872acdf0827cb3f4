// Calls a function on another stack, and hides from the caller all that the function does to the processor's state.
// Each processor's folder implements it.
#pragma once

namespace heapmon {

// Runs `work(argument)` on the stack that ends at `top`. The caller's general registers wait on its own stack, where
// a leak scan finds them, and its vector and floating-point registers on the new one. Unwinders can step through.
void call_on_stack(void* argument, void (*work)(void*), void* top) asm("heapmon.call_on_stack");

}  // namespace heapmon

// Finds a thread at a safe point and has it start a helper thread.
#pragma once

#include <functional>

#include "report/trace/helper_thread.h"
#include "report/trace/wait_for.h"

namespace heapmon::trace {

struct InjectionOptions {
  Duration limit{5000};  // For finding a safe point, and for each call.
  bool ignore_seccomp = false;
  bool allow_short_transfer = false;
  std::function<bool()> is_cancelled = [] { return false; };
};

// Calls `use`, from another thread of the command. Returns false, having changed nothing, if the target ended or
// called exec first. Throws Error with the cause and the cure.
bool with_helper_thread(const Target& target, const InjectionOptions& options,
                        const std::function<void(HelperThread&)>& use);

}  // namespace heapmon::trace

// Reads a seccomp filter. It allocates nothing; any thread may call.
#pragma once

#include <linux/filter.h>

#include <span>

namespace heapmon {

// Whether some arguments to that call make the filter kill, or raise SIGSYS.
bool may_be_fatal(std::span<const sock_filter> filter, long system_call);

}  // namespace heapmon

// The hooks for jemalloc's own functions. They are reached only by redirection.
#pragma once

#include <cstddef>

#include "preload/bind/hook_list.h"

namespace heapmon::jemalloc_hooks {

// NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration.
#define HEAPMON_DECLARE(result, name, parameters) result name parameters;
HEAPMON_JEMALLOC_HOOKS(HEAPMON_DECLARE)
#undef HEAPMON_DECLARE

}  // namespace heapmon::jemalloc_hooks

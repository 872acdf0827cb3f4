// What happens around a fork. These are the handlers for pthread_atfork, and the hooks on the other ways to fork call
// them too. A child that no handler runs in still finds its Session zeroed.
#pragma once

#include <sys/types.h>

#include <cerrno>

namespace heapmon {

void before_fork();
void in_forking_parent();
void in_forked_child();

// In a process with threads, libc's fork takes the allocator's locks, and so waits for ever in a signal handler that
// has interrupted malloc. A program with one thread may fork there, and must still be able to when the reader is
// running.
bool would_reader_block_fork();
pid_t fork_as_if_alone();

// `fork()` returns 0 in the child.
template <class Fork>
auto fork_with_handlers(Fork fork) {
  before_fork();
  const auto child = fork();
  const int error = errno;
  child == 0 ? in_forked_child() : in_forking_parent();
  errno = error;
  return child;
}

}  // namespace heapmon

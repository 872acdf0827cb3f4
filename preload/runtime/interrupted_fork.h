// A forked child inherits none of heapmon's tables, so that it cannot write to its parent's profile. But a signal
// handler may fork in the middle of a hook, and the child may return from the handler into that hook. Such a child gets
// a private copy of all the tables, in which the hook can finish. It then starts a recording of its own, as any child
// does.
//
// Call the first function before a fork, and one of the others after it, on the same thread.
#pragma once

namespace heapmon {

void prepare_interrupted_fork();
void end_interrupted_fork_in_parent();
void end_interrupted_fork_in_child();

}  // namespace heapmon

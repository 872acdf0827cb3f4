// The profile is a mapped file. If something truncates it, or its copy-on-write file system fills up, the next store to
// it raises SIGBUS, which would kill the program. So heapmon handles that signal, and hides from the program that it
// does:
//  - The program's own action for SIGBUS is kept here. It gets every signal that is not about the profile.
//  - The kernel kills a process for a fault whose signal is blocked, and servers often block all signals. When a thread
//    does that, SIGBUS really stays unblocked, but libc's functions report it as blocked.
// Any thread may call.
#pragma once

#include <csignal>
#include <cstdint>

namespace heapmon {

// `rescue(address)` returns whether the fault was heapmon's, and has been mended. A library that was attached will
// leave again, so it must not change any thread's mask.
void guard_against_bus_errors(bool (*rescue)(uintptr_t address), bool may_change_masks);
void stop_guarding();

// For a scope, the program's own action is installed. What is installed at the end becomes its action.
class ProgramsBusAction {
 public:
  ProgramsBusAction();
  ~ProgramsBusAction();
  ProgramsBusAction(const ProgramsBusAction&) = delete;
  ProgramsBusAction& operator=(const ProgramsBusAction&) = delete;

 private:
  bool is_swapped_ = false, is_guarding_process_ = false;
  uint64_t mask_before_ = 0;
};

// Does what `change`, which is sigprocmask or pthread_sigmask, would seem to do.
int change_programs_mask(int (*change)(int, const sigset_t*, sigset_t*), int how, const sigset_t* set, sigset_t* old);
// For a thread's first event: it may have inherited a mask that blocks everything.
void unblock_bus_errors();
// For heapmon's own thread, which blocks all else.
void take_bus_errors();

// For a scope, the thread has the mask that the program believes it has, for a new thread or image to inherit.
class ProgramsMask {
 public:
  ProgramsMask();
  ~ProgramsMask();
  ProgramsMask(const ProgramsMask&) = delete;
  ProgramsMask& operator=(const ProgramsMask&) = delete;

 private:
  bool was_hidden_ = false;
};

// A new image inherits an ignored signal, but not a handled one. Call it again with false if the exec fails.
void pass_on_ignored_bus_errors(bool is_on);

}  // namespace heapmon

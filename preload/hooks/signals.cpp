// Shows the program the action and the mask that it gave SIGBUS: see runtime/bus_errors.h.
#include <cerrno>
#include <csignal>

#include "preload/bind/real.h"
#include "preload/runtime/bus_errors.h"

namespace heapmon {
namespace {

template <class Call>
auto change_action(int number, Call call) {
  found_real();
  if (number != SIGBUS) return call();
  const ProgramsBusAction programs_action;
  return call();
}

}  // namespace

HEAPMON_EXPORT int sigaction(int number, const struct sigaction* action, struct sigaction* old) noexcept {
  return change_action(number, [&] { return real.sigaction(number, action, old); });
}

HEAPMON_EXPORT sighandler_t signal(int number, sighandler_t handler) noexcept {
  return change_action(number, [&] { return real.signal(number, handler); });
}

// What `signal` stands for in a program that is compiled as strict ISO C.
HEAPMON_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  return change_action(number, [&] { return real.__sysv_signal(number, handler); });
}

HEAPMON_EXPORT int sigprocmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return change_programs_mask(found_real().sigprocmask, how, set, old);
}

HEAPMON_EXPORT int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) noexcept {
  return change_programs_mask(found_real().pthread_sigmask, how, set, old);
}

}  // namespace heapmon

// Keeps heapmon's system calls within the process's seccomp filters, which may kill the process for any other.
//
// A filter comes in one of three ways:
//  - The program installs it through libc. A hook reads it, and the calls that it forbids are refused from then on.
//  - The process inherits it, as under systemd or Docker. A process cannot read its filter, so only the loader's calls
//    are made at first. If there is evidence that the filter allows fork, a child tries the others.
//  - The program installs it with its own system call instruction. /proc tells that there is a new one, and from then
//    on only the loader's calls are made.
// A refused call gets a substitute if there is one (substitutes.h), and otherwise fails with EPERM.
// Any thread may call. A filter may be one thread's alone, but it is taken to be the whole process's.
#pragma once

#include <linux/filter.h>

#include <span>

#include "core/os/process_status.h"
#include "core/os/system_calls.h"

namespace heapmon {

// Before any other system call of an image. It runs on glibc 2.`glibc_version`.
void find_inherited_filter(unsigned glibc_version);
// For an attach, whose command has held the filter against the list.
void trust_inherited_filter();

// Once the program has forked, in the parent or the child: that is evidence too.
void note_fork(bool is_child);

// Learns what an inherited filter allows, if that is unknown and there is evidence that it is safe to try.
void probe_filter(Need least_need);

// Before the program installs a filter. An empty one stands for the strict mode.
void obey_filter(std::span<const sock_filter> filter);
// Whether a recording can go on under that filter, with no files and no other processes.
bool allows_recording(std::span<const sock_filter> filter);

// Looks for a filter that no hook saw. While the process has one thread, each call does that for itself. With more,
// opening a file would race with the program for a descriptor, so it is left to the reader thread and to the endings.
void look_for_new_filter();
void look_for_new_filter(const ProcessStatus& status);

// A look takes as long as a hundred system calls. For a scope in which none of the program's code runs, this makes the
// first look stand for all. In a process with threads it does nothing.
class KnownFilters {
 public:
  KnownFilters();
  ~KnownFilters();
  KnownFilters(const KnownFilters&) = delete;
  KnownFilters& operator=(const KnownFilters&) = delete;

  // Those of the calling thread, if the look in the present scope has read them.
  static std::optional<Privileges> privileges();
};

bool may_call(CallIndex call);

// Whether it is safe to ask for memory that is both writable and executable. Filters that allow mprotect may kill for
// that, so under an inherited one a child tries it first. The answer may still be no: mprotect then fails.
bool may_ask_to_change_code();

// Whether children would be born into another pid namespace than this process's. Without /proc, they may be.
bool has_new_pid_namespace();

// Runs `entry(argument)` in a new task on the given stack; the task ends with what it returns. Unlike libc's clone
// it leaves errno alone and cannot be interposed.
long start_task(unsigned long flags, void* stack_top, int (*entry)(void*), void* argument);

}  // namespace heapmon

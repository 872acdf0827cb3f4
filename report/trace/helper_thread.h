// A thread inside the target that calls functions for the command.
//
// Loading a library there, rather than in one of the program's threads, leaves their stacks, errno, dlerror and
// thread-local allocator state alone, and makes the time for which one is borrowed short.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "report/trace/c_library.h"
#include "report/trace/tracee.h"

namespace heapmon::trace {

class HelperThread {
 public:
  // `borrowed` is the thread that started it, back at its safe point. It stays stopped, so that a program that has
  // only the one cannot fork in the middle of our calls; but a call that takes long may be waiting for it.
  HelperThread(const Target& target, const CLibrary& library, Tracee& borrowed, uint64_t mailbox, Duration limit);
  HelperThread(const HelperThread&) = delete;
  HelperThread& operator=(const HelperThread&) = delete;
  ~HelperThread();

  using Arguments = std::initializer_list<uint64_t>;

  [[nodiscard]] const Target& target() const { return target_; }
  [[nodiscard]] bool has_function(std::string_view name) const { return library_.has_function(name); }
  [[nodiscard]] uint64_t function(std::string_view name) const { return library_.function(name); }

  // These throw Error if the process ends or the call does not return in time. Names are the C library's.
  uint64_t call(std::string_view name, Arguments arguments);
  uint64_t call_at(uint64_t address, std::string_view name, Arguments arguments, uint64_t int_result_to = 0);

  // Calls a function that returns a descriptor or -1. The helper closes it when it leaves, however that comes about.
  int open_with(std::string_view name, Arguments arguments);
  void close_later(uint64_t address);  // Likewise for the int there, which is -1 until a call stores a descriptor.

  // Copies into the target, for as long as the helper lives.
  uint64_t place(const void* bytes, size_t size);
  uint64_t place(const std::string& text) { return place(text.c_str(), text.size() + 1); }
  [[nodiscard]] std::string text_at(uint64_t address) const;
  int last_errno();

 private:
  bool ask(const Mailbox::Request& request);
  [[nodiscard]] Error lost() const;

  const Target& target_;
  const CLibrary& library_;
  Tracee& borrowed_;
  uint64_t mailbox_;
  Duration limit_;
  size_t data_used_ = 0;
  size_t slots_used_ = 0;
  bool is_busy_ = false;
};

}  // namespace heapmon::trace

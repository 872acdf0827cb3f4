// The library's few lines on standard error. They go only to the file that descriptor 2 was when the process started:
// a program may close it and give the number to its own data. Any thread may call; writing may block.
#pragma once

#include <initializer_list>
#include <string_view>

#include "core/format/settings.h"

namespace heapmon {

void remember_standard_error();
// Takes a copy when exit begins, because many programs close standard error in an exit handler.
void keep_standard_error();
// For a program that may live on. A pipe's reader must see its end, so that is only opened again when needed.
void keep_way_to_standard_error();
// In a forked child, which must not keep its parent's terminal open.
void drop_kept_standard_error();
// A descriptor of the original standard error, or -1.
int standard_error();
// A new descriptor from which another process can write there later, and which keeps no pipe, socket or terminal open.
// Negative if there is none.
int open_way_to_standard_error();

// The reader thread has no descriptors of the program's. This gives it standard error for a scope.
class BorrowedStandardError {
 public:
  BorrowedStandardError();
  ~BorrowedStandardError();
  BorrowedStandardError(const BorrowedStandardError&) = delete;
  BorrowedStandardError& operator=(const BorrowedStandardError&) = delete;

 private:
  bool is_borrowed_ = false;
};

void set_log_level(LogLevel level);
// Writes one line; control characters in it are made harmless.
void say(LogLevel level, std::initializer_list<std::string_view> parts);
// For a negative errno value.
std::string_view describe_error(long error);

}  // namespace heapmon

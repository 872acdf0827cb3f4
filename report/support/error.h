// Bad usage or unreadable input. The command prints the message after "heapmon: " and exits with status 2.
#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>

namespace heapmon {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// "cannot open x: No such file or directory", from `what` and errno.
inline Error system_failure(const std::string& what, int code = errno) {
  return Error{what + ": " + std::generic_category().message(code)};
}

}  // namespace heapmon

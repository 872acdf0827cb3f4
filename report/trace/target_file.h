// What kind of file one of the target's descriptors is. That decides whether a stop can disturb a call on it.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>

#include <optional>

#include "report/trace/target.h"

namespace heapmon::trace {

class TargetFile {
 public:
  TargetFile(const Target& target, int thread, uint64_t descriptor);

  [[nodiscard]] bool is_socket() const { return S_ISSOCK(facts_.st_mode); }
  [[nodiscard]] bool is_stream() const;   // A pipe, a socket or a terminal, as opposed to a file on a disk.
  [[nodiscard]] bool is_endless() const;  // /dev/zero and the random devices.
  [[nodiscard]] bool is_blocking() const;

  // Nothing if it is no socket, or the kernel is older than 5.6.
  template <typename Value>
  [[nodiscard]] std::optional<Value> socket_option(int name) const {
    Value value{};
    socklen_t size = sizeof value;
    return getsockopt(copy_of_socket().get(), SOL_SOCKET, name, &value, &size) == 0 ? std::optional(value)
                                                                                    : std::nullopt;
  }

 private:
  [[nodiscard]] Descriptor copy_of_socket() const;

  int pid_, thread_, descriptor_;
  struct stat facts_ {};
};

}  // namespace heapmon::trace

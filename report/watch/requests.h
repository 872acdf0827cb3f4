// The watcher's end of core/format/watch_protocol.h. Nothing here blocks, so no process can hold up the others.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include "core/format/watch_protocol.h"
#include "report/support/descriptor.h"
#include "report/watch/rights.h"

namespace heapmon {

// Who connected, by the kernel's word, and with the rights that it had then.
struct Peer {
  pid_t pid = 0;
  Rights rights;
};
std::optional<Peer> peer_of(int connection);

struct Request {
  format::WatchRequest content;
  std::array<Descriptor, format::kWatchFiles> files;
};

// Null for a message that is not a request of this session. errno is then EAGAIN if there was none yet.
std::unique_ptr<Request> receive_request(int connection, uint64_t session);

// False if the process has stopped listening.
bool send_answer(int connection, int32_t answer, int file = -1, std::string_view path = {});

}  // namespace heapmon

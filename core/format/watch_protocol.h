// How a profiled process talks to the watcher of its tree.
//
// A process cannot keep a descriptor, because the program may close or reuse any. So it connects anew for each request,
// to a Unix socket in the abstract namespace, which stays in reach after a chroot or a change of user. Anyone can
// connect to such a socket, or take its name once it is free, so each side checks the other's credentials.
//
// A request is one message, with up to three descriptors. An answer is an int32_t, which is 0 or a negative errno
// value. A step that writes reports gets a first answer at once, and then the exit status of the work.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "core/base/fixed_text.h"
#include "core/base/hash.h"
#include "core/format/settings.h"

namespace heapmon::format {

enum class WatchStep : uint32_t {
  watch,           // This is my profile, from now on. It is answered only if the sender is another user.
  create,          // Make my profile. The answer brings its descriptor, and its path follows the number.
  forget,          // My reports were attempted, and their failure was told. It is not answered.
  take_intervals,  // I can no longer ask for them.
  interval,
  now,
  finish,
};

// The descriptors of a request, in the order in which they are sent. Any of them may be left out.
enum WatchFile : uint8_t {
  kWatchProcess,  // A pidfd.
  kWatchProfile,  // Opened with O_PATH.
  kWatchErrors,   // Standard error. If the watcher is to keep it, anything but a regular file is opened with O_PATH.
  kWatchFiles,
};

struct WatchRequest {
  uint64_t session;
  uint64_t image_key;  // A secret that an image shares with the processes that it forks.
  WatchStep step;
  uint32_t pid;    // As the process knows itself.
  uint32_t files;  // A bit for each WatchFile that is sent.
  uint32_t is_quiet;
  std::array<char, 256> program;
  std::array<char, 4096> start_folder;
  Settings settings;
};

// Descriptors as they travel beside a message.
struct SentFiles {
  // A cmsghdr, which cannot be a member.
  size_t bytes;
  int level, type;
  std::array<int, kWatchFiles> numbers;

  void attach_to(msghdr& message, size_t count) {
    bytes = CMSG_LEN(count * sizeof(int));
    level = SOL_SOCKET;
    type = SCM_RIGHTS;
    message.msg_control = count != 0 ? this : nullptr;
    message.msg_controllen = count != 0 ? bytes : 0;
  }
  [[nodiscard]] size_t count_in(const msghdr& received) const {
    return received.msg_controllen >= CMSG_LEN(0) && type == SCM_RIGHTS ? (bytes - CMSG_LEN(0)) / sizeof(int) : 0;
  }
};
static_assert(offsetof(SentFiles, type) == offsetof(cmsghdr, cmsg_type) && offsetof(SentFiles, numbers) == CMSG_LEN(0));

// Every user can list the name, so it does not show the session number. It differs between releases whose requests do.
struct WatcherAddress {
  explicit WatcherAddress(uint64_t session) {
    FixedText<32> name{};
    (name << "heapmon-").add_number(mix(session, sizeof(WatchRequest)), 16, 16);
    std::ranges::copy(name.view(), address.sun_path + 1);
    size = offsetof(sockaddr_un, sun_path) + 1 + name.size();
  }

  sockaddr_un address{AF_UNIX, {}};
  size_t size;
};

}  // namespace heapmon::format

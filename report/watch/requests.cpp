#include "report/watch/requests.h"

#include <cerrno>

#include "report/store/checks.h"

namespace heapmon {

std::optional<Peer> peer_of(int connection) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0 || credentials.pid <= 0) {
    return std::nullopt;
  }
  Peer peer{credentials.pid, {credentials.uid, credentials.gid}};
  if (credentials.uid == geteuid()) return peer;
  constexpr size_t kMostGroups = 1024;
  std::vector<gid_t>& groups = peer.rights.groups;
  groups.resize(kMostGroups);
  size = kMostGroups * sizeof(gid_t);
  groups.resize(getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) == 0 ? size / sizeof(gid_t)
                                                                                             : 0);
  return peer;
}

std::unique_ptr<Request> receive_request(int connection, uint64_t session) {
  auto request = std::make_unique<Request>();
  format::WatchRequest& content = request->content;
  iovec bytes{&content, sizeof content};
  format::SentFiles sent{};
  msghdr message{};
  message.msg_iov = &bytes;
  message.msg_iovlen = 1;
  sent.attach_to(message, sent.numbers.size());
  const ssize_t size = recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0) return nullptr;
  std::array<Descriptor, format::kWatchFiles> received;
  for (size_t i = 0; i < sent.count_in(message); ++i) received[i] = Descriptor(sent.numbers[i]);
  for (size_t file = 0, next = 0; file < format::kWatchFiles; ++file) {
    if ((content.files >> file & 1) != 0) request->files[file] = std::move(received[next++]);
  }
  const bool is_whole = size == sizeof content && (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) == 0;
  errno = EPROTO;
  return is_whole && content.session == session && accept_settings(content.settings) ? std::move(request) : nullptr;
}

bool send_answer(int connection, int32_t answer, int file, std::string_view path) {
  std::array parts{iovec{&answer, sizeof answer}, iovec{const_cast<char*>(path.data()), path.size()}};
  format::SentFiles sent{};
  sent.numbers[0] = file;
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  sent.attach_to(message, file >= 0 ? 1 : 0);
  return sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

}  // namespace heapmon

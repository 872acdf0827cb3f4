#include "report/trace/partial_transfer.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "report/trace/target_file.h"

namespace heapmon::trace {
namespace {

// How a call's arguments describe its bytes.
enum class Shape : uint8_t {
  buffer,   // An address, and then a size.
  vector,   // An array of iovec, and then its length.
  message,  // A msghdr.
  count,    // Only a size, since the kernel keeps the position.
};

enum class Way : uint8_t { out, in, random };

constexpr size_t kNoFlags = SIZE_MAX;

struct Transfer {
  long number;
  Way way;
  Shape shape;
  size_t bytes_argument;
  size_t flags_argument = kNoFlags;  // Of the MSG_ kind.
};

constexpr auto kTransfers = std::to_array<Transfer>({
    {SYS_write, Way::out, Shape::buffer, 1},
    {SYS_sendto, Way::out, Shape::buffer, 1, 3},
    {SYS_writev, Way::out, Shape::vector, 1},
    {SYS_pwritev2, Way::out, Shape::vector, 1},
    {SYS_sendmsg, Way::out, Shape::message, 1, 2},
    {SYS_sendfile, Way::out, Shape::count, 3},
    {SYS_read, Way::in, Shape::buffer, 1},
    {SYS_readv, Way::in, Shape::vector, 1},
    {SYS_recvfrom, Way::in, Shape::buffer, 1, 3},
    {SYS_recvmsg, Way::in, Shape::message, 1, 2},
    {SYS_getrandom, Way::random, Shape::buffer, 0},
});

struct Piece {  // An iovec.
  uint64_t address, size;
};

const Transfer* find_transfer(const SystemCall& call) {
  const auto* found = std::ranges::find(kTransfers, call.number, &Transfer::number);
  return found != kTransfers.end() ? found : nullptr;
}

uint64_t flags_of(const Transfer& transfer, const SystemCall& call) {
  if (call.number == SYS_pwritev2) return (call.arguments[5] & RWF_NOWAIT) != 0 ? MSG_DONTWAIT : 0;
  return transfer.flags_argument != kNoFlags ? call.arguments[transfer.flags_argument] : 0;
}

std::vector<Piece> pieces_of(const Target& target, const Transfer& transfer, const SystemCall& call) {
  uint64_t address = call.arguments[transfer.bytes_argument];
  uint64_t count = call.arguments[transfer.bytes_argument + 1];
  if (transfer.shape == Shape::count) return {{0, address}};
  if (transfer.shape == Shape::buffer) return {{address, count}};
  if (transfer.shape == Shape::message) {
    const msghdr message = target.read<msghdr>(address).value_or(msghdr{});
    address = reinterpret_cast<uint64_t>(message.msg_iov);
    count = message.msg_iovlen;
  }
  std::vector<Piece> pieces(std::min<uint64_t>(static_cast<uint32_t>(count), IOV_MAX));
  if (!target.read_bytes(address, pieces.data(), pieces.size() * sizeof(Piece))) pieces.clear();
  return pieces;
}

uint64_t size_of(const std::vector<Piece>& pieces) {
  uint64_t size = 0;
  for (const Piece& piece : pieces) size += piece.size;
  return size;
}

// Whether the call, left alone, goes on until it has moved everything.
bool moves_everything(const Target& target, int thread, const Transfer& transfer, const SystemCall& call) {
  if (transfer.way == Way::random) return true;
  const TargetFile file(target, thread, call.arguments[0]);
  const uint64_t flags = flags_of(transfer, call);
  if (!file.is_stream() || (flags & (MSG_DONTWAIT | MSG_PEEK)) != 0 || !file.is_blocking()) return false;
  if (transfer.way == Way::out) return transfer.shape != Shape::count || file.is_socket();
  return file.is_endless() || ((flags & MSG_WAITALL) != 0 && file.socket_option<int>(SO_TYPE) == SOCK_STREAM);
}

template <typename Value>
void append_words(std::vector<uint64_t>& words, const Value& value) {
  words.resize(words.size() + sizeof value / sizeof(uint64_t));
  std::memcpy(&*(words.end() - sizeof value / sizeof(uint64_t)), &value, sizeof value);
}

}  // namespace

bool may_be_partly_done(const Target& target, int thread, const SystemCall& call) {
  const auto& arguments = call.arguments;
  const auto as_int = [&](size_t index) { return static_cast<int>(arguments[index]); };
  switch (call.number) {
    case SYS_sendmmsg:
      return true;
    case SYS_recvmmsg:
      return (as_int(2) > 1 && (arguments[3] & MSG_WAITFORONE) == 0) || (arguments[3] & MSG_WAITALL) != 0;
    case SYS_splice:
      return TargetFile(target, thread, arguments[2]).is_socket();
    case SYS_io_getevents:
    case SYS_io_pgetevents:
      return arguments[1] > 1;
    case SYS_io_uring_enter:  // Having submitted, it would return without the completions that it waits for.
      return as_int(1) > 0 && as_int(2) > 0;
    default:
      break;
  }
  const Transfer* transfer = find_transfer(call);
  if (transfer == nullptr) return false;
  if (transfer->way == Way::out) return size_of(pieces_of(target, *transfer, call)) > PIPE_BUF;
  return transfer->way == Way::in && ((flags_of(*transfer, call) & MSG_WAITALL) != 0 ||
                                      TargetFile(target, thread, arguments[0]).socket_option<int>(SO_RCVLOWAT) > 1);
}

std::optional<RestOfTransfer> rest_of_transfer(const Target& target, int thread, const SystemCall& call, uint64_t done,
                                               uint64_t free_below) {
  constexpr uint64_t kLargestTransfer = 0x7ffff000;  // The kernel's.
  const Transfer* transfer = find_transfer(call);
  if (transfer == nullptr) return std::nullopt;
  std::vector<Piece> pieces = pieces_of(target, *transfer, call);
  if (done >= std::min(size_of(pieces), kLargestTransfer) || !moves_everything(target, thread, *transfer, call)) {
    return std::nullopt;
  }
  auto first = pieces.begin();
  for (; done >= first->size; ++first) done -= first->size;
  *first = {first->address + done, first->size - done};
  pieces.erase(pieces.begin(), first);

  RestOfTransfer rest{call, {}, free_below};
  uint64_t* arguments = &rest.call.arguments[transfer->bytes_argument];
  if (transfer->shape == Shape::count) {
    arguments[0] = pieces[0].size;
  } else if (transfer->shape == Shape::buffer) {
    arguments[0] = pieces[0].address;
    arguments[1] = pieces[0].size;
  } else {
    // The address and the control data of a message went with its first part.
    msghdr message{};
    rest.address -= pieces.size() * sizeof(Piece) + sizeof message;
    message.msg_iov = reinterpret_cast<iovec*>(rest.address + sizeof message);
    message.msg_iovlen = pieces.size();
    append_words(rest.words, message);
    for (const Piece& piece : pieces) append_words(rest.words, piece);
    arguments[0] = transfer->shape == Shape::message ? rest.address : rest.address + sizeof message;
    if (transfer->shape == Shape::vector) arguments[1] = pieces.size();
  }
  return rest;
}

}  // namespace heapmon::trace

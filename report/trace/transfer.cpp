#include "report/trace/transfer.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cstring>
#include <filesystem>

#include "report/support/log.h"

namespace heapmon::trace {
namespace {

namespace fs = std::filesystem;

constexpr int kOpenFlags = O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
constexpr uint64_t kLoadFlags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;

Error failure_inside(HelperThread& helper, std::string_view what) {
  const int code = helper.last_errno();
  const std::string_view cure = code == EMFILE ? "; raise its limit with `prlimit --nofile`" : "";
  return Error{
      fmt::format("cannot attach to {}: it cannot {}: {}{}", helper.target().label(), what, std::strerror(code), cure)};
}

bool sees_same_file(const Target& target, const std::string& path) {
  std::error_code ignored;
  return fs::equivalent(target.path("root") + path, path, ignored);
}

// The program's other threads may have closed the descriptor and opened something of their own under its number.
Descriptor reopen(const Target& target, int theirs, const std::string& name) {
  const Descriptor handle(open(target.path(fmt::format("fd/{}", theirs)).c_str(), O_PATH | O_CLOEXEC));
  if (!handle) throw system_failure("cannot reach the files of " + target.label());
  const std::string link = fmt::format("/proc/self/fd/{}", handle.get());
  if (fs::read_symlink(link).native().find(name) == std::string::npos) {
    throw Error(target.label() + " closed a descriptor of heapmon's while it was attaching; try again");
  }
  Descriptor ours(open(link.c_str(), kOpenFlags));
  if (!ours) throw system_failure("cannot reach the files of " + target.label());
  return ours;
}

void copy_into(const Descriptor& copy, const std::string& path) {
  const Descriptor original(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  constexpr size_t kChunk = size_t{1} << 30;
  ssize_t copied = 0;
  while ((copied = sendfile(copy.get(), original.get(), nullptr, kChunk)) > 0) continue;
  if (copied < 0) throw system_failure("cannot copy " + path);
}

// A message of one byte and one descriptor.
struct Parcel {
  msghdr header;
  iovec piece;
  char byte;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control;
};

Parcel parcel_at(uint64_t address) {
  Parcel parcel{};
  parcel.piece = {reinterpret_cast<void*>(address + offsetof(Parcel, byte)), 1};
  parcel.header.msg_iov = reinterpret_cast<iovec*>(address + offsetof(Parcel, piece));
  parcel.header.msg_iovlen = 1;
  parcel.header.msg_control = reinterpret_cast<void*>(address + offsetof(Parcel, control));
  parcel.header.msg_controllen = parcel.control.size();
  return parcel;
}

int send_file(HelperThread& helper, const Descriptor& file, const std::string& path) {
  const Target& target = helper.target();
  constexpr std::array kNone{-1, -1};
  const uint64_t ends = helper.place(kNone.data(), sizeof kNone);
  helper.close_later(ends);
  helper.close_later(ends + sizeof(int));
  if (static_cast<int>(helper.call("socketpair", {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, ends})) != 0) {
    throw failure_inside(helper, "make a socket to be given its profile");
  }
  const auto [near, far] = target.read<std::array<int, 2>>(ends).value_or(kNone);
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, target.pid(), 0)));
  const Descriptor socket(static_cast<int>(syscall(SYS_pidfd_getfd, process.get(), near, 0)));

  Parcel parcel = parcel_at(reinterpret_cast<uint64_t>(&parcel));
  cmsghdr rights{};
  rights.cmsg_len = CMSG_LEN(sizeof(int));
  rights.cmsg_level = SOL_SOCKET;
  rights.cmsg_type = SCM_RIGHTS;
  const int number = file.get();
  std::memcpy(parcel.control.data(), &rights, sizeof rights);
  std::memcpy(parcel.control.data() + CMSG_LEN(0), &number, sizeof number);
  if (!socket || sendmsg(socket.get(), &parcel.header, MSG_DONTWAIT | MSG_NOSIGNAL) != 1) {
    throw Error(fmt::format("{} cannot open {}, nor be handed it ({}); give --output a folder that it can write to",
                            target.label(), path, std::strerror(errno)));
  }

  const uint64_t address = helper.place(&parcel, sizeof parcel);
  const uint64_t received = address + offsetof(Parcel, control) + CMSG_LEN(0);
  parcel = parcel_at(address);
  std::memset(parcel.control.data(), -1, parcel.control.size());
  target.write(address, &parcel, sizeof parcel);
  helper.close_later(received);
  helper.call("recvmsg", {static_cast<uint64_t>(far), address, MSG_DONTWAIT | MSG_CMSG_CLOEXEC});
  const int theirs = target.read<int>(received).value_or(-1);
  if (theirs < 0) throw Error(target.label() + " has no descriptor to spare; raise its limit with `prlimit --nofile`");
  return theirs;
}

class Loader {
 public:
  Loader(HelperThread& helper, const std::string& library)
      : helper_(helper), library_(library), name_(base_name(library)) {}

  // Calls dlopen, dlsym or dlerror. Before glibc 2.34 they are in libdl, which libc's private dlopen can load.
  uint64_t call(const std::string& name, HelperThread::Arguments arguments) {
    if (helper_.has_function(name)) return helper_.call(name, arguments);
    if (libdl_ == 0) libdl_ = helper_.call("__libc_dlopen_mode", {helper_.place("libdl.so.2"), kLoadFlags});
    const uint64_t function = libdl_ != 0 ? helper_.call("__libc_dlsym", {libdl_, helper_.place(name)}) : 0;
    if (function != 0) return helper_.call_at(function, name, arguments);
    throw Error(
        fmt::format("cannot attach to {}: it cannot load libdl.so.2, which is part of its glibc; start it with "
                    "`heapmon run --collect 0` instead",
                    helper_.target().label()));
  }

  uint64_t load() {
    // dlopen would take the loader's first lock and wait with it for the second. This waits for the second alone;
    // its callback, returning something other than 0, ends it at once.
    helper_.call("dl_iterate_phdr", {helper_.function("getpid"), 0});
    uint64_t handle = call("dlopen", {helper_.place(name_), kLoadFlags | RTLD_NOLOAD});
    if (handle == 0 && sees_same_file(helper_.target(), library_)) handle = open(library_);
    if (handle == 0) handle = from_memory();
    for (const char* folder : {"/tmp/", "/dev/shm/", "/var/tmp/", "/"}) {
      if (handle == 0) handle = from_copy_in(folder);
    }
    if (handle != 0) return handle;
    throw Error(
        fmt::format("cannot attach to {}: it cannot load {}: {}; start it with `heapmon run --collect 0` "
                    "instead",
                    helper_.target().label(), name_,
                    complaint_.empty() ? "it has neither /proc nor a folder to write to" : complaint_));
  }

 private:
  uint64_t open(const std::string& path) {
    const uint64_t handle = call("dlopen", {helper_.place(path), kLoadFlags});
    if (handle == 0) log::debug(complaint_ = helper_.text_at(call("dlerror", {})));
    return handle;
  }

  // The path names the helper thread. One through /proc/self would later mean something else, to a debugger that
  // reads the list of libraries and to the program's own dlopen.
  uint64_t from_memory() {
    const std::string room(64, '\0');
    const uint64_t link = helper_.place(room);
    if (static_cast<int64_t>(helper_.call("readlink", {helper_.place("/proc/thread-self"), link, room.size()})) <= 0) {
      return 0;
    }
    const SharedFile copy = share_memory(helper_, name_);
    copy_into(copy.ours, library_);
    return open(fmt::format("/proc/{}/fd/{}", helper_.text_at(link), copy.theirs));
  }

  // The target makes the file, so that its links are followed in its own root and with its own rights.
  uint64_t from_copy_in(const std::string& folder) {
    const uint64_t pattern = helper_.place(folder + name_ + ".XXXXXX");
    const int theirs = helper_.open_with("mkostemp", {pattern, O_CLOEXEC});
    if (theirs < 0) return 0;
    const std::string path = helper_.text_at(pattern);
    copy_into(reopen(helper_.target(), theirs, std::string(base_name(path))), library_);
    const uint64_t handle = open(path);
    helper_.call("unlink", {pattern});
    return handle;
  }

  HelperThread& helper_;
  const std::string& library_;
  std::string name_;
  std::string complaint_;
  uint64_t libdl_ = 0;
};

}  // namespace

SharedFile share_memory(HelperThread& helper, const std::string& name) {
  // glibc has no function for it before 2.27.
  const int theirs =
      helper.open_with("syscall", {SYS_memfd_create, helper.place(name), MFD_CLOEXEC | MFD_ALLOW_SEALING});
  if (theirs < 0) throw failure_inside(helper, "make a file in memory");
  Descriptor ours = reopen(helper.target(), theirs, "memfd:" + name);
  if (fcntl(ours.get(), F_ADD_SEALS, F_SEAL_SHRINK) != 0) throw system_failure("cannot seal " + name);
  return {std::move(ours), theirs};
}

int pass_file(HelperThread& helper, const Descriptor& file, const std::string& path) {
  if (sees_same_file(helper.target(), path)) {
    const int theirs = helper.open_with("open", {helper.place(path), kOpenFlags | O_NOFOLLOW});
    if (theirs >= 0) return theirs;
  }
  return send_file(helper, file, path);
}

uint64_t load_function(HelperThread& helper, const std::string& library, const std::string& function) {
  Loader loader(helper, library);
  const uint64_t address = loader.call("dlsym", {loader.load(), helper.place(function)});
  if (address != 0) return address;
  throw Error(fmt::format("{} has another version of {} loaded; use the command that came with it, or restart it",
                          helper.target().label(), base_name(library)));
}

}  // namespace heapmon::trace

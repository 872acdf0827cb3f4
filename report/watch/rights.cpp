#include "report/watch/rights.h"

#include <fmt/core.h>
#include <grp.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "report/store/compact.h"
#include "report/store/read.h"
#include "report/support/descriptor.h"
#include "report/support/error.h"
#include "report/symbols/symbolize.h"

namespace heapmon {

void take_rights(const Rights& rights) {
  // With some securebits, a change of user leaves the capabilities in place.
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array<__user_cap_data_struct, 2> none{};
  if (setgroups(rights.groups.size(), rights.groups.data()) != 0 ||
      setresgid(rights.group, rights.group, rights.group) != 0 ||
      setresuid(rights.user, rights.user, rights.user) != 0 || syscall(SYS_capset, &header, none.data()) != 0) {
    throw system_failure(fmt::format("cannot act as user {}", rights.user));
  }
  // That user must not reach the descriptors that were opened before.
  prctl(PR_SET_DUMPABLE, 0);
}

void symbolize_as(const Rights& rights, Profile& profile, const SymbolOptions& options) {
  const Descriptor result(memfd_create("heapmon", MFD_CLOEXEC));
  const pid_t child = result ? fork() : -1;
  if (child < 0) throw system_failure("cannot read the symbols");
  if (child == 0) {
    try {
      take_rights(rights);
      symbolize(profile, options);
      Output out(result.get(), "the symbols");
      write_compact(profile, out);
      out.flush();
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    throw Error(fmt::format("cannot read the symbols as user {}", rights.user));
  }
  profile = read_profile(result.get(), profile.processes[0].path);
  profile.is_compact = false;
}

}  // namespace heapmon

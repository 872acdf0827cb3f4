#include "core/os/privileges.h"

#include <linux/capability.h>
#include <sys/prctl.h>

#include "core/os/system_calls.h"

namespace heapmon {

void drop_privileges_to(const Privileges& model) {
  const std::optional<ProcessStatus> status = read_process_status();
  // libc's setuid goes from thread to thread, and aborts unless it succeeds in all of them.
  if (!status || status->privileges.users != model.users || status->privileges.groups != model.groups) return;
  const Privileges& own = status->privileges;
  for (unsigned capability = 0; capability < 64; ++capability) {
    if (((own.bounding & ~model.bounding) >> capability & 1) != 0) system_call(SYS_prctl, PR_CAPBSET_DROP, capability);
  }
  if (model.no_new_privileges > own.no_new_privileges) system_call(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1);
  // The effective set follows from the permitted one: a program may lower it for a moment only.
  const uint64_t permitted = own.permitted & model.permitted;
  const uint64_t inheritable = own.inheritable & model.inheritable;
  if (permitted == own.permitted && inheritable == own.inheritable) return;
  const auto half = [&](unsigned shift) {
    return __user_cap_data_struct{.effective = static_cast<uint32_t>((own.effective & permitted) >> shift),
                                  .permitted = static_cast<uint32_t>(permitted >> shift),
                                  .inheritable = static_cast<uint32_t>(inheritable >> shift)};
  };
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  const std::array sets{half(0), half(32)};
  system_call(SYS_capset, &header, sets.data());
}

}  // namespace heapmon

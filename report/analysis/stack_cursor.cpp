#include "report/analysis/stack_cursor.h"

#include "report/model/stack_text.h"

namespace heapmon {

SiteOnStack find_site_on_stack(const Report& report, NodeId node) {
  const Profile& profile = report.profile;
  const Site& site = report.sites.of(node);
  const auto frames = profile.frames_of(profile.addresses[site.address]);
  const Frame* wanted = site.frame < frames.size() ? &frames[site.frame] : nullptr;
  const Frame* callee = nullptr;
  for (StackCursor cursor(profile, node); !cursor.is_done(); cursor.step_outward()) {
    const Frame* frame = cursor.frame();
    const bool is_site = frame != nullptr && wanted != nullptr
                             ? frame->function == wanted->function && frame->line == wanted->line
                             : cursor.address_id() == site.address;
    if (is_site) return {cursor, callee};
    callee = frame;
  }
  return {StackCursor(profile, node)};
}

std::string function_name(const Profile& profile, const Address& address, const Frame* frame) {
  if (address.mark != Mark::none) return std::string(name_of(address.mark));
  if (frame == nullptr || frame->function == 0) return module_and_offset(profile, address);
  return std::string(profile.strings[frame->function]);
}

}  // namespace heapmon

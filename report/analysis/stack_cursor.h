// Finds a row's site again on its stack, for those who need the frames around it.
#pragma once

#include <string>

#include "report/model/stack_cursor.h"
#include "report/model/table.h"

namespace heapmon {

struct SiteOnStack {
  StackCursor site;
  const Frame* callee = nullptr;  // The frame just inside it, if there is one with a name.
};

// `node` must be one that a row names.
SiteOnStack find_site_on_stack(const Report& report, NodeId node);

// The frame's function; without one, the address's mark or module+0xoffset.
std::string function_name(const Profile& profile, const Address& address, const Frame* frame);

}  // namespace heapmon

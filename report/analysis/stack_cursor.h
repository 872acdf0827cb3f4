// Walks a stack outward, one source frame at a time, inlined frames included.
#pragma once

#include <cstdint>
#include <string>

#include "report/model/table.h"

namespace heapmon {

class StackCursor {
 public:
  StackCursor(const Profile& profile, NodeId innermost) : profile_(&profile), node_(innermost) {}

  [[nodiscard]] bool is_done() const { return node_ == 0; }
  void step_outward() {
    if (++frame_ < address().frame_count) return;
    node_ = profile_->nodes[node_].parent;
    frame_ = 0;
  }

  [[nodiscard]] AddressId address_id() const { return profile_->nodes[node_].address; }
  [[nodiscard]] const Address& address() const { return profile_->addresses[address_id()]; }
  // Null at an address that has no name.
  [[nodiscard]] const Frame* frame() const {
    return address().frame_count == 0 ? nullptr : &profile_->frames_of(address())[frame_];
  }

 private:
  const Profile* profile_;
  NodeId node_;
  uint32_t frame_ = 0;
};

struct SiteOnStack {
  StackCursor site;
  const Frame* callee = nullptr;  // The frame just inside it, if there is one with a name.
};

// `node` must be one that a row names.
SiteOnStack find_site_on_stack(const Report& report, NodeId node);

// The frame's function; without one, the address's mark or module+0xoffset.
std::string function_name(const Profile& profile, const Address& address, const Frame* frame);

}  // namespace heapmon

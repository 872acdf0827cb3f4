// An address stands for several frames where calls were inlined. This walks a stack outward, one source frame at a
// time.
#pragma once

#include <cstdint>

#include "report/model/profile.h"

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

  [[nodiscard]] NodeId node() const { return node_; }
  [[nodiscard]] AddressId address_id() const { return profile_->nodes[node_].address; }
  [[nodiscard]] const Address& address() const { return profile_->addresses[address_id()]; }
  [[nodiscard]] uint32_t frame_index() const { return frame_; }  // In Profile::frames_of() the address.
  // Null at an address that has no name.
  [[nodiscard]] const Frame* frame() const {
    return address().frame_count == 0 ? nullptr : &profile_->frames_of(address())[frame_];
  }

 private:
  const Profile* profile_;
  NodeId node_;
  uint32_t frame_ = 0;
};

}  // namespace heapmon

// What is known of a function holds for all its calls, but it is found at one of them, and stored in that frame's
// flags. This gathers those flags by function.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "report/model/profile.h"
#include "report/symbols/frame_flags.h"

namespace heapmon::symbols {

class WrapperEvidence {
 public:
  explicit WrapperEvidence(const Profile& profile) : has_any_(profile.strings.size()) {
    for (const Frame& frame : profile.frames) add(frame);
  }

  void add(const Frame& frame) {
    if ((frame.flags & kWrapperFlags) == 0 || frame.function == 0) return;
    functions_[key_of(frame)] |= frame.flags & kWrapperFlags;
    has_any_[frame.function] = true;
  }

  // Those of kWrapperFlags. `frame` is null at an address that has no name.
  [[nodiscard]] uint8_t of(const Address& address, const Frame* frame) const {
    if (frame == nullptr) return address.unnamed_flags & kWrapperFlags;
    const auto found = has_any_[frame->function] ? functions_.find(key_of(*frame)) : functions_.end();
    return found == functions_.end() ? 0 : found->second;
  }

 private:
  // Static functions in different files may share a name.
  static uint64_t key_of(const Frame& frame) { return uint64_t{frame.function} << 32 | frame.file; }

  std::vector<bool> has_any_;  // By name.
  std::unordered_map<uint64_t, uint8_t> functions_;
};

}  // namespace heapmon::symbols

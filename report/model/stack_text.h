// Stacks in words: `function (file:line)` or `function (module+0xoffset)`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/model/profile.h"

namespace heapmon {

std::string module_and_offset(const Profile& profile, const Address& address);  // libc.so.6+0x9a2f1

// One text for each of the address's frames, innermost first; at least one.
std::vector<std::string> frame_texts(const Profile& profile, const Address& address);

// Keeps each address's text, for writing many stacks.
class StackTexts {
 public:
  explicit StackTexts(const Profile& profile) : profile_(profile), texts_(profile.addresses.size()) {}

  const std::string& of_address(AddressId address);  // Its frames, outermost first, joined by ';'.
  std::string_view of_stack(NodeId node);            // The `stack` column; valid until the next call.

 private:
  const Profile& profile_;
  std::vector<std::string> texts_;
  std::vector<AddressId> chain_;
  std::string stack_;
};

}  // namespace heapmon

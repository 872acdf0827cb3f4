#include "report/model/stack_text.h"
#include "report/support/text.h"

#include <fmt/core.h>

#include <algorithm>

namespace heapmon {

std::string module_and_offset(const Profile& profile, const Address& address) {
  if (address.module == 0) return fmt::format("{:#x}", address.offset);
  return fmt::format("{}+{:#x}", profile.strings[profile.modules[address.module].name], address.offset);
}

std::vector<std::string> frame_texts(const Profile& profile, const Address& address) {
  if (address.mark != Mark::none) return {std::string(name_of(address.mark))};
  std::vector<std::string> texts;
  for (const Frame& frame : profile.frames_of(address)) {
    const std::string_view function = frame.function == 0 ? "??" : profile.strings[frame.function];
    texts.push_back(frame.file != 0 && frame.line != 0
                        ? fmt::format("{} ({}:{})", function, profile.strings[frame.file], frame.line)
                        : fmt::format("{} ({})", function, module_and_offset(profile, address)));
  }
  if (texts.empty()) texts.push_back(fmt::format("?? ({})", module_and_offset(profile, address)));
  // Rust's array types hold the separator.
  for (std::string& text : texts) std::ranges::replace(text, ';', ',');
  return texts;
}

const std::string& StackTexts::of_address(AddressId address) {
  std::string& text = texts_[address];
  if (text.empty()) {
    const std::vector<std::string> frames = frame_texts(profile_, profile_.addresses[address]);
    text = join(frames.rbegin(), frames.rend(), ";");
  }
  return text;
}

std::string_view StackTexts::of_stack(NodeId node) {
  if (node == 0) return "(no stack)";
  chain_.clear();
  for (; node != 0; node = profile_.nodes[node].parent) chain_.push_back(profile_.nodes[node].address);
  stack_.clear();
  for (size_t depth = chain_.size(); depth > 0; --depth) stack_.append(of_address(chain_[depth - 1])).push_back(';');
  stack_.pop_back();
  return stack_;
}

}  // namespace heapmon

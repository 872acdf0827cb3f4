#include "report/model/strings.h"

#include <algorithm>
#include <functional>

#include "report/support/text.h"

namespace heapmon {

StringId StringPool::intern(std::string_view text) {
  const bool is_ascii = std::ranges::all_of(text, [](char byte) { return static_cast<unsigned char>(byte) < 0x80; });
  return is_ascii ? intern_bytes(text) : intern_bytes(valid_utf8(text));
}

StringId StringPool::intern_bytes(std::string_view bytes) {
  if (bytes.empty()) return 0;
  const auto fresh = static_cast<StringId>(views_.size());
  const StringId id = index_.find_or_add(std::hash<std::string_view>{}(bytes), fresh,
                                         [&](StringId known) { return views_[known] == bytes; });
  if (id != fresh) return id;
  // A block never outgrows its capacity, so its bytes never move.
  constexpr size_t kBlockBytes = size_t{64} << 10;
  if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() <= bytes.size()) {
    blocks_.emplace_back().reserve(std::max(kBlockBytes, bytes.size() + 1));
  }
  std::string& block = blocks_.back();
  views_.emplace_back(block.data() + block.size(), bytes.size());
  block.append(bytes).push_back('\0');
  return id;
}

}  // namespace heapmon

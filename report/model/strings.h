// Interned text. Equal strings have equal ids, and a view stays valid for as long as the pool, even if it is moved.
// A NUL follows each view.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/id_index.h"

namespace heapmon {

using StringId = uint32_t;  // 0 is the empty string.

class StringPool {
 public:
  StringPool() = default;
  StringPool(StringPool&&) = default;
  StringPool& operator=(StringPool&&) = default;
  StringPool(const StringPool&) = delete;
  StringPool& operator=(const StringPool&) = delete;
  ~StringPool() = default;

  StringId intern(std::string_view text);  // Makes it valid UTF-8 first.
  StringId intern_bytes(std::string_view bytes);

  std::string_view operator[](StringId id) const { return views_[id]; }
  [[nodiscard]] size_t size() const { return views_.size(); }

 private:
  std::deque<std::string> blocks_;
  std::vector<std::string_view> views_{std::string_view{""}};
  IdIndex index_;
};

}  // namespace heapmon

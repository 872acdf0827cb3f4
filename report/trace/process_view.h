// A process's mappings and memory: as they are now, or as a sample has kept them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "report/support/proc.h"

namespace heapmon::trace {

class ProcessView {
 public:
  virtual ~ProcessView() = default;

  [[nodiscard]] virtual int live_thread() const = 0;
  [[nodiscard]] virtual std::string maps() const = 0;  // The text of that file in /proc.
  virtual bool read_bytes(uint64_t address, void* bytes, size_t size) const = 0;

  // Of an entry in its /proc folder.
  [[nodiscard]] std::string path(std::string_view entry) const {
    return proc_folder(live_thread()) + "/" + std::string(entry);
  }

  template <typename Value>
  [[nodiscard]] std::optional<Value> read(uint64_t address) const {
    Value value{};
    return read_bytes(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
  }
};

}  // namespace heapmon::trace

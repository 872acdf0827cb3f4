// Another process, as /proc shows it. Nothing here stops or changes it, but write().
//
// Its first thread may have ended while the others go on, so its files are read through a thread that is alive. Its
// memory is held by a descriptor that belongs to one image: after an exec, reads and writes fail instead of reaching
// the new program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/os/blocked_thread.h"
#include "report/support/descriptor.h"
#include "report/support/error.h"
#include "report/support/proc.h"
#include "report/trace/process_view.h"

namespace heapmon::trace {

class Target final : public ProcessView {
 public:
  // `id` may be that of any of its threads. Throws Error if there is no such process, or it is not ours to read.
  explicit Target(int id);

  [[nodiscard]] int pid() const { return pid_; }
  [[nodiscard]] int live_thread() const override;
  [[nodiscard]] std::string maps() const override { return text("maps"); }
  [[nodiscard]] const std::string& label() const { return label_; }  // shop[4121]
  [[nodiscard]] std::string text(std::string_view entry) const;      // Empty if it cannot be read.
  [[nodiscard]] std::vector<int> threads() const;                    // Those that have not ended, oldest first.
  [[nodiscard]] std::optional<uint64_t> auxiliary_value(uint64_t type) const;
  [[nodiscard]] bool has_same_image() const;  // False once it has exited or called exec.

  bool read_bytes(uint64_t address, void* bytes, size_t size) const override;
  bool write(uint64_t address, const void* bytes, size_t size) const;

  // Why the kernel would not let us trace a thread, and the cure.
  [[nodiscard]] Error refusal(int thread) const;

 private:
  int pid_;
  std::string label_;
  std::string auxiliary_vector_;
  Descriptor memory_;
};

std::optional<BlockedThread> where_blocked(int thread);

}  // namespace heapmon::trace

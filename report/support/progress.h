// A line on standard error that shows how far a long analysis has come.
//
// It is drawn only on a terminal, in the foreground, at the log level `info`, and after the first second; it is gone
// when the outermost Progress ends. One thread makes and ends them; any may call advance() and hide().
#pragma once

#include <cstddef>
#include <mutex>
#include <string_view>

namespace heapmon {

class Progress {
 public:
  // They nest. The line shows the outermost with a `total` above 1, counting the calls of advance(); else the
  // innermost.
  explicit Progress(std::string_view activity, size_t total = 0);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void advance();

  // Erases the line and keeps it away while the lock is held. For whatever else writes to the terminal.
  [[nodiscard]] static std::unique_lock<std::mutex> hide();

 private:
  size_t level_;
};

}  // namespace heapmon

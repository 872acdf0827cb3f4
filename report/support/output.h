// Where results go. Every failure to write throws Error.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace heapmon {

// Buffered bytes for a descriptor, or for a string.
class Output {
 public:
  Output() = default;  // Keeps everything: see text().
  Output(int descriptor, std::string name);

  Output& operator<<(std::string_view bytes) {
    buffer_.append(bytes);
    if (buffer_.size() >= kFlushBytes) flush();
    return *this;
  }
  Output& operator<<(char byte) {
    buffer_.push_back(byte);
    return *this;
  }
  Output& number(int64_t value);

  void flush();
  [[nodiscard]] bool is_terminal() const;
  [[nodiscard]] bool wants_colour() const;  // A terminal, and NO_COLOR is unset.
  [[nodiscard]] size_t width() const;       // That of COLUMNS or the terminal; 0 if lines have no limit.
  [[nodiscard]] const std::string& text() const { return buffer_; }

 private:
  static constexpr size_t kFlushBytes = size_t{128} << 10;

  int descriptor_ = -1;
  std::string name_;
  std::string buffer_;
};

using Writer = std::function<void(Output&)>;

// Writes a new hidden file beside `path` and renames it into place: readers never see half of it, and a link planted
// at `path` is replaced, not followed. `mode` is subject to the umask.
void replace_file(const std::string& path, const Writer& write, unsigned mode = 0666);

// The same, but `name` is asked for the place in that folder at the last moment, and may throw. Returns its answer.
std::string write_and_name(const std::string& path, const Writer& write, unsigned mode,
                           const std::function<std::string()>& name);

// Appends, in one write, to a regular file of this user with no other name, creating it if need be.
void append_to_file(const std::string& path, std::string_view bytes, unsigned mode = 0666);

// For `-o FILE`. Empty or "-" is standard output; a device or a pipe is written to; a file goes through
// replace_file(), following only a link that this user or root made.
//
// The file gets a seal in the last digits of its modification time, which any later change breaks. Before a file that
// has content and no seal is replaced, `check_unsealed` is called with its path, and may throw.
void write_result(const std::string& path, const Writer& write,
                  const std::function<void(const std::string&)>& check_unsealed = {});

}  // namespace heapmon

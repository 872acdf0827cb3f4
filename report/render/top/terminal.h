// The screen and the keyboard, through ncurses, whose macros stay out of every other file.
#pragma once

#include <memory>
#include <optional>

#include "report/render/top/view.h"

namespace heapmon::top {

class Terminal {
 public:
  // Null unless standard input and output are a terminal that can place its cursor. The destructor restores it.
  static std::unique_ptr<Terminal> open();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  [[nodiscard]] static Area area();
  static void draw(const Lines& lines);

  struct Event {
    std::optional<Key> key;
    bool is_resize = false;
    bool is_quit = false;  // By a key, a signal, or the terminal going away.
  };
  static Event wait(int milliseconds);

 private:
  Terminal() = default;
};

}  // namespace heapmon::top

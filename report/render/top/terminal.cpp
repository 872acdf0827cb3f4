#include "report/render/top/terminal.h"

#include <langinfo.h>
#include <unistd.h>

#include <clocale>
#include <csignal>
#include <cstdlib>

#include "report/render/top/descriptions.h"
#include "report/support/output.h"
#include "report/support/text.h"

#define NCURSES_NOMACROS
#include <curses.h>

namespace heapmon::top {
namespace {

constexpr int kEscape = 27;
constexpr int kEscapeDelayMs = 50;
constexpr short kChartColour = 1;
constexpr short kWarningColour = 2;

volatile std::sig_atomic_t was_told_to_quit = 0;

attr_t attributes_of(Style style) {
  switch (style) {
    case Style::strong:
      return A_BOLD;
    case Style::faint:
      return A_DIM;
    case Style::warning:
      return COLOR_PAIR(kWarningColour);
    case Style::chart:
      return COLOR_PAIR(kChartColour);
    case Style::heading:
      return A_REVERSE;
    case Style::selected:
      return A_REVERSE | A_BOLD | COLOR_PAIR(kChartColour);
    default:
      return A_NORMAL;
  }
}

struct Binding {
  int code;
  Key key;
};

constexpr auto kBindings = std::to_array<Binding>({
    {KEY_UP, Key::up},          {'k', Key::up},
    {KEY_DOWN, Key::down},      {'j', Key::down},
    {KEY_PPAGE, Key::page_up},  {KEY_NPAGE, Key::page_down},
    {' ', Key::page_down},      {KEY_HOME, Key::first},
    {KEY_END, Key::last},       {'\n', Key::open},
    {KEY_ENTER, Key::open},     {KEY_RIGHT, Key::open},
    {kEscape, Key::back},       {KEY_LEFT, Key::back},
    {KEY_BACKSPACE, Key::back}, {'l', Key::by_live},
    {'g', Key::by_growth},      {'r', Key::by_rate},
    {'a', Key::by_allocations},
});

// A slim image has no terminfo files. ncurses also takes a description from the variable that names their folder.
bool open_with_built_in_description() {
  const char* variable = std::getenv("TERM");
  const std::string_view name = variable != nullptr ? variable : "";
  const bool is_xterm = name.starts_with("xterm");
  if (!is_xterm && !name.starts_with("screen") && !name.starts_with("tmux")) return false;
  setenv("TERMINFO", is_xterm ? kXtermDescription : kScreenDescription, 1);
  return newterm(is_xterm ? "xterm" : "screen", stdout, stdin) != nullptr;
}

}  // namespace

std::unique_ptr<Terminal> Terminal::open() {
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0) return nullptr;
  std::setlocale(LC_CTYPE, "");
  // glibc would load a module for any other character set, and the static command must load none.
  if (std::string_view(nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C");
  if (newterm(nullptr, stdout, stdin) == nullptr && !open_with_built_in_description()) return nullptr;
  std::unique_ptr<Terminal> terminal(new Terminal);
  if (tigetstr("cup") == nullptr) return nullptr;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) std::signal(signal, [](int) { was_told_to_quit = 1; });
  cbreak();
  noecho();
  keypad(stdscr, true);
  curs_set(0);
  set_escdelay(kEscapeDelayMs);
  if (Output(STDOUT_FILENO, "standard output").wants_colour() && has_colors()) {
    start_color();
    use_default_colors();
    init_pair(kChartColour, COLOR_CYAN, -1);
    init_pair(kWarningColour, COLOR_YELLOW, -1);
  }
  return terminal;
}

Terminal::~Terminal() { endwin(); }

Area Terminal::area() {
  return {static_cast<size_t>(COLS), static_cast<size_t>(LINES), std::string_view(nl_langinfo(CODESET)) == "UTF-8"};
}

// A line of wide characters may spill into the next, which is cleared before it is written.
void Terminal::draw(const Lines& lines) {
  for (int row = 0; row < static_cast<int>(lines.size()); ++row) {
    move(row, 0);
    clrtoeol();
    const attr_t attributes = attributes_of(lines[row].style);
    if ((attributes & A_REVERSE) != 0) hline(' ' | attributes, COLS);
    attrset(static_cast<int>(attributes));
    addstr(shortened(lines[row].text, COLS).c_str());
    attrset(A_NORMAL);
  }
  refresh();
}

Terminal::Event Terminal::wait(int milliseconds) {
  timeout(milliseconds);
  int code = getch();
  if (code >= 'A' && code <= 'Z') code += 'a' - 'A';
  Event event;
  event.is_resize = code == KEY_RESIZE;
  event.is_quit = code == 'q' || was_told_to_quit != 0 || isatty(STDIN_FILENO) == 0;
  for (const Binding& binding : kBindings) {
    if (binding.code == code) event.key = binding.key;
  }
  return event;
}

}  // namespace heapmon::top

// What `heapmon top` shows, and how keys change it. It knows no terminal.
//
// The selection and the open site are kept by site id, so they hold still while the rows move.
#pragma once

#include <memory>
#include <string>

#include "report/render/top/lines.h"

namespace heapmon::top {

enum class Key : uint8_t {
  up,
  down,
  page_up,
  page_down,
  first,
  last,
  open,
  back,
  by_live,  // These four are in the order of ActivityOrder.
  by_growth,
  by_rate,
  by_allocations,
};

struct Area {
  size_t width = 0, height = 0;
  bool has_unicode = false;
};

class TopView {
 public:
  explicit TopView(ActivityOrder order) : order_(order) {}

  void show(std::shared_ptr<const Activity> activity);
  void set_notice(std::string notice) { notice_ = std::move(notice); }  // A line under the headline; empty for none.
  void press(Key key);

  Lines lines(const Area& area);  // Exactly as many as the area is high.

 private:
  void sort();
  void move(ptrdiff_t steps);
  void add_sites(Lines& lines, const Area& area);
  void add_stacks(Lines& lines, const Area& area);

  std::shared_ptr<const Activity> activity_;
  std::string notice_;
  ActivityOrder order_;
  std::vector<SiteActivity> sites_;
  std::string chosen_id_;  // Empty until the user moves: the selection then stays on the first row.
  size_t selected_ = 0;
  size_t first_site_ = 0;
  bool is_open_ = false;
  Lines stacks_;  // Of the open site, made for `stacks_width_`; empty when stale.
  size_t stacks_width_ = 0;
  size_t first_stack_line_ = 0;
  size_t page_ = 1;  // How many lines scrolled, when last drawn.
};

}  // namespace heapmon::top

#include "report/render/top/view.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "report/support/text.h"

namespace heapmon::top {
namespace {

constexpr size_t kTallestChart = 10;
constexpr size_t kLeastHeightForChart = 16;
constexpr std::string_view kSiteKeys = " Enter stacks   sort: l live  g growth  r rate  a allocations   q quit";
constexpr std::string_view kStackKeys = " Esc back   Up/Down/PgUp/PgDn scroll   q quit";

void append(Lines& lines, std::span<const Line> more) { lines.insert(lines.end(), more.begin(), more.end()); }

// What is left under `lines`, after `reserved` more; at least one line.
size_t room(const Lines& lines, const Area& area, size_t reserved) {
  return std::max(area.height, lines.size() + reserved + 1) - lines.size() - reserved;
}

}  // namespace

void TopView::show(std::shared_ptr<const Activity> activity) {
  activity_ = std::move(activity);
  sort();
}

void TopView::sort() {
  sites_ = activity_->sorted_sites(order_);
  const auto chosen =
      std::ranges::find_if(sites_, [&](const SiteActivity& site) { return site.row->site->id == chosen_id_; });
  selected_ = chosen == sites_.end() ? 0 : chosen - sites_.begin();
  is_open_ = is_open_ && chosen != sites_.end();
  stacks_.clear();
}

void TopView::move(ptrdiff_t steps) {
  size_t& place = is_open_ ? first_stack_line_ : selected_;
  place = std::max<ptrdiff_t>(0, static_cast<ptrdiff_t>(place) + steps);
  selected_ = std::min(selected_, sites_.size() - 1);
  chosen_id_ = sites_[selected_].row->site->id;
}

void TopView::press(Key key) {
  if (key >= Key::by_live) {
    order_ = static_cast<ActivityOrder>(static_cast<int>(key) - static_cast<int>(Key::by_live));
    if (!is_open_) chosen_id_.clear();
    if (activity_) sort();
    return;
  }
  if (sites_.empty()) return;
  const auto page = static_cast<ptrdiff_t>(page_);
  constexpr ptrdiff_t kAll = std::numeric_limits<int32_t>::max();
  if (key == Key::up || key == Key::down) move(key == Key::up ? -1 : 1);
  if (key == Key::page_up || key == Key::page_down) move(key == Key::page_up ? -page : page);
  if (key == Key::first || key == Key::last) move(key == Key::first ? -kAll : kAll);
  if (key == Key::back) is_open_ = false;
  if (key == Key::open && !is_open_) {
    move(0);
    is_open_ = true;
    first_stack_line_ = 0;
    stacks_.clear();
  }
}

void TopView::add_sites(Lines& lines, const Area& area) {
  if (area.height >= kLeastHeightForChart) {
    append(lines, chart(activity_->timeline, area.width, std::min(kTallestChart, area.height / 4), area.has_unicode));
  }
  page_ = room(lines, area, 2);
  first_site_ = std::min({first_site_, selected_, std::max(sites_.size(), page_) - page_});
  first_site_ = std::max(first_site_ + page_, selected_ + 1) - page_;
  const auto shown = std::span(sites_).subspan(first_site_, std::min(page_, sites_.size() - first_site_));
  Lines table = site_lines(*activity_, shown, order_, area.width);
  if (!shown.empty()) table[1 + selected_ - first_site_].style = Style::selected;
  append(lines, table);
}

void TopView::add_stacks(Lines& lines, const Area& area) {
  if (stacks_.empty() || stacks_width_ != area.width) {
    stacks_ = stack_lines(*activity_, *sites_[selected_].row, order_, area.width);
    stacks_width_ = area.width;
  }
  page_ = room(lines, area, 1);
  first_stack_line_ = std::min(first_stack_line_, std::max(stacks_.size(), page_) - page_);
  append(lines, std::span(stacks_).subspan(first_stack_line_, std::min(page_, stacks_.size() - first_stack_line_)));
}

Lines TopView::lines(const Area& area) {
  Lines lines = activity_ ? status_lines(*activity_) : Lines{};
  // However much is missing, the sites keep most of the screen.
  lines.resize(std::min(lines.size(), std::max<size_t>(2, area.height / 4)));
  if (!notice_.empty()) lines.push_back({terminal_safe(notice_), Style::warning});
  if (activity_ && is_open_) add_stacks(lines, area);
  if (activity_ && !is_open_) add_sites(lines, area);
  lines.resize(area.height);
  if (area.height > 1) lines.back() = {std::string(is_open_ ? kStackKeys : kSiteKeys), Style::heading};
  return lines;
}

}  // namespace heapmon::top

#include <algorithm>

#include "report/render/top/view.h"
#include "tests/unit/catch.h"
#include "tests/unit/report/random_report.h"

namespace heapmon::top {
namespace {

std::shared_ptr<const Activity> reading(unsigned seed, uint32_t nodes) {
  return std::make_shared<const Activity>(test::random_report(seed, nodes), nullptr);
}

std::string selected_site(TopView& view) {
  const Lines lines = view.lines({80, 24});
  const auto selected = std::ranges::find(lines, Style::selected, &Line::style);
  REQUIRE(selected != lines.end());
  return selected->text.substr(selected->text.find("app.c"));
}

TEST_CASE("top fills any screen after any keys and readings", "[top]") {
  std::mt19937 random(GENERATE(range(0U, 5U)));
  TopView view(ActivityOrder::live);
  for (int step = 0; step < 400; ++step) {
    if (random() % 8 == 0) view.show(reading(random(), random() % 3 * 10));
    view.press(static_cast<Key>(random() % (static_cast<unsigned>(Key::by_allocations) + 1)));
    const Area area{random() % 160, random() % 40, random() % 2 == 0};
    REQUIRE(view.lines(area).size() == area.height);
  }
}

TEST_CASE("top's selection stays on its site while the rows move", "[top]") {
  TopView view(ActivityOrder::live);
  view.show(reading(1, 200));
  view.press(Key::down);
  const std::string chosen = selected_site(view);
  for (unsigned seed = 2; seed < 8; ++seed) {
    view.show(reading(seed, 200));
    CHECK(selected_site(view) == chosen);
  }
}

TEST_CASE("a rate covers the time since the reading before, or since a clear", "[top]") {
  const Activity first(test::random_report(1, 50), nullptr);
  Report later = test::random_report(1, 50);
  later.profile.rows[3].figures.total_bytes += 700;
  Process& process = later.profile.processes[0];
  process.end_ms += 500;
  double expected = 1400;
  if (GENERATE(false, true)) {
    process.generation = 1;
    process.cleared_ms = process.end_ms - 250;
    expected = 4.0 * static_cast<double>(first.table.summary.figures.total_bytes + 700);
  }
  const Activity second(std::move(later), &first);
  CHECK(second.whole.bytes_per_second == Approx(expected));
}

}  // namespace
}  // namespace heapmon::top

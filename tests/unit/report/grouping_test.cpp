#include "report/analysis/grouping.h"

#include <random>
#include <set>

#include "report/analysis/load.h"
#include "report/model/stack_text.h"
#include "report/render/csv.h"
#include "tests/unit/catch.h"
#include "tests/unit/report/mapped_builder.h"
#include "tests/unit/report/profile_bytes.h"

namespace heapmon::test {
namespace {

// Few names and few sizes, so that many stacks read alike and many rows tie.
Report random_report(uint32_t seed) {
  std::mt19937 random(seed);
  MappedBuilder built = varied_profile();
  for (int i = 0; i < 300; ++i) {
    const uint32_t node = built.add_node(random() % built.nodes.size(), 1 + random() % 2, 1 + random() % 12);
    const uint32_t row = built.add_row(node);
    built.rows[row].thread = random() % 2;
    built.rows[row].scope = random() % 2;
    built.count(row, 2 + random() % 2, random() % 3, 64 << random() % 3, 900);
  }
  Profile profile = read_bytes(built.bytes());
  for (Address& address : profile.addresses) {
    if (address.module == 0) continue;
    address.first_frame = profile.frames.size();
    address.frame_count = random() % 3;
    for (uint32_t i = 0; i < address.frame_count; ++i) {
      const StringId name = profile.strings.intern(std::string(1 + random() % 3, 'f'));
      profile.frames.push_back({.function = name, .file = profile.modules[address.module].name, .line = 1});
    }
  }
  return make_report(std::move(profile));
}

TEST_CASE("every table adds up to the summary, and is sorted and cut", "[grouping]") {
  const Report report = random_report(GENERATE(1U, 2U, 3U));
  View view;
  view.by = static_cast<GroupBy>(GENERATE(range(size_t{0}, kGroupNames.size())));
  view.sort = GENERATE(SortKey::total, SortKey::live, SortKey::peak, SortKey::allocations);
  view.threshold_bytes = GENERATE(0U, 700U, 1U << 30);
  view.top = GENERATE(0U, 1U, 5U);
  view.scopes_by_time = false;
  const Table table = make_table(report, view);
  Figures sum;
  for (const TableRow& row : table.rows) sum += row.figures;
  REQUIRE(sum == table.summary.figures);
  const bool was_cut = table.under_threshold + table.beyond_top > 0;
  REQUIRE(table.rows.back().is_other == was_cut);
  const auto listed = std::span(table.rows).first(table.rows.size() - (was_cut ? 1 : 0));
  REQUIRE((view.top == 0 || listed.size() <= view.top));
  REQUIRE(std::ranges::is_sorted(listed, std::greater{},
                                 [&](const TableRow& row) { return sort_figure(row.figures, view.sort); }));
  REQUIRE(std::ranges::all_of(listed, [&](const TableRow& row) {
    return row.figures.total_bytes >= static_cast<int64_t>(view.threshold_bytes);
  }));
}

TEST_CASE("stacks that read alike are one row, and ties are in the order of their text", "[grouping]") {
  const Report report = random_report(GENERATE(range(1U, 20U)));
  StackTexts texts(report.profile);
  std::set<std::string> distinct;
  for (const Row& row : report.profile.rows) distinct.emplace(texts.of_stack(row.node));
  std::vector<std::pair<int64_t, std::string>> order;
  const Table table = make_table(report, {.by = GroupBy::stack});
  for (const TableRow& row : table.rows) order.emplace_back(-row.figures.total_bytes, texts.of_stack(row.node));
  CHECK(distinct.size() < report.profile.rows.size());
  CHECK(order.size() == distinct.size());
  CHECK(std::ranges::is_sorted(order));
}

TEST_CASE("the stacks file lists only what lies beneath listed sites", "[grouping]") {
  const Report report = random_report(1);
  const Table sites = make_table(report, {.top = 1});
  const Table stacks = make_stack_table(report, sites);
  CHECK(stacks.rows.size() > 2);
  CHECK(stacks.rows.back().figures == sites.rows.back().figures);
  CHECK(std::ranges::all_of(stacks.rows,
                            [&](const TableRow& row) { return row.is_other || row.site == sites.rows[0].site; }));
}

std::string csv_of(std::string_view text) {
  const std::vector<Column> columns{{"name", [text](const TableRow&) -> Cell { return text; }}};
  Output out;
  write_csv_rows(columns, std::vector<TableRow>(1), out);
  return out.text();
}

TEST_CASE("CSV quotes text and keeps formulas text", "[csv]") {
  CHECK(csv_of("plain") == "plain\r\n");
  CHECK(csv_of("map<a, b>") == "\"map<a, b>\"\r\n");
  CHECK(csv_of("operator\"\" _s") == "\"operator\"\"\"\" _s\"\r\n");
  CHECK(csv_of("=SUM(1,2)") == "\"'=SUM(1,2)\"\r\n");
  for (const std::string formula : {"+1", "-1", "@x", " =1", "\tx"}) CHECK(csv_of(formula) == '\'' + formula + "\r\n");
}

TEST_CASE("a huge stack keeps every frame within Python's limit on a field", "[csv]") {
  std::string stack = "main (a.c:1)";
  for (int i = 0; i < 255; ++i) stack.append(";deep<").append(2000, 'T').append("> (a.c:2)");
  const std::string line = csv_of(stack);
  CHECK(line.size() < 131'072);
  CHECK(std::ranges::count(line, ';') == 255);
  CHECK(line.starts_with("main (a.c:1);deep<TTT"));
  CHECK(line.ends_with("TTT> (a.c:2)\r\n"));
}

TEST_CASE("measures are plain numbers", "[csv]") {
  CHECK(plain_number(0) == "0");
  CHECK(plain_number(-1e-12) == "0");
  CHECK(plain_number(2.5e-7) == "0.00000025");
  CHECK(plain_number(1e15) == "1000000000000000");
}

}  // namespace
}  // namespace heapmon::test

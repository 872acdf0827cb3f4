#include "report/render/folded.h"

#include <algorithm>
#include <cmath>

#include "report/analysis/coverage.h"
#include "report/analysis/grouping.h"
#include "report/analysis/stack_cursor.h"
#include "report/model/stack_text.h"
#include "report/support/text.h"

namespace heapmon {
namespace {

int64_t figure_of(const TableRow& row, SortKey sort) {
  return sort == SortKey::growth ? std::llround(row.growth_bytes_per_second) : sort_figure(row.figures, sort);
}

std::string escaped(std::string_view name) {
  std::string text = terminal_safe(name);
  std::ranges::replace(text, ';', ',');
  // flamegraph.pl would take a number after the last space for a first count.
  const size_t before_number = text.find_last_not_of("0123456789.");
  if (before_number != std::string::npos && text[before_number] == ' ') text[before_number] = '_';
  return text;
}

// Stacks as a tree of frame names, so that those that read the same make one line.
class Paths {
 public:
  Paths(const Profile& profile, bool with_lines)
      : profile_(profile),
        with_lines_(with_lines),
        names_of_(profile.addresses.size()),
        of_node_(profile.nodes.size()) {}

  uint32_t of_row(const TableRow& row) {
    if (row.node == 0) return child(0, names_.intern(row.is_other ? kOtherName : "(no stack)"));
    chain_.clear();
    NodeId node = row.node;
    for (; node != 0 && of_node_[node] == 0; node = profile_.nodes[node].parent) chain_.push_back(node);
    uint32_t path = of_node_[node];
    std::ranges::reverse(chain_);
    for (const NodeId inner : chain_) {
      for (const StringId name : names_of(profile_.nodes[inner].address)) path = child(path, name);
      of_node_[inner] = path;
    }
    return path;
  }

  void write(uint32_t path, Output& out) {
    chain_.clear();
    for (; path != 0; path = steps_[path].parent) chain_.push_back(steps_[path].name);
    for (size_t i = chain_.size(); i-- > 0;) out << names_[chain_[i]] << (i == 0 ? ' ' : ';');
  }

  [[nodiscard]] size_t size() const { return steps_.size(); }

 private:
  struct Step {
    uint32_t parent = 0;
    StringId name = 0;
  };

  uint32_t child(uint32_t parent, StringId name) {
    const uint32_t id = index_.find_or_add(mix_hash(parent, uint64_t{name} << 32), steps_.size(), [&](uint32_t other) {
      return steps_[other].parent == parent && steps_[other].name == name;
    });
    if (id == steps_.size()) steps_.push_back({parent, name});
    return id;
  }

  // Outermost first.
  const std::vector<StringId>& names_of(AddressId id) {
    std::vector<StringId>& names = names_of_[id];
    if (!names.empty()) return names;
    const Address& address = profile_.addresses[id];
    const auto add = [&](std::string_view name) { names.push_back(names_.intern(escaped(name))); };
    if (with_lines_) {
      std::ranges::for_each(frame_texts(profile_, address), add);
    } else if (address.frame_count == 0) {
      add(function_name(profile_, address, nullptr));
    } else {
      for (const Frame& frame : profile_.frames_of(address)) add(function_name(profile_, address, &frame));
    }
    std::ranges::reverse(names);
    return names;
  }

  const Profile& profile_;
  bool with_lines_;
  StringPool names_;
  std::vector<std::vector<StringId>> names_of_;
  std::vector<uint32_t> of_node_;
  std::vector<Step> steps_{1};
  IdIndex index_;
  std::vector<uint32_t> chain_;
};

}  // namespace

void render_folded(const Report& report, Output& out) {
  View view = report.view;
  view.by = GroupBy::stack;
  const Table stacks = make_table(report, view);

  Paths paths(report.profile, report.view.by == GroupBy::stack);
  std::vector<int64_t> sums;
  std::vector<uint32_t> order;
  for (const TableRow& row : stacks.rows) {
    const int64_t figure = figure_of(row, view.sort);
    if (figure <= 0) continue;
    const uint32_t path = paths.of_row(row);
    sums.resize(paths.size());
    if (sums[path] == 0) order.push_back(path);
    sums[path] = wrapping_sum(sums[path], figure);
  }

  std::string warning = stacks.summary.sample_bytes != 0 ? "(estimated);" : "";
  if (is_incomplete(report.profile)) warning += "(incomplete);";
  for (const uint32_t path : order) {
    paths.write(path, out << warning);
    out.number(sums[path]) << '\n';
  }
}

}  // namespace heapmon

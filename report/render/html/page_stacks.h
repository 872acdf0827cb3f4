// The stacks of one profile, or the change between those of two, in the form that the page draws.
//
// Addresses are expanded into their frames, inlined ones included, and equal chains of frames are stored once. A page
// holds a bounded number of stacks: the least significant are summed into one for each site, so every total stays
// exact.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "report/model/id_index.h"
#include "report/model/table.h"

namespace heapmon::page {

struct Measure {
  const char* name;
  int64_t Figures::*field;
};

inline constexpr std::array kMeasures{
    Measure{"bytes_at_peak", &Figures::bytes_at_peak},
    Measure{"live_bytes", &Figures::live_bytes},
    Measure{"total_bytes", &Figures::total_bytes},
    Measure{"allocations", &Figures::allocations},
    Measure{"temporary_allocations", &Figures::temporary_allocations},
    Measure{"leaked_bytes", &Figures::leaked_bytes},
};

// For each of a profile's rows, the row of the page's table of sites that it belongs to.
using SiteOfRow = std::vector<uint32_t>;
inline constexpr uint32_t kNotShown = UINT32_MAX;

inline constexpr std::string_view kSmallerStacksName = "(smaller stacks)";

// Element 0 of `nodes` is the root, and a parent comes before its children.
struct Stacks {
  struct Frame {
    StringId function = 0, file = 0, module = 0;
    uint32_t line = 0;
    bool is_inlined = false;
    bool in_program = false;
    bool is_runtime = false;  // Of the C, C++ or Rust runtime or standard library.

    bool operator==(const Frame&) const = default;
  };
  struct Node {
    uint32_t parent = 0, frame = 0;
  };
  struct Stack {
    uint32_t node = 0;
    uint32_t site = 0;
    uint32_t site_frame = 0;
    uint32_t inner = 0;  // How many of its frames lie inside the site's.
    std::array<int64_t, kMeasures.size()> values{};
  };

  StringPool texts;
  std::vector<Frame> frames;
  std::vector<Node> nodes{1};
  std::vector<Stack> stacks;
  size_t summed = 0;  // How many stacks were beyond the limits.
};

struct Limits {
  size_t stacks = 200'000;
  size_t frames = 20'000'000;  // The sum of the stacks' depths, for which the browser needs 4 bytes each.
};

class StackCollector {
 public:
  // By function, frames are equal whatever their line and module, so that stacks match across builds.
  enum class Match : uint8_t { by_line, by_function };
  enum class Sign : uint8_t { plus, minus };

  explicit StackCollector(Match match) : match_(match) {}

  void add(const Report& report, const SiteOfRow& site_of_row, Sign sign = Sign::plus);
  Stacks take(const Limits& limits = {});

 private:
  uint32_t frame_id(Stacks::Frame frame);
  std::vector<uint32_t> frame_ids(const Profile& profile, const Address& address);
  uint32_t node_id(uint32_t parent, uint32_t frame);
  Stacks::Stack& stack_at(uint32_t node, uint32_t site, uint32_t site_frame);
  void sum_smallest(const Limits& limits);
  void drop_unused_nodes();

  Match match_;
  Stacks all_;
  IdIndex frame_index_, node_index_, stack_index_;
};

}  // namespace heapmon::page

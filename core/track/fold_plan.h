// Chooses the frames that folded stacks keep, so that they fit a quota and yet every row keeps its site.
//
// A site is the innermost frame of the user's own code. Only the command can tell which that is, so a stack must keep
// as many inner frames as can be afforded. Two things make room:
//  - Recursion goes. A frame that repeats one further in cannot be the site, so this loses none, however deep it lies.
//  - The rest form a tree, with the innermost frames at its root, and the tree is pruned. With half of the quota every
//    stack keeps the same number of its *own* frames, which are those outside the standard library. The other half is
//    shared out evenly at each fork, so that a site beneath many wrappers keeps its frames however many stacks another
//    site has.
//
// The plan only reads the profile. The thread that is folding calls, in a shield.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "core/track/library_code.h"
#include "core/track/profile_file.h"
#include "core/track/stack_limits.h"
#include "core/unwind/code_map.h"

namespace heapmon {

// Follows one stack from its innermost frame, and gives the frames of its folded form.
class FoldedPath {
 public:
  static constexpr size_t kMostFrames = 96;

  // With `code`, frames in modules that it no longer has become a mark.
  FoldedPath(const ProfileFile& profile, const CodeMap* code) : profile_(profile), code_(code) {}

  // The frame that would come next, for a stack that goes on at `node`. Moves `node` past it.
  Place next(uint32_t& node) const;
  static bool is_end(Place place);
  static bool is_uncut(Place end);

  void push(Place place);
  void pop();
  [[nodiscard]] std::span<const Place> places() const { return {places_.data(), size_}; }

 private:
  [[nodiscard]] bool repeats(Place place) const;
  static size_t slot_of(Place place) { return place * kGoldenRatio >> 54; }

  const ProfileFile& profile_;
  const CodeMap* code_;
  size_t size_ = 0;
  std::array<Place, kMostFrames + 1> places_{};
  std::array<bool, kMostFrames + 2> has_repeat_{};  // Among the first so many.
  std::array<uint8_t, 1024> filter_{};
};

class FoldPlan {
 public:
  // What one fold has learned for the next. It starts zeroed.
  struct Lessons {
    uint32_t frames_given_up;
    bool drops_threads;
  };

  struct Item {
    Place place;
    uint64_t context : 48;  // Rows are merged only if this is equal.
    uint64_t frames : 16;   // In the first item of each folded stack, how many it keeps with its mark. Otherwise 0.
    uint32_t row, node;
  };
  struct Branch {
    uint32_t start, size;
  };
  static size_t branches_for(size_t items) { return items + FoldedPath::kMostFrames + 1; }

  FoldPlan(const ProfileFile& profile, const CodeMap* code, const LibraryCode& library, const FoldQuota& quota,
           Branch* branches);

  // Needs each item's `row`. Orders the items so that those of one folded stack are together, by their contexts.
  void make(std::span<Item> items, Lessons& lessons);

 private:
  static constexpr size_t kMostEvenFrames = 16;
  // Costs are counted in frames. `unthreaded` is the cost if the threads' rows were merged.
  struct Cost {
    uint64_t whole, unthreaded;
  };

  [[nodiscard]] Cost cost_of(std::span<const Item> items, size_t frames) const;
  [[nodiscard]] size_t affordable_frames(uint64_t Cost::*cost) const;
  std::span<Branch> split(std::span<Item> items, Branch* room);
  uint64_t prune(std::span<Item> items, size_t own_frames, uint64_t share, Branch* room);
  void note_even_cost(size_t from, size_t to, Cost cost);

  const ProfileFile& profile_;
  const LibraryCode& library_;
  FoldedPath path_;
  Branch* branches_;
  uint64_t row_cost_, half_quota_;
  size_t even_frames_ = 0;
  std::array<Cost, kMostEvenFrames + 1> even_costs_{};  // If every stack kept so many of its own frames.
};

}  // namespace heapmon

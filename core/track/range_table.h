// The live mappings of a process: disjoint address ranges that may be cut anywhere. The caller holds a lock.
//
// The lock cannot be held across the real munmap, which may wait for another thread (userfaultfd, FUSE), and by the
// time it returns a third may have mapped the same addresses. So each range has a serial number, and a removal spares
// those newer than the moment before its call. It is a treap, without recursion, since stacks may be tiny.
#pragma once

#include <algorithm>
#include <cstdint>

#include "core/base/atomic.h"
#include "core/os/scratch_vector.h"

namespace heapmon {

template <typename Payload>
class RangeTable {
 public:
  struct Range {
    uintptr_t start, end;
    uintptr_t counted_end;  // The bytes from here on only round the mapping up to whole pages.
    Payload payload;
  };

  // Needs no lock.
  [[nodiscard]] uint64_t serial() const { return load_relaxed(serial_); }

  // Replaces what it overlaps. Returns false if there was no room for it.
  template <typename Release>
  bool insert(const Range& range, Release release) {
    remove(range.start, range.end, serial_, release);
    const uint32_t index = new_node();
    if (index == 0) return false;
    nodes_[index] = {.range = range, .serial = fetch_add(serial_, 1) + 1};
    link(index);
    return true;
  }

  // Calls `release(payload, counted bytes, whether the mapping is now wholly gone)` for each range that it cuts.
  template <typename Release>
  void remove(uintptr_t start, uintptr_t end, uint64_t newest, Release release) {
    for (uint32_t index = 0; start < end && (index = first_ending_after(start)) != 0;) {
      const Range range = nodes_[index].range;
      if (range.start >= end) break;
      const uintptr_t from = std::max(start, range.start);
      uintptr_t to = std::min(end, range.end);
      if (nodes_[index].serial <= newest) {
        // With no room to split it, the upper part goes too.
        if (from > range.start && to < range.end && !split_off(index, to)) to = range.end;
        const bool is_last = cut(index, from, to);
        release(range.payload, std::min(to, range.counted_end) - std::min(from, range.counted_end), is_last);
      }
      start = to;
    }
  }

  [[nodiscard]] const Range* find(uintptr_t address) const {
    const uint32_t index = first_ending_after(address);
    return index != 0 && nodes_[index].range.start <= address ? &nodes_[index].range : nullptr;
  }

  // In no order.
  template <typename Visit>
  void for_each(Visit visit) {
    for (Node& node : nodes_) {
      if (node.serial != 0) visit(node.range);
    }
  }

  void clear() {
    nodes_.release();
    forget();
  }

  // For a table that was left half changed.
  void forget() {
    nodes_.forget();
    root_ = free_ = 0;
  }

  [[nodiscard]] uintptr_t mapping_start() const { return nodes_.mapping_start(); }
  [[nodiscard]] uintptr_t mapping_end() const { return nodes_.mapping_end(); }

 private:
  struct Node {
    Range range{};
    uint64_t serial = 0;  // 0 while unused.
    uint32_t left = 0, right = 0;
    uint32_t lower_part = 0, upper_part = 0;  // Of the same mapping.
  };

  static uint32_t priority(uint32_t index) {
    const uint64_t mixed = index * 0x9e3779b97f4a7c15;
    return static_cast<uint32_t>((mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9 >> 32);
  }

  uint32_t new_node() {
    if (const uint32_t index = free_; index != 0) {
      free_ = nodes_[index].left;
      return index;
    }
    if (nodes_.empty() && !nodes_.push_back({})) return 0;
    return nodes_.push_back({}) ? static_cast<uint32_t>(nodes_.size() - 1) : 0;
  }

  [[nodiscard]] uint32_t first_ending_after(uintptr_t address) const {
    uint32_t found = 0;
    for (uint32_t index = root_; index != 0;) {
      const bool is_after = nodes_[index].range.end > address;
      if (is_after) found = index;
      index = is_after ? nodes_[index].left : nodes_[index].right;
    }
    return found;
  }

  uint32_t& child_toward(uint32_t index, uintptr_t start) {
    return start < nodes_[index].range.start ? nodes_[index].left : nodes_[index].right;
  }

  void link(uint32_t index) {
    Node& node = nodes_[index];
    uint32_t* place = &root_;
    while (*place != 0 && priority(*place) > priority(index)) place = &child_toward(*place, node.range.start);
    uint32_t* lower = &node.left;
    uint32_t* upper = &node.right;
    for (uint32_t rest = *place; rest != 0;) {
      uint32_t*& side = nodes_[rest].range.start < node.range.start ? lower : upper;
      *side = rest;
      side = &child_toward(rest, node.range.start);
      rest = *side;
    }
    *lower = *upper = 0;
    *place = index;
  }

  void unlink(uint32_t index) {
    uint32_t* place = &root_;
    while (*place != index) place = &child_toward(*place, nodes_[index].range.start);
    uint32_t lower = nodes_[index].left;
    uint32_t upper = nodes_[index].right;
    while (lower != 0 && upper != 0) {
      const bool takes_lower = priority(lower) > priority(upper);
      *place = takes_lower ? lower : upper;
      place = takes_lower ? &nodes_[lower].right : &nodes_[upper].left;
      (takes_lower ? lower : upper) = *place;
    }
    *place = lower | upper;
  }

  // Makes the part from `address` on a range of its own.
  bool split_off(uint32_t index, uintptr_t address) {
    const uint32_t upper = new_node();
    if (upper == 0) return false;
    Node& node = nodes_[index];
    nodes_[upper] = {.range = node.range, .serial = node.serial, .lower_part = index, .upper_part = node.upper_part};
    if (node.upper_part != 0) nodes_[node.upper_part].lower_part = upper;
    node.upper_part = upper;
    nodes_[upper].range.start = node.range.end = address;
    link(upper);
    return true;
  }

  // Takes off one end or all. Returns whether nothing is left of the mapping.
  bool cut(uint32_t index, uintptr_t from, uintptr_t to) {
    Node& node = nodes_[index];
    if (from > node.range.start) {
      node.range.end = from;
      return false;
    }
    if (to < node.range.end) {
      node.range.start = to;
      return false;
    }
    unlink(index);
    if (node.lower_part != 0) nodes_[node.lower_part].upper_part = node.upper_part;
    if (node.upper_part != 0) nodes_[node.upper_part].lower_part = node.lower_part;
    const bool is_last = node.lower_part == 0 && node.upper_part == 0;
    node = {.left = free_};
    free_ = index;
    return is_last;
  }

  LastingVector<Node> nodes_;
  uint32_t root_ = 0;
  uint32_t free_ = 0;
  uint64_t serial_ = 0;
};

}  // namespace heapmon

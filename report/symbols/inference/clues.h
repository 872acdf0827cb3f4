// What the code after an allocation says of the block's type, and the verdict on it.
//
// One address has many types: a class, its base, its first member, `char`. The verdict is the one type that fits the
// block's size and explains every other clue. Without such a type there is none.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "report/symbols/debug_info.h"

namespace heapmon::symbols {

struct Clue {
  enum class Source : uint8_t {
    constructor,  // Run on the block.
    receiver,     // A variable, member or result of the allocating function.
    borrower,     // The same of a function that was handed the block afterwards, perhaps for a part of it.
  };
  Source source = Source::receiver;
  Die type;
  DebugInfo* info = nullptr;  // That holds the type.
  int64_t offset = 0;         // From the start of the block.
  int caller = 0;             // How many returns from the allocation.
};

enum class CallForm : uint8_t { other, new_object, new_array };

struct Evidence {
  std::vector<Clue> clues;
  CallForm form = CallForm::other;
  std::string outside_constructor;  // The class of one that is defined in another module.
  bool is_returned = false;         // The function may return the block.
  bool is_kept = false;             // It stores the block outside its frame, as a pool would.
  bool holds_objects = false;       // A pointer to a class points somewhere into the block, so it is no mere bytes.
  bool hands_on_a_part = false;     // The function returns a `void*` into it, as a wrapper does after its own header.
  bool is_incomplete = false;       // An instruction could not be decoded, so clues after it are missing.

  // Adds what the next caller does with the returned block.
  void add_caller(const Evidence& caller);

  int callers = 0;
  int first_keeper = INT32_MAX;
};

// Blocks from one stack whose sizes are of one class. With sampling only the first size is known.
struct Sizes {
  uint64_t first = 0;
  uint64_t blocks = 0, bytes = 0;
};

bool are_all(std::span<const Sizes> sizes, uint64_t size);

struct Verdict {
  std::string type;
  bool is_exact = false;  // Each block is one object, so the callers can add nothing.
};

Verdict judge(const Evidence& evidence, std::span<const Sizes> sizes);

}  // namespace heapmon::symbols

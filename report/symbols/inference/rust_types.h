// The types in Rust's boxes, vectors and hash tables, from the type parameters that DWARF gives their functions.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "report/symbols/inference/clues.h"

namespace heapmon::symbols {

struct RustFrame {
  std::string_view function;
  Die die;  // Null without DWARF.
  DebugInfo* info = nullptr;
};

// `frames` is the start of a stack, innermost first.
std::string rust_type(std::span<const RustFrame> frames, std::span<const Sizes> sizes);

}  // namespace heapmon::symbols

#include "report/symbols/inference/rust_types.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "report/symbols/inference/dwarf_types.h"
#include "report/symbols/names.h"
#include "report/symbols/wrappers.h"

namespace heapmon::symbols {
namespace {

using namespace std::string_view_literals;
using RustFrames = std::span<const RustFrame>;

// Whether the function is a module's or a type's own, in either mangling; not a trait's.
bool is_in(std::string_view function, std::string_view path) {
  if (function.starts_with('<') && function.find(" as ") == std::string_view::npos) function.remove_prefix(1);
  return function.starts_with(path);
}

// The same, or a trait's method for such a type.
bool is_for(std::string_view function, std::initializer_list<std::string_view> paths) {
  return starts_with_any(function.substr(function.starts_with('<') ? 1 : 0), paths);
}

bool is_allocator(std::string_view function) {
  return is_allocator_entry(function) || function.starts_with("__r") ||
         is_for(function, {"alloc::alloc::", "std::alloc::", "std::sys::"});
}

bool is_vector(const RustFrame& frame) {
  return is_in(frame.function, "alloc::raw_vec::") || is_in(frame.function, "alloc::vec::Vec<") ||
         is_in(frame.function, "alloc::collections::vec_deque::VecDeque<");
}

bool is_table(const RustFrame& frame) { return is_for(frame.function, {"hashbrown::", "std::collections::hash::"}); }
bool is_box(const RustFrame& frame) { return is_for(frame.function, {"alloc::boxed::"}); }
bool is_counted(const RustFrame& frame) { return is_for(frame.function, {"alloc::rc::Rc<", "alloc::sync::Arc<"}); }

// Removes the frames at the start for which `belongs` holds, and returns them.
RustFrames take_while(RustFrames& frames, bool (*belongs)(const RustFrame&)) {
  const RustFrames taken(frames.begin(), std::ranges::find_if_not(frames, belongs));
  frames = frames.subspan(taken.size());
  return taken;
}

struct Parameter {
  Die type;
  DebugInfo* info = nullptr;
};

// LLVM merges functions that differ only in their types. The outermost is the one inlined into the user's code.
Parameter outermost_parameter(RustFrames frames, std::string_view name = "T") {
  for (; !frames.empty(); frames = frames.first(frames.size() - 1)) {
    const RustFrame& frame = frames.back();
    for (const Die& function : {frame.die.declaration(), frame.die.reference(DW_AT_abstract_origin), frame.die}) {
      for (Die child = function.child(); child; child = child.sibling()) {
        if (child.tag() == DW_TAG_template_type_parameter && child.name() == name) return {child.type(), frame.info};
      }
    }
  }
  return {};
}

// `alloc::vec::Vec<alloc::string::String, alloc::alloc::Global>` is `Vec<String>`.
std::string spelled(const Parameter& parameter) {
  std::string name = parameter.type ? parameter.info->tree().qualified_name(parameter.type) : "";
  for (const auto noise : {", alloc::alloc::Global"sv, "alloc::string::"sv, "alloc::vec::"sv, "alloc::boxed::"sv,
                           "alloc::rc::"sv, "alloc::sync::"sv, "core::option::"sv, "core::cell::"sv}) {
    for (size_t at = 0; (at = name.find(noise, at)) != std::string::npos;) name.erase(at, noise.size());
  }
  return name;
}

std::string boxed_type(RustFrames frames, std::span<const Sizes> sizes) {
  Parameter content = outermost_parameter(take_while(frames, is_box));
  const uint64_t size = size_of(content.type);
  for (int depth = 0; content.type.tag() == DW_TAG_array_type && depth < kDeepestNesting; ++depth)
    content.type = content.type.type();
  const std::string name = spelled(content);
  // Rc and Arc box their value together with its counts.
  if (name.empty() || starts_with_any(name, {"RcBox<", "RcInner<", "ArcInner<"})) {
    const RustFrames counted = take_while(frames, is_counted);
    const auto is_of_slice = [](const RustFrame& frame) {
      return frame.function.find("allocate_for_") != std::string_view::npos;
    };
    return std::ranges::any_of(counted, is_of_slice) ? "" : spelled(outermost_parameter(counted));
  }
  // The library's own nodes are made by functions that are too large to be inlined, and so may be another type's.
  if (name.starts_with("alloc::collections::") && !frames.empty() &&
      is_for(frames[0].function, {"alloc::collections::"}))
    return {};
  return are_all(sizes, size) ? name : "";
}

std::string table_type(RustFrames frames) {
  const RustFrames table = take_while(frames, is_table);
  const auto is_set = [](const RustFrame& frame) {
    return frame.function.find("::set::HashSet<") != std::string_view::npos;
  };
  if (const auto set = std::ranges::find_if(table, is_set); set != table.end()) {
    const std::string element = spelled(outermost_parameter({set, table.end()}));
    return element.empty() ? "" : "HashSet<" + element + "> table";
  }
  const std::string key = spelled(outermost_parameter(table, "K"));
  const std::string value = spelled(outermost_parameter(table, "V"));
  if (key.empty() || value.empty()) return {};
  return value == "()" ? "HashSet<" + key + "> table" : "HashMap<" + key + ", " + value + "> table";
}

// What a String calls to manage its bytes.
bool is_beneath_string(const RustFrame& frame) {
  return is_for(frame.function, {"alloc::vec::", "alloc::slice::", "[",
                                 "T as alloc::slice::", "u8 as alloc::slice::", "u8 as <[_]>::", "T as <[_]>::"});
}

std::string vector_type(RustFrames frames, std::span<const Sizes> sizes) {
  const RustFrames vector = take_while(frames, is_vector);
  const Parameter element = outermost_parameter(vector);
  const std::string name = spelled(element);
  // The library's own compiled code has no type parameters in its debug information.
  const bool holds_bytes =
      name.empty()
          ? std::ranges::any_of(
                vector, [](const RustFrame& frame) { return frame.function.find("Vec<u8>") != std::string_view::npos; })
          : name == "u8";
  take_while(frames, is_beneath_string);
  if (holds_bytes && !frames.empty() &&
      is_for(frames[0].function, {"alloc::string::String", "alloc::str::", "str>::", "str as alloc::borrow::ToOwned"}))
    return "String";
  const uint64_t size = size_of(element.type);
  const bool fits = size != 0 && std::ranges::all_of(sizes, [&](const Sizes& some) { return some.first % size == 0; });
  return fits ? name : "";
}

}  // namespace

std::string rust_type(RustFrames frames, std::span<const Sizes> sizes) {
  take_while(frames, [](const RustFrame& frame) { return is_allocator(frame.function); });
  if (frames.empty()) return {};
  if (is_box(frames[0]) || is_counted(frames[0])) return boxed_type(frames, sizes);
  return is_table(frames[0]) ? table_type(frames) : vector_type(frames, sizes);
}

}  // namespace heapmon::symbols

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

// Whether the function is a module's or a type's own, in either mangling; not a trait's.
bool is_in(std::string_view function, std::string_view path) {
  if (function.starts_with('<') && function.find(" as ") == std::string_view::npos) function.remove_prefix(1);
  return function.starts_with(path);
}

bool is_allocator(std::string_view function) {
  return is_allocator_entry(function) || function.starts_with("__r") || is_in(function, "alloc::alloc::") ||
         is_in(function, "std::alloc::") || is_in(function, "std::sys::") ||
         function.starts_with("<alloc::alloc::Global as ");
}

bool is_vector(const RustFrame& frame) {
  return is_in(frame.function, "alloc::raw_vec::") || is_in(frame.function, "alloc::vec::Vec<");
}

bool is_table(const RustFrame& frame) { return is_in(frame.function, "hashbrown::raw::"); }

bool is_smart_pointer(const RustFrame& frame) {
  const auto constructs = [&](std::string_view type) {
    return is_in(frame.function, type) && frame.function.ends_with(">::new");
  };
  return constructs("alloc::boxed::Box<") || constructs("alloc::rc::Rc<") || constructs("alloc::sync::Arc<");
}

Die parameter_t(const RustFrame& frame) {
  for (const Die& function : {frame.die.declaration(), frame.die.reference(DW_AT_abstract_origin), frame.die}) {
    for (Die child = function.child(); child; child = child.sibling()) {
      if (child.tag() == DW_TAG_template_type_parameter && child.name() == "T") return child.type();
    }
  }
  return {};
}

// `alloc::vec::Vec<alloc::string::String, alloc::alloc::Global>` is `Vec<String>`.
std::string spelled(const Die& type, DebugInfo& info) {
  std::string name = info.tree().qualified_name(type);
  for (const auto noise : {", alloc::alloc::Global"sv, "alloc::string::"sv, "alloc::vec::"sv, "alloc::boxed::"sv,
                           "alloc::rc::"sv, "alloc::sync::"sv, "core::option::"sv, "core::cell::"sv}) {
    for (size_t at = 0; (at = name.find(noise, at)) != std::string::npos;) name.erase(at, noise.size());
  }
  return name;
}

// From the type of an entry: `(K, V)`, or in a set, `(K, ())`.
std::string table_of(std::string_view entry) {
  constexpr auto kNoValue = ", ())"sv;
  if (!entry.starts_with('(')) return {};
  const bool is_set = entry.ends_with(kNoValue);
  entry.remove_suffix(is_set ? kNoValue.size() : 1);
  return std::string(is_set ? "HashSet<" : "HashMap<").append(entry.substr(1)).append("> table");
}

}  // namespace

std::string rust_type(std::span<const RustFrame> frames, std::span<const Sizes> sizes) {
  auto frame = std::ranges::find_if_not(frames, is_allocator, &RustFrame::function);
  if (frame == frames.end()) return {};
  if (is_smart_pointer(*frame)) {
    // Rc and Arc box their value together with its counts.
    if (frame + 1 != frames.end() && is_smart_pointer(frame[1])) ++frame;
    const Die type = parameter_t(*frame);
    return type ? spelled(type, *frame->info) : "";
  }
  // LLVM merges functions that differ only in their types. The outermost is the one inlined into the user's code.
  const auto belongs = is_table(*frame) ? is_table : is_vector;
  const RustFrame* typed = nullptr;
  for (; frame != frames.end() && belongs(*frame); ++frame) {
    if (parameter_t(*frame)) typed = &*frame;
  }
  if (typed == nullptr) return {};
  const Die type = parameter_t(*typed);
  std::string name = spelled(type, *typed->info);
  if (is_table(*typed)) return table_of(name);
  frame = std::find_if_not(frame, frames.end(), [](const RustFrame& outer) {
    return starts_with_any(outer.function, {"alloc::vec::", "<alloc::vec::", "alloc::slice::", "<[",
                                            "<T as alloc::slice::", "<u8 as alloc::slice::"});
  });
  if (name == "u8" && frame != frames.end() &&
      starts_with_any(frame->function, {"alloc::string::String", "<alloc::string::String",
                                        "alloc::str::<impl alloc::borrow::ToOwned", "<str as alloc::borrow::ToOwned"}))
    return "String";
  const uint64_t size = size_of(type);
  const bool fits = size != 0 && std::ranges::all_of(sizes, [&](const Sizes& some) { return some.first % size == 0; });
  return fits ? name : "";
}

}  // namespace heapmon::symbols

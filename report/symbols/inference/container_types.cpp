#include "report/symbols/inference/container_types.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "report/support/text.h"
#include "report/symbols/names.h"
#include "report/symbols/wrappers.h"

namespace heapmon::symbols {
namespace {

using namespace std::string_view_literals;

// How a container's blocks are told apart, and so what they are called.
enum class Shape : uint8_t {
  elements,  // An array, which is listed under its elements' type.
  text,
  nodes,
  hashed,
  flat_table,
  deque,
  stable_vector,
  shared_object,
  abseil_table,
  abseil_tree,
  qt_list,
};

struct Container {
  std::string_view name;  // Without template arguments.
  Shape shape;
  size_t arguments = 1;  // How many of them people write.
};

constexpr std::array kContainers{
    Container{"absl::InlinedVector", Shape::elements},
    Container{"absl::FixedArray", Shape::elements},
    // The public classes inherit every member, so only these are on a stack.
    Container{"absl::container_internal::raw_hash_set", Shape::abseil_table},
    Container{"absl::container_internal::raw_hash_map", Shape::abseil_table},
    Container{"absl::container_internal::btree", Shape::abseil_tree},

    Container{"boost::container::vector", Shape::elements},
    Container{"boost::container::small_vector", Shape::elements},
    Container{"boost::container::devector", Shape::elements},
    Container{"boost::circular_buffer", Shape::elements},
    Container{"boost::container::deque", Shape::deque},
    Container{"boost::container::stable_vector", Shape::stable_vector},
    Container{"boost::container::basic_string", Shape::text},
    Container{"boost::container::list", Shape::nodes},
    Container{"boost::container::slist", Shape::nodes},
    Container{"boost::container::set", Shape::nodes},
    Container{"boost::container::multiset", Shape::nodes},
    Container{"boost::container::map", Shape::nodes, 2},
    Container{"boost::container::multimap", Shape::nodes, 2},
    Container{"boost::unordered::unordered_set", Shape::hashed},
    Container{"boost::unordered::unordered_multiset", Shape::hashed},
    Container{"boost::unordered::unordered_map", Shape::hashed, 2},
    Container{"boost::unordered::unordered_multimap", Shape::hashed, 2},
    Container{"boost::unordered::unordered_flat_set", Shape::flat_table},
    Container{"boost::unordered::unordered_flat_map", Shape::flat_table, 2},
    Container{"boost::multi_index::multi_index_container", Shape::hashed},
    Container{"boost::make_shared", Shape::shared_object},
    Container{"boost::allocate_shared", Shape::shared_object},

    Container{"QString", Shape::text, 0},
    Container{"QByteArray", Shape::text, 0},
    Container{"QVector", Shape::elements},
    Container{"QVarLengthArray", Shape::elements},
    Container{"QList", Shape::qt_list},
    Container{"QHash", Shape::hashed, 2},
    Container{"QMultiHash", Shape::hashed, 2},
    Container{"QSet", Shape::hashed},
    Container{"QMap", Shape::nodes, 2},
    Container{"QMultiMap", Shape::nodes, 2},
    Container{"QSharedPointer", Shape::shared_object},
};

// What may lie between the allocator and its container. An element's own constructor never does.
bool is_container_internal(std::string_view plain) {
  return starts_with_any(plain, {"absl::container_internal::",
                                 "absl::inlined_vector_internal::",
                                 "boost::container::dtl::",
                                 "boost::container::vector_alloc_holder::",
                                 "boost::container::deque_base::",
                                 "boost::container::small_vector_base::",
                                 "boost::container::allocator_traits::priv_allocate",
                                 "boost::allocator_allocate",
                                 "boost::unordered::detail::",
                                 "boost::multi_index::detail::",
                                 "boost::detail::shared_count::",
                                 "boost::shared_ptr::shared_ptr",
                                 "QArrayData",
                                 "QTypedArrayData::",
                                 "QtPrivate::QPodArrayOps::",
                                 "QtPrivate::QMovableArrayOps::",
                                 "QtPrivate::QGenericArrayOps::",
                                 "QtPrivate::QCommonArrayOps::",
                                 "QListData::",
                                 "QHashData::",
                                 "QHashPrivate::",
                                 "QMapData",
                                 "QMapNode::",
                                 "QVLABase::",
                                 "QtSharedPointer::",
                                 "qMallocAligned"});
}

// Abseil puts everything in a namespace that is named after its release.
std::string without_release(std::string_view name) {
  std::string plain(name);
  for (const auto release : {"absl::lts_"sv, "absl::debian"sv}) {
    for (size_t at = 0; (at = plain.find(release, at)) != std::string::npos;) {
      at += "absl::"sv.size();
      const size_t end = plain.find("::", at);
      if (end != std::string::npos) plain.erase(at, end + 2 - at);
    }
  }
  return plain;
}

const Container* container_with(std::string_view plain) {
  const auto* found = std::ranges::find_if(kContainers, [&](const Container& container) {
    return plain.starts_with(container.name) &&
           (plain.size() == container.name.size() || plain.substr(container.name.size()).starts_with("::"));
  });
  return found == kContainers.end() ? nullptr : found;
}

// A constructor or an assignment, which an outer container may call on its element.
bool may_copy_element(std::string_view plain, const Container& container) {
  const std::string_view member = unqualified(plain);
  return member == unqualified(container.name) || member == "operator=";
}

// What the frames inside the container have shown.
struct Inside {
  bool has_allocator = false;
  bool has_unnamed = false;  // As Qt's own helpers are in its stripped library.
  std::string functions;     // Their plain names, joined.

  [[nodiscard]] bool has(std::string_view part) const { return functions.find(part) != std::string::npos; }
};

std::string with_arguments(std::string_view name, std::span<const std::string_view> arguments, size_t count) {
  if (arguments.size() < count) return {};
  return std::string(name).append("<").append(join(arguments.begin(), arguments.begin() + count, ", ")).append(">");
}

std::string part_of(const std::string& container, std::string_view part) {
  return container.empty() || part.empty() ? "" : std::string(container).append(" ").append(part);
}

// The policy is `FlatHashMapPolicy<K, V>` or one of its three siblings.
std::string abseil_table(std::string_view policy, const Inside& inside) {
  const std::string plain = without_template_arguments(policy);
  const std::string_view kind = unqualified(plain);
  if (!starts_with_any(kind, {"FlatHash", "NodeHash"})) return {};
  const bool is_map = kind.ends_with("MapPolicy");
  const std::string name =
      std::string(kind.starts_with("Flat") ? "absl::flat_hash_" : "absl::node_hash_") + (is_map ? "map" : "set");
  return part_of(with_arguments(name, template_arguments(policy), is_map ? 2 : 1),
                 inside.has("::new_element") ? "node" : "table");
}

// The parameters are `map_params<K, V, ..., is_multi>` or `set_params<K, ..., is_multi>`.
std::string abseil_tree(std::string_view parameters) {
  const auto arguments = template_arguments(parameters);
  if (arguments.empty()) return {};
  const bool is_map = without_template_arguments(parameters).ends_with("map_params");
  const std::string name =
      std::string("absl::btree_") + (arguments.back() == "true" ? "multi" : "") + (is_map ? "map" : "set");
  return part_of(with_arguments(name, arguments, is_map ? 2 : 1), "node");
}

std::string_view hashed_part(const Inside& inside) {
  if (inside.has("QHashPrivate::Span::addStorage") || inside.has("QHashData::allocateNode")) return "node";
  if (inside.has("QHashPrivate::MultiNode")) return "node";
  // In Qt 6 one function allocates both the header and the first buckets.
  if (inside.has("QHashData::") || inside.has("QHashPrivate::")) return "buckets";
  // A copy of a table makes its nodes from within functions that are named after the buckets.
  if (inside.has("::node_constructor::") || inside.has("::allocate_node")) return "node";
  if (inside.has("bucket") || inside.has("::auto_space::")) return "buckets";
  return inside.has_allocator ? "node" : "";
}

// A flat map is a vector of Boost's own pairs.
std::string array_of(std::string_view element) {
  if (!element.starts_with("boost::container::dtl::pair<")) return std::string(element);
  return part_of(with_arguments("boost::container::flat_map", template_arguments(element), 2), "array");
}

std::string public_name(const Container& container) {
  for (const auto scope : {"boost::unordered::"sv, "boost::multi_index::"sv}) {
    if (container.name.starts_with(scope)) return std::string("boost::").append(container.name.substr(scope.size()));
  }
  return std::string(container.name);
}

// Other members of QString and QByteArray may build a result of another type.
bool sizes_own_text(std::string_view function) {
  return starts_with_any(unqualified(function),
                         {"QString", "QByteArray", "realloc", "resize", "reserve", "append", "prepend", "insert",
                          "replace", "expand", "fill", "operator=", "operator+=", "fromLatin1"});
}

std::string block_of(const Container& container, std::string_view function, const Inside& inside) {
  if (container.arguments == 0)
    return inside.has("QArrayData::") && sizes_own_text(function) ? std::string(container.name) : "";
  const auto arguments = template_arguments(function);
  if (arguments.size() < container.arguments || inside.has_unnamed) return {};
  std::string first(arguments[0]);
  const std::string whole = arguments.back() == "QHashDummyValue"
                                ? with_arguments("QSet", arguments, 1)
                                : with_arguments(public_name(container), arguments, container.arguments);
  switch (container.shape) {
    case Shape::elements:
      return array_of(first);
    case Shape::text:
      return first == "char" ? "boost::container::string" : whole;
    case Shape::nodes:
      return part_of(whole, container.name.starts_with('Q') && !inside.has("::createNode") ? "header" : "node");
    case Shape::hashed:
      return part_of(whole, hashed_part(inside));
    case Shape::flat_table:
      return part_of(whole, "table");
    case Shape::deque:
      return inside.has("::priv_allocate_map") ? first + "*" : first;
    case Shape::stable_vector:
      return part_of(whole, "node");
    case Shape::shared_object:
      // Its constructors allocate only the counts.
      return container.name.starts_with('Q') && !inside.has("ContiguousData::create") ? "" : first;
    case Shape::abseil_table:
      return abseil_table(first, inside);
    case Shape::abseil_tree:
      return abseil_tree(first);
    case Shape::qt_list:
      // Qt 5 keeps an array of pointers, or of values that are no larger.
      return inside.has("QListData::") ? part_of(whole, "array") : first;
  }
  return {};
}

// The frame, from `first` outward, that is the last to belong to the same container. A compiler shares code between
// containers whose elements are alike, so the outermost name is the best witness.
std::pair<const Container*, size_t> outermost_of(const Container* owner, std::span<const std::string_view> functions,
                                                 size_t first) {
  size_t last = first;
  for (size_t index = first; index < functions.size() && owner->arguments != 0; ++index) {
    const std::string plain = without_release(without_template_arguments(functions[index]));
    const Container* container = container_with(plain);
    if (container == nullptr && is_container_internal(plain)) continue;
    if (container == nullptr || container->shape != owner->shape) break;
    owner = container;
    last = index;
    if (may_copy_element(plain, *container)) break;
  }
  return {owner, last};
}

}  // namespace

bool may_be_container_code(std::string_view function) {
  return starts_with_any(function, {"absl::", "boost::", "Q", "qMalloc"});
}

NamedType type_from_container(std::span<const std::string_view> functions) {
  Inside inside;
  for (size_t index = 0; index < functions.size(); ++index) {
    const std::string_view function = functions[index];
    const bool is_allocator = function.ends_with("::allocate") || function.starts_with("std::__libcpp_");
    inside.has_allocator |= is_allocator;
    inside.has_unnamed |= function.empty();
    // Most stacks are none of these libraries', and are ruled out before any name is taken apart.
    if (!may_be_container_code(function)) {
      if (is_allocator || is_allocator_entry(function) || (function.empty() && inside.has("QArrayData::"))) continue;
      break;
    }
    const std::string plain = without_release(without_template_arguments(function));
    inside.functions.append(plain).append(" ");
    if (const Container* container = container_with(plain)) {
      const auto [owner, last] = outermost_of(container, functions, index);
      return {.type = block_of(*owner, without_release(functions[last]), inside),
              .frames = last + 1,
              .needs_lines = owner->arguments != 0};
    }
    if (!is_allocator && !is_container_internal(plain)) break;
  }
  return {};
}

}  // namespace heapmon::symbols

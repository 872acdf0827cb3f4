#include "report/symbols/inference/library_types.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "report/symbols/inference/container_types.h"
#include "report/symbols/names.h"
#include "report/symbols/wrappers.h"

namespace heapmon::symbols {
namespace {

using namespace std::string_view_literals;
using Functions = std::span<const std::string_view>;

struct Internal {
  std::string_view in_libstdcxx, in_libcxx;
  std::string_view container, keyed_container;
};

constexpr std::array kNodes{
    Internal{"std::_Rb_tree_node<", "std::__tree_node<", "set", "map"},
    Internal{"std::__detail::_Hash_node<", "std::__hash_node<", "unordered_set", "unordered_map"},
    Internal{"std::_List_node<", "std::__list_node<", "list", ""},
    Internal{"std::_Fwd_list_node<", "std::__forward_list_node<", "forward_list", ""},
};
constexpr const Internal& kTreeNode = kNodes[0];
constexpr const Internal& kHashNode = kNodes[1];
constexpr const Internal& kListNode = kNodes[2];
constexpr const Internal& kForwardListNode = kNodes[3];

// Functions whose own allocations are all of one type.
constexpr std::array<std::pair<std::string_view, std::string_view>, 12> kAllocatedBy{{
    {"strdup", "char"},
    {"strndup", "char"},
    {"getdelim", "char"},
    {"__vasprintf_internal", "char"},
    {"wcsdup", "wchar_t"},
    {"__fopen_internal", "FILE"},
    {"_IO_file_doallocate", "FILE buffer"},
    {"std::filebuf::_M_allocate_internal_buffer", "std::filebuf buffer"},
    {"std::_Function_base::_Base_manager::_M_create", "std::function target"},
    {"std::_Function_base::_Base_manager::_M_init_functor", "std::function target"},
    {"std::_Function_base::_Base_manager::_M_clone", "std::function target"},
    {"__cxa_allocate_exception", "exception"},
}};

constexpr std::array kAllocateTheirArgument{"std::make_unique"sv, "std::make_unique_for_overwrite"sv,
                                            "std::any::_Manager_external::_S_create"sv, "std::__valarray_get_storage"sv,
                                            "std::get_temporary_buffer"sv};

std::string_view first_argument(std::string_view name) {
  const auto arguments = template_arguments(name);
  return arguments.empty() ? "" : arguments[0];
}

// The libraries' types for room that is yet to be given a type.
bool is_stand_in(std::string_view type) {
  return starts_with_any(type, {"std::aligned_storage<", "std::aligned_union<", "__gnu_cxx::__aligned_", "max_align_t",
                                "std::max_align_t", "boost::aligned_storage<", "boost::move_detail::aligned_"});
}

// The innermost function of the library's that is not its allocator's.
std::string_view container_function(Functions functions) {
  for (const std::string_view function : functions) {
    const bool is_allocator =
        function.ends_with("::allocate") || starts_with_any(function, {"std::__libcpp_", "std::__allocate"});
    if (!is_allocator && !is_known_wrapper(function)) return function;
  }
  return {};
}

// `map<int, Order>`, from the type of its node.
std::string container_of(std::string_view node, const Internal& kind, Functions functions) {
  const std::string_view value = first_argument(node);
  auto parts = template_arguments(value);
  const bool is_keyed =
      !kind.keyed_container.empty() && parts.size() == 2 &&
      ((value.starts_with("std::pair<") && (parts[0].starts_with("const ") || parts[0].ends_with(" const"))) ||
       starts_with_any(value, {"std::__value_type<", "std::__hash_value_type<"}));
  std::string container(is_keyed ? kind.keyed_container : kind.container);
  std::string multiple = container;
  multiple.insert(container.size() - std::min<size_t>(3, container.size()), "multi");
  const auto user = std::ranges::find_if(functions, [&](std::string_view function) {
    return function.starts_with("std::" + container + "<") || function.starts_with("std::" + multiple + "<");
  });
  if (user != functions.end() && user->starts_with("std::" + multiple)) container = multiple;
  // Qt 6 builds its maps on the standard ones.
  const auto outer =
      std::find_if_not(user, functions.end(), [](auto function) { return function.starts_with("std::"); });
  if (is_keyed && outer != functions.end() && starts_with_any(*outer, {"QMap<", "QMultiMap<"}))
    container = outer->substr(0, outer->find('<'));
  if (!is_keyed) return container.append("<").append(value).append(">");

  if (parts[0].ends_with(" const")) {
    parts[0].remove_suffix(" const"sv.size());
  } else if (value.starts_with("std::pair<")) {
    parts[0].remove_prefix("const "sv.size());
  }
  return container.append("<").append(parts[0]).append(", ").append(parts[1]).append(">");
}

std::string buckets_of(std::string_view type, Functions functions) {
  for (const std::string_view text : {type, container_function(functions)}) {
    const size_t node = std::min(text.find(kHashNode.in_libstdcxx), text.find(kHashNode.in_libcxx));
    if (node != std::string_view::npos) return container_of(text.substr(node), kHashNode, functions) + " buckets";
  }
  return "hash table buckets";
}

std::string string_type(std::string_view function) {
  for (const auto type : {"std::string"sv, "std::wstring"sv}) {
    if (function.starts_with(type) && function.substr(type.size()).starts_with("::")) return std::string(type);
  }
  return {};
}

// The T of `std::allocator<T>::allocate`, or of `std::allocator_traits<Own<T>>::allocate`.
std::string_view allocated_by(std::string_view function) {
  if (!function.ends_with(">::allocate")) return {};
  if (starts_with_any(function, {"std::allocator<", "std::__new_allocator<", "__gnu_cxx::new_allocator<"})) {
    return first_argument(function);
  }
  // A memory resource hands out its blocks in pieces.
  const bool has_traits =
      function.starts_with("std::allocator_traits<") && !first_argument(function).starts_with("std::pmr::");
  return has_traits ? first_argument(first_argument(function)) : "";
}

std::string element_of(std::string_view type) {
  if (type.starts_with("const ") && !type.ends_with('*')) type.remove_prefix("const "sv.size());
  return std::string(type.ends_with("[]") ? type.substr(0, type.size() - 2) : type);
}

std::string allocated_directly_by(std::string_view function) {
  const std::string plain = without_template_arguments(function);
  if (std::ranges::find(kAllocateTheirArgument, plain) != kAllocateTheirArgument.end())
    return familiar_type(first_argument(function), {});
  const auto* known = std::ranges::find(kAllocatedBy, plain, &std::pair<std::string_view, std::string_view>::first);
  return known != kAllocatedBy.end() ? std::string(known->second) : string_type(function);
}

// What a function of one of libstdc++'s containers allocates; empty for any other function.
std::string allocated_for(std::string_view function, bool is_index, Functions functions) {
  const auto arguments = template_arguments(function);
  if (arguments.empty()) return string_type(function);
  std::string first(arguments[0]);
  const auto node = [&](const Internal& kind, std::string_view value) {
    return container_of(std::string("<").append(value).append(">"), kind, functions) +
           (is_index ? " buckets" : " node");
  };
  if (starts_with_any(function, {"std::vector<bool>", "std::_Bvector_base<"})) return "vector<bool>";
  if (starts_with_any(function, {"std::vector<", "std::_Vector_base<"})) return is_stand_in(first) ? "" : first;
  if (starts_with_any(function, {"std::deque<", "std::_Deque_base<"})) return is_index ? first + "*" : first;
  if (starts_with_any(function, {"std::make_shared<", "std::allocate_shared<"})) return familiar_type(first, {});
  if (starts_with_any(function, {"std::list<", "std::_List_base<"})) return node(kListNode, first);
  if (starts_with_any(function, {"std::forward_list<", "std::_Fwd_list_base<"})) return node(kForwardListNode, first);
  if (arguments.size() < 2) return {};
  if (function.starts_with("std::_Rb_tree<")) return node(kTreeNode, arguments[1]);
  const bool is_hashed = starts_with_any(function, {"std::_Hashtable<", "std::__detail::_Map_base<"});
  return is_hashed ? node(kHashNode, arguments[1]) : "";
}

// GCC folds helpers whose code is the same, so `vector<A>` may call `allocator<B>::allocate` if the sizes agree.
// The container itself is the better witness: its outermost function, up to the public one that was called.
NamedType type_from_owner(Functions functions, size_t allocate) {
  size_t owner = allocate;
  bool is_index = false;
  for (size_t index = allocate + 1; index < functions.size() && functions[index].starts_with("std::"); ++index) {
    const std::string plain = without_template_arguments(functions[index]);
    const std::string_view member = unqualified(plain);
    is_index = is_index || member == "_M_allocate_map" || member == "_M_allocate_buckets";
    owner = index;
    const bool is_helper =
        starts_with_any(member, {"_M_", "_S_allocate", "__allocate_guarded", "__shared_"}) || member == "allocate" ||
        member == "shared_ptr" || member == "_Scoped_node" ||
        starts_with_any(plain, {"std::_Rb_tree::", "std::_Hashtable::", "std::__detail::_Alloc",
                                "std::__detail::_NodeBuilder::", "std::_Vector_base::", "std::_Deque_base::"});
    if (!is_helper) break;
  }
  for (; owner > allocate; --owner) {
    if (std::string type = allocated_for(functions[owner], is_index, functions); !type.empty())
      return {type, owner + 1};
  }
  return {};
}

bool mentions(std::string_view text, std::string_view type) {
  const auto is_word = [&](size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (size_t at = 0; (at = text.find(type, at)) != std::string_view::npos; ++at) {
    if (!is_word(at - 1) && !is_word(at + type.size())) return true;
  }
  return false;
}

// Any other container may ask its allocator for a stand-in, such as bytes or an aligned blank. What it really stores
// is among its template arguments, or is a node that is made from them.
NamedType type_for_unknown_caller(std::string_view type, Functions functions, size_t allocate) {
  NamedType named{familiar_type(type, functions), allocate + 1};
  const std::string_view caller = allocate + 1 < functions.size() ? functions[allocate + 1] : "";
  if (caller.starts_with("std::")) return named;
  const auto arguments = template_arguments(caller);
  if (std::ranges::any_of(arguments, [&](std::string_view argument) { return mentions(argument, type); })) {
    named.frames = allocate + 2;
    return named;
  }
  if (!arguments.empty() && type.find('<') == std::string_view::npos) return {.type = {}, .is_mere_storage = true};
  named.needs_members = true;
  return named;
}

// The first allocator's function on the stack is at `first`.
NamedType type_from_allocator(Functions functions, size_t first) {
  // The innermost is the likeliest to be shared between types.
  size_t last = first;
  while (last + 1 < functions.size() && !allocated_by(functions[last + 1]).empty()) ++last;
  const NamedType owned = type_from_owner(functions, last);
  return owned.type.empty() ? type_for_unknown_caller(allocated_by(functions[last]), functions, last) : owned;
}

}  // namespace

std::string familiar_type(std::string_view type, Functions functions) {
  if (is_stand_in(type)) return {};
  if (starts_with_any(type, {"boost::detail::sp_counted_impl_p<"}))
    return std::string("boost::shared_ptr<").append(first_argument(type)).append("> control block");
  if (type.starts_with("boost::container::stable_vector_detail::node_base<"))
    return "boost::container::stable_vector index";
  for (const Internal& kind : kNodes) {
    const bool is_node = type.ends_with('>') && starts_with_any(type, {kind.in_libstdcxx, kind.in_libcxx});
    if (is_node) return container_of(type, kind, functions) + " node";
  }
  if (starts_with_any(type, {"std::__detail::_Hash_node_base*", "std::__hash_node_base<"}))
    return buckets_of(type, functions);
  if (starts_with_any(type, {"std::_Sp_counted_ptr_inplace<", "std::__shared_ptr_emplace<"})) {
    return familiar_type(first_argument(type), {});
  }
  if (starts_with_any(type, {"std::_Sp_counted_ptr<", "std::_Sp_counted_deleter<", "std::__shared_ptr_pointer<"})) {
    const std::string_view pointer = first_argument(type);
    return std::string("shared_ptr<").append(pointer.substr(0, pointer.rfind('*'))).append("> control block");
  }
  if (type.starts_with("std::__function::__func<")) return "std::function target";
  if (type.ends_with(".Frame")) return "coroutine frame";
  if (type.starts_with("std::__future_base::")) return "std::future state";
  if (type.starts_with("std::thread::_State_impl<")) return "std::thread state";

  const std::string_view container = container_function(functions);
  if ((type == "char" || type == "wchar_t") && !string_type(container).empty()) return string_type(container);
  if (type == "unsigned long" && starts_with_any(container, {"std::_Bvector_base<", "std::vector<bool>"}))
    return "vector<bool>";
  return element_of(type);
}

NamedType type_from_names(Functions functions) {
  if (NamedType contained = type_from_container(functions); !contained.type.empty()) {
    contained.type = familiar_type(contained.type, {});
    return contained;
  }
  bool passed_own_allocator = false;
  for (size_t index = 0; index < functions.size(); ++index) {
    const std::string_view function = functions[index];
    if (!allocated_by(function).empty()) return type_from_allocator(functions, index);
    if (std::string type = passed_own_allocator ? "" : allocated_directly_by(function); !type.empty())
      return {type, index + 1};
    if (is_allocator_entry(function) || function.starts_with("std::__libcpp_")) continue;
    if (passed_own_allocator || !function.ends_with("::allocate")) break;
    passed_own_allocator = true;
  }
  return {};
}

}  // namespace heapmon::symbols

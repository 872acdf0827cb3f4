// Names of functions and types, spelled as people write them.
//
// The demangler, GCC and clang each spell a type their own way; all three come out the same here. A name never holds
// " (", so `function (file:line)` can be split there, nor a compiler's suffix, so it survives a rebuild.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "report/model/profile.h"

namespace heapmon::symbols {

struct Name {
  std::string text;
  Language language = Language::unknown;  // Known if the symbol was mangled.
};

// Without parameters: `shop::Cart::add`, `std::vector<Order>::push_back`, `alloc::vec::Vec<T,A>::push`.
Name demangle(std::string_view symbol);

// Drops default template arguments, inline and anonymous namespaces and ABI tags.
std::string tidy_cpp_name(std::string_view name);

// `std::map<int, A<B>>::at<C>` gives `std::map::at`.
std::string without_template_arguments(std::string_view name);

// At most `width` characters: template arguments go first, from the deepest, and then the outer scopes.
std::string abbreviated(std::string_view name, size_t width);

// Those of the first template in the name: {"int", "A<B>"}.
std::vector<std::string_view> template_arguments(std::string_view name);

// What follows the last `::` of a name that has no template arguments.
std::string_view unqualified(std::string_view plain_name);

// `std::vector<int>` for `std::vector<int>::vector`; empty if the function is no constructor.
std::string class_of_constructor(std::string_view function);

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts);

// Splits at the commas outside all brackets, and trims each part.
std::vector<std::string_view> split_list(std::string_view list);

}  // namespace heapmon::symbols

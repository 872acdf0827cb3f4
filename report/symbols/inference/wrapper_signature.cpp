#include "report/symbols/inference/wrapper_signature.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "report/support/text.h"
#include "report/symbols/inference/dwarf_types.h"
#include "report/symbols/names.h"

namespace heapmon::symbols {
namespace {

bool has_any_word(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return name.find(word) != std::string_view::npos; });
}

bool is_size_parameter(const Die& parameter) {
  const Die type = bare(parameter.type());
  const uint64_t encoding = type.number(DW_AT_encoding).value_or(0);
  if (type.tag() != DW_TAG_base_type || (encoding != DW_ATE_signed && encoding != DW_ATE_unsigned)) return false;
  std::string name = lower_case(parameter.name());
  name.erase(0, name.find_first_not_of('_'));
  return name == "n" || name == "s" || name == "nb" || name == "cb" ||
         has_any_word(name, {"siz", "sz", "len", "byte", "count", "amount", "num", "nmemb", "capacity", "need"});
}

}  // namespace

Signature signature_of(const Die& function) {
  using Result = Signature::Result;
  const Die type = bare(function.type());
  const Die target = bare(type.type());
  if (type && type.tag() != DW_TAG_pointer_type) return {Result::other};

  Signature signature{!type             ? Result::other
                      : !target         ? Result::untyped
                      : is_byte(target) ? Result::bytes
                                        : Result::other};
  bool has_parameters = false;
  const Die origin = function.reference(DW_AT_abstract_origin);
  for (Die child = (origin ? origin : function).child(); child; child = child.sibling()) {
    if (child.tag() == DW_TAG_template_type_parameter && signature.result == Result::other && target &&
        bare(child.type()) == target) {
      signature.result = Result::generic;
    }
    if (child.tag() != DW_TAG_formal_parameter) continue;
    has_parameters = true;
    signature.has_size = signature.has_size || is_size_parameter(child);
  }
  // With line tables only, no function has a result or parameters. One that really has neither passes no size.
  return type || has_parameters ? signature : Signature{};
}

bool is_named_like_an_allocator(std::string_view function) {
  const std::string name = lower_case(without_template_arguments(function));
  return name.ends_with("alloc") || has_any_word(name, {"allocate", "allocator", "arena", "pool", "bump"});
}

}  // namespace heapmon::symbols

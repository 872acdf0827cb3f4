#include "report/symbols/inference/clues.h"

#include <algorithm>

#include "report/symbols/inference/dwarf_types.h"

namespace heapmon::symbols {
namespace {

using Source = Clue::Source;

// In rising order of certainty.
enum class Fit : uint8_t { none, array, exact };

bool are_arrays(std::span<const Sizes> sizes, uint64_t header, uint64_t element) {
  return std::ranges::all_of(sizes, [&](const Sizes& some) {
    return some.first >= header && (some.first - header) % element == 0 &&
           (some.bytes - some.blocks * header) % element == 0;
  });
}

// `struct base* object = malloc(sizeof(struct derived))` looks like a short array of constant length.
bool may_be_larger_object(const Die& type, std::span<const Sizes> sizes) {
  constexpr uint64_t kLargestUsualObject = 512;
  return bare(type).is_class() && !sizes.empty() && sizes[0].first <= kLargestUsualObject &&
         are_all(sizes, sizes[0].first);
}

// `new T[n]` keeps n before the elements if they have destructors.
bool is_after_cookie(const Clue& clue, CallForm form) {
  const auto alignment = static_cast<int64_t>(bare(clue.type).number(DW_AT_alignment).value_or(0));
  return form == CallForm::new_array && bare(clue.type).is_class() && clue.offset == std::max<int64_t>(alignment, 8);
}

Fit fit_of(const Clue& clue, const Evidence& evidence, std::span<const Sizes> sizes) {
  const uint64_t size = size_of(clue.type);
  if (clue.offset != 0 && !is_after_cookie(clue, evidence.form)) return Fit::none;
  if (evidence.holds_objects && is_byte(clue.type)) return Fit::none;
  if (size == 0) {
    const bool is_built = evidence.form == CallForm::new_object && !evidence.outside_constructor.empty();
    return is_built && type_name(clue.type, *clue.info) == evidence.outside_constructor ? Fit::exact : Fit::none;
  }
  // A pointer to a polymorphic class does not say which class the object is of.
  if (clue.source != Source::constructor && evidence.form != CallForm::new_array && is_polymorphic(clue.type))
    return Fit::none;
  if (clue.offset == 0 && are_all(sizes, size)) return Fit::exact;

  // Many types fit as an array. Only the lack of any other clue speaks for this one.
  if (evidence.is_incomplete || clue.caller > evidence.first_keeper) return Fit::none;
  const bool is_arena = is_byte(clue.type) && evidence.is_kept;
  if (evidence.hands_on_a_part && !is_arena) return Fit::none;
  if (clue.source != Source::receiver && evidence.form != CallForm::new_array) return Fit::none;
  if (clue.offset == 0 && has_flexible_array(clue.type)) return Fit::array;
  if (evidence.form == CallForm::other && may_be_larger_object(clue.type, sizes)) return Fit::none;
  return evidence.form != CallForm::new_object && are_arrays(sizes, clue.offset, size) ? Fit::array : Fit::none;
}

// Whether `other` is what one would expect to find in a block of `chosen`'s type.
bool explains(const Clue& chosen, Fit fit, const Clue& other, Fit other_fit) {
  if (other.offset != chosen.offset) {
    // Something else right after the first element makes that element a header.
    const bool follows = other.offset == chosen.offset + static_cast<int64_t>(size_of(chosen.type));
    if (fit == Fit::array && follows && !has_flexible_array(chosen.type)) return begins_with(chosen.type, other.type);
    return other_fit == Fit::none || other.offset > chosen.offset || !bare(other.type).is_class();
  }
  if (begins_with(chosen.type, other.type)) return true;
  if (begins_with(other.type, chosen.type)) return false;
  if (other.source == Source::borrower && other_fit == Fit::none) return true;
  // Objects are copied and cleared as bytes, and a wrapper may call them so.
  if (is_byte(other.type)) return fit == Fit::exact || other.caller < chosen.caller || other.source == Source::borrower;
  return fit == Fit::exact && other_fit != Fit::exact && !bare(other.type).is_class();
}

}  // namespace

void Evidence::add_caller(const Evidence& caller) {
  if (is_kept) first_keeper = std::min(first_keeper, callers);
  ++callers;
  for (Clue clue : caller.clues) {
    clue.caller = callers;
    clues.push_back(clue);
  }
  if (caller.form != CallForm::other) form = caller.form;
  if (outside_constructor.empty()) outside_constructor = caller.outside_constructor;
  is_returned = caller.is_returned;
  is_kept = caller.is_kept;
  is_incomplete = is_incomplete || caller.is_incomplete;
  holds_objects = holds_objects || caller.holds_objects;
  hands_on_a_part = hands_on_a_part || caller.hands_on_a_part;
}

bool are_all(std::span<const Sizes> sizes, uint64_t size) {
  return std::ranges::all_of(sizes,
                             [&](const Sizes& some) { return some.first == size && some.bytes == some.blocks * size; });
}

Verdict judge(const Evidence& evidence, std::span<const Sizes> sizes) {
  const std::vector<Clue>& clues = evidence.clues;
  std::vector<Fit> fits;
  fits.reserve(clues.size());
  for (const Clue& clue : clues) fits.push_back(fit_of(clue, evidence, sizes));
  for (size_t chosen = 0; chosen < clues.size(); ++chosen) {
    bool explains_all = fits[chosen] != Fit::none;
    for (size_t other = 0; explains_all && other < clues.size(); ++other) {
      explains_all = other == chosen || explains(clues[chosen], fits[chosen], clues[other], fits[other]);
    }
    if (explains_all) return {type_name(clues[chosen].type, *clues[chosen].info), fits[chosen] == Fit::exact};
  }
  return {};
}

}  // namespace heapmon::symbols

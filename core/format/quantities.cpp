// Sizes, times and counts. The arithmetic is in integers, so that "1.1MB" is exactly 1,100,000.
#include <algorithm>
#include <limits>

#include "core/format/settings.h"
#include "core/format/spelling.h"

namespace heapmon {
namespace {

using namespace spelling;

constexpr uint64_t kLargest = std::numeric_limits<int64_t>::max();
constexpr uint64_t kLargestMilliseconds = kLargest / 1'000'000;

struct Unit {
  std::string_view spellings;  // Separated by spaces.
  uint64_t factor;
};

constexpr std::array kByteUnits{
    Unit{"b byte bytes", 1},
    Unit{"k ki kib", uint64_t{1} << 10},
    Unit{"m mi mib", uint64_t{1} << 20},
    Unit{"g gi gib", uint64_t{1} << 30},
    Unit{"t ti tib", uint64_t{1} << 40},
    Unit{"kb", 1'000},
    Unit{"mb", 1'000'000},
    Unit{"gb", 1'000'000'000},
    Unit{"tb", 1'000'000'000'000},
};

constexpr uint64_t kSecond = 1'000;
constexpr std::array kTimeUnits{
    Unit{"ms msec msecs millisecond milliseconds", 1},
    Unit{"s sec secs second seconds", kSecond},
    Unit{"m min mins minute minutes", 60 * kSecond},
    Unit{"h hr hrs hour hours", 3'600 * kSecond},
    Unit{"d day days", 86'400 * kSecond},
};

constexpr std::array kCountUnits{Unit{"k", 1'000}, Unit{"m", 1'000'000}};

// A number and the word after it.
struct Term {
  uint64_t whole = 0;
  std::string_view fraction;
  std::string_view unit;
};

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = head(text, std::ranges::find_if_not(text, is_digit) - text.begin());
  text.remove_prefix(digits.size());
  return digits;
}

bool append_digits(uint64_t& number, std::string_view digits) {
  for (const char digit : digits) {
    if (__builtin_mul_overflow(number, 10, &number) || __builtin_add_overflow(number, digit - '0', &number)) {
      return false;
    }
  }
  return true;
}

std::optional<Term> take_term(std::string_view& text) {
  Term term;
  const std::string_view first = take_digits(text);
  if (!append_digits(term.whole, first)) return std::nullopt;
  // Only groups of three, so that a decimal comma ("1,5MB", "0,125") is refused instead of misread.
  while (term.whole != 0 && first.size() <= 3 && (consume(text, ",") || consume(text, "_"))) {
    const std::string_view group = take_digits(text);
    if (group.size() != 3 || !append_digits(term.whole, group)) return std::nullopt;
  }
  if (consume(text, ".")) term.fraction = take_digits(text);
  if (first.empty() && term.fraction.empty()) return std::nullopt;
  const std::string_view word = head(text, std::ranges::find_if(text, is_digit) - text.begin());
  text.remove_prefix(word.size());
  term.unit = trim(word);
  return term;
}

// Returns 0 for an unknown unit.
uint64_t factor_of(std::string_view word, std::span<const Unit> units) {
  for (const Unit& unit : units) {
    for (std::string_view rest = unit.spellings; !rest.empty();) {
      const std::string_view spelling = head(rest, rest.find(' '));
      if (same_word(word, spelling)) return unit.factor;
      rest = after(rest, spelling.size() + 1);
    }
  }
  return 0;
}

// Rounds down, but refuses to turn something into 0, which switches a setting off.
std::optional<uint64_t> scale(const Term& term, uint64_t factor) {
  if (factor == 0) return std::nullopt;
  uint64_t part = 0;
  for (size_t i = term.fraction.size(); i-- > 0;) part = (part + (term.fraction[i] - '0') * factor) / 10;
  uint64_t value = 0;
  if (__builtin_mul_overflow(term.whole, factor, &value) || value > kLargest - part) return std::nullopt;
  value += part;
  const bool has_fraction = term.fraction.find_first_not_of('0') != std::string_view::npos;
  if (has_fraction && (value == 0 || factor == 1)) return std::nullopt;
  return value;
}

std::optional<uint64_t> parse_single(std::string_view text, std::span<const Unit> units) {
  text = trim(text);
  const std::optional<Term> term = take_term(text);
  if (!term || !text.empty()) return std::nullopt;
  return scale(*term, term->unit.empty() ? 1 : factor_of(term->unit, units));
}

}  // namespace

std::optional<uint64_t> parse_bytes(std::string_view text) { return parse_single(text, kByteUnits); }

std::optional<uint64_t> parse_count(std::string_view text) { return parse_single(text, kCountUnits); }

// Either a number of seconds, or terms with ever smaller units: "1m 30s".
std::optional<uint64_t> parse_milliseconds(std::string_view text) {
  text = trim(text);
  if (text.empty()) return std::nullopt;
  uint64_t total = 0;
  for (uint64_t previous_factor = kLargest; !text.empty();) {
    const std::optional<Term> term = take_term(text);
    if (!term) return std::nullopt;
    const bool stands_alone = term->unit.empty() && previous_factor == kLargest && text.empty();
    const uint64_t factor = stands_alone ? kSecond : factor_of(term->unit, kTimeUnits);
    const std::optional<uint64_t> value = scale(*term, factor);
    if (!value || factor >= previous_factor || *value > kLargestMilliseconds - total) return std::nullopt;
    total += *value;
    previous_factor = factor;
  }
  return total;
}

}  // namespace heapmon

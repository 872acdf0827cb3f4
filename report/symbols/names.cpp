#include "report/symbols/names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "report/support/text.h"

// Otherwise libiberty declares basename, in conflict with glibc.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

namespace heapmon::symbols {
namespace {

using namespace std::string_view_literals;
using Respelling = std::pair<std::string_view, std::string_view>;

// A few hundred bytes of mangled name can stand for gigabytes.
constexpr size_t kLongestName = 16384;

constexpr auto kLockPolicy = "(__gnu_cxx::_Lock_policy)2"sv;

// Where one begins like another, the longer comes first.
constexpr std::array<Respelling, 17> kWords{{
    {"(anonymous namespace)::", ""},
    {"__cxx11::", ""},
    {"__1::", ""},
    {"_V2::", ""},
    {"[abi:cxx11]", ""},
    {"long long unsigned int", "unsigned long long"},
    {"long long int", "long long"},
    {"long unsigned int", "unsigned long"},
    {"long int", "long"},
    {"short unsigned int", "unsigned short"},
    {"short int", "short"},
    {"__int128 unsigned", "unsigned __int128"},
    {"std::basic_istream<char, std::char_traits<char> >", "std::istream"},
    {"std::basic_ostream<char, std::char_traits<char> >", "std::ostream"},
    {kLockPolicy, "__gnu_cxx::_S_atomic"},
    {"__fs::", ""},
    {"__ndk1::", ""},
}};

constexpr std::array kDefaultArguments{"std::allocator<"sv,     "std::char_traits<"sv, "std::less<"sv,
                                       "std::hash<"sv,          "std::equal_to<"sv,    "std::default_delete<"sv,
                                       "__gnu_cxx::_S_atomic"sv};

bool is_word(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

// The length of the sign in `operator<<`, whose characters are no brackets; 0 if there is none at `at`.
size_t operator_sign_length(std::string_view name, size_t at) {
  constexpr auto kOperator = "operator"sv;
  const std::string_view before = name.substr(0, at);
  if (!before.ends_with(kOperator) || (at > kOperator.size() && is_word(before[at - kOperator.size() - 1]))) return 0;
  for (const auto sign : {"<=>"sv, "<<="sv, ">>="sv, "->"sv, "<<"sv, ">>"sv, "<"sv, ">"sv, ","sv}) {
    // Clang writes `operator<<int>` for the template `operator< <int>`.
    const bool is_template = sign == "<<" && at + 2 < name.size() && is_word(name[at + 2]);
    if (name.substr(at).starts_with(sign) && !is_template) return sign.size();
  }
  return 0;
}

// Calls `visit(position, depth)` for each character until it returns false. Brackets count as inside themselves.
template <typename Visit>
void walk_template_depth(std::string_view name, Visit visit) {
  int depth = 0;
  size_t plain_until = 0;
  for (size_t at = 0; at < name.size(); ++at) {
    const char letter = name[at];
    if (letter == '<' || letter == '>' || letter == '-') {
      plain_until = std::max(plain_until, at + (name.substr(at, 2) == "->" ? 2 : operator_sign_length(name, at)));
    }
    if (letter == '<' && at >= plain_until) ++depth;
    if (!visit(at, depth)) return;
    if (letter == '>' && at >= plain_until && depth > 0) --depth;
  }
}

// Builds the tidy name in one pass, editing the end of the output whenever an argument or a list of them closes.
class Tidier {
 public:
  std::string tidy(std::string_view name) && {
    out_.reserve(name.size());
    for (size_t at = 0; at < name.size();) at += take(name, at);
    return std::move(out_);
  }

 private:
  struct List {
    size_t name_start, first_argument;  // In out_, and in argument_starts_.
    int parentheses = 0;
  };

  size_t take(std::string_view name, size_t at) {
    const std::string_view rest = name.substr(at);
    for (const auto& [from, to] : kWords) {
      if (rest[0] != from[0] || !rest.starts_with(from)) continue;
      if (rest.size() > from.size() && is_word(from.back()) && is_word(rest[from.size()])) continue;
      out_ += to;
      return from.size();
    }
    size_t length = std::ranges::find_if_not(rest, is_word) - rest.begin();
    if (length == 0) length = rest.starts_with("::") ? 2 : operator_sign_length(name, at);
    if (length != 0) {
      const std::string_view word = rest.substr(0, length);
      // The demangler writes `std::array<int, 20ul>`.
      const size_t digits = word.find_first_not_of("0123456789");
      const bool has_suffix =
          digits != 0 && !lists_.empty() && word.find_first_not_of("ul", digits) == std::string_view::npos;
      out_ += has_suffix ? word.substr(0, digits) : word;
      return length;
    }
    if (rest.starts_with("[abi:")) return std::min(rest.find(']'), rest.size() - 1) + 1;
    take_punctuation(rest);
    return 1;
  }

  void take_punctuation(std::string_view rest) {
    const char letter = rest[0];
    const bool is_tight = rest.size() > 1 && "(>*&["sv.find(rest[1]) != std::string_view::npos;
    if (letter == ' ' && is_tight && !rest.substr(1).starts_with(kLockPolicy)) return;
    if (!lists_.empty()) {
      int& parentheses = lists_.back().parentheses;
      parentheses += static_cast<int>(letter == '(') - static_cast<int>(letter == ')');
      if (letter == '>' && parentheses == 0) return close_list();
      if (letter == ',' && parentheses == 0) {
        close_argument();
        argument_starts_.push_back(out_.size() + 2);
      }
    }
    if (letter == '<') {
      size_t start = out_.size();
      while (start > 0 && (is_word(out_[start - 1]) || out_[start - 1] == ':')) --start;
      lists_.push_back({start, argument_starts_.size()});
      argument_starts_.push_back(out_.size() + 1);
    }
    out_ += letter;
  }

  [[nodiscard]] std::string_view from(size_t start) const {
    return std::string_view(out_).substr(std::min(start, out_.size()));
  }

  // `char const*` becomes `const char*`.
  void close_argument() {
    constexpr auto kConst = " const"sv;
    const size_t start = argument_starts_.back();
    std::string_view type = from(start);
    type = type.substr(0, type.find_last_not_of("*&") + 1);
    if (!type.ends_with(kConst)) return;
    type.remove_suffix(kConst.size());
    if (type.ends_with('*') || type.ends_with(')')) return;
    out_.erase(start + type.size(), kConst.size()).insert(start, "const ");
  }

  void close_list() {
    close_argument();
    const List list = lists_.back();
    const std::string_view name = from(list.name_start);
    const bool has_defaults =
        name.starts_with("std::") && !name.starts_with("std::pair<") && !name.starts_with("std::tuple<");
    const auto is_last = [&](std::string_view start) { return from(argument_starts_.back()).starts_with(start); };
    while (has_defaults && argument_starts_.size() > list.first_argument + 1 &&
           std::ranges::any_of(kDefaultArguments, is_last)) {
      out_.resize(argument_starts_.back() - 2);
      argument_starts_.pop_back();
    }
    out_ += '>';
    argument_starts_.resize(list.first_argument);
    lists_.pop_back();
    use_alias(list.name_start);
  }

  // `std::basic_string<char>` becomes `std::string`.
  void use_alias(size_t start) {
    constexpr auto kBasic = "std::basic_"sv;
    const std::string_view type = from(start);
    if (!type.starts_with(kBasic)) return;
    const size_t bracket = type.find('<');
    const std::string_view arguments = type.substr(bracket);
    if (arguments != "<char>" && arguments != "<wchar_t>" && arguments != "<char, std::regex_traits<char>>") return;
    const std::string alias = std::string(arguments == "<wchar_t>" ? "std::w" : "std::")
                                  .append(type.substr(kBasic.size(), bracket - kBasic.size()));
    out_.replace(start, std::string::npos, alias);
  }

  std::string out_;
  std::vector<List> lists_;
  std::vector<size_t> argument_starts_;
};

struct TooLong {};

void append_piece(const char* piece, size_t size, void* text) {
  if (static_cast<std::string*>(text)->append(piece, size).size() > kLongestName) throw TooLong{};
}

}  // namespace

Name demangle(std::string_view symbol) {
  symbol = symbol.substr(0, symbol.find('@'));
  const std::string plain(symbol.substr(0, symbol.find('.', 1)));  // Without .cold, .isra.0 and the like.
  if (!symbol.starts_with("_Z") && !symbol.starts_with("_R")) return {plain};
  try {
    // Rust's older mangling is valid C++ too, and has dots of its own.
    std::string text;
    const std::string whole(symbol.substr(0, symbol.find(".llvm.")));
    if (rust_demangle_callback(whole.c_str(), DMGL_NO_OPTS, append_piece, &text) != 0) {
      for (size_t at = 0; (at = text.find(" (", at)) != std::string::npos;) text.erase(at, 1);
      return {text, Language::rust};
    }
    text.clear();
    if (cplus_demangle_v3_callback(plain.c_str(), DMGL_NO_OPTS, append_piece, &text) != 0) {
      return {tidy_cpp_name(text), Language::cpp};
    }
  } catch (const TooLong&) {
    return {plain, symbol.starts_with("_R") ? Language::rust : Language::cpp};
  }
  return {plain};
}

std::string tidy_cpp_name(std::string_view name) { return Tidier().tidy(name); }

std::string without_template_arguments(std::string_view name) {
  std::string plain;
  walk_template_depth(name, [&](size_t at, int depth) {
    if (depth == 0) plain += name[at];
    return true;
  });
  return plain;
}

std::string abbreviated(std::string_view name, size_t width) {
  constexpr int kDeepestKept = 2;
  std::string brief(name);
  for (int kept = kDeepestKept; kept >= 0 && text_width(brief) > width; --kept) {
    brief.clear();
    int depth_before = 0;
    walk_template_depth(name, [&](size_t at, int depth) {
      if (depth <= kept) brief += name[at];
      if (depth > kept && depth_before <= kept) brief += "<...>";
      depth_before = depth;
      return true;
    });
  }
  for (size_t scope = 0; text_width(brief) > width &&
                         (scope = brief.find("::", brief.starts_with("...") ? 5 : 0)) != std::string::npos;) {
    brief.replace(0, scope, "...");
  }
  return shortened(brief, width);
}

std::vector<std::string_view> template_arguments(std::string_view name) {
  size_t start = 0;
  size_t end = 0;
  walk_template_depth(name, [&](size_t at, int depth) {
    if (depth == 0) return start == 0;
    if (start == 0) start = at + 1;
    end = at;
    return true;
  });
  return end > start ? split_list(name.substr(start, end - start)) : std::vector<std::string_view>{};
}

std::string_view unqualified(std::string_view plain_name) {
  const size_t separator = plain_name.rfind("::");
  return separator == std::string_view::npos ? plain_name : plain_name.substr(separator + 2);
}

std::string class_of_constructor(std::string_view function) {
  const size_t separator = function.rfind("::");
  if (separator == std::string_view::npos) return {};
  const std::string_view type = function.substr(0, separator);
  const std::string_view member = function.substr(separator + 2);
  const std::string plain = without_template_arguments(type);
  // An alias such as std::ofstream is constructed by basic_ofstream.
  const bool is_constructor = member == unqualified(plain) || member == "basic_" + std::string(unqualified(plain));
  return std::string(is_constructor ? type : "");
}

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

std::vector<std::string_view> split_list(std::string_view list) {
  std::vector<std::string_view> parts;
  size_t start = 0;
  int parentheses = 0;
  walk_template_depth(list, [&](size_t at, int depth) {
    parentheses += static_cast<int>(list[at] == '(') - static_cast<int>(list[at] == ')');
    if (list[at] == ',' && depth == 0 && parentheses == 0) {
      parts.push_back(trimmed(list.substr(start, at - start)));
      start = at + 1;
    }
    return true;
  });
  parts.push_back(trimmed(list.substr(start)));
  return parts;
}

}  // namespace heapmon::symbols

#include "core/format/secrets.h"

#include <algorithm>
#include <array>

#include "core/base/fixed_text.h"
#include "core/format/spelling.h"

namespace heapmon {
namespace {

using namespace spelling;

constexpr size_t kNowhere = std::string_view::npos;

// Names are compared in lower case, by their letters alone.
constexpr std::array<std::string_view, 6> kSecretParts{"password", "passwd",     "passphrase",
                                                       "secret",   "credential", "passcode"};
constexpr std::array<std::string_view, 17> kSecretEndings{
    "pass",  "passin", "passout", "pwd",       "pw",  "token", "auth", "authorization", "key", "psk",
    "creds", "bearer", "cookie",  "signature", "sig", "jwt",   "pin"};
// These tell where a secret is, or only happen to end like one.
constexpr std::array<std::string_view, 11> kHarmlessEndings{"file",   "path",    "dir",    "stdin", "fd", "prompt",
                                                            "bypass", "compass", "oldpwd", "spin",  "env"};

// -p is a port or a switch in most programs.
struct ShortFlag {
  std::string_view program_start;
  char letter;
  bool takes_next_word;
};
constexpr std::array kShortFlags{
    ShortFlag{"mysql", 'p', false},     ShortFlag{"mariadb", 'p', false}, ShortFlag{"7z", 'p', false},
    ShortFlag{"unrar", 'p', false},     ShortFlag{"rar", 'p', false},     ShortFlag{"sshpass", 'p', true},
    ShortFlag{"mongo", 'p', true},      ShortFlag{"cqlsh", 'p', true},    ShortFlag{"login", 'p', true},
    ShortFlag{"redis-", 'a', true},     ShortFlag{"valkey-", 'a', true},  ShortFlag{"ldap", 'w', true},
    ShortFlag{"zip", 'P', true},        ShortFlag{"unzip", 'P', true},    ShortFlag{"sqlcmd", 'P', true},
    ShortFlag{"mosquitto_", 'P', true}, ShortFlag{"ipmitool", 'P', true}, ShortFlag{"openssl", 'k', true},
};

bool is_letter(char c) { return lower(c) >= 'a' && lower(c) <= 'z'; }
bool is_in_name(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '-' || c == '.'; }
bool is_blank(char c) { return c == '\0' || c == ' ' || c == '\t' || c == '\n'; }
bool is_quote(char c) { return c == '"' || c == '\''; }

bool is_secret_name(std::string_view name) {
  if (head(name, 5) == "--no-" || head(name, 6) == "--ask-") return false;
  std::array<char, 64> room;
  spelling::Writer letters(room);
  for (const char c : after(name, name.size() - std::min(name.size(), room.size() - 1))) {
    if (is_letter(c)) letters.put(lower(c));
  }
  const std::string_view text = letters.text();
  const auto ends = [&](std::string_view end) {
    return text.size() >= end.size() && after(text, text.size() - end.size()) == end;
  };
  const auto holds = [&](std::string_view part) { return text.find(part) != kNowhere; };
  return std::ranges::none_of(kHarmlessEndings, ends) &&
         (std::ranges::any_of(kSecretEndings, ends) || std::ranges::any_of(kSecretParts, holds));
}

struct Range {
  size_t start = 0, end = 0;
};

// An argument may itself be a command line, as after `sh -c`, so it is searched word by word. Where the words are whole
// arguments, a value takes all of its argument, spaces and all.
class Masker {
 public:
  Masker(std::string_view text, std::span<char> command) : text_(text), command_(command) {}

  size_t write() {
    while (next_ < text_.size() && command_.fits()) {
      const Range secret = secret_at(next_);
      if (secret.end <= secret.start) {
        copy_up_to(next_ + 1);
        continue;
      }
      copy_up_to(secret.start);
      command_.put(kMask);
      next_ = secret.end;
    }
    return command_.text().size();
  }

 private:
  [[nodiscard]] char at(size_t place) const { return place < text_.size() ? text_[place] : '\0'; }
  [[nodiscard]] std::string_view part(size_t start, size_t end) const { return head(after(text_, start), end - start); }
  [[nodiscard]] bool starts_argument(size_t place) const { return place != 0 && at(place - 1) == '\0'; }

  template <class IsEnd>
  [[nodiscard]] size_t find(size_t place, IsEnd is_end) const {
    while (at(place) != '\0' && !is_end(at(place))) ++place;
    return std::min(place, text_.size());
  }
  [[nodiscard]] size_t argument_end(size_t place) const {
    return find(place, [](char) { return false; });
  }
  [[nodiscard]] size_t after_spaces(size_t place) const {
    return find(place, [](char c) { return !is_blank(c); });
  }

  void copy_up_to(size_t end) {
    for (; next_ < end; ++next_) {
      const char c = text_[next_];
      if (c == '\0' || c == quote_) {
        quote_ = '\0';
      } else if (quote_ == '\0' && is_quote(c)) {
        quote_ = c;
      }
      command_.put(c == '\0' ? ' ' : c);
    }
  }

  // As a shell would find it.
  [[nodiscard]] size_t word_end(size_t place) const {
    for (char quote = '\0'; at(place) != '\0' && (quote != '\0' || !is_blank(at(place))); ++place) {
      if (at(place) == '\\' && at(place + 1) != '\0') {
        ++place;
      } else if (is_quote(at(place)) && (quote == '\0' || quote == at(place))) {
        quote = quote == '\0' ? at(place) : '\0';
      }
    }
    return place;
  }

  // The value that begins at `start`, of a name that begins at `name`.
  [[nodiscard]] Range value(size_t name, size_t start) const {
    if (part(start, start + kMask.size()) == kMask && is_blank(at(start + kMask.size()))) return {};
    if (starts_argument(name) || starts_argument(start)) return {start, argument_end(start)};
    if (at(name - 1) == '?' || at(name - 1) == '&') {
      return {start, find(start, [](char c) { return c == '&' || is_blank(c); })};
    }
    if (quote_ != '\0' && at(name - 1) == quote_) return {start, find(start, [&](char c) { return c == quote_; })};
    return {start, word_end(start)};
  }

  [[nodiscard]] Range next_word(size_t flag, size_t flag_end) const {
    const size_t start = at(flag_end) == '\0' ? flag_end + 1 : after_spaces(flag_end);
    if (start >= text_.size() || part(start, start + 2) == "--") return {};
    return value(flag, start);
  }

  [[nodiscard]] Range after_user(Range login) const {
    const size_t colon = part(login.start, login.end).find_first_of(":%");
    return colon == kNowhere ? Range{} : Range{login.start + colon + 1, login.end};
  }

  [[nodiscard]] Range of_flag(size_t start, size_t end) const {
    const std::string_view name = part(start, end);
    if (client_ != nullptr && at(start + 1) == client_->letter) {
      if (!is_blank(at(start + 2))) return value(start, start + 2);
      if (client_->takes_next_word) return next_word(start, end);
    }
    if (name == "-u" || name == "-U" || name == "--user" || name == "--proxy-user") {
      if (at(end) == '=') return after_user(value(start, end + 1));
      if (is_blank(at(end))) return after_user(next_word(start, end));
    }
    return is_blank(at(end)) && is_secret_name(name) ? next_word(start, end) : Range{};
  }

  // NAME=VALUE, "Name: value" and JSON's "name": "value".
  [[nodiscard]] Range of_assignment(size_t start, size_t end) const {
    const bool is_quoted = is_quote(at(end));
    const char sign = at(is_quoted ? end + 1 : end);
    const bool is_in_path = at(start - 1) == '/' && sign == ':' && !starts_argument(start - 1);
    if ((sign != '=' && sign != ':') || is_in_path || !is_secret_name(part(start, end))) return {};
    if (!is_quoted) return value(start, sign == ':' ? after_spaces(end + 1) : end + 1);
    const size_t first = after_spaces(end + 2);
    return {first, word_end(first)};
  }

  // user:password@host, with or without a scheme before it, and scheme://token@host. A password may hold "/" and "@".
  [[nodiscard]] Range of_login(size_t start, bool has_scheme) const {
    const size_t end = find(start, is_blank);
    const std::string_view word = head(part(start, end), part(start, end).find("://"));
    const size_t colon = word.find(':');
    const size_t slash = word.find_first_of(has_scheme ? "/?" : "/=");
    size_t host = word.rfind('@');
    const std::string_view port = head(after(word, colon + 1), std::min(slash, word.size()) - colon - 1);
    const bool has_port = std::ranges::all_of(port, is_digit) && (host == kNowhere || host > slash);
    // The text may have been cut before the "@".
    const bool may_be_cut = has_scheme && end == text_.size() && slash == kNowhere && at(start) != '[';
    if (host == kNowhere && colon != kNowhere && may_be_cut) host = word.size();
    if (host == kNowhere) return {};
    if (colon < host && colon < slash && !has_port) return {start + colon + 1, start + host};
    return has_scheme && colon > host && host < slash ? Range{start, start + host} : Range{};
  }

  void note_client(std::string_view word) {
    const std::string_view name = base_name(word);
    for (const ShortFlag& flag : kShortFlags) {
      if (head(name, flag.program_start.size()) == flag.program_start) client_ = &flag;
    }
  }

  // A secret that the text beginning here gives away.
  Range secret_at(size_t start) {
    const char before = at(start - 1);
    const bool starts_word = is_blank(before) || is_quote(before);
    const bool follows_scheme = start >= 3 && part(start - 3, start) == "://";
    if (starts_word) note_client(part(start, find(start, is_blank)));
    Range secret;
    if (follows_scheme) secret = of_login(start, true);
    if (secret.end == 0 && is_in_name(at(start)) && !is_in_name(before)) {
      const size_t end = find(start, [](char c) { return !is_in_name(c); });
      if (starts_word && at(start) == '-') secret = of_flag(start, end);
      if (secret.end == 0) secret = of_assignment(start, end);
      if (secret.end == 0 && (starts_word || before == '=')) secret = of_login(start, false);
    }
    return secret;
  }

  std::string_view text_;
  spelling::Writer command_;
  size_t next_ = 0;
  char quote_ = '\0';  // The one that is open at `next_`.
  const ShortFlag* client_ = nullptr;
};

}  // namespace

void mask_secrets(std::string_view arguments, std::span<char> command) {
  while (!arguments.empty() && arguments.back() == '\0') arguments.remove_suffix(1);
  std::ranges::fill(command.subspan(Masker(arguments, command).write()), '\0');
}

}  // namespace heapmon

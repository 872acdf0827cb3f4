// The usual C++ mistakes, beside innocent code that looks much the same. `hint:` gives the start of a line's hint. No
// other line may be accused of one of these mistakes.
#include <algorithm>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

#include "tests/program.h"

OPAQUE int opaque(int value) {
  KEEP(value);
  return value;
}
OPAQUE void use(const void* object) { KEEP(object); }

#define REPEAT for (int i = 0, count = opaque(300); i < count; i++)

using Numbers = std::vector<int>;
using Prices = std::map<int, double>;

struct Config {
  std::string name;
  Numbers limits;
};

struct Account {
  OPAQUE explicit Account(const std::string& name) : name(name) {}
  std::string name;
};

// NOLINTBEGIN(performance-*)
OPAQUE void take_numbers(Numbers numbers) { use(&numbers); }
OPAQUE void take_text(std::string text) { use(&text); }
OPAQUE void take_prices(Prices prices) { use(&prices); }
OPAQUE void take_config(Config config) { use(&config); }
OPAQUE void keep_text(std::vector<std::string>& kept, std::string text) { kept.push_back(std::move(text)); }

OPAQUE void copies(const Numbers& numbers, const std::string& text, const Prices& prices) {
  const Config config{text, numbers};
  const std::vector<Numbers> rows(opaque(300), numbers);
  REPEAT take_numbers(numbers);  // hint: vector copied by value
  REPEAT take_text(text);        // hint: string copied by value
  REPEAT take_prices(prices);    // hint: map copied by value
  REPEAT take_config(config);    // hint: Config copied by value
  for (auto row : rows) {        // hint: vector copied by value
    use(&row);
  }
  REPEAT {
    const auto unchanged = numbers;  // hint: vector copied by value
    use(&unchanged);
  }
}

OPAQUE void needed_copies(const Numbers& numbers, const std::string& text) {
  take_numbers(numbers);
  const std::vector<Numbers> rows(opaque(300), numbers);
  for (const auto& row : rows) {
    auto sorted = row;
    std::sort(sorted.begin(), sorted.end());
    use(&sorted);
  }
  std::vector<std::string> kept;
  REPEAT kept.push_back(text);
  REPEAT keep_text(kept, text);
  REPEAT take_numbers(Numbers(numbers.begin(), numbers.end()));
  REPEAT take_text(text.substr(1));
  REPEAT {
    const Account account(text);
    use(&account);
  }
}

struct Log {
  OPAQUE void add(const std::string& line) {
    text = text + line + "\n";  // hint: s = s + x
  }
  std::string text;
};

OPAQUE void appends(const std::string& word) {
  std::string text;
  REPEAT text = text + word;  // hint: s = s + x
  std::string letters;
  REPEAT letters = letters + 'x';  // hint: s = s + x
  std::string list;
  REPEAT list = list + ", " + std::to_string(i);  // hint: s = s + x
  Log log;
  REPEAT log.add(word);
  use(&text);
  use(&letters);
  use(&list);
}

OPAQUE void needed_sums(const std::string& word) {
  std::string text;
  std::string other;
  REPEAT {
    text += word + " ";
    other = text + word;
    take_text(text + "\n");
  }
  REPEAT {
    std::string moved = word;
    moved = std::move(moved) + word;
    use(&moved);
  }
  REPEAT other = word + other;
  use(&other);
}
// NOLINTEND(performance-*)

OPAQUE void regexes(const std::string& text) {
  REPEAT {
    const std::regex number("[0-9]+");  // hint: regex built on every pass
    KEEP(std::regex_search(text, number));
  }
  const std::regex once("([a-z]+) (few|more|some|other) ([a-z]+) [0-9]{1,80}");
  REPEAT KEEP(std::regex_search(text, once));
  REPEAT {
    static const std::regex kWord("[a-z]+");
    KEEP(std::regex_search(text, kWord));
  }
  REPEAT {
    const std::regex varying("^" + std::string(1 + i % 7, 'x') + (i % 3 == 0 ? "(y|z)" : "") +
                             (i % 11 == 0 ? "[ab]*" : ""));
    use(&varying);
  }
}

OPAQUE void print(std::ostream& out, const std::string& text) {
  out << text;  // hint: stream built on every pass at cpp_mistakes.cpp:@printed
  use(&out);
}

OPAQUE void streams(const std::string& text) {
  REPEAT {
    std::ostringstream out;  // stream: out
    out << text << i;        // hint: stream built on every pass at cpp_mistakes.cpp:@out
    use(&out);
  }
  REPEAT {
    std::istringstream in(text);  // hint: stream built on every pass: reuse
    use(&in);
  }
  REPEAT {
    std::ostringstream printed;  // stream: printed
    print(printed, text);
  }
}

OPAQUE void reused_streams(const std::string& text) {
  std::ostringstream out;
  REPEAT {
    out.str("");
    out << text << i;
    take_text(out.str());
  }
  REPEAT out << text;
}

int main() {
  const Numbers numbers(opaque(100), 1);
  const std::string text = "a few more words than fit into a string";
  Prices prices;
  for (int i = 0; i < 20; i++) prices[i] = i;
  copies(numbers, text, prices);
  needed_copies(numbers, text);
  appends(text);
  needed_sums(text);
  regexes(text);
  streams(text);
  reused_streams(text);
}

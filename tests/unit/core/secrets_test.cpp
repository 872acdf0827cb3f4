#include "core/format/secrets.h"

#include <algorithm>
#include <array>
#include <random>
#include <string>
#include <utility>

#include "tests/unit/catch.h"

namespace heapmon {
namespace {

// "|" separates the arguments.
std::string masked(std::string arguments) {
  std::ranges::replace(arguments, '|', '\0');
  std::array<char, 256> command{};
  mask_secrets(arguments, command);
  return command.data();
}

TEST_CASE("secrets are masked, and stay as they are when masked again") {
  for (const auto& [arguments, shown] : std::initializer_list<std::pair<const char*, const char*>>{
           {"app|--password=open sesame|-v", "app --password=*** -v"},
           {"app|--db-password|open sesame|-v", "app --db-password *** -v"},
           {"app|-token|-sesame|x", "app -token *** x"},
           {"app|--apiKey=sesame|--client_secret=sesame", "app --apiKey=*** --client_secret=***"},
           {"redis-server|--requirepass|sesame|--port|1", "redis-server --requirepass *** --port 1"},
           {"env|PGPASSWORD=sesame|AWS_SECRET_ACCESS_KEY=sesame|psql",
            "env PGPASSWORD=*** AWS_SECRET_ACCESS_KEY=*** psql"},
           {"java|-Ddb.password=sesame|Main", "java -Ddb.password=*** Main"},
           {"app|--set=db.password=sesame|x", "app --set=db.password=*** x"},
           {"psql|host=db password='open sesame' user=me", "psql host=db password=*** user=me"},
           {"app|Server=db;Pwd=sesame", "app Server=db;Pwd=***"},
           {"sh|-c|app --password \"open sesame\" -v; ls", "sh -c app --password *** -v; ls"},
           {"sh|-c|app '--password=open sesame' -v", "sh -c app '--password=***' -v"},
           {"curl|-H|Authorization: Bearer sesame|x", "curl -H Authorization: *** x"},
           {"curl|-d|{\"password\": \"open sesame\", \"a\": 1}", "curl -d {\"password\": *** \"a\": 1}"},
           {"curl|-u|me:sesame|--user=me:sesame|x", "curl -u me:*** --user=me:*** x"},
           {"app|https://me:se/s@me@host:80/a|x", "app https://me:***@host:80/a x"},
           {"app|--url=redis://:1234@host|x", "app --url=redis://:***@host x"},
           {"git|clone|https://sesame@host/a.git", "git clone https://***@host/a.git"},
           {"git|clone|https://sesame@host:443/a.git", "git clone https://***@host:443/a.git"},
           {"app|--dsn=me:sesame@tcp(db:3306)/shop", "app --dsn=me:***@tcp(db:3306)/shop"},
           {"curl|https://host/a?b=1&access_token=sesame&c=2", "curl https://host/a?b=1&access_token=***&c=2"},
           {"app|https://me:sesa", "app https://me:***"},
           {"/usr/bin/mysql|-uroot|-psesame|shop", "/usr/bin/mysql -uroot -p*** shop"},
           {"sudo|redis-cli|-a|sesame|ping", "sudo redis-cli -a *** ping"},
           {"openssl|rsa|-passin|pass:sesame", "openssl rsa -passin ***"},
       }) {
    CHECK(masked(arguments) == shown);
    CHECK(masked(shown) == shown);
  }
}

TEST_CASE("other arguments are kept") {
  for (std::string arguments :
       {"mkdir|-p|a/b", "app|-p|8080|-port=1", "mysql|-p|shop", "app|--password-file|/run/a|--no-password|x",
        "app|--password|--verbose", "app|--max-tokens=100|--bypass|x", "cat|/etc/passwd|password",
        "curl|https://host:8080/@me|http://auth:80/a|http://host:80", "curl|http://[::1]:80", "scp|a|me@host:b",
        "app|it's|\"\"|", "app|--password"}) {
    const std::string shown = masked(arguments);
    if (arguments.ends_with('|')) arguments.pop_back();
    std::ranges::replace(arguments, '|', ' ');
    CHECK(shown == arguments);
  }
}

TEST_CASE("any arguments give a command that is cut to fit and ends in zeros") {
  constexpr std::array kPieces{"--password", "=",  ":",  "@",     "://", "/", " ", "'",
                               "\"",         "\\", "-p", "mysql", "a",   "?", ""};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same cases in every run.
  for (int round = 0; round < 20000; ++round) {
    std::string arguments;
    for (size_t count = random() % 12; count > 0; --count) {
      const std::string piece = kPieces[random() % kPieces.size()];
      arguments += piece.empty() ? std::string(1, '\0') : piece;
    }
    std::array<char, 24> command{};
    command.fill('#');
    mask_secrets(arguments, command);
    REQUIRE(command.back() == '\0');
    REQUIRE(std::ranges::count(command, '#') == 0);
  }
}

}  // namespace
}  // namespace heapmon

// Debian 12 has Catch2 2, and newer systems have Catch2 3, which moved the headers and renamed a matcher. The tests
// include this header, and use the names of version 3 with either.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using Catch::Approx;
using Catch::Matchers::ContainsSubstring;
#else
#include <catch2/catch.hpp>
#include <string>

// NOLINTNEXTLINE(readability-identifier-naming): Catch2's name.
inline auto ContainsSubstring(const std::string& part) { return Catch::Matchers::Contains(part); }
#endif

using Catch::Matchers::StartsWith;

// The runner of Catch2 2 is slow to compile, so every test binary links this one copy. Catch2 3 brings its own.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>

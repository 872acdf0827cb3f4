// Catch2's runner is slow to compile, so every test binary links this one copy.
#define CATCH_CONFIG_MAIN
#include <catch2/catch.hpp>

// Most of the time that it takes to compile a file of the library goes to parsing the same standard headers again. The
// build compiles these once. No file includes this one, and the tests' build does without it, so each file still has to
// name the headers that it uses.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <optional>
#include <span>
#include <string_view>
#include <tuple>
#include <utility>

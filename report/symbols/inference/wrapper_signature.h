// What a function's declaration says about whether it allocates for its callers. A factory returns a pointer to its own
// type and a wrapper cannot, so this rules out nearly every function before any code is read. For a function that was
// inlined it is all that there is to go on.
#pragma once

#include <cstdint>
#include <string_view>

#include "report/symbols/die.h"

namespace heapmon::symbols {

struct Signature {
  enum class Result : uint8_t {
    unknown,  // There is no debug information about types.
    other,
    untyped,  // void*
    bytes,    // char* and the like, which may also be a text that the function made.
    generic,  // T*, for a parameter of the template.
  };
  Result result = Result::unknown;
  bool has_size = false;  // An integer parameter that is named like a size.
};

Signature signature_of(const Die& function);

// `arena_push`, `Pool::take`, `bfd_zalloc`. It proves nothing without a fitting signature.
bool is_named_like_an_allocator(std::string_view function);

}  // namespace heapmon::symbols

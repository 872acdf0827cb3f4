// The compiler turns copies and comparisons into calls of these functions, and libc's versions overwrite vector
// registers that a hook must keep (see core/os/shield.h). So the library has versions of its own, which no other module
// sees. Only the library links this file.
#include <cstddef>
#include <cstdint>

#include "core/arch/processor.h"

namespace {

// Below this a string instruction takes longer to start than a loop does to finish.
constexpr size_t kLongBytes = 256;

using Word [[gnu::may_alias, gnu::aligned(1)]] = uint64_t;

// Keeps the compiler from turning a loop back into a call of the function that it is in.
void stay_a_loop() { asm volatile(""); }

}  // namespace

asm(R"(
  .globl memcpy, bcmp
  .set memcpy, memmove
  .set bcmp, memcmp
  .hidden memmove, memcpy, memset, memcmp, bcmp, memchr, strlen
)");

extern "C" {

void* memmove(void* to, const void* from, size_t size) {
  auto* target = static_cast<char*>(to);
  const auto* source = static_cast<const char*>(from);
  if (static_cast<size_t>(target - source) < size) {
    for (; size >= sizeof(Word); size -= sizeof(Word), stay_a_loop()) {
      *reinterpret_cast<Word*>(target + size - sizeof(Word)) =
          *reinterpret_cast<const Word*>(source + size - sizeof(Word));
    }
    for (; size != 0; --size, stay_a_loop()) target[size - 1] = source[size - 1];
  } else if (size < kLongBytes || !heapmon::copy_upward(target, source, size)) {
    size_t done = 0;
    for (; done + sizeof(Word) <= size; done += sizeof(Word), stay_a_loop()) {
      *reinterpret_cast<Word*>(target + done) = *reinterpret_cast<const Word*>(source + done);
    }
    for (; done < size; ++done, stay_a_loop()) target[done] = source[done];
  }
  return to;
}

void* memset(void* to, int value, size_t size) {
  auto* target = static_cast<char*>(to);
  if (size >= kLongBytes && heapmon::fill(target, value, size)) return to;
  const uint64_t pattern = static_cast<uint8_t>(value) * uint64_t{0x0101010101010101};
  size_t done = 0;
  for (; done + sizeof(Word) <= size; done += sizeof(Word), stay_a_loop()) {
    *reinterpret_cast<Word*>(target + done) = pattern;
  }
  for (; done < size; ++done, stay_a_loop()) target[done] = static_cast<char>(value);
  return to;
}

int memcmp(const void* first, const void* second, size_t size) {
  const auto* left = static_cast<const uint8_t*>(first);
  const auto* right = static_cast<const uint8_t*>(second);
  for (size_t at = 0; at < size; ++at, stay_a_loop()) {
    if (left[at] != right[at]) return left[at] - right[at];
  }
  return 0;
}

void* memchr(const void* start, int value, size_t size) {
  for (const auto* at = static_cast<const uint8_t*>(start); size != 0; ++at, --size, stay_a_loop()) {
    if (*at == static_cast<uint8_t>(value)) return const_cast<uint8_t*>(at);
  }
  return nullptr;
}

size_t strlen(const char* text) {
  size_t size = 0;
  for (; text[size] != '\0'; ++size) stay_a_loop();
  return size;
}

}  // extern "C"

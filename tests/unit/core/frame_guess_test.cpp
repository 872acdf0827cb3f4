// Rules that are guessed from instructions, against the unwind data of real libraries and against random bytes.
#include <sys/mman.h>

#include <cstdlib>
#include <random>

#include "core/arch/instructions.h"
#include "core/host/module_lookup.h"
#include "core/unwind/full_step.h"
#include "core/unwind/module_frames.h"
#include "core/unwind/rule.h"
#include "tests/unit/catch.h"

namespace heapmon {

TEST_CASE("a guessed rule is nearly always the one that the compiler wrote") {
  // As the library does at start-up. Unprepared, the first lookup fails on a newer glibc.
  REQUIRE(prepare_module_lookup(find_definition(LoadedObject::first(), "_dl_find_object"), nullptr));
  // No sanitizer has a function of this name.
  const auto in_libc = reinterpret_cast<uintptr_t>(find_definition(LoadedObject::first(), "gnu_get_libc_version"));
  const AddressRange code = segment_at(LoadedObject::containing(reinterpret_cast<void*>(in_libc)), in_libc, PF_X);
  const UnwindTables tables = find_unwind_tables(in_libc);
  int calls = 0, right = 0, wrong = 0;
  const std::span bytes(reinterpret_cast<const uint8_t*>(code.start), code.end - code.start);
  for_each_possible_branch(bytes, code.start, [&](uintptr_t from, uintptr_t target) {
    FrameRecipes callee;
    if (!find_recipes(tables, target, callee) || callee.function_start != target) return;
    uintptr_t pc = from + 4;
    if (!follows_call({code.start, code.end, is_readable}, pc)) ++pc;
    const Rule truth = make_rule(tables, pc);
    if (truth.kind > Rule::Kind::from_bp || !follows_call({code.start, code.end, is_readable}, pc)) return;
    ++calls;
    const Rule guess = guess_rule(code, pc, code.start);
    if (!guess.is_guess()) return;
    // A function with a frame pointer may also be described from its stack pointer, and the other way round.
    const bool is_same_register = (guess.kind == Rule::Kind::guessed_from_bp) == (truth.kind == Rule::Kind::from_bp);
    const bool is_right = is_same_register ? guess.offset == truth.offset && guess.bp_slot == truth.bp_slot
                                           : truth.kind == Rule::Kind::from_bp && guess.bp_slot == truth.bp_slot;
    ++(is_right ? right : wrong);
  });
  CAPTURE(calls, right, wrong);
  CHECK(calls > 5000);
  CHECK(right > calls * 0.7);
  CHECK(wrong < calls * 0.01);
}

TEST_CASE("a guess reads nothing beyond the pages that can be read") {
  const size_t page = page_bytes();
  auto* pages = static_cast<uint8_t*>(mmap(nullptr, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pages + page, page, PROT_READ | PROT_WRITE) == 0);
  std::mt19937 random(1);
  int calls = 0;
  for (int round = 0; round < 10; ++round) {
    for (uint8_t& byte : std::span(pages + page, page)) byte = static_cast<uint8_t>(random());
    for (size_t offset = page - 8; offset < 2 * page + 8; offset += offset % page < 16 ? 1 : 4) {
      const auto pc = reinterpret_cast<uintptr_t>(pages + offset);
      const bool is_after_call = follows_call({0, UINTPTR_MAX, is_readable}, pc);
      calls += is_after_call ? 1 : 0;
      if (guess_rule({0, UINTPTR_MAX}, pc, 0).is_guess()) CHECK(is_after_call);
    }
  }
  CHECK(calls > 0);
  munmap(pages, 3 * page);
}

}  // namespace heapmon

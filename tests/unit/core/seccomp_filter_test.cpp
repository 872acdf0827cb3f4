#include "core/os/seccomp_filter.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

#include <cstddef>
#include <vector>

#include "tests/unit/catch.h"

namespace heapmon {
namespace {

constexpr sock_filter load(size_t offset) { return {BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<uint32_t>(offset)}; }
constexpr sock_filter give(uint32_t action) { return {BPF_RET | BPF_K, 0, 0, action}; }
constexpr sock_filter skip_unless(uint16_t test, uint32_t value, uint8_t steps) {
  return {static_cast<uint16_t>(BPF_JMP | test | BPF_K), 0, steps, value};
}

TEST_CASE("a seccomp filter is fatal only for the calls that it kills or traps", "[seccomp]") {
  const auto [action, is_fatal] = GENERATE(table<uint32_t, bool>({{SECCOMP_RET_KILL_PROCESS, true},
                                                                  {SECCOMP_RET_KILL_THREAD, true},
                                                                  {SECCOMP_RET_TRAP | 5, true},
                                                                  {SECCOMP_RET_ERRNO | 1, false},
                                                                  {SECCOMP_RET_LOG, false}}));
  const std::vector filter{load(offsetof(seccomp_data, arch)),
                           skip_unless(BPF_JEQ, AUDIT_ARCH_X86_64, 4),
                           load(offsetof(seccomp_data, nr)),
                           skip_unless(BPF_JGE, 100, 1),
                           give(action),
                           give(SECCOMP_RET_ALLOW),
                           give(SECCOMP_RET_KILL_PROCESS)};
  CHECK_FALSE(may_be_fatal(filter, 99));
  CHECK(may_be_fatal(filter, 100) == is_fatal);
}

TEST_CASE("a seccomp filter that kills for some arguments may be fatal", "[seccomp]") {
  const std::vector filter{load(offsetof(seccomp_data, nr)),   skip_unless(BPF_JEQ, 9, 3),
                           load(offsetof(seccomp_data, args)), skip_unless(BPF_JSET, 4, 1),
                           give(SECCOMP_RET_KILL_PROCESS),     give(SECCOMP_RET_ALLOW)};
  CHECK(may_be_fatal(filter, 9));
  CHECK_FALSE(may_be_fatal(filter, 10));
}

}  // namespace
}  // namespace heapmon

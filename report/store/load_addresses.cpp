#include "report/store/load_addresses.h"

#include <unordered_map>

namespace heapmon {
namespace {

constexpr uint64_t kModuleSpacing = uint64_t{1} << 36;
// Below the modules, and above an executable that is not position-independent.
constexpr uint64_t kGeneratedCodeStart = uint64_t{1} << 35;
// ASLR leaves the bits below this as they are.
constexpr uint64_t kAlignment = 4096;  // Of any module, on any processor.

void move_modules(Profile& profile) {
  for (ModuleId id = 1; id < profile.modules.size(); ++id) {
    Module& module = profile.modules[id];
    module.real_start = module.start;
    const uint64_t shift = module.load_bias == 0 ? 0 : id * kModuleSpacing - module.load_bias;
    for (uint64_t* address : {&module.load_bias, &module.start, &module.end}) *address += shift;
  }
}

// Its pages lie at a fixed distance from the libraries. They are numbered in the order in which they were first seen.
void move_generated_code(Profile& profile) {
  std::unordered_map<uint64_t, uint64_t> numbers;
  for (Address& address : profile.addresses) {
    if (address.module != 0 || address.offset == 0) continue;
    const uint64_t number = numbers.try_emplace(address.offset / kAlignment, numbers.size()).first->second;
    address.offset = kGeneratedCodeStart + number * kAlignment + address.offset % kAlignment;
  }
}

}  // namespace

void replace_load_addresses(Profile& profile) {
  move_modules(profile);
  move_generated_code(profile);
}

}  // namespace heapmon

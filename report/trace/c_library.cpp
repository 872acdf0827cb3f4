#include "report/trace/c_library.h"

#include <fmt/core.h>
#include <link.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <set>

#include "core/host/allocators.h"
#include "core/host/libc_files.h"
#include "report/support/text.h"

namespace heapmon::trace {
namespace {

constexpr std::string_view kPreloadInstead = "start it with `heapmon run --collect 0` instead";

struct UnsafePrefix {
  std::string_view prefix;
  Hazard hazard;
};

constexpr auto kUnsafeFunctions = std::to_array<UnsafePrefix>({
    {"mall", Hazard::allocator},
    {"__libc_calloc", Hazard::allocator},
    {"__libc_realloc", Hazard::allocator},
    {"__libc_free", Hazard::allocator},
    {"__libc_memalign", Hazard::allocator},
    {"__libc_valloc", Hazard::allocator},
    {"__libc_pvalloc", Hazard::allocator},
    {"aligned_alloc", Hazard::allocator},
    {"posix_memalign", Hazard::allocator},
    {"free_", Hazard::allocator},
    {"dl", Hazard::loader},
    {"_dl_", Hazard::loader},
    {"__libc_dl", Hazard::loader},
    {"fork", Hazard::c_library},
    {"_Fork", Hazard::c_library},
    {"vfork", Hazard::c_library},
    {"exec", Hazard::c_library},
    {"exit", Hazard::c_library},
    {"quick_exit", Hazard::c_library},
    {"abort", Hazard::c_library},
    {"pthread_create", Hazard::c_library},
    {"pthread_exit", Hazard::c_library},
    {"pthread_setattr_default_np", Hazard::c_library},
    {"pthread_getattr_default_np", Hazard::c_library},
});

template <typename... Numbers>
bool is_one_of(long number, Numbers... numbers) {
  return ((number == numbers) || ...);
}

// The C library's internal locks use FUTEX_WAIT; condition variables, semaphores and joins use the other wait.
bool is_long_wait(const SystemCall& call) {
  if (call.number == SYS_futex) return (call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET;
  return is_one_of(call.number, SYS_wait4, SYS_waitid, SYS_clock_nanosleep, SYS_nanosleep, kOldPoll, SYS_ppoll,
                   SYS_pselect6, SYS_rt_sigtimedwait, SYS_restart_syscall);
}

// In an old glibc these use FUTEX_WAIT as well.
bool is_waiting_function(const Function& function) {
  constexpr std::array<std::string_view, 6> kNames{
      "sem_wait",    "sem_timedwait", "pthread_cond_wait", "pthread_cond_timedwait", "pthread_barrier_wait",
      "pthread_join"};
  return std::ranges::count(kNames, function.name) > 0;
}

// Calls that the C library makes with its own locks held, or that concern the number of threads.
bool is_internal(const SystemCall& call) {
  return is_one_of(call.number, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_brk, SYS_clone,
                   SYS_clone3, kOldFork, kOldVfork, SYS_execve, SYS_execveat, SYS_rt_sigprocmask, SYS_tgkill,
                   SYS_setuid, SYS_setgid, SYS_setreuid, SYS_setregid, SYS_setresuid, SYS_setresgid, SYS_setgroups);
}

bool defines(const Image& image, std::string_view name) {
  return std::ranges::count(exported_functions(image), name, &Function::name) > 0;
}

// For a frame in an executable that has malloc in it. Where no name tells, only a thread that is waiting for something
// other than a lock is taken to be outside.
bool may_be_in_allocator(const RawFrame& frame, const std::optional<SystemCall>& call, bool is_known) {
  if (call && (is_long_wait(*call) || (!is_internal(*call) && !is_one_of(call->number, SYS_futex, SYS_sched_yield))))
    return false;
  const std::string_view name = is_known ? function_name_at(*frame.image, frame.address) : "";
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  return name.empty() || name.starts_with("_Zn") || name.starts_with("_Zd") ||
         std::ranges::any_of(std::array{"alloc", "free", "memalign", "mallctl", "_GLOBAL__N_"}, has) ||
         find_allocator([&](const KnownAllocator& row) { return is_internal_to(row, name); }) != nullptr;
}

bool is_sanitizer(std::string_view library) {
  constexpr std::array kPrefixes{"libasan.", "libtsan.", "liblsan.", "libclang_rt.asan", "libclang_rt.tsan"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return library.starts_with(prefix); });
}

// dlmopen loads further copies. Ours are those in the list that the loader shows to debuggers.
std::set<uint64_t> biases_in_main_list(const Target& target, const Image& program) {
  const auto list = target.read<r_debug>(dynamic_value(target, program, DT_DEBUG).value_or(0));
  constexpr int kMaxModules = 100'000;
  const link_map* next = list ? list->r_map : nullptr;
  std::set<uint64_t> biases;
  for (int count = 0; count < kMaxModules; ++count) {
    const auto entry = target.read<link_map>(reinterpret_cast<uint64_t>(next));
    if (!entry) break;
    biases.insert(entry->l_addr);
    next = entry->l_next;
  }
  return biases;
}

}  // namespace

std::unique_ptr<CLibrary> CLibrary::find(const Target& target, const Images& images) {
  const auto refuse = [&](std::string_view cause) {
    return Error(fmt::format("cannot attach to {}: {}", target.label(), cause));
  };
  const Image* program = images.at(target.auxiliary_value(AT_PHDR).value_or(0));
  if (program == nullptr)
    throw refuse(fmt::format("it is not a 64-bit ELF program; rebuild it for {}", kProcessorName));
  const uint64_t interpreter = target.auxiliary_value(AT_BASE).value_or(0);
  const Image* loader = interpreter == 0 ? program : images.at(interpreter);
  if (loader == nullptr || !is_loader_file(base_name(loader->path))) {
    if (interpreter == 0) {
      throw refuse("it is statically linked, so no library can be loaded into it; link it dynamically");
    }
    throw refuse(fmt::format("it does not run on glibc (its loader is {}); build it against glibc",
                             loader == nullptr ? "unknown" : loader->path));
  }

  std::vector<const Image*> parts;
  for (const Image& image : images.all()) {
    const std::string_view name = base_name(image.path);
    if (is_sanitizer(name)) throw refuse("a sanitizer owns its allocator; build it without one");
    // Unlike the others, an old libdl or librt may be unloaded at any time.
    if (is_c_library(image) || is_glibc_file(name, "libpthread")) parts.push_back(&image);
  }
  const auto is_main_part = [](const Image* image) { return is_c_library(*image); };
  if (std::ranges::none_of(parts, is_main_part)) return nullptr;
  if (std::ranges::count_if(parts, is_main_part) > 1) {
    const std::set<uint64_t> biases = biases_in_main_list(target, *program);
    std::erase_if(parts, [&](const Image* image) { return !biases.contains(image->bias); });
  }
  std::partition(parts.begin(), parts.end(), is_main_part);
  if (parts.empty() || !is_main_part(parts.front())) {
    throw Error(fmt::format("cannot tell which copy of the C library {} runs on; {}", target.label(), kPreloadInstead));
  }
  if (!defines(*parts.front(), "clock_gettime")) {
    throw refuse("its glibc is older than 2.17, which heapmon needs; run it on a newer system or container image");
  }
  return std::make_unique<CLibrary>(target, parts, *loader,
                                    program != loader && defines(*program, "malloc") ? program : nullptr);
}

CLibrary::CLibrary(const Target& target, const std::vector<const Image*>& parts, const Image& loader,
                   const Image* allocating_program)
    : target_(target),
      library_(*parts.front()),
      loader_(loader),
      allocating_program_(allocating_program),
      string_functions_(
          bound_addresses(target, library_, [](uint64_t type) { return type == kChosenFunctionRelocation; })) {
  for (const Image* part : parts) std::ranges::copy(exported_functions(*part), std::back_inserter(functions_));
  std::ranges::sort(functions_, {}, &Function::start);
  for (const Function& function :
       allocating_program != nullptr ? exported_functions(*allocating_program) : std::vector<Function>()) {
    has_known_allocator_ |= find_allocator([&](const KnownAllocator& row) {
                              return std::ranges::any_of(row.markers, [&](const AllocatorMarker& marker) {
                                return function.name == marker.plain_name().view();
                              });
                            }) != nullptr;
  }
}

bool CLibrary::has_function(std::string_view name) const {
  return std::ranges::count(functions_, name, &Function::name) > 0;
}

uint64_t CLibrary::function(std::string_view name) const {
  const auto found = std::ranges::find(functions_, name, &Function::name);
  if (found == functions_.end()) throw Error(fmt::format("{} has no function {}", library_.path, name));
  return found->start;
}

std::span<const Function> CLibrary::functions_at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(functions_, address, {}, &Function::start);
  if (after == functions_.begin() || address - after[-1].start >= after[-1].size) return {};
  return {std::ranges::lower_bound(functions_, after[-1].start, {}, &Function::start), after};
}

bool CLibrary::is_ours(const RawFrame& frame) const {
  if (frame.image == nullptr) return false;
  // Another namespace's libc counts as an allocator.
  return is_c_library(*frame.image) ? frame.image == &library_
                                    : is_part_of_c_library(*frame.image) || frame.image->path == "[vdso]";
}

bool CLibrary::is_allocator(const Image& image) {
  const auto [entry, is_new] = allocators_.try_emplace(&image);
  if (is_new)
    entry->second = base_name(image.path).find("malloc") != std::string_view::npos || defines(image, "malloc");
  return entry->second;
}

// `frames` are those in the C library, up to the one that the program called.
bool CLibrary::is_safe_in_call(std::span<const RawFrame> frames, const SystemCall& call) const {
  if (is_long_wait(call)) return true;
  if (call.number == SYS_futex && std::ranges::any_of(functions_at(frames.back().address), is_waiting_function))
    return true;
  // Any other call may be the allocator's or a lock's, unless the program made it through a wrapper or stdio.
  const bool is_direct = call.number != SYS_futex || frames.size() <= 2;
  return !is_internal(call) && is_direct && !functions_at(frames.back().address).empty();
}

// memcpy and its like are mostly chosen for the processor, and then have no exported name. They are known by libc's own
// pointers to them, or by their caller's imports.
bool CLibrary::is_string_function(const RawFrame& frame, const Image* caller) {
  constexpr std::array<std::string_view, 11> kSameEverywhere{"memcmp",    "memrchr", "stpcpy", "strchr",
                                                             "strchrnul", "strcmp",  "strcpy", "strncmp",
                                                             "strnlen",   "strrchr", "strstr"};
  if (const std::span<const Function> names = functions_at(frame.address); !names.empty())
    return std::ranges::find_first_of(names, kSameEverywhere, {}, &Function::name) != names.end();
  const auto start = start_of_unwind_rule(*frame.image, frame.address);
  if (!start) return false;
  if (std::ranges::count(string_functions_, *start) > 0) return true;
  if (caller == nullptr) return false;
  const auto [entry, is_new] = imports_.try_emplace(caller);
  if (is_new) entry->second = bound_addresses(target_, *caller, stores_symbol_address);
  return std::ranges::count(entry->second, *start) > 0;
}

Hazard CLibrary::hazard_of(const RawStack& stack, const std::optional<SystemCall>& call) {
  for (const RawFrame& frame : stack.frames) {
    if (frame.is_interrupted_by_signal) return Hazard::signal_handler;
    if (frame.image == &loader_) return Hazard::loader;
    if (frame.image == nullptr) continue;
    if (frame.image == allocating_program_ ? may_be_in_allocator(frame, call, has_known_allocator_)
                                           : !is_ours(frame) && is_allocator(*frame.image)) {
      return Hazard::allocator;
    }
    for (const Function& function : functions_at(frame.address)) {
      for (const auto& [prefix, hazard] : kUnsafeFunctions) {
        if (function.name.starts_with(prefix)) return hazard;
      }
    }
  }
  const auto caller = std::ranges::find_if_not(stack.frames, [&](const RawFrame& frame) { return is_ours(frame); });
  if (const std::span inside(stack.frames.begin(), caller); !inside.empty()) {
    const Image* calling = caller != stack.frames.end() ? caller->image : nullptr;
    if (call ? !is_safe_in_call(inside, *call) : inside.size() > 1 || !is_string_function(inside.front(), calling))
      return Hazard::c_library;
  }
  return stack.is_whole ? Hazard::none : Hazard::unknown_callers;
}

}  // namespace heapmon::trace

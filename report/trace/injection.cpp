#include "report/trace/injection.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstring>

#include "core/format/attachment.h"
#include "report/support/log.h"
#include "report/trace/interruption.h"
#include "report/trace/seccomp.h"

namespace heapmon::trace {
namespace {

constexpr Duration kStopLimit{250};
constexpr Duration kLockLimit{1000};
constexpr Duration kImagesLifetime{100};
constexpr Duration kWholeStacksOnly{100};  // Generated code has no unwind data; prefer a thread outside it.
constexpr size_t kMaxFrames = 1024;

std::string_view place_of(Hazard hazard) {
  switch (hazard) {
    case Hazard::loader:
      return "inside the dynamic loader";
    case Hazard::allocator:
      return "inside the allocator";
    case Hazard::signal_handler:
      return "in a signal handler";
    default:
      return "inside the C library";
  }
}

class Injection {
 public:
  Injection(const Target& target, const InjectionOptions& options, const std::function<void(HelperThread&)>& use)
      : target_(target), options_(options), use_(use) {}

  bool run() {
    if (!can_borrow_threads()) throw Error("attaching needs a processor with XSAVE; use `heapmon run` instead");
    for (std::chrono::microseconds pause{100};; pause = std::min(pause * 11 / 10, std::chrono::microseconds{2000})) {
      for (const int thread : target_.threads()) {
        if (options_.is_cancelled()) throw Error("interrupted before heapmon was attached");
        if (!look_at_images()) return false;
        if (thread != target_.pid() && thread_name(thread) == format::kOwnThreadName) continue;
        as_tracer([&] { attempt(thread); });
        if (is_done_) return true;
      }
      if (!target_.has_same_image()) return false;
      if (Clock::now() - start_ > options_.limit) throw no_safe_point();
      std::this_thread::sleep_for(pause);
    }
  }

 private:
  // Libraries come and go while we look for a safe point.
  bool look_at_images() {
    if (library_ && Clock::now() - images_time_ < kImagesLifetime) return true;
    library_.reset();
    images_.emplace(target_);
    try {
      library_ = CLibrary::find(target_, *images_);
    } catch (const Error&) {
      if (target_.has_same_image()) throw;
    }
    images_time_ = Clock::now();
    return target_.has_same_image();
  }

  void attempt(int thread) {
    Interruption interruption(target_, *images_, thread, options_.allow_short_transfer);
    if (!interruption.obstacle().empty()) {
      ++obstacles_[interruption.obstacle()];
      return;
    }
    const Stop stop = interruption.stop(kStopLimit);
    Tracee& tracee = interruption.tracee();
    if (stop == Stop::suspended) {
      throw Error(fmt::format("cannot attach to {}: it is stopped; let it go on with `kill -CONT {}`", target_.label(),
                              target_.pid()));
    }
    if (stop == Stop::late) ++obstacles_["in an uninterruptible wait"];
    const auto registers = tracee.registers();
    if (stop != Stop::interrupted || !registers || interruption.is_finishing_transfer()) return;

    Hazard hazard = Hazard::loader;
    if (library_)
      hazard =
          library_->hazard_of(images_->unwind(dwarf_registers(*registers), kMaxFrames), system_call_of(*registers));
    if (hazard == Hazard::unknown_callers && Clock::now() - start_ > kWholeStacksOnly) hazard = Hazard::none;
    if (hazard != Hazard::none) ++obstacles_[place_of(hazard)];
    if (!can_be_diverted(*registers)) {
      ++obstacles_["using registers that heapmon cannot keep for it"];
      return;
    }
    if (hazard != Hazard::none || tracee.is_in_restartable_sequence(target_) || !target_.has_same_image()) return;

    check_surroundings(tracee);
    if (!library_->has_function("pthread_create")) return load_libpthread(tracee, *registers);
    const auto stopped = Clock::now();
    const std::optional<uint64_t> mailbox = start_helper(tracee, *registers);
    if (!mailbox) return;
    const auto returned = Clock::now();
    is_done_ = true;
    HelperThread helper(target_, *library_, tracee, *mailbox, options_.limit);
    use_(helper);
    log::debug(fmt::format("thread {} was borrowed for {} and held for {}", thread, human_duration(returned - stopped),
                           human_duration(Clock::now() - stopped)));
  }

  void check_surroundings(const Tracee& tracee) const {
    if (!options_.ignore_seccomp) check_seccomp(target_, tracee);
    if (status_of(tracee.id()).has_shadow_stack) {
      throw Error(
          fmt::format("cannot attach to {}: it uses a shadow stack; start it with "
                      "GLIBC_TUNABLES=glibc.cpu.hwcaps=-SHSTK",
                      target_.label()));
    }
  }

  [[nodiscard]] uint64_t place_for(size_t size) const {
    if (const std::optional<uint64_t> place = place_for_code(target_, *images_)) return *place;
    throw Error(
        fmt::format("cannot attach to {}: its modules leave no room for {} bytes of code; start it with "
                    "`heapmon run --collect 0` instead",
                    target_.label(), size));
  }

  // Returns the departure as the code has left it, with the thread stopped exactly as it was; or nothing, if it may be
  // tried again. `make(own_mask, spare)` gives the departure, and may put 32 bytes at `spare`.
  template <class Make>
  std::optional<Departure> borrow(Tracee& tracee, const Registers& own, Make make) {
    const std::vector<uint64_t> words = injected_code();
    const uint64_t code = place_for(words.size() * sizeof(uint64_t));
    const auto own_mask = tracee.signal_mask();
    if (!own_mask) return std::nullopt;
    const Departure departure = make(*own_mask, divert(own, {}, code).address - 64);
    const Diversion diversion = divert(own, departure, code);
    // The registers change in one step. Before it the thread has lost nothing; after it, it can return by itself.
    if (!tracee.write_code(code, words) || !diversion.write_to(target_) || !tracee.set_registers(diversion.registers) ||
        !tracee.set_signal_mask(departure.working_mask) || !run_to_checkpoint(tracee, code, own, *own_mask)) {
      return std::nullopt;
    }
    const auto outcome = target_.read<Departure>(diversion.address);
    return tracee.set_signal_mask(*own_mask) && tracee.set_registers(own) ? outcome : std::nullopt;
  }

  void load_libpthread(Tracee& tracee, const Registers& own) {
    const Departure::Functions functions{library_->function("__errno_location"),
                                         library_->function("__libc_dlopen_mode"), library_->function("getpid")};
    const std::optional<Departure> outcome = borrow(tracee, own, [&](uint64_t own_mask, uint64_t spare) {
      constexpr std::string_view kName = "libpthread.so.0";
      if (!target_.write(spare, kName.data(), kName.size() + 1))
        throw system_failure("cannot write to " + target_.label());
      return Departure::to_load(functions, own_mask, spare, RTLD_NOW);
    });
    if (outcome && outcome->error == 0) {
      throw Error(
          fmt::format("cannot attach to {}: it cannot load libpthread.so.0, which is part of its glibc; start it with "
                      "`heapmon run --collect 0` instead",
                      target_.label()));
    }
    library_.reset();
  }

  // Returns the helper's mailbox.
  std::optional<uint64_t> start_helper(Tracee& tracee, const Registers& own) {
    const Departure::Functions functions{library_->function("__errno_location"), library_->function("pthread_create"),
                                         library_->function("pthread_detach")};
    const std::optional<Departure> outcome =
        borrow(tracee, own, [&](uint64_t own_mask, uint64_t /*spare*/) { return Departure::of(functions, own_mask); });
    if (!outcome) return std::nullopt;
    if (outcome->error != 0) {
      throw Error(
          fmt::format("cannot attach to {}: it cannot start a thread ({}); raise its limits on processes and "
                      "memory, with prlimit or in its control group",
                      target_.label(), std::strerror(static_cast<int>(outcome->error))));
    }
    return outcome->mailbox;
  }

  bool run_to_checkpoint(Tracee& tracee, uint64_t code, const Registers& own, uint64_t own_mask) {
    const auto is_stopped = [](Stop stop) { return stop == Stop::interrupted || stop == Stop::suspended; };
    Stop stop = Stop::ended;
    while ((stop = tracee.run_to_system_call(std::max(kLockLimit, options_.limit))) == Stop::system_call) {
      const auto registers = tracee.registers();
      if (registers && is_at_checkpoint(*registers, code))
        return is_stopped(tracee.leave_checkpoint(own, options_.limit));
    }
    if (stop == Stop::ended) return false;
    // It waits for a lock, whose holder may wait for it to take a signal, as a garbage collector does.
    if (is_stopped(tracee.interrupt(kStopLimit))) static_cast<void>(tracee.set_signal_mask(own_mask));
    obstacles_ = {{"waiting for a lock that another thread keeps", 1}};
    throw no_safe_point();
  }

  [[nodiscard]] Error no_safe_point() const {
    const auto usual = std::ranges::max_element(obstacles_, {}, [](const auto& entry) { return entry.second; });
    return Error(
        fmt::format("found no safe point in {} within {}: it was {}; see `heapmon threads {}`, or allow "
                    "longer with --timeout",
                    target_.label(), human_duration(options_.limit),
                    usual == obstacles_.end() ? "never at one" : usual->first, target_.pid()));
  }

  const Target& target_;
  const InjectionOptions& options_;
  const std::function<void(HelperThread&)>& use_;
  const Clock::time_point start_ = Clock::now();
  std::optional<Images> images_;
  std::unique_ptr<CLibrary> library_;
  Clock::time_point images_time_;
  std::map<std::string_view, int> obstacles_;
  bool is_done_ = false;
};

}  // namespace

bool with_helper_thread(const Target& target, const InjectionOptions& options,
                        const std::function<void(HelperThread&)>& use) {
  return Injection(target, options, use).run();
}

}  // namespace heapmon::trace

#include "report/trace/interruption.h"

#include "report/trace/partial_transfer.h"
#include "report/trace/processor.h"

namespace heapmon::trace {
namespace {

using std::chrono::nanoseconds;

constexpr Duration kUnnoticedDelay{10};  // A busy scheduler makes a thread wait as long.

uint64_t sleeps_of(int thread) { return status_of(thread).sleeps; }

}  // namespace

// Only modules that are never unloaded will do.
std::optional<uint64_t> place_for_code(const Target& target, const Images& images) {
  const auto named_by = [&](uint64_t type) { return images.at(target.auxiliary_value(type).value_or(0)); };
  const bool has_one_library = std::ranges::count_if(images.all(), is_c_library) == 1;
  const Image* library = has_one_library ? &*std::ranges::find_if(images.all(), is_c_library) : nullptr;
  const size_t size = injected_code().size() * sizeof(uint64_t);
  for (const Image* image : {named_by(AT_BASE), library, named_by(AT_PHDR), named_by(AT_SYSINFO_EHDR)}) {
    if (const auto room = image == nullptr ? std::nullopt : room_for_code(*image, size)) return room;
  }
  return std::nullopt;
}

Interruption::Interruption(const Target& target, const Images& images, int thread, bool allow_short_transfer)
    : target_(target),
      images_(images),
      allow_short_transfer_(allow_short_transfer),
      sleeps_(sleeps_of(thread)),
      tracee_(thread) {
  const std::optional<BlockedThread> blocked = where_blocked(thread);
  if (!blocked || status_of(thread).state != 'S') return;
  if (!allow_short_transfer && may_be_partly_done(target, thread, blocked->call)) {
    obstacle_ = "in a long write or recv, which only --allow-short-transfer may cut short";
    return;
  }
  look_at_timeout(*blocked);
}

void Interruption::look_at_timeout(const BlockedThread& blocked) {
  const std::optional<CallTimeout> timeout = forgotten_timeout_of(target_, tracee_.id(), blocked.call);
  if (!timeout) return;
  const std::optional<nanoseconds> asleep = time_asleep(tracee_.id());
  // Other code than the C library's wrappers may count on finding its argument unchanged after the call.
  const Image* caller = images_.at(blocked.program_counter);
  if (asleep && timeout->form != CallTimeout::Form::elsewhere && caller != nullptr && is_part_of_c_library(*caller)) {
    timeout_ = timeout;
    timed_call_ = blocked.call;
    deadline_ = Clock::now() + (timeout->length - *asleep);
    return;
  }
  const bool has_just_begun = asleep ? *asleep <= std::max<nanoseconds>(kUnnoticedDelay, timeout->slack)
                                     : wait_for(kUnnoticedDelay, [&] { return sleeps_of(tracee_.id()) != sleeps_; });
  if (!has_just_begun) obstacle_ = "in a call whose timeout would start again if it were interrupted";
}

Stop Interruption::stop(Duration limit) {
  const Stop stop = tracee_.seize(target_, limit);
  registers_ = tracee_.registers();
  if (stop != Stop::interrupted || !registers_) return stop;
  // Each stop counts as one. Any more, and this is a later call with the same arguments.
  if (timeout_ && system_call_of(*registers_) == timed_call_ && sleeps_of(tracee_.id()) <= sleeps_ + tracee_.stops()) {
    pass_time_left();
    tracee_.before_release([this] { pass_time_left(); });
  }
  finish_transfer(*registers_);
  return stop;
}

void Interruption::pass_time_left() const {
  std::optional<Registers> registers = tracee_.registers();
  if (!timeout_ || !registers || !will_restart(*registers, timed_call_.number)) return;
  const nanoseconds left = std::max(deadline_ - Clock::now(), nanoseconds(0));
  SystemCall call = timed_call_;
  uint64_t& argument = call.arguments[timeout_->argument];
  if (timeout_->form == CallTimeout::Form::milliseconds) {
    argument = std::chrono::ceil<Duration>(left).count();
  } else {
    // The program's own may be constant or shared. No signal frame reaches into the red zone, and no wrapper uses its
    // far end.
    const timespec time{left / std::chrono::seconds(1), (left % std::chrono::seconds(1)).count()};
    argument = below_red_zone(*registers);
    if (!target_.write(argument, &time, sizeof time)) return;
  }
  set_arguments(*registers, call);
  static_cast<void>(tracee_.set_registers(*registers));
}

void Interruption::finish_transfer(Registers& own) {
  const std::optional<uint64_t> code = place_for_code(target_, images_);
  if (!code) return;
  // An earlier stop may have sent it there. It is taken out first, so that the repairs do not pile up on its stack.
  is_finishing_transfer_ = is_in_injected_code(own, *code);
  if (const std::optional<Registers> returned =
          is_finishing_transfer_ ? leave_transfer(target_, own, *code) : std::nullopt) {
    // A sleep needs nothing of that code.
    const bool can_leave = count_returned(own).has_value() || will_restart(own, SYS_restart_syscall);
    own = *returned;
    if (!can_leave || !tracee_.set_registers(own)) return;
    is_finishing_transfer_ = false;
  }
  const std::optional<SystemCall> call = system_call_of(own);
  const uint64_t done = count_returned(own).value_or(0);
  if (!call || done == 0 || allow_short_transfer_) return;
  const auto rest = rest_of_transfer(target_, tracee_.id(), *call, done, below_red_zone(own));
  if (!rest) return;
  const Diversion detour = enter_transfer(own, rest->call, rest->address, *code);
  is_finishing_transfer_ = tracee_.write_code(*code, injected_code()) &&
                           target_.write(rest->address, rest->words.data(), rest->words.size() * sizeof(uint64_t)) &&
                           detour.write_to(target_) && tracee_.set_registers(detour.registers);
}

}  // namespace heapmon::trace

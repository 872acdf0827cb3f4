#include "report/trace/helper_thread.h"

#include <fmt/core.h>

#include <cstddef>

namespace heapmon::trace {
namespace {

constexpr Duration kLongestHold{200};

}  // namespace

HelperThread::HelperThread(const Target& target, const CLibrary& library, Tracee& borrowed, uint64_t mailbox,
                           Duration limit)
    : target_(target), library_(library), borrowed_(borrowed), mailbox_(mailbox), limit_(limit) {}

HelperThread::~HelperThread() {
  if (is_busy_ || !ask({})) return;
  wait_for(kLongestHold, [&] { return target_.read<Mailbox::State>(mailbox_) != Mailbox::asked; });
}

bool HelperThread::ask(const Mailbox::Request& request) {
  const uint8_t asked = Mailbox::asked;
  return target_.read<Mailbox::State>(mailbox_) == Mailbox::idle &&
         target_.write(mailbox_ + offsetof(Mailbox, request), &request, sizeof request) &&
         target_.write(mailbox_, &asked, sizeof asked);
}

Error HelperThread::lost() const {
  if (!target_.has_same_image()) return Error{target_.label() + " ended or called exec while heapmon was attaching"};
  return Error{"attaching to " + target_.label() + " was held up for too long and has been undone; try again"};
}

uint64_t HelperThread::call(std::string_view name, Arguments arguments) {
  return call_at(function(name), name, arguments);
}

uint64_t HelperThread::call_at(uint64_t address, std::string_view name, Arguments arguments, uint64_t int_result_to) {
  Mailbox::Request request{.function = address, .arguments = {}, .int_result_to = int_result_to};
  std::ranges::copy(arguments, request.arguments.begin());
  if (!ask(request)) throw lost();
  is_busy_ = true;
  std::optional<Mailbox::State> state;
  const auto has_returned = [&] { return (state = target_.read<Mailbox::State>(mailbox_)) != Mailbox::asked; };
  if (!wait_for(kLongestHold, has_returned)) {
    borrowed_.release();
    if (!wait_for(limit_, has_returned)) {
      throw Error(
          fmt::format("found no safe point in {} within {}: {} did not return, so another thread keeps the "
                      "loader's or the allocator's lock; see `heapmon threads {}`, or allow longer with "
                      "--timeout",
                      target_.label(), human_duration(limit_), name, target_.pid()));
    }
  }
  const auto result = target_.read<uint64_t>(mailbox_ + offsetof(Mailbox, result));
  if (state != Mailbox::idle || !result) throw lost();
  is_busy_ = false;
  return *result;
}

int HelperThread::open_with(std::string_view name, Arguments arguments) {
  constexpr int kNone = -1;
  const uint64_t descriptor = place(&kNone, sizeof kNone);
  close_later(descriptor);
  return static_cast<int>(call_at(function(name), name, arguments, descriptor));
}

void HelperThread::close_later(uint64_t address) {
  if (slots_used_ == std::tuple_size_v<decltype(Mailbox::descriptors)>) throw Error("too many descriptors to pass");
  const auto offset = static_cast<uint16_t>(address - mailbox_);
  const uint64_t slot = mailbox_ + offsetof(Mailbox, descriptors) + slots_used_++ * sizeof offset;
  if (!target_.write(slot, &offset, sizeof offset)) throw lost();
}

uint64_t HelperThread::place(const void* bytes, size_t size) {
  const size_t start = std::exchange(data_used_, data_used_ + (size + 7) / 8 * 8);
  if (data_used_ > sizeof(Mailbox::data)) throw Error("the paths are too long to pass to " + target_.label());
  const uint64_t address = mailbox_ + offsetof(Mailbox, data) + start;
  if (!target_.write(address, bytes, size)) throw lost();
  return address;
}

std::string HelperThread::text_at(uint64_t address) const {
  constexpr size_t kLongest = 1024;
  std::string text;
  for (char letter = 0; text.size() < kLongest && target_.read_bytes(address++, &letter, 1) && letter != 0;)
    text += letter;
  return text;
}

int HelperThread::last_errno() { return target_.read<int>(call("__errno_location", {})).value_or(0); }

}  // namespace heapmon::trace

#include "report/live/thread_stacks.h"

#include <map>

#include "core/format/attachment.h"
#include "report/support/text.h"
#include "report/symbols/standard_library.h"
#include "report/trace/blocked_stack.h"
#include "report/trace/interruption.h"
#include "report/trace/processor.h"

namespace heapmon {
namespace {

bool is_heapmon(const trace::Image& image) {
  return base_name(image.path).find("libheapmon.so") != std::string_view::npos;
}

std::optional<trace::RawStack> unwind_if_asleep(const trace::Target& target, trace::Images& images, int thread,
                                                size_t depth) {
  const uint64_t switches = status_of(thread).switches();
  const auto blocked = trace::where_blocked(thread);
  if (!blocked || status_of(thread).state == 'D') return std::nullopt;
  trace::RawStack stack = trace::unwind_blocked(target, images, format::SampledRegisters::of(*blocked), depth);
  const bool has_stayed = trace::where_blocked(thread) && status_of(thread).switches() == switches;
  return has_stayed ? std::optional(std::move(stack)) : std::nullopt;
}

// Stops the thread only if /proc does not give its whole stack, and only if that is harmless. Nothing if it has ended.
std::optional<trace::RawStack> unwind_thread(const trace::Target& target, trace::Images& images, int thread,
                                             const ThreadStackOptions& options) {
  std::optional<trace::RawStack> stack = trace::RawStack{};
  trace::wait_for(options.timeout, [&] {
    const std::optional<trace::RawStack> asleep = unwind_if_asleep(target, images, thread, options.depth);
    if (asleep) stack = asleep;
    if (asleep && (asleep->is_whole || asleep->frames.size() == options.depth)) return true;
    bool is_done = asleep.has_value();
    trace::as_tracer([&] {
      trace::Interruption interruption(target, images, thread);
      if (!interruption.obstacle().empty()) return;
      is_done = true;
      if (interruption.stop(options.timeout) == trace::Stop::ended) stack.reset();
      if (const auto& registers = interruption.registers()) {
        stack = images.unwind(trace::dwarf_registers(*registers), options.depth);
      }
    });
    return is_done;
  });
  return stack;
}

class Namer {
 public:
  Namer(int pid, bool by_line) : pid_(pid), by_line_(by_line) {}

  void append(const trace::RawFrame& frame, std::vector<ThreadFrame>& frames) {
    if (frame.image == nullptr) {
      frames.push_back({{}, {}, frame.address});
      return;
    }
    if (is_heapmon(*frame.image)) return;
    const uint64_t offset = frame.address - frame.image->bias;
    for (symbols::SourceFrame& source : symbols_of(*frame.image).frames_at(offset)) {
      if (source.function == "heapmon_take_threads") continue;  // heapmon.h's.
      if (!by_line_) source = {.function = std::move(source.function), .file = {}, .is_inlined = source.is_inlined};
      frames.push_back({std::move(source), std::string(base_name(frame.image->path)), offset});
    }
  }

 private:
  symbols::ModuleSymbols& symbols_of(const trace::Image& image) {
    if (const auto known = modules_.find(&image); known != modules_.end()) return known->second;
    const bool is_runtime = symbols::is_runtime_module(base_name(image.path));
    symbols::SearchOptions search;
    search.pid = pid_;
    return modules_
        .try_emplace(&image, trace::identity_of(image), search,
                     is_runtime ? symbols::Detail::functions : symbols::Detail::lines)
        .first->second;
  }

  int pid_;
  bool by_line_;
  std::map<const trace::Image*, symbols::ModuleSymbols> modules_;
};

}  // namespace

std::vector<RawThread> unwind_threads(const trace::Target& target, trace::Images& images,
                                      const ThreadStackOptions& options) {
  const bool has_heapmon = std::ranges::any_of(images.all(), is_heapmon);
  std::vector<RawThread> threads;
  for (const int id : target.threads()) {
    const std::string name = thread_name(id);
    if (has_heapmon && id != target.pid() && name == format::kOwnThreadName) continue;
    if (auto stack = unwind_thread(target, images, id, options)) threads.push_back({id, name, *std::move(stack)});
  }
  if (!target.has_same_image()) throw Error(target.label() + " ended or called exec while its stacks were taken");
  return threads;
}

std::vector<ThreadStack> name_frames(int pid, const std::vector<RawThread>& threads,
                                     const ThreadStackOptions& options) {
  Namer namer(pid, options.by_line);
  std::vector<ThreadStack> stacks;
  for (const auto& [id, name, raw] : threads) {
    const StackState state = raw.is_whole ? StackState::whole : StackState::truncated;
    ThreadStack stack{id, name, raw.frames.empty() ? StackState::no_answer : state, {}};
    for (const trace::RawFrame& frame : raw.frames) namer.append(frame, stack.frames);
    stacks.push_back(std::move(stack));
  }
  return stacks;
}

}  // namespace heapmon

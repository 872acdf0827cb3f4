#include <fmt/core.h>

#include <array>
#include <memory>

#include "report/cli/verb.h"
#include "report/live/profile_of_pid.h"
#include "report/live/thread_stacks.h"
#include "report/render/json.h"
#include "report/support/output.h"
#include "report/support/text.h"

namespace heapmon::cli {
namespace {

constexpr std::array<std::string_view, 2> kGrains{"line", "function"};
constexpr std::array<std::string_view, 2> kThreadFormats{"text", "json"};
constexpr std::array<std::string_view, 3> kStateNames{"whole", "truncated", "no_answer"};  // As StackState.

struct ThreadsRequest {
  int pid = 0;
  bool is_json = false;
  ThreadStackOptions options;
};

std::string describe(const ThreadFrame& frame, bool by_line) {
  const symbols::SourceFrame& source = frame.source;
  std::string address = fmt::format("{}{}{:#x}", frame.module, frame.module.empty() ? "" : "+", frame.offset);
  if (source.function.empty()) return address;
  const std::string line = source.line == 0 ? address : fmt::format("{}:{}", source.file, source.line);
  return fmt::format("{} ({}){}", source.function, by_line ? line : frame.module,
                     source.is_inlined ? " [inlined]" : "");
}

void write_text(const std::vector<ThreadStack>& threads, const ThreadStackOptions& options, Output& out) {
  for (const ThreadStack& thread : threads) {
    if (&thread != threads.data()) out << '\n';
    out << fmt::format("thread {} \"{}\"\n", thread.id, terminal_safe(thread.name));
    for (size_t index = 0; const ThreadFrame& frame : thread.frames) {
      out << fmt::format("  #{:<3}{}\n", index++, terminal_safe(describe(frame, options.by_line)));
    }
    if (thread.state == StackState::truncated) out << "  (truncated)\n";
    if (thread.state == StackState::no_answer) {
      out << fmt::format("  (no answer within {})\n", trace::human_duration(options.timeout));
    }
  }
}

void write_json(int pid, const std::vector<ThreadStack>& threads, Output& out) {
  const auto text = [&](std::string_view before, std::string_view value) {
    write_json_string(valid_utf8(value), out << before);
  };
  out << fmt::format(R"({{"pid": {}, "threads": [)", pid);
  for (const ThreadStack& thread : threads) {
    text(fmt::format("{}\n {{\"id\": {}, \"name\": ", &thread == threads.data() ? "" : ",", thread.id), thread.name);
    out << fmt::format(R"(, "state": "{}", "frames": [)", kStateNames.at(static_cast<size_t>(thread.state)));
    for (const ThreadFrame& frame : thread.frames) {
      text(&frame == thread.frames.data() ? "\n  {\"function\": " : ",\n  {\"function\": ", frame.source.function);
      text(", \"file\": ", frame.source.file);
      text(fmt::format(R"(, "line": {}, "module": )", frame.source.line), frame.module);
      out << fmt::format(R"(, "offset": {}, "inlined": {}}})", frame.offset, frame.source.is_inlined);
    }
    out << "]}";
  }
  out << "\n]}\n";
}

int show_threads(const ThreadsRequest& request) {
  const trace::Target target(program_behind(request.pid));
  trace::Images images(target);
  if (images.at(target.auxiliary_value(AT_PHDR).value_or(0)) == nullptr) {
    throw Error(target.label() + " is not a 64-bit ELF program; use a debugger for its stacks");
  }
  const std::vector<ThreadStack> threads =
      name_frames(target.live_thread(), unwind_threads(target, images, request.options), request.options);
  write_result("", [&](Output& out) {
    request.is_json ? write_json(target.pid(), threads, out) : write_text(threads, request.options, out);
  });
  return 0;
}

}  // namespace

Verb threads_verb() {
  const auto request = std::make_shared<ThreadsRequest>();
  return {
      "threads",
      "Show every thread's stack in a running process",
      "The process need not run under heapmon. A blocked thread is left asleep, and one that runs is stopped with "
      "ptrace for as long as it takes to unwind it. Frames are listed innermost first.",
      {
          {"PID", "PID", "Any process that you may trace",
           [request](const std::string& value) { request->pid = parse_pid(value); }, Arity::required},
          choice_option("--by", "DETAIL", "Name frames by line (the default) or by function", kGrains,
                        [request](uint64_t index) { request->options.by_line = index == 0; }),
          choice_option("--format", "FORMAT", "text (the default) or json", kThreadFormats,
                        [request](uint64_t index) { request->is_json = index == 1; }),
          count_option("--depth", "Frames to take from each thread; 256 by default",
                       [request](uint64_t depth) {
                         if (depth == 0) throw Error("--depth must be at least 1");
                         request->options.depth = depth;
                       }),
          milliseconds_option("--timeout", "How long to wait for a thread to stop; 1 s by default",
                              [request](uint64_t limit) { request->options.timeout = trace::duration_of(limit); }),
      },
      {
          {"heapmon threads 4121", "See what each thread of a process is doing."},
          {"heapmon threads 4121 --by function --format json", "The same without lines, for a script."},
      },
      [request] { return show_threads(*request); },
  };
}

}  // namespace heapmon::cli

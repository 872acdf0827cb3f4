#include "preload/runtime/early_events.h"

#include <algorithm>

#include "core/os/shield.h"
#include "core/os/single_threaded.h"
#include "preload/bind/program_habits.h"
#include "preload/bind/real.h"
#include "preload/runtime/launch.h"

namespace heapmon {
namespace {

// Whoever looks at a process from outside needs its profile.
constexpr uint64_t kLongestLogNs = 200'000'000;
constexpr uint64_t kMostLoggedBytes = 16 << 20;
constexpr size_t kEventWords = sizeof(EarlyEvent) / sizeof(uintptr_t);

bool may_log, may_forks_log;

// With any other, even a small process has something to write, or does not record as the log would.
bool are_settings_plain(const Settings& settings) {
  // The watcher makes the profile for a process that can no longer do so.
  return settings.follow && settings.watch && settings.interval_ms == 0 && !settings.leaks &&
         settings.unwinder == Settings{}.unwinder;
}

bool is_log_open() {
  return may_log && session->state() == Session::State::unstarted && session->pid != 0 && launch.settings.collect &&
         is_single_threaded() && real.gaps == 0;
}

void start_unwinder(EarlyLog& log) {
  CodeMap& code = session->tracker.tables.code;
  const auto count_module = [](void* count, const link_map* /*module*/) { return ++*static_cast<uint16_t*>(count); };
  if (is_log_open()) code.start(session->tracker.memory, count_module, nullptr, &log.modules);
  log.memento.start(code, std::min(launch.settings.depth, EarlyLog::kDepth), log.memento_storage.data(),
                    find_own_stack());
  log.has_unwinder = true;
}

// False for a stack that has more to it than its return addresses.
bool unwind(EarlyLog& log, Caller caller) {
  // The loader is about to add a module, which may be gone by the time that the log is played.
  if (caller.pc() - real.loader_start < real.loader_bytes) return false;
  if (!log.has_unwinder) shielded([&] { start_unwinder(log); });
  log.memento.unwind(caller);
  return log.memento.is_provable() && log.memento.end() == StackEnd::outermost;
}

EarlyEvent* append(EarlyLog& log, const Caller* caller, size_t size) {
  const uint64_t now_ns = coarse_ns();
  const uint64_t room_bytes = std::min(launch.settings.threshold_bytes, kMostLoggedBytes) - log.bytes;
  if (size >= room_bytes || now_ns > launch.start_monotonic_ns + kLongestLogNs ||
      log.used_words + kEventWords + EarlyLog::kDepth > log.words.size() ||
      (caller != nullptr && !unwind(log, *caller))) {
    return nullptr;
  }
  const auto frames = caller != nullptr ? log.memento.frames() : std::span<const Memento::Frame>();
  uint32_t next = log.used_words;
  auto* event = reinterpret_cast<EarlyEvent*>(&log.words[next]);
  *event = {};
  event->coarse_time_ns = now_ns;
  event->size = static_cast<uint32_t>(size);
  event->depth = static_cast<uint32_t>(frames.size());
  next += kEventWords;
  for (size_t left = frames.size(); left > 0; --left) log.words[next++] = frames[left - 1].pc;
  log.bytes += size;
  store_release(log.used_words, next);
  return event;
}

void replay(Recorder& recorder, const EarlyEvent& event) {
  recorder.give_stack(event.stack());
  event.replay(event);
  recorder.give_stack({});
}

}  // namespace

bool prepare_early_events() {
  const bool is_plain_glibc = real.is_glibc && real.span_source == SpanSource::glibc_header &&
                              real.earlier_free == nullptr && real.is_preloaded;
  if (!is_plain_glibc || !are_settings_plain(launch.settings)) return false;
  const ProgramHabits& habits = program_habits();
  // A shell can change its user and its limits, but what it forks nearly always runs another program at once.
  may_forks_log = !habits.serves && !habits.shares_memory && (habits.runs_programs || !habits.confines_itself);
  may_log = may_forks_log && launch.first_pid == 0 && !habits.confines_itself && !habits.waits;
  may_forks_log &= habits.runs_programs || !habits.waits;
  return may_log;
}

void allow_early_events_in_forked_child() { may_log = may_forks_log; }

EarlyEvent* add_early_event(const Caller* caller, size_t size) {
  if (this_recorder != nullptr || session == nullptr || !is_log_open() || is_early_log_busy()) return nullptr;
  EarlyLog& log = session->early;
  store_relaxed(log.is_busy, true);
  keep_order();
  EarlyEvent* event = append(log, caller, size);
  keep_order();
  store_relaxed(log.is_busy, false);
  return is_log_open() && &log == &session->early ? event : nullptr;
}

void close_early_log() {
  if (session->early.has_unwinder) wipe(&session->tracker.tables.code, sizeof(CodeMap));
}

void replay_early_events(Recorder& recorder) {
  EarlyLog& log = session->early;
  Tracker& tracker = recorder.tracker();
  const uint32_t end = exchange(log.used_words, 0);
  if (end == 0) return;
  bool is_in_use = log.is_busy;
  for (size_t next = 0; next < end;) {
    auto& event = *reinterpret_cast<EarlyEvent*>(&log.words[next]);
    next += kEventWords + event.depth;
    if (tracker.turn_clock_back(event.coarse_time_ns)) recorder.alert();
    event.was_missed = event.replay == nullptr;
    is_in_use |= event.was_missed;
    if (!event.was_missed) replay(recorder, event);
  }
  tracker.turn_clock_back(0);
  recorder.alert();
  if (!is_in_use) wipe(&log, sizeof log);
}

void replay_missed_event(const EarlyEvent& event) {
  if (this_recorder != nullptr) shielded([&] { replay(*this_recorder, event); });
}

}  // namespace heapmon

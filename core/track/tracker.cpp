#include "core/track/tracker.h"

#include <algorithm>
#include <cerrno>

namespace heapmon {
namespace {

// A thread is in a hook for microseconds, unless a signal handler has stopped it there.
constexpr long kTimeoutMs = 2000;
// A fold can wait for another day, and the thread that stopped the other may be the one that is waiting.
constexpr long kFoldTimeoutMs = 100;

// Outside the Tracker, so that a forked child counts on from its parent.
uint32_t eras_begun;

}  // namespace

int Tracker::open(int descriptor, std::string_view path) {
  if (is_open_) return -EBUSY;
  if (header_ == nullptr) header_ = static_cast<format::Header*>(memory.map_permanent(header_bytes()));
  if (header_ == nullptr) return -ENOMEM;
  const int error = tables.profile.open(memory, header_, descriptor, path);
  is_open_ = true;
  if (error != 0) close();
  return error;
}

void Tracker::begin(const Host& host, const Settings& settings) {
  host_ = host;
  settings_ = {settings.sample_bytes, settings.depth, settings.unwinder, settings.leaks};
  header_->settings = settings;
  ProfileFile& profile = tables.profile;
  tables.budget.start(settings.memory_bytes);
  tables.shadow.start(memory, tables.budget);
  tables.sparse_blocks.start(memory);
  tables.pool_blocks.start(memory);
  tables.buffers.start(profile, memory, host.resident_probe);
  tables.threads.start(profile);
  tables.scopes.start(profile);
  tables.stacks.start(profile, memory, tables.budget, settings.max_stacks, tables.modules.ids());
  tables.modules.start(profile, memory, tables.code, host.own_module, host.allocator_module);
  seed_ = settings.seed != 0 ? settings.seed : mix(precise_ns(), header_->process.pid);
  seeds_drawn_ = 0;
  has_collected_ = false;
  was_collecting_ = (header_->control & format::kControlCollecting) != 0;
  header_->version = format::kMappedVersion;
  header_->directory = format::kDirectory;
  order_stores();  // A reader trusts the header once it has seen the magic.
  header_->magic = format::kMappedMagic;
  store_release(era_, fetch_add(eras_begun, 1) + 1);
  store_release(recording_, era_);
  enter_phase(Phase::running);
}

void Tracker::enter_phase(Phase phase) {
  const auto before = static_cast<Phase>(exchange(phase_, static_cast<uint32_t>(phase)));
  registry.alert_all();
  if (before == Phase::held) wake(phase_);
}

bool Tracker::change_phase(Phase from, Phase to) {
  auto expected = static_cast<uint32_t>(from);
  if (!compare_exchange(phase_, expected, static_cast<uint32_t>(to))) return false;
  registry.alert_all();
  if (from == Phase::held) wake(phase_);
  return true;
}

void Tracker::wait_while_held() const {
  while (phase() == Phase::held) wait_while(phase_, static_cast<uint32_t>(Phase::held));
}

bool Tracker::reclaim(ThreadRegistry::Whom whom, long timeout_ms) const {
  const uint64_t start_ns = precise_ns();
  const bool is_complete = registry.reclaim(whom, timeout_ms, now_ms(), is_threaded());
  tables.profile.count(Statistic::reclaim_nanoseconds, precise_ns() - start_ns);
  return is_complete;
}

bool Tracker::collect() {
  serve();
  if (phase() == Phase::closed) return false;
  const bool is_complete = reclaim(ThreadRegistry::Whom::with_events, kTimeoutMs);
  tables.buffers.drain();
  return is_complete;
}

void Tracker::sweep() {
  serve();
  if (phase() == Phase::closed) return;
  reclaim(ThreadRegistry::Whom::idle_with_events, 0);
  tables.buffers.help_to_drain();
  tables.buffers.with_books([&](Aggregator& books) { books.pass_time(now_ms(), false); });
}

bool Tracker::hold() {
  begin_hold();
  // A thread that does not answer may hold the drain lock.
  if (!reclaim(ThreadRegistry::Whom::all, kTimeoutMs)) return false;
  tables.buffers.drain();
  return true;
}

void Tracker::close() {
  stop();
  discard();
}

void Tracker::discard() {
  HEAPMON_ASSERT(phase() != Phase::running);
  tables.profile.close();
  memory.unmap_all_but_permanent();
  wipe(&tables, sizeof tables);
  is_open_ = false;
}

void Tracker::serve() {
  if (phase() != Phase::running) return;
  tables.profile.look_for_truncation();
  if (tables.profile.failure() != ProfileFile::Failure::none) host_.on_file_failure();
  clear_if_asked();
}

bool Tracker::clear_if_asked() {
  if (phase() != Phase::running || !is_clear_asked()) return true;
  // Read first: what a thread records after a later request must not be kept under it.
  const uint32_t generation = format::generation_of(load_acquire(header_->control));
  if (!hold()) {
    // Left standing, the request would keep every thread waiting for the one that is stuck.
    fetch_add(header_->control, (header_->books.generation - generation) * format::kControlClearUnit);
    release();
    return false;
  }
  store_relaxed(cleared_ns_, precise_ns());
  tables.shadow.clear();
  tables.sparse_blocks.clear();
  tables.pool_blocks.clear();
  tables.scopes.clear_figures();
  store_release(era_, fetch_add(eras_begun, 1) + 1);
  tables.buffers.with_books([&](Aggregator& books) { books.clear(generation, now_ms()); });
  release();
  return true;
}

void Tracker::fold_if_full(bool (*fold)(Tracker&, Aggregator&)) {
  if (!command_lock_.try_lock()) return;
  if (phase() == Phase::running && tables.stacks.is_full() && !needs_service() &&
      change_phase(Phase::running, Phase::held)) {
    const uint64_t start_ns = precise_ns();
    bool is_folded = false;
    if (reclaim(ThreadRegistry::Whom::all, kFoldTimeoutMs)) {
      tables.buffers.with_books(
          [&](Aggregator& books) { is_folded = !tables.profile.has_lost_contents() && fold(*this, books); });
    }
    is_folded ? renew_code_epoch() : tables.stacks.postpone_fold();
    tables.profile.count(Statistic::fold_nanoseconds, elapsed_ns(start_ns));
    change_phase(Phase::held, Phase::running);
  }
  command_lock_.unlock();
}

void Tracker::note_collecting(bool is_on) {
  if (was_collecting() != is_on && header_->magic == format::kMappedMagic) store_relaxed(was_collecting_, is_on);
  if (!is_on) return tables.profile.note_gap(format::kGapPaused);
  // Threads that have been passing frees by must look at them from now on.
  if (!has_collected() && !exchange(has_collected_, true)) registry.alert_all();
}

void Tracker::renew_code_epoch() {
  std::atomic_ref(code_epoch_).fetch_add(1);
  registry.alert_all();
}

void Tracker::note_loader_free(const void* block) {
  if (tables.code.forget_module(block)) renew_code_epoch();
}

void Tracker::note_possible_unload() {
  if (tables.code.forget_unloaded_modules()) renew_code_epoch();
}

void Tracker::note_changed_code(AddressRange code) {
  if (tables.code.forget_code(code)) renew_code_epoch();
}

void Tracker::close_early_fold(uint32_t row) {
  tables.early_folds.close(row, tables.profile.at<TableId::rows>(row));
  renew_code_epoch();
}

void Tracker::note_second_thread() {
  if (is_threaded()) return;
  prepare_thread_fence();
  exchange(is_threaded_, true);
  registry.alert_all();
}

void Tracker::use_reference_unwinder(Backtrace backtrace) {
  store_release(reference_unwinder_, backtrace);
  renew_code_epoch();
}

uint64_t Tracker::now_ms() const {
  const uint64_t start_ns = header_->process.start_monotonic_ns;
  const uint64_t now_ns = past_ns_ != 0 ? past_ns_ : coarse_ns();
  return Birth::decode(Birth::encode((std::max(now_ns, start_ns) - start_ns) / 1'000'000));
}

}  // namespace heapmon

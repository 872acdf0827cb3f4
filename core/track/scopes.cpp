#include "core/track/scopes.h"

#include <algorithm>

#include "core/base/hash.h"
#include "core/os/clock.h"

namespace heapmon {
namespace {

std::string_view shortened(std::string_view name) {
  return {name.data(), std::min(name.size(), ScopeNames::kLongestName)};
}

}  // namespace

uint16_t& ScopeNames::place_of(std::string_view name) {
  uint64_t hash = 0;
  for (const char letter : name) hash = hash * 131 + static_cast<unsigned char>(letter);
  for (hash = mix(0, hash);; ++hash) {
    uint16_t& place = ids_[hash % ids_.size()];
    const uint16_t id = load_acquire(place);
    if (id == 0 || profile_->text(profile_->at<TableId::scopes>(id).name) == name) return place;
  }
}

uint16_t ScopeNames::find(std::string_view name) {
  name = shortened(name);
  // A place that was found empty may have been taken for another name since.
  const uint16_t id = load_acquire(place_of(name));
  return id != 0 && profile_->text(profile_->at<TableId::scopes>(id).name) == name ? id : 0;
}

uint16_t ScopeNames::id_of(std::string_view name) {
  if (const uint16_t known = find(name)) return known;
  name = shortened(name);
  const Locked locked(lock_);
  uint16_t& place = place_of(name);
  if (place == 0 && profile_->size<TableId::scopes>() <= kMostNames) {
    format::Scope scope{};
    scope.name = profile_->add_text(name);
    if (scope.name.length == name.size()) {
      // Publishes the name, which find() compares without the lock.
      store_release(place, static_cast<uint16_t>(profile_->append<TableId::scopes>(scope)));
    }
  }
  if (place == 0) profile_->note_gap(format::kGapScopeLimit);
  return place;
}

void ScopeNames::clear_figures() {
  for (uint32_t id = 1; id < profile_->size<TableId::scopes>(); ++id) {
    format::Scope& scope = profile_->at<TableId::scopes>(id);
    scope.calls = scope.nanoseconds = 0;
    scope.by_call = {};
  }
}

void OpenScope::begin(uint16_t id) {
  if (++depth_ != 1) return;
  store_relaxed(id_, id);
  figures_ = {};
  figures_.calls = 1;
  since_ns_ = precise_ns();
}

bool OpenScope::end(ProfileFile& profile) {
  if (depth_ == 0) return false;
  if (--depth_ == 0) {
    flush(profile);
    stop_charging();
  }
  return true;
}

void OpenScope::count(format::Call call, uint64_t nanoseconds, uint64_t bytes) {
  format::CallCounts& counts = figures_.by_call[static_cast<size_t>(call)];
  ++counts.calls;
  counts.nanoseconds += nanoseconds;
  counts.bytes += bytes;
}

void OpenScope::flush(ProfileFile& profile) {
  if (id_ == 0) return;
  format::Scope& scope = profile.at<TableId::scopes>(id_);
  const uint64_t now_ns = precise_ns();
  fetch_add(scope.calls, figures_.calls);
  fetch_add(scope.nanoseconds, now_ns - since_ns_);
  for (size_t call = 0; call < scope.by_call.size(); ++call) {
    const format::CallCounts& counts = figures_.by_call[call];
    if (counts.calls == 0) continue;
    fetch_add(scope.by_call[call].calls, counts.calls);
    fetch_add(scope.by_call[call].nanoseconds, counts.nanoseconds);
    fetch_add(scope.by_call[call].bytes, counts.bytes);
  }
  figures_ = {};
  since_ns_ = now_ns;
}

}  // namespace heapmon

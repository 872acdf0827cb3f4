#include "preload/inspect/vtables.h"

#include "preload/inspect/recording.h"

namespace heapmon::inspect {

VtableCensus::VtableCensus(const Survey& survey) : survey_(survey) { storage_.reserve(1); }

// Blocks come in order of address, so one read serves many.
uintptr_t VtableCensus::first_word(uintptr_t address) {
  auto& words = storage_[0].page;
  const uintptr_t page = address / kPageBytes * kPageBytes;
  if (page != page_) page_ = survey_.memory().read(page, words) ? page : 0;
  return page_ == 0 ? 0 : words[(address - page) / sizeof(uintptr_t)];
}

// In the Itanium ABI the offset to the whole object, which is 0, lies two words before.
bool VtableCensus::is_vtable(uintptr_t word) const {
  const Area* area = area_at(survey_.areas(), word);
  uintptr_t offset_to_top = 1;
  return word % sizeof word == 0 && area != nullptr && area->backing == Backing::file && !area->is_shared &&
         survey_.memory().read(word - 2 * sizeof word, offset_to_top) && offset_to_top == 0;
}

VtableCensus::Tally* VtableCensus::tally_of(uintptr_t word, uint32_t row) {
  for (size_t slot = (word + row) * 0x9e3779b97f4a7c15 >> 32;; ++slot) {
    Tally& tally = storage_[0].tallies[slot % kSlots];
    if (tally.vtable == word && tally.row == row) return &tally;
    if (tally.vtable != 0) continue;
    if (used_ >= kSlots * 3 / 4 || !is_vtable(word)) return nullptr;
    ++used_;
    tally = {word, row, 0, 0};
    return &tally;
  }
}

void VtableCensus::add(uintptr_t address, uint64_t size, uint32_t row) {
  if (storage_.has_failed() || size < sizeof(uintptr_t) || storage_[0].plain_rows[row % kSlots] == row) return;
  if (Tally* tally = tally_of(first_word(address), row)) {
    ++tally->blocks;
    tally->bytes += size;
  } else {
    storage_[0].plain_rows[row % kSlots] = row;
  }
}

void VtableCensus::add_findings() const {
  if (used_ == 0) return;
  for (const Tally& tally : storage_[0].tallies) {
    const uint32_t node = tally.vtable == 0 ? 0 : node_for_address(tally.vtable);
    if (node != 0) add_finding({format::FindingKind::vtable, tally.row, node, 0, tally.blocks, tally.bytes});
  }
}

}  // namespace heapmon::inspect

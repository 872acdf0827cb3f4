// Lays out a mapped profile by hand, for states that a real process is in only for an instant.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "core/format/accounting.h"

namespace heapmon::test {

struct Growth {
  int counters = 0;  // More than today's, or fewer.
  size_t bytes = 0;  // At the end of each struct. Unless it is 0, there is also one more table, and segments are small.
};

struct MappedBuilder {
  static constexpr size_t kHeaderRoom = sizeof(format::Header) + 2000;

  format::Header header{};
  std::vector<format::Node> nodes{1};
  std::vector<format::Row> rows{1};
  std::vector<format::Module> modules{1};
  std::vector<char> text;
  std::vector<format::ThreadGroup> threads{1};
  std::vector<format::Scope> scopes{1};
  std::vector<format::Buffer> buffers;
  std::vector<format::TimelinePoint> timeline;
  std::vector<format::Finding> findings;

  MappedBuilder() {
    header.magic = format::kMappedMagic;
    header.version = format::kMappedVersion;
    header.control = format::kControlCollecting;
    header.process.ending = format::Ending::exited;
    header.process.program = {'a', 'p', 'p'};
    header.process.session = 7;
    header.process.end_ms = 1000;
  }

  format::Text add_text(const std::string& more) {
    text.insert(text.end(), more.begin(), more.end());
    return {static_cast<uint32_t>(text.size() - more.size()), static_cast<uint32_t>(more.size())};
  }

  uint16_t add_module(const std::string& path) {
    modules.emplace_back().path = add_text(path);
    return static_cast<uint16_t>(modules.size() - 1);
  }

  uint32_t add_node(uint32_t parent, uint16_t module, uint32_t offset) {
    nodes.push_back({parent, offset, 0, module});
    return static_cast<uint32_t>(nodes.size() - 1);
  }

  uint32_t add_row(uint32_t node, uint64_t size = 16) {
    rows.emplace_back().node = node;
    rows.back().first_size = size;
    return static_cast<uint32_t>(rows.size() - 1);
  }

  format::Buffer& add_buffer(format::BufferState state, uint64_t time_ms) {
    format::Buffer& buffer = buffers.emplace_back();
    buffer.id = static_cast<uint32_t>(buffers.size() - 1);
    buffer.state = state;
    buffer.time_ms = buffer.sequence = time_ms;
    buffer.high_epoch = 1;
    return buffer;
  }

  static void record(format::Buffer& buffer, uint32_t row, uint64_t allocations, uint64_t frees, uint64_t size) {
    format::Record& entry = buffer.records[buffer.used++];
    entry.row = row;
    entry.counts.allocations = allocations;
    entry.counts.bytes = allocations * size;
    entry.counts.frees = frees;
    entry.counts.freed_bytes = frees * size;
  }

  // These do as a thread that drains would.
  void settle(format::Buffer& buffer) {
    buffer.journal = {format::settle(buffer, format::sums_of(buffer), header.books), 0, {}};
    buffer.state = format::BufferState::settled;
  }
  void apply_next_record(format::Buffer& buffer) {
    const format::Record& record = buffer.records[buffer.journal.progress / 2];
    format::apply_record(record, buffer, buffer.journal.settlement, rows[record.row]);
    buffer.journal.progress += 2;
  }
  void apply(format::Buffer& buffer) {
    settle(buffer);
    while (buffer.journal.progress < 2 * buffer.used) apply_next_record(buffer);
    buffer.state = format::BufferState::free;
  }

  // One applied buffer with one record.
  void count(uint32_t row, uint64_t allocations, uint64_t frees, uint64_t size, uint64_t time_ms = 0) {
    record(add_buffer(format::BufferState::submitted, time_ms), row, allocations, frees, size);
    apply(buffers.back());
    buffers.pop_back();
  }

  // With a `growth`, the file is what a release with other structs would write.
  std::string bytes(const Growth& growth = {}) {
    growth_ = growth;
    format::Directory& directory = header.directory = format::kDirectory;
    directory.counters += growth.counters;
    directory.record_size = static_cast<uint32_t>(stored(format::Record{}).size());
    std::string file(kHeaderRoom, '\0');
    using format::TableId;
    lay_out(file, TableId::nodes, nodes);
    lay_out(file, TableId::rows, rows);
    lay_out(file, TableId::modules, modules);
    lay_out(file, TableId::text, text);
    lay_out(file, TableId::threads, threads);
    lay_out(file, TableId::scopes, scopes);
    lay_out(file, TableId::buffers, buffers);
    lay_out(file, TableId::timeline, timeline);
    lay_out(file, TableId::findings, findings);

    const format::Journal& journal = header.journal;
    const std::array<std::string, format::kParts> parts{
        stored(header.books),
        raw(journal).substr(0, offsetof(format::Journal, books)) + stored(journal.books) + stored(journal.rows[0]) +
            stored(journal.rows[1]),
        stored(header.statistics),
        stored(header.resident),
        raw(header.tables) + std::string(growth.bytes == 0 ? 0 : sizeof(format::Table), kUnknown),
        stored(header.process),
        stored(header.settings),
        stored(header.unprofiled)};
    uint32_t offset = offsetof(format::Header, books);
    for (size_t part = 0; part < parts.size(); offset += directory.parts[part++].size) {
      directory.parts[part] = {offset, static_cast<uint32_t>(parts[part].size())};
      file.replace(offset, parts[part].size(), parts[part]);
    }
    std::memcpy(file.data(), &header, offsetof(format::Header, books));
    return file;
  }

 private:
  static constexpr char kUnknown = '\x5a';  // Fills what today's reader must skip.

  template <typename Value>
  static std::string raw(const Value& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }
  template <typename Value>
  [[nodiscard]] std::string stored(const Value& value) const {
    return raw(value) + std::string(growth_.bytes, kUnknown);
  }
  [[nodiscard]] static std::string stored(char letter) { return {letter}; }
  [[nodiscard]] std::string stored(const format::Counts& counts) const {
    std::string bytes = raw(counts);
    bytes.resize((format::kCounters + growth_.counters) * sizeof(uint64_t), kUnknown);
    return bytes;
  }
  [[nodiscard]] std::string stored(const format::Row& row) const {
    return stored<format::Row>(row).replace(offsetof(format::Row, counts), sizeof row.counts, stored(row.counts));
  }
  [[nodiscard]] std::string stored(const format::Record& record) const {
    std::string bytes = raw(record).substr(0, offsetof(format::Record, counts)) + stored(record.counts);
    bytes.resize((bytes.size() + alignof(format::Record) - 1) & -alignof(format::Record), kUnknown);
    return bytes;
  }
  [[nodiscard]] std::string stored(const format::Buffer& buffer) const {
    std::string bytes = raw(buffer).substr(0, offsetof(format::Buffer, records));
    for (const format::Record& record : buffer.records) bytes += stored(record);
    return bytes + raw(buffer.sums) + raw(buffer.journal).substr(0, offsetof(format::BufferJournal, row)) +
           stored(buffer.journal.row);
  }

  template <typename Element>
  void lay_out(std::string& file, format::TableId id, const std::vector<Element>& elements) {
    format::TableShape& shape = header.directory.tables[static_cast<size_t>(id)];
    shape.element_size = stored(Element{}).size();
    if (growth_.bytes != 0) shape.first_shift = 1;
    format::Table& table = header.tables[static_cast<size_t>(id)];
    table.count = elements.size();
    for (size_t i = 0; i < elements.size(); ++i) {
      const format::Place place = format::place_of(shape, i);
      if (place.index == 0) table.offsets[place.segment] = file.size();
      file += stored(elements[i]);
    }
  }

  Growth growth_;
};

// Something in every table.
inline MappedBuilder varied_profile() {
  MappedBuilder built;
  const uint16_t program = built.add_module("/absent/caf\xe9");
  const uint16_t library = built.add_module("/absent/libcache.so");
  built.modules[program].is_program = 1;
  built.modules[library].build_id = {0xab, 0x01};
  built.modules[library].build_id_size = 2;
  const uint32_t outer = built.add_node(built.add_node(0, format::kTruncatedMark, 0), program, 0x10);
  built.threads.push_back({outer, built.add_node(0, program, 0x91), 3, 42, {'w', '1'}});
  built.scopes.push_back({built.add_text("parse"), 4, 5000, {{{8, 900, 640}}}});
  for (uint32_t i = 1; i <= 6; ++i) {
    const uint32_t row = built.add_row(built.add_node(outer, i % 2 == 0 ? program : library, 0x100 * i), 100 * i);
    built.rows[row].thread = i % 2;
    built.rows[row].scope = i % 3 == 0 ? 1 : 0;
    built.count(row, 10, i, uint64_t{100} * i, uint64_t{100} * i);
  }
  MappedBuilder::record(built.add_buffer(format::BufferState::open, 900), 2, 5, 1, 200);
  built.timeline.push_back({500, 4000, 4500, 50, 15000, 1 << 20, {{{2, format::PackedBytes(1600)}}}});
  built.header.process.leaks_scanned = 1;
  built.findings = {{format::FindingKind::leaked_directly, 1, 0, 0, 2, 200},
                    {format::FindingKind::leaked_indirectly, 2, 0, 1, 1, 200},
                    {format::FindingKind::vtable, 3, built.add_node(0, program, 0x5000), 0, 7, 2100}};
  built.header.statistics[format::Statistic::stacks_taken] = 65;
  built.header.resident.total = 1 << 20;
  return built;
}

}  // namespace heapmon::test

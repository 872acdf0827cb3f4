#include "report/store/compact_reader.h"

#include <algorithm>
#include <bit>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <vector>

#include "report/model/unprofiled.h"
#include "report/store/checks.h"
#include "report/store/compact_schema.h"
#include "report/store/settle.h"
#include "report/support/text.h"

namespace heapmon::compact {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// protozero only asserts that a field has the type asked for.
protozero::data_view bytes_in(pbf_reader& message) {
  if (message.wire_type() != pbf_wire_type::length_delimited) throw protozero::unknown_pbf_wire_type_exception();
  return message.get_view();
}

uint64_t number_in(pbf_reader& message) {
  if (message.wire_type() != pbf_wire_type::varint) throw protozero::unknown_pbf_wire_type_exception();
  return message.get_uint64();
}

// Calls take(i, value) for at most `most` values of a packed field, and returns how many.
template <typename Take>
size_t unpack(protozero::data_view packed, size_t most, const Take& take) {
  const char* next = packed.data();
  const char* end = next + packed.size();
  size_t count = 0;
  while (next != end && count < most) take(count++, protozero::decode_varint(&next, end));
  return count;
}

template <Number Value>
void assign(Value& value, uint64_t number) {
  // A float holds bytes, which are far below 2^62.
  value = static_cast<Value>(std::is_floating_point_v<Value> ? number % (uint64_t{1} << 62) : number);
}

template <typename Value>
void get(pbf_reader& message, Value& value) {
  if constexpr (Number<Value>) {
    assign(value, number_in(message));
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = bytes_in(message).to_string();
  } else if constexpr (std::is_same_v<Value, SettingText>) {
    value = {};
    bytes_in(message).to_string().copy(value.data(), value.size() - 1);
  } else if constexpr (std::is_same_v<Value, std::vector<UnprofiledChildren>>) {
    UnprofiledChildren children;
    get(message, children);
    add_unprofiled(value, children);
  } else if constexpr (Counters<Value>) {
    std::array<uint64_t, sizeof value / sizeof(uint64_t)> words{};
    unpack(bytes_in(message), words.size(), [&](size_t i, uint64_t word) { words[i] = word; });
    value = std::bit_cast<Value>(words);
  } else {
    for (pbf_reader inner(bytes_in(message)); inner.next();) {
      const uint32_t wanted = inner.tag();
      bool is_known = false;
      describe(value, [&](uint32_t field, auto& member) {
        if (field != wanted) return;
        get(inner, member);
        is_known = true;
      });
      if (!is_known) inner.skip();
    }
  }
}

class CompactReader {
 public:
  explicit CompactReader(const ProfileFile& file) : file_(file), size_(file.size()) {}

  Process& read_process() {
    read_chunk();
    file_.require(!profile_.processes.empty(), "it does not begin with its process");
    Process& process = profile_.processes[0];
    process.path = file_.path();
    check_process(file_, process);
    return process;
  }

  Profile read() && {
    read_process();
    // A guess that spares the vectors most of their growth; pages that are not used cost nothing.
    constexpr uint64_t kMostGuessed = uint64_t{1} << 21;
    profile_.rows.reserve(std::min(size_ / 16, kMostGuessed));
    profile_.nodes.reserve(std::min(size_ / 4, 8 * kMostGuessed));
    while (read_chunk()) {
    }
    file_.require(offset_ == size_, "other data follows its end");
    check_profile(file_, profile_);
    make_names_valid();
    add_up_rows(profile_);
    profile_.is_compact = true;
    return std::move(profile_);
  }

 private:
  // Returns false for the empty chunk at the end.
  bool read_chunk() {
    const auto head = file_.read<ChunkHead>(offset_);
    offset_ += sizeof head;
    file_.require(head.length <= kLongestChunk, "a chunk is impossibly long");
    if (offset_ + head.length > size_) throw file_.truncated();
    chunk_.resize(head.length);
    file_.read(offset_, chunk_.data(), chunk_.size());
    offset_ += head.length;
    file_.require(checksum_of(chunk_) == head.checksum, "a checksum does not match");
    try {
      for (pbf_reader message(chunk_); message.next();) read_part(message);
    } catch (const protozero::exception&) {
      throw file_.corrupt("a chunk is malformed");
    }
    return head.length != 0;
  }

  void read_part(pbf_reader& message) {
    switch (message.tag()) {
      case kProcess:
        file_.require(profile_.processes.empty(), "it has more than one process");
        return get(message, profile_.processes.emplace_back());
      case kHistory:
        return get(message, profile_);
      case kString:
        return read_string(bytes_in(message));
      case kModule:
        return get(message, profile_.modules.emplace_back());
      case kFrame:
        return get(message, profile_.frames.emplace_back());
      case kAddress:
        return get(message, profile_.addresses.emplace_back());
      case kNodes:
        return read_nodes(pbf_reader(bytes_in(message)));
      case kRows:
        return read_rows(pbf_reader(bytes_in(message)));
      case kVtable:
        return get(message, profile_.vtables.emplace_back());
      case kHeldLeak:
        return get(message, profile_.held_leaks.emplace_back());
      case kThread:
        return get(message, profile_.threads.emplace_back());
      case kScope:
        return get(message, profile_.scopes.emplace_back());
      case kTimelinePoint:
        return read_timeline_point(bytes_in(message));
      default:
        return message.skip();
    }
  }

  void read_string(protozero::data_view bytes) {
    const size_t expected = profile_.strings.size();
    file_.require(profile_.strings.intern_bytes({bytes.data(), bytes.size()}) == expected, "a string is stored twice");
  }

  void read_timeline_point(protozero::data_view packed) {
    const TimelinePoint start;
    const TimelinePoint& before = profile_.timeline.empty() ? start : profile_.timeline.back();
    TimelinePoint point;
    const size_t words = unpack(packed, SIZE_MAX, [&](size_t i, uint64_t word) {
      if (i < kTimelineFields.size()) {
        point.*kTimelineFields[i] = before.*kTimelineFields[i] + protozero::decode_zigzag64(word);
      } else if ((i - kTimelineFields.size()) % 2 == 0) {
        assign(point.largest.emplace_back().row, word);
      } else {
        assign(point.largest.back().live_bytes, word);
      }
    });
    file_.require(words >= kTimelineFields.size(), "its timeline is malformed");
    profile_.timeline.push_back(std::move(point));
  }

  void read_nodes(pbf_reader block) {
    std::vector<Node>& nodes = profile_.nodes;
    const size_t first = nodes.size();
    while (block.next()) {
      if (block.tag() == kNodeDistanceToParent) {
        unpack(bytes_in(block), SIZE_MAX, [&](size_t, uint64_t distance) {
          nodes.push_back({static_cast<NodeId>(nodes.size() - distance), 0});
        });
      } else if (block.tag() == kNodeAddress) {
        unpack(bytes_in(block), nodes.size() - first,
               [&](size_t i, uint64_t id) { assign(nodes[first + i].address, id); });
      } else {
        block.skip();
      }
    }
  }

  void read_rows(pbf_reader block) {
    std::array<protozero::data_view, kRowFigures + kFigureFields.size()> columns;
    while (block.next()) {
      const uint32_t column = block.tag();
      if (column < columns.size()) {
        columns[column] = bytes_in(block);
      } else {
        block.skip();
      }
    }
    const size_t count = unpack(columns[kRowNode], kBlockElements + 1, [](size_t, uint64_t) {});
    file_.require(count <= kBlockElements, "a block has too many rows");
    profile_.rows.resize(profile_.rows.size() + count);
    Row* rows = profile_.rows.data() + profile_.rows.size() - count;
    row_columns([&](uint32_t column, const auto& member) {
      const size_t got =
          unpack(columns[column], count, [&](size_t i, uint64_t value) { assign(member(rows[i]), value); });
      file_.require(got == count || !is_required_column(column), "a block of rows lacks a column");
    });
  }

  // Only a module's path may be other than UTF-8.
  void make_names_valid() {
    std::vector<StringId> valid(profile_.strings.size());
    const auto mend_one = [&](StringId& id) {
      if (id != 0 && valid[id] == 0) valid[id] = profile_.strings.intern(profile_.strings[id]);
      id = valid[id];
    };
    const auto mend = [&](auto&... ids) { (mend_one(ids), ...); };
    for (Module& module : profile_.modules) mend(module.name, module.build_id);
    for (Frame& frame : profile_.frames) mend(frame.function, frame.file, frame.linkage_name);
    for (Row& row : profile_.rows) mend(row.type);
    for (ThreadGroup& group : profile_.threads) mend(group.name);
    for (Scope& scope : profile_.scopes) mend(scope.name);
  }

  const ProfileFile& file_;
  uint64_t size_;
  uint64_t offset_ = kFirstChunkOffset;
  std::string chunk_;
  Profile profile_;
};

}  // namespace
}  // namespace heapmon::compact

namespace heapmon {

Profile read_compact(const ProfileFile& file) { return compact::CompactReader(file).read(); }

Process read_compact_process(const ProfileFile& file) { return std::move(compact::CompactReader(file).read_process()); }

}  // namespace heapmon

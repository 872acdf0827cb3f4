#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <protozero/pbf_writer.hpp>
#include <protozero/varint.hpp>
#include <string>
#include <vector>

#include "report/store/compact.h"
#include "report/store/compact_schema.h"
#include "report/support/error.h"
#include "report/support/text.h"

namespace heapmon::compact {
namespace {

using protozero::pbf_writer;

template <typename Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <typename Value>
void put(pbf_writer& message, uint32_t number, const Value& value) {
  if constexpr (Number<Value>) {
    message.add_uint64(number, static_cast<uint64_t>(value));
  } else if constexpr (std::is_same_v<Value, std::string>) {
    message.add_bytes(number, value);
  } else if constexpr (std::is_same_v<Value, SettingText>) {
    put(message, number, std::string(text_in(value)));
  } else if constexpr (std::is_same_v<Value, std::vector<UnprofiledChildren>>) {
    for (const auto& element : value) put(message, number, element);
  } else if constexpr (Counters<Value>) {
    const auto words = std::bit_cast<std::array<uint64_t, sizeof value / sizeof(uint64_t)>>(value);
    message.add_packed_uint64(number, words.begin(), words.end());
  } else {
    // Zeros are left out where the member's default is 0 too. The first field always stays: protozero drops a message
    // that is empty.
    constexpr bool kKeepsZeros = Is<Value, Process> || Is<Value, Settings>;
    pbf_writer inner(message, number);
    describe(value, [&inner]<typename Member>(uint32_t field, const Member& member) {
      if constexpr (Number<Member>) {
        if (!kKeepsZeros && field != 1 && member == Member{}) return;
      }
      put(inner, field, member);
    });
  }
}

class CompactWriter {
 public:
  CompactWriter(const Profile& profile, Output& out) : profile_(profile), out_(out) {}

  void write() {
    out_ << bytes_of(kCompactMagic) << bytes_of(kCompactVersion);
    put(message_, kProcess, profile_.processes[0]);
    end_chunk();
    put(message_, kHistory, profile_);
    for (StringId id = 1; id < profile_.strings.size(); ++id) {
      message_.add_bytes(kString, profile_.strings[id].data(), profile_.strings[id].size());
      end_chunk_if_full();
    }
    put_all(kModule, profile_.modules, 1);
    put_all(kFrame, profile_.frames, 0);
    put_all(kAddress, profile_.addresses, 1);
    put_nodes();
    put_rows();
    put_all(kVtable, profile_.vtables, 0);
    put_all(kHeldLeak, profile_.held_leaks, 0);
    put_all(kThread, profile_.threads, 1);
    put_all(kScope, profile_.scopes, 1);
    put_timeline();
    if (!chunk_.empty()) end_chunk();
    end_chunk();
  }

 private:
  void end_chunk() {
    const ChunkHead head{static_cast<uint32_t>(chunk_.size()), checksum_of(chunk_)};
    out_ << bytes_of(head) << chunk_;
    chunk_.clear();
  }

  void end_chunk_if_full() {
    if (chunk_.size() >= size_t{128} << 10) end_chunk();
  }

  template <typename Element>
  void put_all(Part part, const std::vector<Element>& elements, size_t first) {
    for (size_t i = first; i < elements.size(); ++i) {
      put(message_, part, elements[i]);
      end_chunk_if_full();
    }
  }

  // value(i) for i in [first, end). This is the writer's inner loop, so it fills a plain array.
  template <typename ValueAt>
  void put_column(pbf_writer& block, uint32_t column, size_t first, size_t end, bool is_required,
                  const ValueAt& value) {
    while (!is_required && value(end - 1) == 0) {
      if (--end == first) return;
    }
    char* next = packed_.data();
    for (size_t i = first; i < end; ++i) next += protozero::add_varint_to_buffer(next, value(i));
    block.add_bytes(column, packed_.data(), next - packed_.data());
  }

  template <typename PutColumns>
  void put_blocks(Part part, size_t first, size_t count, const PutColumns& put_columns) {
    for (; first < count; first += kBlockElements) {
      pbf_writer block(message_, part);
      put_columns(block, first, std::min(count, first + kBlockElements));
      block.commit();
      end_chunk_if_full();
    }
  }

  void put_nodes() {
    const Node* nodes = profile_.nodes.data();
    put_blocks(kNodes, 1, profile_.nodes.size(), [&](pbf_writer& block, size_t first, size_t end) {
      put_column(block, kNodeDistanceToParent, first, end, true, [nodes](size_t i) { return i - nodes[i].parent; });
      put_column(block, kNodeAddress, first, end, true, [nodes](size_t i) { return nodes[i].address; });
    });
  }

  void put_rows() {
    const Row* rows = profile_.rows.data();
    put_blocks(kRows, 0, profile_.rows.size(), [&](pbf_writer& block, size_t first, size_t end) {
      row_columns([&](uint32_t column, const auto& member) {
        put_column(block, column, first, end, is_required_column(column),
                   [rows, member](size_t i) { return static_cast<uint64_t>(member(rows[i])); });
      });
    });
  }

  void put_timeline() {
    const TimelinePoint start;
    const TimelinePoint* before = &start;
    std::vector<uint64_t> words;
    for (const TimelinePoint& point : profile_.timeline) {
      words.clear();
      for (const auto field : kTimelineFields) {
        words.push_back(protozero::encode_zigzag64(static_cast<int64_t>(point.*field - before->*field)));
      }
      for (const auto& [row, bytes] : point.largest) words.insert(words.end(), {row, static_cast<uint64_t>(bytes)});
      message_.add_packed_uint64(kTimelinePoint, words.begin(), words.end());
      end_chunk_if_full();
      before = &point;
    }
  }

  const Profile& profile_;
  Output& out_;
  std::string chunk_;
  pbf_writer message_{chunk_};
  std::array<char, kBlockElements * protozero::max_varint_length> packed_{};
};

}  // namespace

uint32_t checksum_of(std::string_view bytes) {
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace heapmon::compact

namespace heapmon {

void write_compact(const Profile& profile, Output& out) {
  if (profile.processes.size() != 1) throw Error("a profile file holds one process, not several merged");
  compact::CompactWriter(profile, out).write();
}

}  // namespace heapmon

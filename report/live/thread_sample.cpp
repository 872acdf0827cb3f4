#include "report/live/thread_sample.h"

#include <cstring>
#include <map>

#include "core/format/thread_sample.h"
#include "report/live/thread_stacks.h"
#include "report/support/text.h"
#include "report/trace/blocked_stack.h"
#include "report/trace/stack_search.h"

namespace heapmon {
namespace {

class Sample final : public trace::ProcessView {
 public:
  explicit Sample(int descriptor) : descriptor_(descriptor), header_(take<format::ThreadSampleHeader>(0)) {
    const auto size = static_cast<uint64_t>(lseek(descriptor, 0, SEEK_END));
    for (uint64_t offset = sizeof header_; offset < size;) {
      const auto chunk = take<format::SampleChunk>(offset);
      offset += sizeof chunk;
      if (chunk.size > size - offset) throw Error("the sample of threads is cut short");
      if (chunk.kind == format::SampleChunk::Kind::thread) threads_.push_back(take<format::SampledThread>(offset));
      if (chunk.kind == format::SampleChunk::Kind::memory) memory_[chunk.address] = {offset, chunk.size};
      if (chunk.kind == format::SampleChunk::Kind::line_of_maps) {
        std::string line(chunk.size, '\0');
        if (read_at(offset, line.data(), line.size())) maps_ += line + '\n';
      }
      offset += chunk.size;
    }
  }

  [[nodiscard]] const format::ThreadSampleHeader& header() const { return header_; }
  [[nodiscard]] const std::vector<format::SampledThread>& threads() const { return threads_; }
  [[nodiscard]] int live_thread() const override { return header_.caller; }
  [[nodiscard]] std::string maps() const override { return maps_; }

  // The copy of one stack may reach over the next. The nearest start is that of the thread whose stack it is.
  bool read_bytes(uint64_t address, void* bytes, size_t size) const override {
    const auto after = memory_.upper_bound(address);
    if (after == memory_.begin()) return false;
    const auto& [start, copy] = *std::prev(after);
    return size <= copy.size && address - start <= copy.size - size &&
           read_at(copy.offset + (address - start), bytes, size);
  }

 private:
  struct Copy {
    uint64_t offset, size;
  };

  bool read_at(uint64_t offset, void* bytes, size_t size) const {
    return pread(descriptor_, bytes, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
  }

  template <typename Value>
  [[nodiscard]] Value take(uint64_t offset) const {
    Value value{};
    if (!read_at(offset, &value, sizeof value)) throw Error("the sample of threads is cut short");
    return value;
  }

  int descriptor_;
  format::ThreadSampleHeader header_;
  std::vector<format::SampledThread> threads_;
  std::map<uint64_t, Copy> memory_;
  std::string maps_;
};

template <typename Value>
void append(std::string& bytes, const Value& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void write_answer(const std::vector<ThreadStack>& stacks, Output& out) {
  const uint64_t frames_start = sizeof(uint64_t) + stacks.size() * sizeof(format::NamedThread);
  uint64_t texts_start = frames_start;
  for (const ThreadStack& stack : stacks) texts_start += stack.frames.size() * sizeof(format::NamedFrame);
  std::string threads, frames, texts;
  std::map<std::string_view, uint64_t> offsets;
  const auto offset_of = [&](const std::string& text) {
    const auto [entry, is_new] = offsets.try_emplace(text, texts_start + texts.size());
    if (is_new) texts.append(text.c_str(), text.size() + 1);
    return entry->second;
  };
  append(threads, uint64_t{stacks.size()});
  for (const ThreadStack& stack : stacks) {
    append(threads, format::NamedThread{offset_of(stack.name), frames_start + frames.size(), stack.frames.size(),
                                        stack.id, static_cast<int32_t>(stack.state)});
    for (const auto& [source, module, offset] : stack.frames) {
      append(frames, format::NamedFrame{offset_of(source.function), offset_of(source.file), offset_of(module), offset,
                                        source.line, source.is_inlined ? 1 : 0});
    }
  }
  out << threads << frames << texts;
}

}  // namespace

void answer_thread_sample(int descriptor, Output& out) {
  const Sample sample(descriptor);
  trace::Images images(sample);
  std::optional<trace::StackSearch> search;
  std::vector<RawThread> threads;
  for (const format::SampledThread& thread : sample.threads()) {
    RawThread& raw =
        threads.emplace_back(RawThread{static_cast<int>(thread.id), std::string(text_in(thread.name)), {}});
    if (thread.registers.known == 0) continue;
    if (thread.registers.has(kProgramCounter)) {
      raw.stack = trace::unwind_blocked(sample, images, thread.registers, sample.header().depth);
    } else {
      if (!search) search.emplace(sample, images);
      raw.stack = search->find(thread.registers.values[kStackPointer], sample.header().depth);
    }
  }
  write_answer(name_frames(sample.live_thread(), threads, {.by_line = sample.header().by_line != 0}), out);
}

}  // namespace heapmon

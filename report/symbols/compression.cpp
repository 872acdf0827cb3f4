#include "report/symbols/compression.h"

#include <lzma.h>
#include <zstd.h>

#include <algorithm>
#include <memory>

namespace heapmon::symbols {

std::vector<uint8_t> unpack_zstd(std::span<const uint8_t> packed, uint64_t size) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  std::vector<uint8_t> bytes;
  ZSTD_inBuffer input{packed.data(), packed.size(), 0};
  ZSTD_outBuffer output{};
  // A linker that packs on several threads writes several frames.
  while (context && output.pos < size) {
    if (output.pos == bytes.size()) bytes.resize(std::min<uint64_t>(size, 8 * (bytes.size() + packed.size())));
    output = {bytes.data(), bytes.size(), output.pos};
    const size_t before = input.pos + output.pos;
    if (ZSTD_isError(ZSTD_decompressStream(context.get(), &output, &input)) != 0 || input.pos + output.pos == before)
      return {};
  }
  return bytes;
}

std::vector<uint8_t> unpack_xz(std::span<const uint8_t> packed) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 30;
  lzma_stream stream{};
  lzma_ret result = lzma_stream_decoder(&stream, kMostBytes, 0);
  stream.next_in = packed.data();
  stream.avail_in = packed.size();
  std::vector<uint8_t> bytes;
  while (result == LZMA_OK && bytes.size() < kMostBytes) {
    if (stream.avail_out == 0) bytes.resize(2 * bytes.size() + 4 * packed.size());
    stream.next_out = bytes.data() + stream.total_out;
    stream.avail_out = bytes.size() - stream.total_out;
    result = lzma_code(&stream, LZMA_FINISH);
  }
  bytes.resize(result == LZMA_STREAM_END ? stream.total_out : 0);
  lzma_end(&stream);
  return bytes;
}

}  // namespace heapmon::symbols

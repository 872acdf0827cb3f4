#include "report/render/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <new>

namespace heapmon {

GzipWriter::GzipWriter(Output& out) : out_(out), stream_(std::make_unique<z_stream>()) {
  constexpr int kGzipWindow = MAX_WBITS + 16;
  constexpr int kMemoryLevel = 8;
  if (deflateInit2(stream_.get(), Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, kMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
}

GzipWriter::~GzipWriter() { deflateEnd(stream_.get()); }

void GzipWriter::write(std::string_view bytes) { compress(bytes, Z_NO_FLUSH); }

void GzipWriter::finish() { compress({}, Z_FINISH); }

void GzipWriter::compress(std::string_view bytes, int flush) {
  std::array<char, 16384> chunk{};
  stream_->next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream_->avail_in = bytes.size();
  do {
    stream_->next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream_->avail_out = chunk.size();
    deflate(stream_.get(), flush);  // It fails only on a stream that was never set up.
    out_ << std::string_view(chunk.data(), chunk.size() - stream_->avail_out);
  } while (stream_->avail_out == 0);
}

}  // namespace heapmon

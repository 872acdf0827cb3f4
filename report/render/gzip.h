// Compresses into an Output as the bytes come, so that a large result is never held whole.
#pragma once

#include <memory>
#include <string_view>

#include "report/support/output.h"

struct z_stream_s;

namespace heapmon {

class GzipWriter {
 public:
  explicit GzipWriter(Output& out);
  ~GzipWriter();
  GzipWriter(const GzipWriter&) = delete;
  GzipWriter& operator=(const GzipWriter&) = delete;

  void write(std::string_view bytes);
  void finish();

 private:
  void compress(std::string_view bytes, int flush);

  Output& out_;
  std::unique_ptr<z_stream_s> stream_;
};

}  // namespace heapmon

#include "report/render/formats.h"

#include <vector>

namespace heapmon {

std::span<const OutputFormat> output_formats() {
  static const std::vector<OutputFormat> formats{
      // One line a format.
  };
  return formats;
}

}  // namespace heapmon

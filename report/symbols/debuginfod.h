// Fetches files from the servers in DEBUGINFOD_URLS, through elfutils' client.
//
// The client is loaded on first use: it brings curl and a TLS library, whose start-up every report would pay for.
#pragma once

#include <cstdint>
#include <string>

namespace heapmon::symbols {

enum class Download : uint8_t { binary, debug_file };

// The file's path in the client's cache; empty if it could not be had.
std::string ask_debuginfod(Download what, const std::string& build_id);

}  // namespace heapmon::symbols

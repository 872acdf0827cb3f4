#include <exception>
#include <new>

#include "report/cli/command_line.h"
#include "report/support/log.h"

int main(int argc, char** argv) {
  try {
    return heapmon::cli::run_command_line(argc, argv);
  } catch (const std::bad_alloc&) {
    heapmon::log::error("out of memory");
  } catch (const std::exception& error) {
    heapmon::log::error(error.what());
  }
  return 2;
}

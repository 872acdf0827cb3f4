// A plugin that binds to libc's malloc directly.
#include "tests/program.h"

SITE(site_plugin)

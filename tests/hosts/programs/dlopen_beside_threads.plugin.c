// A plugin that comes and goes.
#include "tests/program.h"

SITE(site_plugin)

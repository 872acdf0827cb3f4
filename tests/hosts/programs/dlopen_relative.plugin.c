// A plugin that the loader knows only by a relative name.
#include "tests/program.h"

SITE(site_plugin)

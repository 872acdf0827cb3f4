// A plugin that allocates while the loader's lock is held.
#include "tests/program.h"

SITE(site_plugin)
SITE(site_constructor)

__attribute__((constructor)) static void load(void) { site_constructor(50); }

// A plugin about as small as a character-set module.
#include "tests/program.h"

SITE(site_plugin)

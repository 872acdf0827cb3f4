// flags: -shared -fPIC
#include "tests/program.h"

SITE(in_plugin)

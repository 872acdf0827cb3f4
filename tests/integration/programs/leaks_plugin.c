// Too much thread-local storage for the loader's reserve, so each thread's copy is a block.
// flags: -shared -fPIC
static __thread void* volatile slots[1024];

void keep_in_plugin(void* block) { slots[1000] = block; }

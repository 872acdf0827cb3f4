// Built against the installed header.
#include <heapmon.h>
#include <stdio.h>

int main(void) {
  printf("%d\n", heapmon_is_loaded());
  return 0;
}

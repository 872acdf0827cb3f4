// One thread tries execs that fail while another allocates, then replaces the process under both.
// expect: site_worker allocations=200000 bytes=6400000 live_allocations=200 live_bytes=6400
// expect: site_second_image allocations=10 bytes=1000 live_allocations=1 live_bytes=100
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "tests/program.h"

SITE(site_worker)
SITE(site_second_image)
SITE(churn)

static sem_t counted;

static void* launcher(void* self) {
  for (int i = 0; i < 3; i++) CHECK(execl("/dev/null", "null", NULL) == -1 && errno == EACCES);
  while (sem_wait(&counted)) continue;
  execl(self, self, "ok", NULL);
  _exit(1);
}

int main(int argc, char** argv) {
  if (argc > 1) {
    keep_one_of(10, site_second_image, 100);
    puts(argv[1]);
    return 0;
  }
  char self[PATH_MAX];
  pthread_t thread;
  sem_init(&counted, 0, 0);
  CHECK(!pthread_create(&thread, NULL, launcher, own_path(self, "")));
  for (int i = 0; i < 200; i++) {
    keep_one_of(1000, site_worker, 32);
    usleep(200);
  }
  sem_post(&counted);
  for (;; usleep(20)) free(churn(48));
}

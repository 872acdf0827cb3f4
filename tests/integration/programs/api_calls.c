// Checks the C API from inside. usage: api_calls CASE
#include <dirent.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "heapmon.h"
#include "tests/program.h"

SITE(site_first)
SITE(site_second)

static struct heapmon_summary summary(void) {
  struct heapmon_summary taken;
  CHECK(heapmon_take_summary(&taken) == 0);
  return taken;
}

static int figures_are(uint64_t allocations, uint64_t bytes, uint64_t live_allocations, uint64_t live_bytes) {
  const struct heapmon_summary now = summary();
  return now.allocations == allocations && now.total_bytes == bytes && now.live_allocations == live_allocations &&
         now.live_bytes == live_bytes;
}

static void without_library(void) {
  struct heapmon_summary taken;
  errno = EDOM;
  heapmon_scope_begin("parse");
  heapmon_scope_end();
  heapmon_pool_allocated(&taken, 1);
  heapmon_pool_freed(&taken);
  CHECK(!heapmon_is_loaded() && !heapmon_is_collecting() && !heapmon_has_data());
  CHECK(heapmon_take_summary(&taken) == -ENOSYS && heapmon_set_collecting(1) == -ENOSYS);
  CHECK(heapmon_clear() == -ENOSYS && heapmon_close() == -ENOSYS && heapmon_report_now() == -ENOSYS);
  CHECK(errno == EDOM && dlerror() == NULL);
}

// Small and large blocks are kept in different tables.
static void pauses_with(size_t size) {
  CHECK(heapmon_set_collecting(0) == 0 && heapmon_clear() == 0);
  CHECK(!heapmon_is_collecting() && !heapmon_has_data());
  void* older = site_first(size);
  CHECK(heapmon_set_collecting(1) == 0 && heapmon_is_collecting() && !heapmon_has_data());
  void* tracked = site_first(size);
  void* cleared = site_first(size);
  free(older);
  CHECK(heapmon_has_data() && figures_are(2, 2 * size, 2, 2 * size));

  CHECK(heapmon_set_collecting(0) == 0);
  free(tracked);
  void* unseen = site_first(size);
  CHECK(figures_are(2, 2 * size, 1, size));
  CHECK(heapmon_set_collecting(1) == 0);
  free(unseen);
  free(site_second(7));
  CHECK(figures_are(3, 2 * size + 7, 1, size) && summary().peak_bytes == 2 * size);

  CHECK(heapmon_clear() == 0 && heapmon_is_collecting() && !heapmon_has_data());
  void* kept = site_second(7);
  free(cleared);
  CHECK(figures_are(1, 7, 1, 7) && summary().peak_bytes == 7);
  free(kept);
}

static void pauses(void) {
  CHECK(heapmon_is_loaded() && heapmon_take_summary(NULL) == -EINVAL);
  pauses_with(100);
  pauses_with(100000);
}

static sem_t is_done, may_end;

static void* allocate_and_wait(void* unused) {
  pthread_setname_np(pthread_self(), "waiter");
  keep_one_of(3, site_second, 1000);
  sem_post(&is_done);
  sem_wait(&may_end);
  return unused;
}

static pthread_t start_waiter(void) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, allocate_and_wait, NULL) == 0 && sem_wait(&is_done) == 0);
  return thread;
}

static void end_waiter(pthread_t thread) { CHECK(sem_post(&may_end) == 0 && pthread_join(thread, NULL) == 0); }

static struct heapmon_summary group(enum heapmon_grouping by, const char* start_of_name) {
  static struct heapmon_group groups[16];
  const int count = heapmon_take_groups(by, groups, 16);
  CHECK(count > 0 && count <= 16 && heapmon_take_groups(by, NULL, 0) == count);
  for (int i = 1; i < count; i++) CHECK(groups[i - 1].summary.total_bytes >= groups[i].summary.total_bytes);
  for (int i = 0; i < count; i++) {
    if (strncmp(groups[i].name, start_of_name, strlen(start_of_name)) == 0) return groups[i].summary;
  }
  return (struct heapmon_summary){0};
}

static void groups(void) {
  const pthread_t waiter = start_waiter();
  heapmon_scope_begin("load");
  keep_one_of(5, site_first, 40);
  heapmon_scope_end();
  const struct heapmon_summary before = summary();
  const struct heapmon_summary first = group(HEAPMON_BY_SITE, "site_first (");
  CHECK(first.allocations == 5 && first.total_bytes == 200 && first.live_allocations == 1 && first.live_bytes == 40);
  CHECK(group(HEAPMON_BY_THREAD, "waiter").total_bytes == 3000);
  CHECK(group(HEAPMON_BY_SCOPE, "load").total_bytes == 200);
  CHECK(group(HEAPMON_BY_MODULE, "api_calls").total_bytes >= 3200);
  CHECK(heapmon_take_groups((enum heapmon_grouping)9, NULL, 0) == -EINVAL);
  CHECK(summary().allocations == before.allocations);
  end_waiter(waiter);
}

static int thread_count(void) {
  int count = -2;
  DIR* tasks = opendir("/proc/self/task");
  while (readdir(tasks) != NULL) count++;
  closedir(tasks);
  return count;
}

static int maps_a_profile(void) {
  static char line[PATH_MAX + 100];
  int is_found = 0;
  FILE* maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps) != NULL) is_found |= strstr(line, ".heapmon") != NULL;
  fclose(maps);
  return is_found;
}

static void closing(void) {
  const pthread_t waiter = start_waiter();
  void* block = site_first(64);
  CHECK(thread_count() == 3 && maps_a_profile());
  CHECK(heapmon_close() == 0);
  CHECK(thread_count() == 2 && !maps_a_profile());
  struct heapmon_summary taken;
  CHECK(heapmon_take_summary(&taken) == -ESHUTDOWN && heapmon_set_collecting(1) == -ESHUTDOWN);
  CHECK(heapmon_clear() == -ESHUTDOWN && heapmon_close() == -ESHUTDOWN && heapmon_report_now() == -ESHUTDOWN);
  CHECK(heapmon_is_loaded() && !heapmon_is_collecting() && !heapmon_has_data());
  heapmon_scope_begin("late");
  free(block);
  free(site_first(64));
  heapmon_scope_end();
  end_waiter(waiter);
  const pthread_t later = start_waiter();
  CHECK(thread_count() == 2);
  end_waiter(later);
}

static void report_now(void) {
  keep_one_of(4, site_first, 10);
  CHECK(heapmon_report_now() == 0);
  keep_one_of(4, site_first, 10);
  abort();
}

MARKER void site_pool(char* block, size_t size) { heapmon_pool_allocated(block, size); }

static void pool(void) {
  CHECK(heapmon_clear() == 0);
  char* arena = site_first(4096);
  for (int i = 0; i < 10; i++) site_pool(arena + 100 * i, 100);
  for (int i = 0; i < 4; i++) heapmon_pool_freed(arena + 100 * i);
  heapmon_pool_freed(arena + 1);
  CHECK(figures_are(1, 4096, 1, 4096));
}

static void scopes(void) {
  struct heapmon_scope_counters counters;
  heapmon_scope_end();
  for (int i = 0; i < 10; i++) {
    char name[] = "outer";
    heapmon_scope_begin(name);
    name[0] = 'x';
    void* block = site_first(30);
    heapmon_scope_begin("inner");
    block = realloc(block, 50);
    KEEP(block);
    heapmon_scope_end();
    usleep(1000);
    free(block);
    heapmon_scope_end();
    free(site_second(30));
  }
  CHECK(heapmon_take_scope("inner", &counters) == -ENOENT && heapmon_take_scope("outer", &counters) == 0);
  CHECK(counters.calls == 10 && counters.nanoseconds >= 10000000);
  const struct heapmon_call_counters* calls = counters.by_call;
  CHECK(calls[HEAPMON_CALL_MALLOC].calls == 10 && calls[HEAPMON_CALL_MALLOC].bytes == 300);
  CHECK(calls[HEAPMON_CALL_REALLOC].calls == 10 && calls[HEAPMON_CALL_REALLOC].bytes == 500);
  CHECK(calls[HEAPMON_CALL_FREE].calls == 10 && calls[HEAPMON_CALL_FREE].bytes == 500);
  CHECK(calls[HEAPMON_CALL_CALLOC].calls == 0 && calls[HEAPMON_CALL_MALLOC].nanoseconds < counters.nanoseconds);
}

static void* end_inside_scope(void* unused) {
  heapmon_scope_begin("abandoned");
  return unused;
}

static uint64_t nanoseconds_in(const char* scope) {
  struct heapmon_scope_counters counters;
  CHECK(heapmon_take_scope(scope, &counters) == 0);
  return counters.nanoseconds;
}

static void scope_times(void) {
  heapmon_scope_begin("across");
  CHECK(heapmon_clear() == 0);
  usleep(20000);
  heapmon_scope_end();
  CHECK(nanoseconds_in("across") >= 20000000);

  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, end_inside_scope, NULL) && !pthread_join(thread, NULL));
  const uint64_t at_its_end = nanoseconds_in("abandoned");
  usleep(1000);
  CHECK(nanoseconds_in("abandoned") == at_its_end);
}

static uint64_t statistic(const char* name) {
  struct heapmon_statistic all[64];
  const int count = heapmon_take_statistics(all, 64);
  CHECK(count > 0 && count <= 64);
  int i = 0;
  while (strcmp(all[i].name, name) != 0) CHECK(++i < count);
  return all[i].value;
}

static void statistics(void) {
  CHECK(heapmon_set_collecting(0) == 0);
  void* older = site_first(10);
  CHECK(heapmon_set_collecting(1) == 0 && heapmon_reset_statistics() == 0);
  CHECK(statistic("stacks_taken") == 0 && statistic("flush_enqueues") == 0 && statistic("buffers_allocated") > 0);
  keep_one_of(1000, site_first, 10);
  free(older);
  CHECK(statistic("stacks_taken") == 1000 && statistic("stack_cache_lookups") == 1000);
  CHECK(statistic("stack_cache_misses") < 10 && statistic("frames_reused") > statistic("frames_taken") / 2);
  CHECK(statistic("flush_enqueues") > 0 && statistic("flush_dequeues") == statistic("flush_enqueues"));
  CHECK(statistic("bytes_reclaimed") > 0 && statistic("unknown_frees") == 1 && statistic("lost_events") == 0);
  CHECK(statistic("own_memory_bytes") > 0 && statistic("buffers_in_use") == 0);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } cases[] = {{"without_library", without_library}, {"pauses", pauses}, {"groups", groups}, {"closing", closing},
               {"report_now", report_now},           {"pool", pool},     {"scopes", scopes}, {"statistics", statistics},
               {"scope_times", scope_times}};
  CHECK(argc == 2 && sem_init(&is_done, 0, 0) == 0 && sem_init(&may_end, 0, 0) == 0);
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    if (strcmp(cases[i].name, argv[1]) == 0) return cases[i].run(), 0;
  }
  return 2;
}

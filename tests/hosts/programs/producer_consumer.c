// A pipeline allocates messages in one thread and frees them in another, so that
// the same few addresses pass back and forth between threads all the time.
// expect: site_request allocations=40000 bytes=1920000 live_allocations=40 live_bytes=1920
// expect: site_reply allocations=40000 bytes=1600000 live_allocations=40 live_bytes=1600
#include <pthread.h>
#include <semaphore.h>

#include "tests/program.h"

SITE(site_request)
SITE(site_reply)

enum { COUNT = 40000, SLOTS = 32 };
struct Queue {
  sem_t filled, space;
  long* slot[SLOTS];
};
static struct Queue requests, replies;

static void put(struct Queue* q, long i, long* message) {
  *message = i;
  while (sem_wait(&q->space)) {
  }
  q->slot[i % SLOTS] = message;
  sem_post(&q->filled);
}
static void take(struct Queue* q, long i) {
  while (sem_wait(&q->filled)) {
  }
  long* message = q->slot[i % SLOTS];
  sem_post(&q->space);
  CHECK(*message == i);
  if (i % 1000) free(message);
}
static void* server(void* arg) {
  for (long i = 0; i < COUNT; i++) {
    take(&requests, i);
    put(&replies, i, site_reply(40));
  }
  return arg;
}
static void* collector(void* arg) {
  for (long i = 0; i < COUNT; i++) take(&replies, i);
  return arg;
}

int main(void) {
  sem_init(&requests.filled, 0, 0);
  sem_init(&requests.space, 0, SLOTS);
  sem_init(&replies.filled, 0, 0);
  sem_init(&replies.space, 0, SLOTS);
  pthread_t a, b;
  CHECK(!pthread_create(&a, NULL, server, NULL) && !pthread_create(&b, NULL, collector, NULL));
  for (long i = 0; i < COUNT; i++) put(&requests, i, site_request(48));
  pthread_join(a, NULL);
  pthread_join(b, NULL);
  puts("ok");
}

// Allocations as C programs write them. `type:` gives the truth for a line; `untyped` marks one where any answer
// would be a guess. Each line allocates about the same number of bytes in all.
#include <stdint.h>
#include <string.h>

#include "tests/program.h"

enum { kBytes = 48000, kSlots = 2000 };
#define TIMES(size) for (size_t i = 0, count = opaque(kBytes / (size)); i < count; i++)

struct point {
  double x, y, z;
};
struct colour {
  double red, green, blue;
};
struct link {
  struct link *next, *previous;
};
struct task {
  struct link link;
  long id, priority;
};
struct message {
  size_t length;
  char text[];
};
struct header {
  size_t size;
  char* payload;
};
struct table {
  size_t count;
  struct point* points;
  struct colour* colours[kSlots];
  struct table* inner;
};
typedef struct {
  int id;
  char name[60];
} Account;
union number {
  long whole;
  double parts[4];
};
union either {
  struct point* point;
  struct colour* colour;
};

struct point* all_points[kSlots];
struct colour* last_colour;
struct link* queue;
union either either;
void* volatile sink;

OPAQUE size_t opaque(size_t value) {
  KEEP(value);
  return value;
}

OPAQUE void use(void* block) { sink = block; }

OPAQUE void* xmalloc(size_t size) {
  void* block = malloc(size);
  if (block == NULL) abort();
  return block;
}

OPAQUE void local_variables(void) {
  TIMES(sizeof(struct point)) {
    struct point* point = malloc(sizeof *point);  // type: struct point
    point->x = 1;
    use(point);
    struct colour* colour = calloc(1, sizeof *colour);  // type: struct colour
    CHECK(colour != NULL);
    use(colour);
  }
  TIMES(sizeof(Account)) {
    Account* account = malloc(sizeof(Account));  // type: Account
    memset(account, 1, opaque(sizeof *account));
    use(account);
  }
  TIMES(sizeof(union number)) {
    union number* number = malloc(sizeof *number);  // type: union number
    use(number);
    use(number);
  }
}

OPAQUE void arrays(void) {
  double* samples = malloc(opaque(kBytes / sizeof(double)) * sizeof(double));  // type: double
  use(samples);
  uint32_t* codes = calloc(opaque(kBytes / 4), 4);  // type: uint32_t
  use(codes);
  struct point* points = malloc(opaque(kSlots) * sizeof *points);  // type: struct point
  use(points);
  char** words = malloc(kBytes);  // type: char*
  use(words);
  char* text = malloc(opaque(kBytes + 1));  // type: char
  text[0] = 0;
  use(text);
  struct colour* aligned = aligned_alloc(64, kBytes);  // type: struct colour
  use(aligned);
  float* lanes = NULL;
  CHECK(posix_memalign((void**)&lanes, 64, kBytes) == 0);  // type: float
  use(lanes);
}

OPAQUE void members(struct table* table) {
  table->points = malloc(kSlots * sizeof(struct point));                           // type: struct point
  table->inner = malloc(sizeof(struct table));                                     // type: struct table
  table->inner->points = calloc(kSlots, sizeof(struct point));                     // type: struct point
  TIMES(sizeof(struct colour)) table->colours[i] = malloc(sizeof(struct colour));  // type: struct colour
}

OPAQUE void globals(void) {
  TIMES(sizeof(struct point)) all_points[i] = malloc(sizeof(struct point));  // type: struct point
  last_colour = malloc(kBytes);                                              // type: struct colour
}

OPAQUE void elements(struct point** list) {
  TIMES(sizeof(struct point)) list[i] = malloc(sizeof(struct point));  // type: struct point
}

OPAQUE void growing(void) {
  struct point* points = NULL;
  for (size_t count = 1; count <= 1024; count *= 2) {
    struct point* larger = realloc(points, count * sizeof *points);  // type: struct point
    CHECK(larger != NULL);
    points = larger;
    use(points);
  }
}

OPAQUE void through_a_wrapper(void) {
  TIMES(sizeof(struct point)) {
    struct point* point = xmalloc(sizeof *point);  // type: struct point
    use(point);
    struct colour* colour = xmalloc(sizeof *colour);  // type: struct colour
    use(colour);
  }
}

OPAQUE struct message* new_message(size_t length) {
  struct message* message = malloc(sizeof *message + length);  // type: struct message
  message->length = length;
  return message;
}

static inline void enqueue(struct link* link) {
  link->next = queue;
  queue = link;
}

OPAQUE void with_a_first_member(void) {
  TIMES(sizeof(struct task)) {
    struct task* task = malloc(sizeof *task);  // type: struct task
    task->id = (long)i;
    enqueue(&task->link);
  }
}

OPAQUE void copies(const char* text) {
  TIMES(strlen(text) + 1) use(strdup(text));  // type: char
}

OPAQUE void* from_arena(size_t size) {
  static char *next, *end;
  if (next + size > end) {
    next = malloc(kBytes);  // type: char
    end = next + kBytes;
  }
  next += size;
  return next - size;
}

OPAQUE struct point* after_a_prefix(size_t prefix) {
  char* bytes = malloc(prefix + sizeof(struct point));  // untyped
  bytes[0] = 1;
  return (struct point*)(bytes + prefix);
}

OPAQUE void* after_its_size(size_t size) {
  size_t* words = malloc(sizeof *words + size);  // untyped
  words[0] = size;
  return words + 1;
}

OPAQUE void without_an_answer(void) {
  TIMES(100) use(after_its_size(sizeof(struct point)));
  TIMES(100) use(after_a_prefix(opaque(16)));
  TIMES(100) {
    struct point* base = malloc(sizeof(struct { struct point base, more; }));  // untyped
    use(base);
  }
  void* raw = malloc(kBytes);  // untyped
  use(raw);
  struct point* misfit = malloc(opaque(kBytes + 1));  // untyped
  use(misfit);
  struct header* header = malloc(sizeof *header + kBytes);  // untyped
  header->payload = (char*)(header + 1);
  use(header);
  struct colour* first = from_arena(sizeof *first);
  use(first);
  void* linked = malloc(kBytes);  // untyped
  enqueue(linked);
}

OPAQUE void into_a_union(void) {
  either.colour = malloc(sizeof(struct colour));  // type: struct colour
}

int main(void) {
  static struct table table;
  static struct point* list[kSlots];
  local_variables();
  arrays();
  members(&table);
  globals();
  elements(list);
  growing();
  through_a_wrapper();
  TIMES(100) use(new_message(85 + i % 14));
  with_a_first_member();
  copies("a text of some length that is copied again and again");
  without_an_answer();
  into_a_union();
  use(all_points);
  use(&last_colour);
  use(&either);
  return 0;
}

// A two-level logic minimiser: a tiny heap, and very many call stacks, since it recurses on both halves of each split.
// Each function is one output of a random circuit, as a list of cubes. It is shrunk by reducing, expanding and dropping
// cubes for as long as that helps. usage: minimiser FUNCTIONS
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// The circuit has so many inputs, and one function depends on so many of them.
enum { INPUTS = 128, SUPPORT = 16, FIRST_CUBES = 80, WORDS = INPUTS / 32 };

// Two bits for each input: the low one if it may be false, the high one if it may be true.
enum { ONLY_FALSE = 1, ONLY_TRUE = 2, EITHER = 3 };
typedef struct {
  uint64_t words[WORDS];
} Cube;

typedef struct {
  Cube** cubes;
  int count, room;
} Cover;

static int part_of(const Cube* cube, int input) { return (int)(cube->words[input / 32] >> input % 32 * 2 & EITHER); }

static Cube with_part(Cube cube, int input, int part) {
  cube.words[input / 32] ^= (uint64_t)(part_of(&cube, input) ^ part) << input % 32 * 2;
  return cube;
}

static Cube everything(void) {
  Cube cube;
  for (int i = 0; i < WORDS; i++) cube.words[i] = UINT64_MAX;
  return cube;
}

static bool meet(const Cube* a, const Cube* b) {
  for (int i = 0; i < WORDS; i++) {
    const uint64_t both = a->words[i] & b->words[i];
    if ((~(both | both >> 1) & 0x5555555555555555) != 0) return false;
  }
  return true;
}

static bool contains(const Cube* outer, const Cube* inner) {
  for (int i = 0; i < WORDS; i++) {
    if ((inner->words[i] & ~outer->words[i]) != 0) return false;
  }
  return true;
}

static bool has_cube_around(const Cover* cover, Cube inner) {
  for (int i = 0; i < cover->count; i++) {
    if (contains(cover->cubes[i], &inner)) return true;
  }
  return false;
}

static Cover new_cover(int room) { return (Cover){calloc(room + 1, sizeof(Cube*)), 0, room + 1}; }

static void delete_cover(Cover cover) {
  for (int i = 0; i < cover.count; i++) free(cover.cubes[i]);
  free(cover.cubes);
}

static void append(Cover* cover, Cube cube) {
  if (cover->count == cover->room) {
    Cube** larger = realloc(cover->cubes, (cover->room *= 2) * sizeof(Cube*));
    if (larger == NULL) abort();
    cover->cubes = larger;
  }
  *(cover->cubes[cover->count++] = malloc(sizeof cube)) = cube;
}

static void drop(Cover* cover, int index) {
  free(cover->cubes[index]);
  cover->cubes[index] = cover->cubes[--cover->count];
}

// What the cover, less the cube at `except`, is within `space`.
static Cover cofactor(const Cover* cover, Cube space, int except) {
  Cover result = new_cover(cover->count);
  for (int i = 0; i < cover->count; i++) {
    if (i == except || !meet(cover->cubes[i], &space)) continue;
    Cube cube = *cover->cubes[i];
    for (int word = 0; word < WORDS; word++) cube.words[word] |= ~space.words[word];
    append(&result, cube);
  }
  return result;
}

static Cover half(const Cover* cover, int input, int part) {
  return cofactor(cover, with_part(everything(), input, part), -1);
}

// The input that most cubes depend on, preferring one that appears in both senses.
static int best_split(const Cover* cover, bool* is_unate) {
  int(*uses)[EITHER + 1] = calloc(INPUTS, sizeof *uses);
  for (int i = 0; i < cover->count; i++) {
    for (int input = 0; input < INPUTS; input++) uses[input][part_of(cover->cubes[i], input)]++;
  }
  int best = 0;
  int best_score = 0;
  for (int input = 0; input < INPUTS; input++) {
    const int* use = uses[input];
    const int score = use[ONLY_FALSE] + use[ONLY_TRUE] + (use[ONLY_FALSE] * use[ONLY_TRUE] != 0 ? cover->count : 0);
    if (score > best_score) best = input, best_score = score;
  }
  *is_unate = best_score <= cover->count;
  free(uses);
  return best;
}

// The recursive functions take over the cover that they are given.
static bool is_tautology(Cover cover) {  // NOLINT(misc-no-recursion)
  bool result = has_cube_around(&cover, everything());
  if (!result && cover.count != 0) {
    bool is_unate = false;
    const int input = best_split(&cover, &is_unate);
    result = !is_unate && is_tautology(half(&cover, input, ONLY_FALSE)) && is_tautology(half(&cover, input, ONLY_TRUE));
  }
  delete_cover(cover);
  return result;
}

// A cube that the other half covers too need not depend on the input.
static void lift(Cover* result, const Cover* own, const Cover* other, int input, int part) {
  for (int i = 0; i < own->count; i++) {
    const Cube cube = with_part(*own->cubes[i], input, has_cube_around(other, *own->cubes[i]) ? EITHER : part);
    if (!has_cube_around(result, cube)) append(result, cube);
  }
}

static Cover complement(Cover cover) {  // NOLINT(misc-no-recursion)
  Cover result = new_cover(cover.count);
  if (cover.count == 0) {
    append(&result, everything());
  } else if (cover.count == 1) {
    for (int input = 0; input < INPUTS; input++) {
      const int part = part_of(cover.cubes[0], input);
      if (part != EITHER) append(&result, with_part(everything(), input, EITHER ^ part));
    }
  } else if (!has_cube_around(&cover, everything())) {
    bool is_unate = false;
    const int input = best_split(&cover, &is_unate);
    const Cover low = complement(half(&cover, input, ONLY_FALSE));
    const Cover high = complement(half(&cover, input, ONLY_TRUE));
    lift(&result, &low, &high, input, ONLY_FALSE);
    lift(&result, &high, &low, input, ONLY_TRUE);
    delete_cover(low);
    delete_cover(high);
  }
  delete_cover(cover);
  return result;
}

// Shrinks each cube to what the others leave uncovered, so that the next expansion can go another way.
static void reduce(Cover* cover) {
  for (int i = cover->count - 1; i >= 0; i--) {
    const Cover uncovered = complement(cofactor(cover, *cover->cubes[i], i));
    for (int word = 0; word < WORDS; word++) {
      uint64_t needed = 0;
      for (int j = 0; j < uncovered.count; j++) needed |= uncovered.cubes[j]->words[word];
      cover->cubes[i]->words[word] &= needed;
    }
    if (uncovered.count == 0) drop(cover, i);
    delete_cover(uncovered);
  }
}

// Frees each cube of as many inputs as it can without meeting the function's complement.
static void expand(Cover* cover, const Cover* off) {
  for (int i = 0; i < cover->count; i++) {
    for (int input = 0; input < INPUTS; input++) {
      const Cube larger = with_part(*cover->cubes[i], input, EITHER);
      bool is_blocked = part_of(cover->cubes[i], input) == EITHER;
      for (int j = 0; j < off->count && !is_blocked; j++) is_blocked = meet(&larger, off->cubes[j]);
      if (!is_blocked) *cover->cubes[i] = larger;
    }
  }
}

static void drop_redundant(Cover* cover) {
  for (int i = cover->count - 1; i >= 0; i--) {
    if (is_tautology(cofactor(cover, *cover->cubes[i], i))) drop(cover, i);
  }
}

static uint64_t next_random(uint64_t* state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return *state >> 32;
}

static Cover random_function(uint64_t* state) {
  const int first = (int)(next_random(state) % (INPUTS / SUPPORT));
  Cover cover = new_cover(0);
  for (int i = 0; i < FIRST_CUBES; i++) {
    Cube cube = everything();
    for (int input = first; input < INPUTS; input += INPUTS / SUPPORT) {
      if (next_random(state) % 8 < 3) cube = with_part(cube, input, next_random(state) % 2 ? ONLY_TRUE : ONLY_FALSE);
    }
    append(&cover, cube);
  }
  return cover;
}

int main(int argc, char** argv) {
  if (argc != 2) return fputs("usage: minimiser FUNCTIONS\n", stderr), 2;
  uint64_t state = 1;
  long cubes = 0;
  for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
    Cover cover = random_function(&state);
    const Cover off = complement(cofactor(&cover, everything(), -1));
    for (int before = cover.count + 1; cover.count < before;) {
      before = cover.count;
      reduce(&cover);
      expand(&cover, &off);
      drop_redundant(&cover);
    }
    cubes += cover.count;
    delete_cover(off);
    delete_cover(cover);
  }
  printf("%ld cubes\n", cubes);
}

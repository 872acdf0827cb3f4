// A two-level logic minimiser: a tiny heap, and very many call stacks, since it recurses on both halves of each split.
// It makes random Boolean functions as lists of cubes, and shrinks each by expanding, dropping and reducing its cubes.
// usage: minimiser FUNCTIONS
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VARIABLES = 18, FIRST_CUBES = 110 };

// Two bits for each variable: the low one if it may be false, the high one if it may be true.
typedef uint64_t Cube;
static const Cube kEverything = (UINT64_C(1) << 2 * VARIABLES) - 1;
static const Cube kLowBits = UINT64_C(0x5555555555555555) & ((UINT64_C(1) << 2 * VARIABLES) - 1);

typedef struct {
  Cube *cubes;
  int count, room;
} Cover;

static Cube literal(int variable, bool value) { return kEverything ^ (Cube)(value ? 1 : 2) << 2 * variable; }
static bool meet(Cube a, Cube b) { return (((a & b) | (a & b) >> 1) & kLowBits) == kLowBits; }
static bool contains(Cube outer, Cube inner) { return (inner & ~outer) == 0; }

static Cover *new_cover(int room) {
  Cover *cover = malloc(sizeof *cover);
  *cover = (Cover){malloc((room + 1) * sizeof(Cube)), 0, room + 1};
  return cover;
}

static void delete_cover(Cover *cover) {
  free(cover->cubes);
  free(cover);
}

static void append(Cover *cover, Cube cube) {
  if (cover->count == cover->room) {
    cover->room *= 2;
    Cube *larger = realloc(cover->cubes, cover->room * sizeof(Cube));
    if (larger == NULL) abort();
    cover->cubes = larger;
  }
  cover->cubes[cover->count++] = cube;
}

// What the cover, less the cube at `except`, is within `part`.
static Cover *cofactor(const Cover *cover, Cube part, int except) {
  Cover *result = new_cover(cover->count);
  for (int i = 0; i < cover->count; i++) {
    if (i != except && meet(cover->cubes[i], part)) append(result, cover->cubes[i] | (kEverything & ~part));
  }
  return result;
}

static bool has_everything(const Cover *cover) {
  for (int i = 0; i < cover->count; i++) {
    if (cover->cubes[i] == kEverything) return true;
  }
  return false;
}

// The variable that most cubes depend on, preferring one that appears in both senses.
static int best_split(const Cover *cover, bool *is_unate) {
  int(*uses)[4] = calloc(VARIABLES, sizeof *uses);
  for (int i = 0; i < cover->count; i++) {
    for (int variable = 0; variable < VARIABLES; variable++) uses[variable][cover->cubes[i] >> 2 * variable & 3]++;
  }
  int best = 0;
  int best_score = 0;
  for (int variable = 0; variable < VARIABLES; variable++) {
    const int *use = uses[variable];
    const int score = use[1] + use[2] + (use[1] != 0 && use[2] != 0 ? cover->count : 0);
    if (score > best_score) best = variable, best_score = score;
  }
  *is_unate = best_score <= cover->count;
  free(uses);
  return best;
}

// The recursive functions take over the cover that they are given.
static bool is_tautology(Cover *cover) {
  bool result = has_everything(cover);
  if (!result && cover->count != 0) {
    bool is_unate = false;
    const int variable = best_split(cover, &is_unate);
    result = !is_unate && is_tautology(cofactor(cover, literal(variable, false), -1)) &&
             is_tautology(cofactor(cover, literal(variable, true), -1));
  }
  delete_cover(cover);
  return result;
}

static int by_value(const void *a, const void *b) {
  return (*(const Cube *)a > *(const Cube *)b) - (*(const Cube *)a < *(const Cube *)b);
}

static Cover *join_halves(Cover *low, Cover *high, int variable) {
  qsort(low->cubes, low->count, sizeof(Cube), by_value);
  qsort(high->cubes, high->count, sizeof(Cube), by_value);
  Cover *result = new_cover(low->count);
  for (int i = 0, j = 0; i < low->count || j < high->count;) {
    const int order = i == low->count ? 1 : j == high->count ? -1 : by_value(&low->cubes[i], &high->cubes[j]);
    if (order == 0) append(result, low->cubes[i]);
    if (order < 0) append(result, low->cubes[i] & literal(variable, false));
    if (order > 0) append(result, high->cubes[j] & literal(variable, true));
    i += order <= 0;
    j += order >= 0;
  }
  delete_cover(low);
  delete_cover(high);
  return result;
}

static Cover *complement(Cover *cover) {
  Cover *result = NULL;
  if (cover->count == 0 || has_everything(cover)) {
    result = new_cover(0);
    if (cover->count == 0) append(result, kEverything);
  } else if (cover->count == 1) {
    result = new_cover(VARIABLES);
    for (int variable = 0; variable < VARIABLES; variable++) {
      const Cube bits = cover->cubes[0] >> 2 * variable & 3;
      if (bits != 3) append(result, literal(variable, bits == 1));
    }
  } else {
    bool is_unate = false;
    const int variable = best_split(cover, &is_unate);
    Cover *low = complement(cofactor(cover, literal(variable, false), -1));
    result = join_halves(low, complement(cofactor(cover, literal(variable, true), -1)), variable);
  }
  delete_cover(cover);
  return result;
}

static void drop(Cover *cover, int index) { cover->cubes[index] = cover->cubes[--cover->count]; }

// Frees each cube of as many variables as it can without meeting the function's complement.
static void expand(Cover *cover, const Cover *off) {
  for (int i = 0; i < cover->count; i++) {
    for (int variable = 0; variable < VARIABLES; variable++) {
      const Cube larger = cover->cubes[i] | (Cube)3 << 2 * variable;
      bool is_blocked = larger == cover->cubes[i];
      for (int j = 0; j < off->count && !is_blocked; j++) is_blocked = meet(larger, off->cubes[j]);
      if (!is_blocked) cover->cubes[i] = larger;
    }
    for (int j = cover->count - 1; j > i; j--) {
      if (contains(cover->cubes[i], cover->cubes[j])) drop(cover, j);
    }
  }
}

static void drop_redundant(Cover *cover) {
  for (int i = cover->count - 1; i >= 0; i--) {
    if (is_tautology(cofactor(cover, cover->cubes[i], i))) drop(cover, i);
  }
}

// Shrinks each cube to what the others leave uncovered, so that the next expansion can go another way.
static void reduce(Cover *cover) {
  for (int i = cover->count - 1; i >= 0; i--) {
    Cover *uncovered = complement(cofactor(cover, cover->cubes[i], i));
    Cube needed = 0;
    for (int j = 0; j < uncovered->count; j++) needed |= uncovered->cubes[j];
    cover->cubes[i] &= needed;
    if (needed == 0) drop(cover, i);
    delete_cover(uncovered);
  }
}

static Cover *random_function(uint64_t *state) {
  Cover *cover = new_cover(0);
  for (int i = 0; i < FIRST_CUBES; i++) {
    Cube cube = kEverything;
    for (int variable = 0; variable < VARIABLES; variable++) {
      *state = *state * 6364136223846793005U + 1442695040888963407U;
      if (*state >> 61 < 3) cube &= literal(variable, (*state >> 40 & 1) != 0);
    }
    append(cover, cube);
  }
  return cover;
}

int main(int argc, char **argv) {
  if (argc != 2) return fputs("usage: minimiser FUNCTIONS\n", stderr), 2;
  uint64_t state = 1;
  long cubes = 0;
  for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
    Cover *cover = random_function(&state);
    Cover *off = complement(cofactor(cover, kEverything, -1));
    for (int before = cover->count + 1; cover->count < before;) {
      before = cover->count;
      reduce(cover);
      expand(cover, off);
      drop_redundant(cover);
    }
    cubes += cover->count;
    delete_cover(off);
    delete_cover(cover);
  }
  printf("%ld cubes\n", cubes);
}

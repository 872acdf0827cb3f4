// A buffer's journal, as Aggregator::apply_rows() writes it and report/store/mapped_completion.cpp reads it from another
// process. Every record adds 1 to both words of one row.
//
// The writer's stores wait in store buffers, one for each word, and reach memory in any order that its fences allow.
// It may stop for any length of time, which covers a kill. The reader's words of one copy are read in either order.
//
// Each of RELEASE_ONLY, FENCE_AFTER_ONLY and ONE_READ takes away one ordering, and must break the assertion.

#define RECORDS 2

#define PROGRESS 0
#define ROW 1
#define COPY 3
#define WORDS 5

byte file[WORDS];
chan waiting[WORDS] = [2 * RECORDS] of {byte};

#define IS_EMPTY(word) (len(waiting[word]) == 0)
#define IS_DRAINED (IS_EMPTY(0) && IS_EMPTY(1) && IS_EMPTY(2) && IS_EMPTY(3) && IS_EMPTY(4))

active [WORDS] proctype memory() {
end:
  do
  :: waiting[_pid] ? file[_pid]
  od
}

inline store_in_order(value) {
#ifndef FENCE_AFTER_ONLY
  IS_DRAINED;
#endif
  waiting[PROGRESS] ! value;
#ifndef RELEASE_ONLY
  IS_DRAINED
#endif
}

active proctype writer() {
  byte done;
  for (done : 0 .. RECORDS - 1) {
    waiting[COPY] ! done;
    waiting[COPY + 1] ! done;
    store_in_order(2 * done + 1);
    waiting[ROW] ! done + 1;
    waiting[ROW + 1] ! done + 1;
    store_in_order(2 * done + 2)
  }
}

inline read_pair(first) {
  if
  :: seen[first] = file[first]; seen[first + 1] = file[first + 1]
  :: seen[first + 1] = file[first + 1]; seen[first] = file[first]
  fi
}

active proctype reader() {
  byte seen[WORDS], source;
#ifdef ONE_READ
  read_pair(COPY);
  seen[PROGRESS] = file[PROGRESS];
#else
  seen[PROGRESS] = file[PROGRESS];
  read_pair(COPY);
#endif
  read_pair(ROW);
  if
  :: file[PROGRESS] == seen[PROGRESS] ->
     source = (seen[PROGRESS] % 2 == 1 -> COPY : ROW);
     assert(seen[source] == seen[PROGRESS] / 2 && seen[source + 1] == seen[PROGRESS] / 2)
  :: else  // It tries again.
  fi
}

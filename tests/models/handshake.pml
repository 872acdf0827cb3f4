// The handshake of core/track/thread_handshake.h, with Recorder::refresh() and ThreadRegistry::reclaim().
//
// The owner's plain stores wait in store buffers, one for each word, and reach memory at any later time. So a store may
// be passed by a later load, as on x86-64, and by a later store, as on AArch64. A read-modify-write empties the buffers
// first. The other thread uses nothing weaker, and needs none.
//
// Each of NO_MEMBARRIER, RELAXED_MODE and LATE_TICK takes away one ordering, and must break an assertion.

#define EVENTS 3
#define COMMANDS 2

mtype = {resting, recording};
mtype mode = resting;
bool is_alerted = true, is_wanted, is_locked, is_held;
byte in_buffer;  // Events in the open trace buffer.

chan waiting_modes = [2 * EVENTS + 2] of {mtype};
bool is_event_waiting;
byte waiting_in_buffer;

// These are only for the assertions.
byte returned, submitted;
bool are_tables_changing;

#define IS_DRAINED (len(waiting_modes) == 0 && !is_event_waiting)

active proctype memory() {
end:
  do
  :: waiting_modes ? mode
  :: atomic { is_event_waiting -> in_buffer = waiting_in_buffer; is_event_waiting = false }
  od
}

inline set_mode(value) {
#ifndef RELAXED_MODE
  !is_event_waiting;
#endif
  waiting_modes ! value
}

inline submit() {
  submitted = submitted + in_buffer;
  in_buffer = 0
}

inline refresh() {
  do
  :: atomic { IS_DRAINED && !is_locked -> is_locked = true };
#ifndef LATE_TICK
     is_alerted = false;
#endif
     atomic { is_awaited = is_wanted; is_wanted = false };
     must_wait = is_held;
#ifdef LATE_TICK
     is_alerted = false;
#endif
     if
     :: !must_wait || is_awaited -> submit()
     :: else
     fi;
     if
     :: must_wait -> set_mode(resting)
     :: else
     fi;
     atomic { IS_DRAINED -> is_locked = false };
     if
     :: must_wait -> !is_held; set_mode(recording)
     :: else -> break
     fi
  od
}

active proctype owner() {
  bool is_awaited, must_wait;
  byte count;
  do
  :: returned < EVENTS ->
     set_mode(recording);
     if
     :: !is_alerted
     :: true -> refresh()  // The clock may tick at any time.
     fi;
     count = (is_event_waiting -> waiting_in_buffer : in_buffer);
     assert(!are_tables_changing);
     atomic { waiting_in_buffer = count + 1; is_event_waiting = true };
     set_mode(resting);
     returned++
  :: else -> break
  od;
  atomic { IS_DRAINED && !is_locked -> assert(submitted + in_buffer == EVENTS) }
}

inline reclaim() {
  is_wanted = true;
  is_alerted = true;
#ifndef NO_MEMBARRIER
  IS_DRAINED;
#endif
  do
  :: atomic { !is_locked -> is_locked = true };
     if
     :: is_wanted && mode == recording -> is_locked = false
     :: else -> break
     fi
  od;
  if
  :: is_wanted -> is_wanted = false; submit()
  :: else
  fi;
  is_locked = false
}

// Each command is a collection, or a hold as for a clear or a fold.
active proctype other() {
  byte command, before;
  for (command : 1 .. COMMANDS) {
    before = returned;
    if
    :: reclaim()
    :: is_held = true;
       is_alerted = true;
       reclaim();
       are_tables_changing = true;
       are_tables_changing = false;
       is_held = false;
       is_alerted = true
    fi;
    assert(submitted >= before)
  }
}

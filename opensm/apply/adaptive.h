/*
 * Finds out whether a switch routes adaptively, and turns that off: our own, or what another
 * manager has left on, whose tables lead over cables and to LIDs that may since have changed.
 *
 * Another manager's LFT may hold anything while the switch forwards by other tables. So that is
 * written whole, then the bits of ARInfo that read as on are cleared, and then both are read back.
 */
#pragma once

#include "core/pass.h"

/* After so many unanswered tries in a row, a switch is taken not to answer at all. */
enum { ADAPTIVE_SILENCES_MAX = 6 };

/* Takes in what a switch's ARInfo says; NULL if it has none. */
void adaptive_note(struct sm *sm, struct node *node, const uint8_t *ar_info);
/* Whether a switch that did not answer is worth asking again. */
bool adaptive_note_silence(struct sm *sm, struct node *node);

/* Whether some master has found it on at this switch, or set it up, and not seen it gone since. */
bool adaptive_is_recorded(const struct sm *sm, const struct node *node);
/* How many blocks of groups an ibsmd has written there; -1 if none has set the switch up. */
int adaptive_recorded_blocks(const struct sm *sm, const struct node *node);
void adaptive_record_blocks(struct sm *sm, const struct node *node, unsigned count);

/* Has a sweep turn it off, soon. */
void adaptive_request_stop(struct sm *sm, struct node *node);
/* Has the next sweep read the switch's LFT. */
void adaptive_doubt_lft(struct sm *sm, struct node *node);

/* Before tables are read: stops it where no traffic passes, or where that was requested. */
pass_visit_fn adaptive_stop_early;
/* Once routes are planned on the LFT. If that does not last, the pass is incomplete. */
pass_visit_fn adaptive_suspend;
/* For another manager's. Before PHASE_ROUTES, which then writes every block. */
pass_visit_fn adaptive_doubt_table;
/* Likewise, once the LFT and its top are written. */
pass_visit_fn adaptive_stop;

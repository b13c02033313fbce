/*
 * Ends the adaptive routing that another manager has left on. Its tables lead over cables and to
 * LIDs that may since have changed, and we keep only the LFT.
 *
 * A switch's LFT may hold anything while it forwards by other tables. So that is written whole,
 * then the bits of ARInfo that read as on are cleared, and then both are read back.
 */
#pragma once

#include "core/pass.h"

/* Takes in what a switch's ARInfo says; NULL if it has none. */
void adaptive_note(struct sm *sm, struct node *node, const uint8_t *ar_info);
/* Whether some master found it on at this switch, and has not seen it off since. */
bool adaptive_is_recorded(const struct sm *sm, const struct node *node);

/* Before tables are read: stops it where no traffic passes, or where it keeps us from the LFT. */
pass_visit_fn adaptive_stop_early;
/* Before PHASE_ROUTES, which then writes every block. */
pass_visit_fn adaptive_doubt_table;
/* Once the LFT and its top are written. */
pass_visit_fn adaptive_stop;

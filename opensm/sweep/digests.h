/*
 * Keeps a standby's model current without sending it the tables. The master records a digest of
 * each switch's cables and table; a standby reads again, from the fabric, what differs from it.
 */
#pragma once

#include "core/pass.h"

struct digests;
struct sweeper;

struct digests *digests_new(struct sweeper *sweeper);
void digests_free(struct digests *digests);
void digests_note_record(struct digests *digests, const struct ledger_record *record);

/* For the master, after a sweep that set up these nodes. */
void digests_record(struct digests *digests, const GPtrArray *nodes);
/*
 * For a new master: takes as current whatever in the model agrees with the last one's digests. With
 * `cables_are_old` the model is a standby's, so a switch whose cables differ is read again.
 */
void digests_vouch(struct digests *digests, bool cables_are_old);
/* Stops using the last master's digests, so unknown blocks are read in full. */
void digests_expire(struct digests *digests);
/*
 * For a standby's sweep or a new master's, before lft_read(). It reads each slice that differs one
 * block at a time until the digest agrees. A repair changes the same few blocks on most switches,
 * so the first switches show where to look on the rest. `pass->creator` is the sweeper.
 */
pass_visit_fn digests_read;

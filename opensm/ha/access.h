/*
 * Neither a start nor a takeover widens the access that was last in force, unless this manager's
 * files have changed since: they may predate an eviction by another master.
 */
#pragma once

#include "ha/internal.h"

/* Puts the stored policy in force if the files are outdated. */
void access_start(struct ha *ha);
/* Keeps the record of the files up to date. */
void access_record_files(struct ha *ha);
/* After a reload, or any other change of the policy. */
void access_note_config(struct ha *ha);
/* For a new master, before it records its policy. */
void access_take_over(struct ha *ha, bool complete);

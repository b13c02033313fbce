/*
 * A file with the switches' unicast tables and the ports' P_Keys, which saves a restart from
 * reading them first. It is only a guess: what the digests in the ledger do not vouch for is read
 * from the fabric. So it may be old, cut short or missing.
 */
#pragma once

#include "core/sm.h"

struct saved_tables;

struct saved_tables *saved_tables_new(struct sm *sm);
/* After loop_drain(). */
void saved_tables_free(struct saved_tables *saved);
/* The model has changed. The first save follows soon, and later ones minutes apart. */
void saved_tables_note_change(struct saved_tables *saved);
/* Puts the file's tables into the model, as not known to be current. */
void saved_tables_load(struct sm *sm);

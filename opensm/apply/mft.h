/* Keeps the switches' multicast tables in line with the groups and the published routes. */
#pragma once

#include "core/sm.h"

struct groups;
struct mft;

/* It also owns MulticastFDBTop. */
struct mft *mft_new(struct sm *sm, struct groups *groups);
void mft_free(struct mft *mft);

/* Called by manager/order.c; core/sm.h says when. */
void mft_on_discovered(struct mft *mft);
void mft_on_serving_changed(struct mft *mft);
void mft_on_published(struct mft *mft);
void mft_on_mlid_changed(struct mft *mft, uint16_t mlid, uint64_t port_guid, bool receives);

/*
 * Calls back, at once if it can, when the writes for all changes so far have ended; with false if a
 * switch was silent.
 */
void mft_when_written(struct mft *mft, waiter_fn *then, void *arg);

/* Keeps trees off a rollout's barred ports, if it has any, until the next routes are published. */
void mft_bar(struct mft *mft, const struct graph *graph, const bool *barred);
/* True if a tree may use a moved or barred cable: wait for mft_when_written() before going on. */
bool mft_blocks_activation(const struct mft *mft);

/* Hosts were asked to join again: keep the inherited tables in force until they had time to. */
void mft_keep_inherited(struct mft *mft);

/* A block of a switch's table as on the wire. Zeros and false if we do not know it. */
bool mft_block(const struct node *sw, unsigned block, unsigned position,
	       uint8_t data[SMP_DATA_SIZE]);

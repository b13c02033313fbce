/*
 * A switch's two adaptive tables: its port groups, and an entry for each LID with a group and a
 * static port. `pass->arg` is a struct goal. See docs/internals/adaptive.md for the order of
 * writes.
 */
#pragma once

#include "apply/goal.h"
#include "apply/reconciler.h"

/* Before the waves: leaves of each group only the ports that the goal's has too. */
pass_visit_fn adaptive_narrow;
/* With each write of an LFT block, since nobody says which of the two static ports counts. */
void adaptive_follow_lft(struct pass *pass, struct node *node, unsigned lft_block,
			 const uint8_t *ports);

/*
 * These bring a table to what the published routes ask for, and return whether they sent or found
 * anything. Where the routes have no groups, that is a table with nothing adaptive in it.
 */
bool adaptive_write(struct pass *pass, struct node *node, enum adaptive_table table);
bool adaptive_differs(struct pass *pass, struct node *node);
/* Reads the blocks of both that are in this state. */
bool adaptive_read(struct pass *pass, struct node *node, unsigned state);

/* The switch stays static, and is named. */
void adaptive_decline(struct sm *sm, struct node *node, const char *why);
/* Takes in how an SMP for adaptive routing ended. Returns whether it was answered. */
bool adaptive_answers(struct pass *pass, struct node *node, const struct smp_reply *reply);

/* The ports of a LID's group as the switch holds it, if it uses one. Returns how many. */
unsigned adaptive_ports(const struct node *node, unsigned lid, uint8_t ports[UINT8_MAX]);

/* For the rows. */
compare_fn adaptive_entries_same;
answered_fn adaptive_groups_answered, adaptive_entries_answered;

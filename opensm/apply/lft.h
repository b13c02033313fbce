/* Reads and writes unicast forwarding tables. The visits take a struct goal as `pass->arg`. */
#pragma once

#include "apply/goal.h"
#include "apply/reconciler.h"

/* Reads the blocks that we do not know of a switch that carries traffic. */
pass_visit_fn lft_read;
bool lft_is_known(const struct node *node, const struct graph *graph);
/*
 * After lft_read(): the table as routing and the rollout take it; NULL for a blank switch. Those
 * bytes never change from then on.
 */
const uint8_t *lft_in_force(struct node *node, const struct graph *graph);
/* Frees the model's own copy of a switch's table if these routes have the same. */
void lft_share(const struct routes *routes, struct node *node);

/* The nodes must be the graph's switches, in order. */
pass_visit_fn lft_write_wave;

/*
 * The idle forms take only switches that carry no traffic yet. A switch may ignore what is written
 * above its LinearFDBTop, so an idle one's top first comes to cover all that we write or erase. A
 * running one gets its top after its blocks, so that it never forwards by one that is unwritten.
 */
pass_visit_fn lft_set_top, lft_set_idle_top;
/* PHASE_ROUTES, ahead of its time. */
pass_visit_fn lft_fill_idle;

/* For the rows. The plan covers only the blocks that are still unknown once the waves are done. */
plan_fn lft_plan_unknown;
held_fn lft_held;
compare_fn lft_top_same, lft_top_took;
answered_fn lft_answered, lft_top_answered;

/* Whether a block, as the switch shows it, routes otherwise than the model has it. */
bool lft_contradicts(const struct node *node, unsigned block, const uint8_t *shown);

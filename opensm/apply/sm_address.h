/*
 * Makes a host look up its manager's address again without making it register again.
 *
 * Linux keeps the manager's LID and SL until an event tells it to read them anew, and Mellanox
 * adapters raise none when only those change. A change of the P_Key table is such an event, and
 * one that breaks no connection while every key stays in place. Only a real key is sure to count as
 * a change, so a free slot is given one and then emptied. It is a limited key of a partition that
 * the policy lacks: with no full member anywhere, it lets nobody talk. If we die in between, the
 * next master removes it like any other key that is not in the policy.
 *
 * A port that has no free slot, or does not take the key, is asked to register again.
 */
#pragma once

#include "core/pass.h"

/* For a port flagged `must_refresh_sm` that has the new address by now. */
void refresh_sm_address(struct pass *pass, struct port *port);
pass_visit_fn refresh_sm_addresses;

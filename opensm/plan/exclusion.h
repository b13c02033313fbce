/*
 * Cables that work but are kept out of routing: those that keep dropping, and those that an
 * administrator has drained. One is used all the same where the fabric would fall apart without.
 */
#pragma once

#include "core/sm.h"

enum { FLAP_MEMORY_MS = 10 * 60 * 1000 };

struct flap_status {
	unsigned drops;		/* in the last FLAP_MEMORY_MS */
	uint64_t damped_for_ms; /* 0: not damped */
};

/* Records that the cable between two places dropped or came up, as seen in a sweep. */
void flaps_note(struct sm *sm, const struct event_place places[2], bool dropped, uint64_t sweep);
struct flap_status flaps_status(const struct sm *sm, const struct port *port);
/* Forgets the drops at one end of a cable, and with them its damping. */
void flaps_forget(struct sm *sm, struct port *port);

/* A cable between switches, or with port 0 a whole switch. */
bool drain_set(struct sm *sm, struct port *port, bool drain, GError **error);
/* Whether drain_set() would drain it. */
bool drain_check(struct sm *sm, const struct port *port, GError **error);
bool drain_is_set(const struct sm *sm, const struct port *port);
/* Whether a cable, up or down, or a switch at either end is drained. Its drops are then no fault.
 */
bool drain_covers(const struct sm *sm, const struct event_place ends[2]);
/* Ends the drains of a port or, for port 0, all those of a node. Returns whether there was any. */
bool drains_forget(struct sm *sm, struct event_place place);

/* An administrator's order that a switch port stay down. `port` may be NULL in the question. */
void disable_set(struct sm *sm, const struct port *port, bool disable);
bool disable_is_set(const struct sm *sm, const struct port *port);

/* Whether some switch can be reached only over this cable. */
bool link_is_bridge(const struct fabric *fabric, const struct port *port);

/* Sets `excluded` on the ports. Returns the time in which a damped cable is due back, or 0. */
uint64_t exclude_links(struct sm *sm);
/* The same, as if `place` had been drained or undrained. The next exclude_links() undoes that. */
uint64_t exclude_links_as_if(struct sm *sm, const struct port *place, bool drain);

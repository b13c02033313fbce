/*
 * Discovery brings the model up to date, reading only what may have changed.
 *
 * A discovery runs in passes. Each pass reads the nodes that are in doubt and whose directed route
 * is not, and probes their new links; that may put further nodes in doubt. The only thing that it
 * ever writes is the clearing of PortStateChange, and only with the right to write.
 */
#pragma once

#include "core/sm.h"

enum check {
	CHECK_IDENTITY = 1 << 0, /* that its route still leads to it */
	CHECK_DESCRIPTION = 1 << 1,
	CHECK_SWITCH = 1 << 2,	  /* SwitchInfo, and every port if one has changed */
	CHECK_OWN_PORTS = 1 << 3, /* a switch's port 0; the ports of any other node */
	CHECK_CABLES = 1 << 4,	  /* every port, and who is at its far end */
	CHECK_ALL = (1 << 5) - 1,
};

enum change_kind { LINK_WENT_DOWN, LINK_CAME_UP, SWITCH_LEFT, SWITCH_CAME };

/* What a discovery found, kept until we can say what was done about it. */
struct change {
	enum change_kind kind;
	struct event_place places[2]; /* for a host's cable, the switch's end first */
	char *what;
	struct link_mode mode;
};

struct discovery;

/* `changed` takes over `change->what`. Nothing is reported of the first discovery. */
struct discovery *discovery_new(struct sm *sm, void (*changed)(void *arg, struct change *change),
				loop_fn *finished, void *arg);
void discovery_free(struct discovery *discovery);

/* Notes what the next discovery is to read; ports flagged `stale` are read too. */
void discovery_request(struct discovery *discovery, struct node *node, enum check checks);
void discovery_request_all(struct discovery *discovery, enum check checks);
bool discovery_has_requests(const struct discovery *discovery);
bool discovery_will_read(const struct node *node);
/* Ends in a call of `finished`, on a later turn of the loop. */
void discovery_start(struct discovery *discovery);

/* False while our own port is down or unread. The rest of the model is then kept as it was. */
bool discovery_connected(const struct discovery *discovery);

/* Leaves a node out of the fabric until its links are tried again. Needs another discovery. */
void discovery_leave_out(struct discovery *discovery, struct node *node, enum port_block why);
/* Has the next discovery try a blocked link again. */
void discovery_unblock(struct discovery *discovery, struct port *port);
/* Says once that a link is blocked, and why. */
void discovery_report_block(struct discovery *discovery, struct port *port);

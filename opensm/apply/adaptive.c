#include "apply/adaptive.h"

#include <string.h>

#include "ib/nvidia.h"

static const struct event_type stopped_event = { "adaptive_routing_stopped", SEVERITY_WARNING,
						 RATE_LIMITED };
static const struct event_type stuck_event = { "adaptive_routing_stuck", SEVERITY_ERROR,
					       RATE_LIMITED };

enum {
	ALL_FLAGS = AR_ON | AR_FAST_RECOVERY_ON | AR_NOTIFICATIONS_ON,
	ALL_HASHING_FLAGS = AR_PFRN_ON | AR_WEIGHTS_ON | AR_HASHING_ON,
};

/* The bits that each Set clears. A switch may let nothing else change while AR_ON is set. */
static const struct {
	uint8_t flags, hashing_flags;
} attempts[] = { { ALL_FLAGS, ALL_HASHING_FLAGS }, { AR_ON, 0 }, { ALL_FLAGS, ALL_HASHING_FLAGS } };

static bool is_on(const uint8_t *ar_info)
{
	return wire_get(ar_info, AR_FLAGS) & ALL_FLAGS ||
	       wire_get(ar_info, AR_HASHING_FLAGS) & ALL_HASHING_FLAGS;
}

/* LEDGER_ADAPTIVE. Key: the switch's GUID. Value: a zero byte. */
bool adaptive_is_recorded(const struct sm *sm, const struct node *node)
{
	return ledger_get(sm->ledger, LEDGER_ADAPTIVE, NUMBER_KEY(node->guid), NULL);
}

static void doubt_table(struct switch_state *sw)
{
	memset(sw->stale_blocks, 0xff, sizeof(sw->stale_blocks));
}

void adaptive_note(struct sm *sm, struct node *node, const uint8_t *ar_info)
{
	struct switch_state *sw = node->sw;

	if (ar_info && is_on(ar_info)) {
		ledger_put(sm->ledger, LEDGER_ADAPTIVE, NUMBER_KEY(node->guid), "", 1);
		sw->adaptive = sw->adaptive ?: ADAPTIVE_ON;
		if (sw->adaptive != ADAPTIVE_STUCK)
			node_request_setup(node);
		return;
	}
	ledger_delete(sm->ledger, LEDGER_ADAPTIVE, NUMBER_KEY(node->guid));
	if (sw->adaptive == ADAPTIVE_OFF)
		return;
	/* Nobody says that the LFT outlasts the change, so the next sweep reads it. */
	sw->adaptive = ADAPTIVE_OFF;
	doubt_table(sw);
	node_request_setup(node);
	sm_notify(sm, in_doubt, node);
}

static pass_reply_fn got_settings;

/* The tag of each SMP is the number of attempts made so far. */
static void read_settings(struct pass *pass, struct port *port, unsigned tried)
{
	struct smp_request request = { .method = METHOD_GET,
				       .attribute = ATTR_AR_INFO,
				       .tag = tried };

	pass->patient = true; /* a switch that is silent on this may work well otherwise */
	pass_send(pass, port, &request, got_settings);
}

/* Whatever the answer, only a Get tells what is in force. */
static void written(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	if (reply->outcome != MAD_CANCELLED)
		read_settings(pass, port, request->tag);
}

static void clear_bits(struct pass *pass, struct port *port, const uint8_t *held, unsigned tried)
{
	struct smp_request request = { .method = METHOD_SET,
				       .attribute = ATTR_AR_INFO,
				       .tag = tried + 1 };

	memcpy(request.data, held, SMP_DATA_SIZE);
	wire_set(request.data, AR_FLAGS, wire_get(held, AR_FLAGS) & ~attempts[tried].flags);
	wire_set(request.data, AR_HASHING_FLAGS,
		 wire_get(held, AR_HASHING_FLAGS) & ~attempts[tried].hashing_flags);
	pass_send(pass, port, &request, written);
}

static void got_settings(struct pass *pass, struct port *port, const struct smp_request *request,
			 const struct smp_reply *reply)
{
	struct node *node = port->node;
	bool ok = reply->outcome == MAD_OK;

	if (reply->outcome == MAD_CANCELLED)
		return;
	if (reply->outcome == MAD_SILENT) /* it may have gone */
		sm_notify(pass->sm, in_doubt, node);
	if (ok && !is_on(reply->data)) {
		adaptive_note(pass->sm, node, reply->data);
		emit(pass->sm->events, &stopped_event, port,
		     "adaptive routing stopped: another manager left it on at %s, which forwards by static routes from here on",
		     node->name);
	} else if (ok && request->tag < G_N_ELEMENTS(attempts)) {
		clear_bits(pass, port, reply->data, request->tag);
	} else if (reply->outcome == MAD_SILENT && request->tag < G_N_ELEMENTS(attempts)) {
		read_settings(pass, port, request->tag + 1);
	} else {
		node->sw->adaptive = ADAPTIVE_STUCK;
		emit(pass->sm->events, &stuck_event, port,
		     "adaptive routing stuck: %s will not turn it off, and may forward by another manager's tables, which nobody repairs; restart that switch",
		     node->name);
	}
}

void adaptive_stop_early(struct pass *pass, struct node *node)
{
	if (node->sw->adaptive == ADAPTIVE_BARS_LFT ||
	    (node->sw->adaptive == ADAPTIVE_ON && !port_carries_traffic(node->ports)))
		read_settings(pass, node->ports, 0);
}

void adaptive_doubt_table(struct pass *pass, struct node *node)
{
	if (node->sw->adaptive == ADAPTIVE_ON)
		doubt_table(node->sw);
}

void adaptive_stop(struct pass *pass, struct node *node)
{
	if (node->sw->adaptive == ADAPTIVE_ON)
		read_settings(pass, node->ports, 0);
}

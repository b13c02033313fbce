#include "apply/adaptive.h"

#include <string.h>

#include "ib/nvidia.h"

static const struct event_type stopped_event = { "adaptive_routing_stopped", SEVERITY_WARNING,
						 RATE_LIMITED };
static const struct event_type stuck_event = { "adaptive_routing_stuck", SEVERITY_ERROR,
					       RATE_LIMITED };

/* The bits that each Set clears. A switch may let nothing else change while AR_ON is set. */
static const struct {
	uint8_t flags, hashing_flags;
} attempts[] = { { AR_ALL_ON, AR_ALL_HASHING_ON }, { AR_ON, 0 }, { AR_ALL_ON, AR_ALL_HASHING_ON } };

static bool is_on(const uint8_t *ar_info)
{
	return wire_get(ar_info, AR_FLAGS) & AR_ALL_ON ||
	       wire_get(ar_info, AR_HASHING_FLAGS) & AR_ALL_HASHING_ON;
}

/*
 * LEDGER_ADAPTIVE. Key: the switch's GUID. Value: a zero byte if it is another manager's, and
 * otherwise the number of blocks of groups that we have written.
 */
enum { RECORD_SIZE = 2, RECORD_BLOCKS = WIRE_BYTES(0, RECORD_SIZE) };

bool adaptive_is_recorded(const struct sm *sm, const struct node *node)
{
	return ledger_get(sm->ledger, LEDGER_ADAPTIVE, NUMBER_KEY(node->guid), NULL);
}

int adaptive_recorded_blocks(const struct sm *sm, const struct node *node)
{
	size_t size = 0;
	const void *value = ledger_get(sm->ledger, LEDGER_ADAPTIVE, NUMBER_KEY(node->guid), &size);

	return value && size == RECORD_SIZE ? (int)wire_get(value, RECORD_BLOCKS) : -1;
}

void adaptive_record_blocks(struct sm *sm, const struct node *node, unsigned count)
{
	uint8_t value[RECORD_SIZE] = { 0 };

	wire_set(value, RECORD_BLOCKS, count);
	if ((int)count > adaptive_recorded_blocks(sm, node))
		ledger_put(sm->ledger, LEDGER_ADAPTIVE, NUMBER_KEY(node->guid), value,
			   sizeof(value));
}

static void doubt_table(struct switch_state *sw)
{
	memset(sw->stale_blocks, 0xff, sizeof(sw->stale_blocks));
}

static void request_sweep(struct sm *sm, struct node *node)
{
	node_request_setup(node);
	sm_notify(sm, node_suspected, node);
}

void adaptive_doubt_lft(struct sm *sm, struct node *node)
{
	doubt_table(node->sw);
	request_sweep(sm, node);
}

void adaptive_request_stop(struct sm *sm, struct node *node)
{
	node->sw->adaptive = MAX(node->sw->adaptive, ADAPTIVE_TO_STOP);
	request_sweep(sm, node);
}

/* Returns whether it has gone off. Nobody says which tables outlast that. */
static bool take_in(struct sm *sm, struct node *node, const uint8_t *ar_info)
{
	struct switch_state *sw = node->sw;
	int blocks = adaptive_recorded_blocks(sm, node);
	bool was_on = sw->adaptive != ADAPTIVE_OFF;

	sw->ar.asked = true;
	sw->ar.capable = sw->ar.info_known = ar_info;
	if (ar_info)
		memcpy(sw->ar.info, ar_info, SMP_DATA_SIZE);
	if (ar_info && is_on(ar_info)) {
		if (blocks < 0)
			ledger_put(sm->ledger, LEDGER_ADAPTIVE, NUMBER_KEY(node->guid), "", 1);
		sw->adaptive = sw->adaptive ?: ADAPTIVE_FOREIGN;
		if (sw->adaptive == ADAPTIVE_FOREIGN)
			node_request_setup(node);
		return false;
	}
	if (blocks < 0 || !ar_info)
		ledger_delete(sm->ledger, LEDGER_ADAPTIVE, NUMBER_KEY(node->guid));
	sw->adaptive = ADAPTIVE_OFF;
	if (was_on) {
		adaptive_forget_tables(&sw->ar);
		sw->ar.reads_first = blocks > 0;
	}
	return was_on;
}

void adaptive_note(struct sm *sm, struct node *node, const uint8_t *ar_info)
{
	if (take_in(sm, node, ar_info))
		adaptive_doubt_lft(sm, node);
}

bool adaptive_note_silence(struct sm *sm, struct node *node)
{
	struct adaptive_switch *ar = &node->sw->ar;
	bool again = (sm->policy->routing.adaptive || adaptive_recorded_blocks(sm, node) >= 0) &&
		     ++ar->silences < ADAPTIVE_SILENCES_MAX / 2;

	ar->asked = !again;
	return again;
}

/* The tag of each SMP is the number of attempts made so far, and perhaps this flag. */
enum { TAG_ATTEMPTS = 0xff, TAG_SUSPENDS = 0x100 };

static pass_reply_fn got_settings;

static void read_settings(struct pass *pass, struct port *port, unsigned tag)
{
	struct smp_request request = { .method = METHOD_GET,
				       .attribute = ATTR_AR_INFO,
				       .tag = tag };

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

static void clear_bits(struct pass *pass, struct port *port, const uint8_t *held, unsigned tag)
{
	unsigned tried = tag & TAG_ATTEMPTS;
	struct smp_request request = { .method = METHOD_SET,
				       .attribute = ATTR_AR_INFO,
				       .tag = tag + 1 };

	memcpy(request.data, held, SMP_DATA_SIZE);
	wire_set(request.data, AR_FLAGS, wire_get(held, AR_FLAGS) & ~attempts[tried].flags);
	wire_set(request.data, AR_HASHING_FLAGS,
		 wire_get(held, AR_HASHING_FLAGS) & ~attempts[tried].hashing_flags);
	pass_send(pass, port, &request, written);
}

/* One block stands for the whole LFT: the one with the switch's own LID, which is never blank. */
static void got_sample(struct pass *pass, struct port *port, const struct smp_request *request,
		       const struct smp_reply *reply)
{
	unsigned lid = port->end->own.lid;

	if (reply->outcome == MAD_OK && !reply->data[lid % LFT_BLOCK_SIZE])
		return;
	adaptive_doubt_lft(pass->sm, port->node);
	pass->incomplete = true;
}

static void stopped(struct pass *pass, struct port *port, const uint8_t *ar_info, bool suspends)
{
	struct node *node = port->node;

	take_in(pass->sm, node, ar_info);
	node->sw->ar.silences = 0;
	if (suspends || adaptive_recorded_blocks(pass->sm, node) >= 0)
		pass_get(pass, port, ATTR_LFT, port->end->own.lid / LFT_BLOCK_SIZE, got_sample);
	else
		adaptive_doubt_lft(pass->sm, node);
	if (adaptive_recorded_blocks(pass->sm, node) < 0)
		emit(pass->sm->events, &stopped_event, port,
		     "adaptive routing stopped: another manager left it on at %s, which forwards by static routes %s",
		     node->name,
		     pass->sm->policy->routing.adaptive ? "until ours is set up" : "from here on");
}

static void got_settings(struct pass *pass, struct port *port, const struct smp_request *request,
			 const struct smp_reply *reply)
{
	struct node *node = port->node;
	bool ok = reply->outcome == MAD_OK, silent = reply->outcome == MAD_SILENT;
	bool may_try = (request->tag & TAG_ATTEMPTS) < G_N_ELEMENTS(attempts);

	if (reply->outcome == MAD_CANCELLED)
		return;
	if (silent) /* it may have gone */
		sm_notify(pass->sm, node_suspected, node);
	if (ok && !is_on(reply->data)) {
		stopped(pass, port, reply->data, request->tag & TAG_SUSPENDS);
	} else if (ok && may_try) {
		clear_bits(pass, port, reply->data, request->tag);
	} else if (node->sw->adaptive == ADAPTIVE_TO_STOP && (silent || pass->incomplete) &&
		   ++node->sw->ar.silences < 2 * ADAPTIVE_SILENCES_MAX) {
		return; /* the next sweep tries again, and no route changes until then */
	} else if (silent && may_try) {
		read_settings(pass, port, request->tag + 1);
	} else {
		node->sw->adaptive = ADAPTIVE_STUCK;
		emit(pass->sm->events, &stuck_event, port,
		     "adaptive routing stuck: %s will not turn it off, and may forward by tables that nobody repairs; restart that switch",
		     node->name);
	}
}

void adaptive_stop_early(struct pass *pass, struct node *node)
{
	if (node->sw->adaptive == ADAPTIVE_TO_STOP ||
	    (node->sw->adaptive == ADAPTIVE_FOREIGN && !port_carries_traffic(node->ports)))
		read_settings(pass, node->ports, 0);
}

void adaptive_suspend(struct pass *pass, struct node *node)
{
	node->sw->adaptive = ADAPTIVE_TO_STOP;
	if (node->sw->ar.info_known)
		clear_bits(pass, node->ports, node->sw->ar.info, TAG_SUSPENDS);
	else
		read_settings(pass, node->ports, TAG_SUSPENDS);
}

void adaptive_doubt_table(struct pass *pass, struct node *node)
{
	if (node->sw->adaptive == ADAPTIVE_FOREIGN)
		doubt_table(node->sw);
}

void adaptive_stop(struct pass *pass, struct node *node)
{
	if (node->sw->adaptive == ADAPTIVE_FOREIGN)
		read_settings(pass, node->ports, 0);
}

#include "core/pass.h"

#include <string.h>

/* This many silent hosts point to a break on the way to them, not to the hosts. */
enum { SILENCES_TOLERATED = 16 };

static const struct event_type timeout_event = { "timeout", SEVERITY_WARNING, RATE_LIMITED };

void pass_abandon(struct pass *pass)
{
	g_queue_unlink(&pass->sm->passes, &pass->in_sm);
	timer_free(pass->starter);
	if (pass->nodes)
		g_ptr_array_unref(pass->nodes);
	g_free(pass);
}

static bool has_more_nodes(const struct pass *pass)
{
	return !pass->stopped && pass->nodes && pass->next < pass->nodes->len;
}

static void proceed(void *arg)
{
	struct pass *pass = arg;

	while (has_more_nodes(pass) && (!pass->outstanding || smp_has_room(pass->sm->mad))) {
		struct node *node = pass->nodes->pdata[pass->next++];

		if (node->present)
			pass->visit(pass, node);
	}
	if (pass->outstanding)
		return;
	if (pass->holder)
		*pass->holder = NULL;
	if (pass->done)
		pass->done(pass);
	pass_abandon(pass);
}

struct pass *pass_start(struct sm *sm, GPtrArray *nodes, pass_visit_fn *visit, pass_done_fn *done,
			void *arg)
{
	struct pass *pass = g_new0(struct pass, 1);

	pass->sm = sm;
	pass->arg = arg;
	pass->nodes = nodes ? g_ptr_array_ref(nodes) : NULL;
	pass->visit = visit;
	pass->done = done;
	pass->in_sm.data = pass;
	g_queue_push_tail_link(&sm->passes, &pass->in_sm);
	pass->starter = timer_new(sm->loop, proceed, pass);
	timer_start(pass->starter, 0);
	return pass;
}

struct pass *pass_keep(struct pass **holder, struct pass *pass)
{
	pass->holder = holder;
	return *holder = pass;
}

void pass_stop(struct pass *pass)
{
	if (pass->stopped)
		return;
	pass->stopped = pass->incomplete = true;
	smp_cancel(pass->sm->mad, pass);
}

void passes_abandon(struct sm *sm)
{
	while (sm->passes.head)
		pass_abandon(sm->passes.head->data);
}

/* After the key that the port is believed to hold, the others are tried in their order. */
static bool try_another_key(struct pass *pass, const struct port *port,
			    const struct smp_request *failed)
{
	const GArray *keys = pass->sm->m_keys;
	uint64_t believed = port_owner(port)->end->m_key;
	bool past_failed = failed->m_key == believed;

	for (guint i = 0; keys && i < keys->len; i++) {
		uint64_t key = g_array_index(keys, uint64_t, i);

		if (past_failed && key != believed && key) { /* a port with key 0 takes any */
			struct smp_request again = *failed;

			again.m_key = key;
			again.m_key_is_guess = true;
			smp_submit(pass->sm->mad, &again);
			return true;
		}
		past_failed |= key == failed->m_key;
	}
	return false;
}

static void note_silence(struct pass *pass, struct port *port, const struct smp_request *request)
{
	struct node *node = port->node;

	if (request->method == METHOD_SET && node->write_failures < UINT8_MAX)
		node->write_failures++;
	if (pass->patient)
		return;
	if (!request->beyond) {
		emit(pass->sm->events, &timeout_event, port_owner(port),
		     "timeout: %s did not answer a %s of attribute 0x%02x; checking the way to it",
		     port_label(port_owner(port)).text,
		     request->method == METHOD_SET ? "Set" : "Get", request->attribute);
		smp_flush(pass->sm->mad, &node->queue);
	}
	if (node->sw || ++pass->silences >= SILENCES_TOLERATED)
		pass_stop(pass);
	port->stale = true;
	sm_notify(pass->sm, in_doubt, node);
}

static void ended(const struct smp_request *request, const struct smp_reply *reply)
{
	struct pass *pass = request->owner;
	struct port *port = request->subject;
	bool is_set = request->method == METHOD_SET;

	if (reply->outcome == MAD_SILENT && !pass->stopped && !request->attempts &&
	    try_another_key(pass, port, request))
		return;

	if (reply->outcome == MAD_SILENT)
		note_silence(pass, port, request);
	if (reply->outcome == MAD_SILENT || reply->outcome == MAD_CANCELLED)
		pass->incomplete = true;
	if (reply->outcome == MAD_OK && !request->beyond) {
		if (request->m_key_is_guess) /* else a newer one may have been learnt meanwhile */
			port_owner(port)->end->m_key = request->m_key;
		if (is_set && request->attribute == ATTR_PORT_INFO && port->end)
			port->end->m_key = wire_get(request->data, PI_M_KEY);
	}

	unsigned failures = port->node->write_failures;

	if (request->then)
		((pass_reply_fn *)request->then)(pass, port, request, reply);
	if (is_set && reply->outcome == MAD_OK && port->node->write_failures == failures)
		port->node->write_failures = 0;
	pass->outstanding--;
	timer_stop(pass->starter);
	proceed(pass);
}

void pass_send(struct pass *pass, struct port *port, struct smp_request *request,
	       pass_reply_fn *then)
{
	struct end_port *end = port_owner(port)->end;

	/* Probes from many sides must not overrun the node that has to answer them. */
	request->queue = &(request->beyond && port->peer ? port->peer : port)->node->queue;
	request->route = &end->route;
	request->identity = &end->identity;
	request->m_key = end->m_key;
	request->done = ended;
	request->owner = pass;
	request->subject = port;
	request->then = (void (*)(void))then;
	pass->outstanding++;
	smp_submit(pass->sm->mad, request);
	if (pass->stopped)
		smp_cancel(pass->sm->mad, pass);
}

void pass_get(struct pass *pass, struct port *port, uint16_t attribute, uint32_t modifier,
	      pass_reply_fn *then)
{
	struct smp_request request = { .method = METHOD_GET,
				       .attribute = attribute,
				       .modifier = modifier };

	pass_send(pass, port, &request, then);
}

void pass_set(struct pass *pass, struct port *port, uint16_t attribute, uint32_t modifier,
	      const void *data, pass_reply_fn *then)
{
	struct smp_request request = { .method = METHOD_SET,
				       .attribute = attribute,
				       .modifier = modifier };

	memcpy(request.data, data, SMP_DATA_SIZE);
	pass_send(pass, port, &request, then);
}

void pass_probe(struct pass *pass, struct port *port, pass_reply_fn *then)
{
	struct smp_request request = { .method = METHOD_GET,
				       .attribute = ATTR_NODE_INFO,
				       .beyond = port->number };

	pass_send(pass, port, &request, then);
}

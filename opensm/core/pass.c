#include "core/pass.h"

#include <string.h>

#include "core/m_keys.h"

/* This many silent hosts point to a break on the way to them, not to the hosts. */
enum { SILENCES_TOLERATED = 16 };
enum { FEW_SMPS = 16 };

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

static bool has_room(const struct pass *pass)
{
	return smp_has_room(pass->sm->mad) &&
	       !(pass->few_at_a_time && pass->outstanding >= FEW_SMPS);
}

static void proceed(void *arg)
{
	struct pass *pass = arg;

	while (has_more_nodes(pass) && (!pass->outstanding || has_room(pass))) {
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

static bool reads_m_key(const struct port *port, const struct smp_request *request)
{
	return request->method == METHOD_GET && request->attribute == ATTR_PORT_INFO && port->end;
}

/*
 * A port with a private key answers every Get, and a Set is lost only if an earlier attempt has
 * changed the key. So no other private key is worth a timeout.
 */
static bool may_end_silence(const struct sm *sm, const struct port *end,
			    const struct smp_request *failed, uint64_t key)
{
	if (key == end->end->m_key && failed->m_key_is_guess)
		return false; /* it was the first to be tried */
	if (failed->method == METHOD_SET && end->end->m_key_unknown)
		return false;
	return !m_key_is_private(sm, key) ||
	       (failed->method == METHOD_SET && key == m_key_wanted(sm, end));
}

/* After the key that the port is believed to hold, the others are tried in their order. */
static bool try_another_key(struct pass *pass, const struct port *end,
			    const struct smp_request *failed, enum mad_outcome outcome)
{
	g_autoptr(GArray) keys = m_key_guesses(pass->sm, end);
	bool past_failed = !failed->m_key_is_guess;

	for (guint i = 0; i < keys->len; i++) {
		uint64_t key = g_array_index(keys, uint64_t, i);

		if (past_failed && key != failed->m_key &&
		    (outcome != MAD_SILENT || may_end_silence(pass->sm, end, failed, key))) {
			struct smp_request again = *failed;

			m_key_attach(pass->sm, end, key, &again);
			again.m_key_is_guess = true;
			smp_submit(pass->sm->mad, &again);
			return true;
		}
		past_failed |= key == failed->m_key;
	}
	return false;
}

static bool key_may_be_wrong(const struct sm *sm, const struct port *port,
			     const struct smp_request *request, const struct smp_reply *reply)
{
	if (reply->outcome == MAD_SILENT)
		return !request->attempts;
	return reply->outcome == MAD_OK && sm->m_key_secrets->len && reads_m_key(port, request) &&
	       m_key_is_hidden(reply->data);
}

static void learn_key(struct sm *sm, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	struct end_port *end = port_owner(port)->end;
	bool is_set = request->method == METHOD_SET;

	/* Only from a guess, since a newer key may have been learnt meanwhile. */
	if (request->m_key_is_guess && (is_set || !m_key_is_private(sm, end->m_key)) &&
	    !(reads_m_key(port, request) && m_key_is_hidden(reply->data)))
		end->m_key = request->m_key;
	if (reads_m_key(port, request))
		m_key_learn(sm, port, reply->data);
	if (is_set && request->attribute == ATTR_PORT_INFO && port->end) {
		end->m_key = wire_get(request->data, PI_M_KEY);
		end->m_key_unknown = false;
	}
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
	sm_notify(pass->sm, node_suspected, node);
}

static void ended(const struct smp_request *request, const struct smp_reply *reply)
{
	struct pass *pass = request->owner;
	struct port *port = request->subject;
	bool is_set = request->method == METHOD_SET;

	if (!pass->stopped && key_may_be_wrong(pass->sm, port, request, reply) &&
	    try_another_key(pass, port_owner(port), request, reply->outcome))
		return;

	if (reply->outcome == MAD_SILENT)
		note_silence(pass, port, request);
	if (reply->outcome == MAD_SILENT || reply->outcome == MAD_CANCELLED)
		pass->incomplete = true;
	if (reply->outcome == MAD_OK && !request->beyond)
		learn_key(pass->sm, port, request, reply);

	unsigned failures = port->node->write_failures;

	if (request->then)
		((pass_reply_fn *)request->then)(pass, port, request, reply);
	if (is_set && reply->outcome == MAD_OK && port->node->write_failures == failures)
		port->node->write_failures = 0;
	pass_release(pass);
}

void pass_hold(struct pass *pass)
{
	pass->outstanding++;
}

void pass_release(struct pass *pass)
{
	pass->outstanding--;
	timer_stop(pass->starter);
	proceed(pass);
}

static void submit(struct pass *pass, struct port *port, struct smp_request *request,
		   pass_reply_fn *then)
{
	struct end_port *end = port_owner(port)->end;

	/* Probes from many sides must not overrun the node that has to answer them. */
	request->queue = &(request->beyond && port->peer ? port->peer : port)->node->queue;
	request->blind = request->beyond && !port->peer;
	request->route = &end->route;
	m_key_attach(pass->sm, port_owner(port), end->m_key, request);
	request->done = ended;
	request->owner = pass;
	request->subject = port;
	request->then = (void (*)(void))then;
	pass_hold(pass);
	smp_submit(pass->sm->mad, request);
	if (pass->stopped)
		smp_cancel(pass->sm->mad, pass);
}

void pass_send(struct pass *pass, struct port *port, struct smp_request *request,
	       pass_reply_fn *then)
{
	request->identity = &port_owner(port)->end->identity;
	submit(pass, port, request, then);
}

/* m_key_attach() has the route checked all the same, before it sends a key of that port alone. */
void pass_get_unchecked(struct pass *pass, struct port *port, uint16_t attribute, uint32_t modifier,
			pass_reply_fn *then)
{
	struct smp_request request = { .method = METHOD_GET,
				       .attribute = attribute,
				       .modifier = modifier };

	submit(pass, port, &request, then);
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

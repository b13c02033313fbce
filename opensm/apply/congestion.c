#include "apply/congestion.h"

#include "model/cache.h"

enum { BATCH_NODES = 64, SILENCES_MAX = 3, RETRY_MS = 2000 };

static const struct event_type written_event = { "congestion_control_set", SEVERITY_INFO };
static const struct event_type silent_event = { "congestion_control_silent", SEVERITY_WARNING,
						RATE_LIMITED };
static const struct event_type cut_event = { "congestion_table_cut", SEVERITY_WARNING,
					     RATE_LIMITED };

/* A node that is to be compared with the policy. A sweep may free it meanwhile, hence the GUID. */
struct visit {
	uint64_t guid;
	unsigned silences; /* earlier visits in a row that met with it */
	bool silent;
	bool unfinished; /* a MAD went unanswered or unsent, so the later stages are left out */
};

/* A MAD that is under way. */
struct exchange {
	struct smp_request request;
	pass_reply_fn *then;
	uint64_t port_guid;
	struct visit *visit;
};

struct congestion {
	struct sm *sm;
	GHashTable *due; /* a set of visits */
	GArray *later;	 /* of visits, which `retrier` makes due again */
	struct timer *retrier;

	struct visit batch[BATCH_NODES]; /* these go through the stages together */
	unsigned batch_size, stage;
	struct pass *pass;    /* of the present stage */
	GPtrArray *exchanges; /* of that pass */
	unsigned written;     /* since the last event */
};

unsigned congestion_info_size(const struct port *port, unsigned block)
{
	return !block && port->end && port->end->own.in_service && port->node->type != NODE_ROUTER ?
		       SMP_DATA_SIZE :
		       0;
}

unsigned congestion_setting_size(const struct port *port, unsigned block)
{
	return block_held(port, CONGESTION_INFO, 0) ? congestion_info_size(port, 0) : 0;
}

/* A Get that was refused is not repeated, but one that was lost is. */
void congestion_info_answered(struct answer *answer)
{
	if (answer->verdict == VERDICT_LOST)
		cache_forget(answer->port, CONGESTION_INFO);
}

/* Linux's qib puts a setting in force only with the table that follows it. */
void congestion_adapter_answered(struct answer *answer)
{
	if (!answer->is_set || answer->verdict == VERDICT_REFUSED)
		return;
	cache_forget(answer->port, CONGESTION_TABLE);
	cache_put(answer->pass->sm->fabric, answer->port, CONGESTION_TABLE, 0, CACHED_IN_DOUBT,
		  NULL);
}

/* Sending */

static void replied(void *owner, void *subject, enum mad_outcome outcome,
		    const struct mad_message *response)
{
	struct pass *pass = owner;
	struct congestion *congestion = pass->arg;
	const struct exchange *exchange = subject;
	const struct smp_request *request = &exchange->request;
	struct port *port = fabric_port(pass->sm->fabric, exchange->port_guid);
	struct smp_reply reply = { MAD_CANCELLED, .attempts = 1 };
	uint8_t digest[SMP_DATA_SIZE];

	/* Once the pass is stopped, the policy that the request came from may be gone. */
	if (response && !pass->stopped) {
		reply.outcome = outcome;
		reply.status = wire_get(response->mad, MAD_STATUS);
		reply.data = response->mad + CC_DATA;
	}
	exchange->visit->unfinished |= !reply.data;
	exchange->visit->silent |= outcome == MAD_SILENT;
	if (port && congestion_info_size(port, 0)) {
		if (reply.outcome == MAD_OK && request->attribute != CONGESTION_INFO) {
			congestion_digest(pass->sm->policy, port, request->attribute,
					  request->modifier, reply.data, digest);
			reply.data = digest;
			congestion->written += request->method == METHOD_SET;
		}
		exchange->then(pass, port, request, &reply);
	}
	pass_release(pass);
}

void congestion_send(struct pass *pass, struct port *port, struct smp_request *request,
		     pass_reply_fn *then)
{
	const struct sm *sm = pass->sm;
	struct congestion *congestion = pass->arg;
	struct mad_address to = sm_address_of(sm, port->end->own.lid);
	struct exchange exchange = { *request, then, port->end->own.guid };
	uint8_t mad[MAD_SIZE];

	for (unsigned i = 0; !exchange.visit; i++)
		if (congestion->batch[i].guid == port->node->guid)
			exchange.visit = &congestion->batch[i];
	mad_begin(mad, CLASS_CONGESTION, request->method, request->attribute - CONGESTION_ROWS,
		  request->modifier);
	wire_set(mad, CC_KEY, sm->config->cc_key);
	if (request->method == METHOD_SET)
		congestion_encode(sm->policy, port, request->attribute, request->modifier,
				  mad + CC_DATA);

	struct exchange *kept = g_memdup2(&exchange, sizeof(exchange));

	g_ptr_array_add(congestion->exchanges, kept);
	pass_hold(pass);
	mad_request(sm->mad, &to, mad, sm->config->mad.timeout_ms, 1, replied, pass, kept);
}

/* The stages of a batch */

static void read_capabilities(struct pass *pass, struct node *node)
{
	for_each_port (port, node)
		if (!cache_has_tried(port, CONGESTION_INFO))
			reconcile_read(pass, port, CONGESTION_INFO, NULL);
}

static void write_settings(struct pass *pass, struct node *node)
{
	reconcile_phase(pass, node, PHASE_CONGESTION);
}

static void write_tables(struct pass *pass, struct node *node)
{
	const struct policy *policy = pass->sm->policy;

	reconcile_phase(pass, node, PHASE_CONGESTION_TABLES);
	for_each_port (port, node)
		if (!node->sw && policy->congestion.table && congestion_setting_size(port, 0) &&
		    congestion_table_room(port) < congestion_table_length(policy))
			emit(pass->sm->events, &cut_event, port,
			     "%s has room for only the first %u of the %u entries of the congestion control table",
			     port_label(port).text, congestion_table_room(port),
			     congestion_table_length(policy));
}

static pass_visit_fn *const stages[] = { read_capabilities, write_settings, write_tables };

static void retry_unfinished(struct congestion *congestion)
{
	for (unsigned i = 0; i < congestion->batch_size; i++) {
		const struct visit *visit = &congestion->batch[i];
		struct node *node = fabric_node(congestion->sm->fabric, visit->guid);
		struct visit again = { visit->guid, visit->silences + visit->silent };

		if (!visit->unfinished || !node || !node->present)
			continue;
		if (again.silences < SILENCES_MAX)
			g_array_append_val(congestion->later, again);
		else
			emit(congestion->sm->events, &silent_event, &node->ports[!node->sw],
			     "%s does not answer for congestion control, so the settings do not apply there; it may lack the feature, or have another cc_key",
			     node->name);
	}
	if (congestion->later->len && !timer_running(congestion->retrier))
		timer_start(congestion->retrier, RETRY_MS);
}

static void take_batch(struct congestion *congestion)
{
	GHashTableIter due;
	void *visit;

	congestion->batch_size = congestion->stage = 0;
	g_hash_table_iter_init(&due, congestion->due);
	while (congestion->batch_size < BATCH_NODES && g_hash_table_iter_next(&due, &visit, NULL)) {
		congestion->batch[congestion->batch_size++] = *(struct visit *)visit;
		g_hash_table_iter_remove(&due);
	}
}

static pass_done_fn stage_ended;

static void start_stage(struct congestion *congestion)
{
	struct sm *sm = congestion->sm;

	if (!congestion->batch_size)
		take_batch(congestion);
	if (!congestion->batch_size) {
		if (congestion->written)
			emit(sm->events, &written_event, NULL,
			     "congestion control: %u settings written", congestion->written);
		congestion->written = 0;
		return;
	}
	pass_keep(&congestion->pass, pass_start(sm, NULL, NULL, stage_ended, congestion));
	for (unsigned i = 0; i < congestion->batch_size; i++) {
		struct node *node = fabric_node(sm->fabric, congestion->batch[i].guid);

		if (node && !congestion->batch[i].unfinished)
			stages[congestion->stage](congestion->pass, node);
	}
}

static void stage_ended(struct pass *pass)
{
	struct congestion *congestion = pass->arg;

	g_ptr_array_set_size(congestion->exchanges, 0);
	if (pass->stopped) {
		congestion->batch_size = 0;
	} else if (++congestion->stage == G_N_ELEMENTS(stages)) {
		retry_unfinished(congestion);
		congestion->batch_size = 0;
	}
	start_stage(congestion);
}

static void make_due(struct congestion *congestion, const struct visit *visit)
{
	g_hash_table_add(congestion->due, g_memdup2(visit, sizeof(*visit)));
}

static void retry(void *arg)
{
	struct congestion *congestion = arg;

	for (guint i = 0; i < congestion->later->len; i++)
		make_due(congestion, &g_array_index(congestion->later, struct visit, i));
	g_array_set_size(congestion->later, 0);
	if (!congestion->pass)
		start_stage(congestion);
}

void congestion_request(struct congestion *congestion, const GPtrArray *nodes)
{
	if (!congestion->sm->policy->congestion.enabled)
		return;
	for_each_pointer (const struct node, node, nodes)
		make_due(congestion, &(struct visit){ node->guid });
	if (!congestion->pass)
		start_stage(congestion);
}

void congestion_stop(struct congestion *congestion)
{
	g_hash_table_remove_all(congestion->due);
	g_array_set_size(congestion->later, 0);
	if (congestion->pass)
		pass_stop(congestion->pass);
}

struct congestion *congestion_new(struct sm *sm)
{
	struct congestion *congestion = g_new0(struct congestion, 1);

	congestion->sm = sm;
	congestion->due = guid_set_new();
	congestion->later = g_array_new(false, false, sizeof(struct visit));
	congestion->exchanges = g_ptr_array_new_with_free_func(g_free);
	congestion->retrier = timer_new(sm->loop, retry, congestion);
	return congestion;
}

void congestion_free(struct congestion *congestion)
{
	g_hash_table_unref(congestion->due);
	g_array_unref(congestion->later);
	g_ptr_array_unref(congestion->exchanges);
	timer_free(congestion->retrier);
	g_free(congestion);
}

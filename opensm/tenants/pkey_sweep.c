/*
 * A P_Key sweep makes all the changes that wait, and writes the tables of only the ports that they
 * touch. Changes are made at its start and at no other time, so rights stay the same from the pass
 * that revokes to the one that grants. What it cannot finish is left to the ordinary sweeps.
 */
#include "apply/pkeys.h"
#include "plan/pkeys.h"
#include "tenants/private.h"

/* A P_Key sweep that waits for a silent node keeps a repair waiting for no longer than this. */
enum { PAUSE_WITHIN_MS = 20 };
/* For how long our own link counts as up. No standby gives a master up sooner. */
enum { CONNECTED_MS = 200 };
enum { STANDBYS_WITHIN_MS = 3000 };

static void set_state(struct tenant_request *request, enum request_state state)
{
	struct tenants *tenants = request->tenants;

	if (request->state == REQUEST_QUEUED)
		g_queue_unlink(&tenants->queued, &request->link);
	else if (request->state != REQUEST_ENDED)
		g_queue_unlink(&tenants->made, &request->link);
	request->state = state;
	if (state != REQUEST_ENDED)
		g_queue_push_tail_link(&tenants->made, &request->link);
	else
		ledger_cancel_waits(tenants->sm->ledger, request);
}

static void end(struct tenant_request *request)
{
	set_state(request, REQUEST_ENDED);
	request->ended(request->arg);
}

static void end_as_not_master(struct tenant_request *request)
{
	g_clear_error(&request->error);
	g_set_error(&request->error, TENANT_ERROR, TENANT_ERROR_NOT_MASTER,
		    "this manager has stopped being master, and the change %s; repeat it there",
		    request->state == REQUEST_QUEUED ? "was not made" :
						       "may not have reached the next");
	end(request);
}

static void got_own_port(struct pass *pass, struct port *port, const struct smp_request *request,
			 const struct smp_reply *reply)
{
	struct tenants *tenants = pass->arg;
	unsigned state =
		reply->outcome == MAD_OK ? wire_get(reply->data, PI_STATE) : PORT_NO_CHANGE;

	if (state == PORT_ACTIVE)
		tenants->connected_until_ms = loop_now_ms(pass->sm->loop) + CONNECTED_MS;
	else if (state != port_state(port))
		port_doubt(pass, port);
	timer_start(tenants->starter, state == PORT_ACTIVE ? 0 : CONNECTED_MS);
}

/*
 * A master whose own link has dropped may have been replaced before a sweep tells it so. It must
 * neither write keys nor acknowledge anything. After false, start() is called again.
 */
static bool is_surely_master(struct tenants *tenants)
{
	struct sm *sm = tenants->sm;
	struct port *self = sm->fabric->self;

	if (ledger_standing(sm->ledger) != LEDGER_MASTER) {
		timer_start(tenants->starter, CONNECTED_MS);
		return false;
	}
	if (!self->number || loop_now_ms(sm->loop) < tenants->connected_until_ms)
		return true;
	if (!tenants->probe)
		pass_get(pass_keep(&tenants->probe, pass_start(sm, NULL, NULL, NULL, tenants)),
			 self, ATTR_PORT_INFO, port_modifier(self), got_own_port);
	return false;
}

static void end_if_done(struct tenant_request *request)
{
	if (request->state == REQUEST_STORING && request->stored &&
	    is_surely_master(request->tenants))
		end(request);
}

static void stored(void *arg, bool reached)
{
	struct tenant_request *request = arg;

	request->stored = true;
	if (!reached)
		end_as_not_master(request);
	else
		end_if_done(request);
}

static bool lacks_room(const struct pkey_table *table, uint16_t pkey)
{
	return table && table->left_out && !keys_membership(table->keys, table->count, pkey);
}

static void check_room(const struct sm *sm, struct tenant_request *request,
		       const struct endpoint *endpoint)
{
	const struct port *guard = pkeys_guard(sm, endpoint->port);

	if (!request->error && tenant_member(sm->tenant_table, request->pkey, endpoint->guid) &&
	    (lacks_room(endpoint_pkeys(endpoint), request->pkey) ||
	     (guard && lacks_room(guard->pkeys, request->pkey))))
		g_set_error(
			&request->error, TENANT_ERROR, TENANT_ERROR_INCOMPLETE,
			"the change is stored, but the P_Key table of %s or of its switch port is full, so the partition is closed to it; put it in fewer",
			endpoint_label(endpoint).text);
}

/* A port that is away gets its keys before its link next goes Active. */
static bool has_its_keys(struct tenants *tenants, struct tenant_request *request, uint64_t guid)
{
	const struct endpoint *endpoint = known_endpoint(tenants->sm, guid);

	if (!endpoint)
		return true;
	if (!port_reachable(endpoint->port)) {
		const struct tenant_member *member =
			tenant_member(tenants->table, request->pkey, guid);

		if (member && request->added)
			set_undelivered(tenants->sm, member, true);
		return !endpoint->in_service &&
		       !revocation_is_pending(tenants, guid, request->pkey);
	}
	if (!pkeys_are_written(tenants->sm, endpoint->port, request->pkey) ||
	    (as_vport(endpoint) &&
	     !vport_pkeys_are_written(tenants->sm, as_vport(endpoint), request->pkey)))
		return false;
	check_room(tenants->sm, request, endpoint);
	return true;
}

static void note_obstacle(struct tenants *tenants, struct tenant_request *request, uint64_t guid)
{
	const struct endpoint *holding =
		known_endpoint(tenants->sm, revocation_holding(tenants, request->pkey));

	g_free(request->obstacle);
	request->obstacle = g_strdup_printf(
		"%s has not %s", endpoint_label(holding ?: known_endpoint(tenants->sm, guid)).text,
		holding ? "given up a key that it has lost" : "taken its keys");
}

static void review_request(struct tenants *tenants, struct tenant_request *request)
{
	GArray *awaited = request->awaited;

	for (guint i = awaited->len; i--;)
		if (has_its_keys(tenants, request, g_array_index(awaited, uint64_t, i)))
			g_array_remove_index_fast(awaited, i);
	if (awaited->len)
		note_obstacle(tenants, request, g_array_index(awaited, uint64_t, 0));
	else
		request->state = REQUEST_STORING;
}

static void review_requests(struct tenants *tenants)
{
	for (GList *at = tenants->made.head, *next; at; at = next) {
		struct tenant_request *request = at->data;

		next = at->next;
		if (request->state == REQUEST_WRITING)
			review_request(tenants, request);
		end_if_done(request);
	}
}

static void start_soon(struct tenants *tenants)
{
	if (tenants->queued.length)
		timer_start(tenants->starter, 0);
}

static bool all_are_written(const struct sm *sm, struct port *port)
{
	for_each_vport (vport, sm->fabric, port)
		if (!vport_pkeys_are_written(sm, vport, 0))
			return false;
	return pkeys_are_written(sm, port, 0);
}

/* One node in doubt is enough to start a sweep, which then tries until all are done. */
static void hand_over_unfinished(struct tenants *tenants)
{
	struct node *unfinished = NULL;

	for (guint i = 0; i < tenants->nodes->len; i++)
		for_each_port (port, (struct node *)tenants->nodes->pdata[i]) {
			if (port->end && !port->end->reachable && port->end->own.in_service)
				node_request_setup(port->node); /* a discovery seeks another way */
			else if (port->end && port->end->reachable &&
				 !all_are_written(tenants->sm, port))
				node_request_setup(unfinished = port->node);
		}
	if (unfinished)
		sm_notify(tenants->sm, node_suspected, unfinished);
}

static void finish(struct tenants *tenants)
{
	waiter_fn *pauser = g_steal_pointer(&tenants->pauser);

	timer_stop(tenants->stopper);
	hand_over_unfinished(tenants);
	note_deliveries(tenants->sm, tenants->nodes);
	g_ptr_array_set_size(tenants->nodes, 0);
	review_requests(tenants);
	start_soon(tenants);
	if (pauser)
		pauser(tenants->pauser_arg, true);
}

/* Hosts that ran on while they were cut off lose their old keys together, in an ordinary sweep. */
static void grant(struct pass *pass, struct node *node)
{
	for_each_port (port, node)
		if (port->end && port->end->reachable && port_carries_traffic(port) &&
		    !port_endpoint(port)->in_service)
			return;
	reconcile_partitions(pass, node);
}

static pass_visit_fn *const stages[] = { pkeys_read, revoke_from_all, grant };

static pass_done_fn stage_ended;

static void start_stage(struct tenants *tenants, unsigned stage)
{
	tenants->stage = stage;
	pass_keep(&tenants->pass,
		  pass_start(tenants->sm, tenants->nodes, stages[stage], stage_ended, tenants));
}

static void stage_ended(struct pass *pass)
{
	struct tenants *tenants = pass->arg;

	if (stages[tenants->stage] == revoke_from_all && tenants->swept)
		tenants_review_revocations(tenants);
	if (!pass->stopped && tenants->stage + 1 < G_N_ELEMENTS(stages))
		start_stage(tenants, tenants->stage + 1);
	else
		finish(tenants);
}

static void list_touched_nodes(struct tenants *tenants)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
	GHashTableIter each;
	const uint64_t *guid;

	g_hash_table_iter_init(&each, tenants->touched);
	while (g_hash_table_iter_next(&each, (void **)&guid, NULL)) {
		const struct endpoint *endpoint = known_endpoint(tenants->sm, *guid);
		struct node *node = endpoint ? endpoint->port->node : NULL;

		if (!node || !node->present)
			continue;
		if (!port_reachable(endpoint->port))
			node_request_setup(node); /* a discovery may yet find another way to it */
		else if (g_hash_table_add(listed, node))
			g_ptr_array_add(tenants->nodes, node);
	}
	g_hash_table_remove_all(tenants->touched);
}

/* The standbys have yet to find a new master, and would lack what it acknowledged meanwhile. */
static bool awaits_standbys(struct tenants *tenants)
{
	unsigned lagging = 0;

	if (loop_now_ms(tenants->sm->loop) < tenants->serving_since_ms + STANDBYS_WITHIN_MS)
		sm_notify(tenants->sm, count_lagging_standbys, &lagging);
	if (lagging)
		timer_start(tenants->starter, CONNECTED_MS);
	return lagging;
}

static void start(void *arg)
{
	struct tenants *tenants = arg;

	for (GList *at = tenants->made.head, *next; at; at = next) {
		next = at->next;
		end_if_done(at->data);
	}
	if (!tenants->queued.length || tenants->pass || tenants->paused || !tenants->swept ||
	    awaits_standbys(tenants) || !is_surely_master(tenants))
		return;
	while (tenants->queued.length) {
		struct tenant_request *request = g_queue_peek_head(&tenants->queued);

		if (!change_make(tenants, request)) {
			end(request);
			continue;
		}
		record_next_revision(tenants->sm);
		set_state(request, REQUEST_WRITING);
		ledger_when_safe(tenants->sm->ledger, stored, request);
	}
	list_touched_nodes(tenants);
	timer_start(tenants->stopper, CONNECTED_MS); /* an ordinary sweep does the rest */
	start_stage(tenants, 0);
}

static void stop(void *arg)
{
	struct tenants *tenants = arg;

	if (tenants->pass)
		pass_stop(tenants->pass);
}

struct tenant_request *tenants_request(struct tenants *tenants, const struct tenant_change *change,
				       loop_fn *ended, void *arg)
{
	struct tenant_request *request = g_new(struct tenant_request, 1);

	*request = (struct tenant_request){
		*change,
		.tenants = tenants,
		.awaited = g_array_new(false, false, sizeof(uint64_t)),
		.ended = ended,
		.arg = arg,
		.link.data = request,
	};
	g_queue_push_tail_link(&tenants->queued, &request->link);
	start_soon(tenants);
	return request;
}

void tenant_request_free(struct tenant_request *request)
{
	set_state(request, REQUEST_ENDED);
	g_array_unref(request->awaited);
	g_clear_error(&request->error);
	g_free(request->name);
	g_free(request->obstacle);
	g_free(request);
}

void tenants_await_sweep(struct tenants *tenants)
{
	tenants->swept = false;
	hold_pkey(tenants->sm, ANY_PKEY);
	stop(tenants);
}

bool tenants_pause(struct tenants *tenants, waiter_fn *then, void *arg)
{
	tenants->paused = true;
	if (!tenants->pass)
		return true;
	tenants->pauser = then;
	tenants->pauser_arg = arg;
	timer_start(tenants->stopper, PAUSE_WITHIN_MS);
	return false;
}

void tenants_resume(struct tenants *tenants, const GPtrArray *swept)
{
	if (!tenants->paused)
		return;
	tenants->paused = false;
	tenants->swept |= swept != NULL;
	if (swept)
		note_deliveries(tenants->sm, swept);
	review_requests(tenants);
	start_soon(tenants);
}

static void end_all(struct tenants *tenants)
{
	while (tenants->queued.length)
		end_as_not_master(g_queue_peek_head(&tenants->queued));
	while (tenants->made.length)
		end_as_not_master(g_queue_peek_head(&tenants->made));
}

void tenants_on_serving_changed(struct tenants *tenants)
{
	tenants->serving_since_ms = loop_now_ms(tenants->sm->loop);
	if (!tenants->sm->serving)
		end_all(tenants);
}

struct tenants *tenants_new(struct sm *sm, struct groups *groups)
{
	struct tenants *tenants = g_new0(struct tenants, 1);

	tenants->sm = sm;
	tenants->groups = groups;
	sm->tenant_table = tenants->table = tenant_table_new();
	sm->held_pkeys = g_hash_table_new(NULL, NULL);
	tenants->touched = guid_set_new();
	tenants->unverified = guid_set_new();
	tenants->revocations = revocations_new();
	tenants->nodes = g_ptr_array_new();
	tenants->starter = timer_new(sm->loop, start, tenants);
	tenants->stopper = timer_new(sm->loop, stop, tenants);
	records_load(tenants);
	return tenants;
}

void tenants_free(struct tenants *tenants)
{
	end_all(tenants);
	if (tenants->pass)
		pass_abandon(tenants->pass);
	if (tenants->probe)
		pass_abandon(tenants->probe);
	timer_free(tenants->starter);
	timer_free(tenants->stopper);
	g_ptr_array_unref(tenants->nodes);
	g_tree_unref(tenants->revocations);
	g_hash_table_unref(tenants->unverified);
	g_hash_table_unref(tenants->touched);
	g_clear_pointer(&tenants->sm->held_pkeys, g_hash_table_unref);
	tenants->sm->tenant_table = NULL;
	tenant_table_free(tenants->table);
	g_free(tenants);
}

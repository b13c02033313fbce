/*
 * Keys are taken away before any are given: while a port that has lost a partition may still use
 * it, no port gains that partition. Otherwise a host that leaves could reach the one that follows
 * it.
 */
#include "apply/reconciler.h"
#include "plan/pkeys.h"
#include "tenants/private.h"

struct revocation {
	uint64_t guid;
	uint16_t pkey; /* or ANY_PKEY, until its table has been read */
};

static int revocation_order(const void *a, const void *b, void *unused)
{
	const struct revocation *left = a, *right = b;

	return guid_order(left->guid, right->guid) ?: left->pkey - right->pkey;
}

GTree *revocations_new(void)
{
	return g_tree_new_full(revocation_order, NULL, g_free, NULL);
}

void revocation_add(struct tenants *tenants, uint64_t guid, uint16_t pkey)
{
	struct revocation *revocation = g_new(struct revocation, 1);

	*revocation = (struct revocation){ guid, pkey };
	g_tree_replace(tenants->revocations, revocation, revocation);
}

bool revocation_is_pending(const struct tenants *tenants, uint64_t guid, uint16_t pkey)
{
	return g_tree_lookup(tenants->revocations, &(struct revocation){ guid, pkey });
}

uint64_t revocation_holding(const struct tenants *tenants, uint16_t pkey)
{
	for (GTreeNode *at = g_tree_node_first(tenants->revocations); at;
	     at = g_tree_node_next(at)) {
		const struct revocation *revocation = g_tree_node_key(at);

		if (revocation->pkey == pkey || revocation->pkey == ANY_PKEY)
			return revocation->guid;
	}
	return 0;
}

/* The table of the switch port in front of it, if that is known and alone keeps its host in check.
 */
static const struct pkey_table *enforced_table(const struct sm *sm, const struct endpoint *endpoint)
{
	const struct port *guard = pkeys_guard(sm, endpoint->port);

	return guard && port_pkeys_known(guard) && wire_get(guard->info, PI_ENFORCE_INBOUND) &&
			       wire_get(guard->info, PI_ENFORCE_OUTBOUND) ?
		       guard->pkeys :
		       NULL;
}

/* A full member of the default partition reaches everyone, so there the order does not matter. */
static bool gives_too_much(const struct sm *sm, const struct endpoint *endpoint,
			   const struct pkey_table *table, uint16_t pkey)
{
	struct policy_port port = sm_policy_port(sm, endpoint);

	return pkey && pkey != PKEY_DEFAULT &&
	       membership_reach(keys_membership(table->keys, table->count, pkey)) >
		       membership_reach(policy_grant(sm->policy, &port, pkey));
}

/* The tables may show what no change of ours has revoked, as after a reload or a takeover. */
static void find_revocations(struct tenants *tenants, const struct endpoint *endpoint)
{
	const struct pkey_table *table =
		known_table(endpoint) ?: enforced_table(tenants->sm, endpoint);

	if (!table && endpoint->port->stale) /* it was silent, which soon ends one way or another */
		revocation_add(tenants, endpoint->guid, ANY_PKEY);
	for (unsigned i = 0; table && i < table->count; i++)
		if (gives_too_much(tenants->sm, endpoint, table, table->keys[i] & PKEY_BASE))
			revocation_add(tenants, endpoint->guid, table->keys[i] & PKEY_BASE);
	if (table)
		g_tree_remove(tenants->revocations,
			      &(struct revocation){ endpoint->guid, ANY_PKEY });
}

void hold_pkey(struct sm *sm, uint16_t pkey)
{
	g_hash_table_add(sm->held_pkeys, GUINT_TO_POINTER(pkey));
}

static void revoke_keys(struct pass *pass, struct node *node, bool only_running)
{
	struct tenants *tenants = pass->arg;
	bool any = false;

	for_each_port (port, node) {
		if (!port->end || !port->end->reachable ||
		    (only_running && !port_carries_traffic(port)))
			continue;
		find_revocations(tenants, port_endpoint(port));
		for_each_vport (vport, pass->sm->fabric, port)
			if (vport_is_admitted(vport))
				find_revocations(tenants, &vport->endpoint);
		any = true;
	}
	if (!any)
		return;
	hold_pkey(pass->sm, ANY_PKEY);
	reconcile_partitions(pass, node);
}

void tenants_revoke(struct pass *pass, struct node *node)
{
	revoke_keys(pass, node, true);
}

void revoke_from_all(struct pass *pass, struct node *node)
{
	revoke_keys(pass, node, false);
}

/* The switch port through which a host that is left out, or does not answer, still sends. */
static struct port *place_left_running(const struct fabric *fabric, const struct port *port)
{
	struct port *place = fabric_last_place(fabric, port);

	return place && place->node->sw && place->node->present && !place->peer && place->blocked &&
			       port_state(place) == PORT_ACTIVE &&
			       place->last_peer == place_digest(port->node->guid, port->number) ?
		       place :
		       NULL;
}

/* A link that is trained anew carries nothing until its tables have been written. */
static bool is_cut_off(struct sm *sm, const struct endpoint *endpoint)
{
	struct port *place = place_left_running(sm->fabric, endpoint->port);

	if (!place)
		return !endpoint->in_service; /* else a discovery is still seeking a way to it */
	if (!place->left_running) {
		place->left_running = true; /* for trunks_fence() */
		node_request_setup(place->node);
		sm_notify(sm, node_suspected, place->node);
	}
	return false;
}

static bool is_done(struct sm *sm, const struct endpoint *endpoint, uint16_t pkey)
{
	if (!endpoint)
		return true;
	if (!port_reachable(endpoint->port))
		return is_cut_off(sm, endpoint);

	/* One that is stuck is named, and must not let its host keep a partition closed to all. */
	const struct vport *vport = as_vport(endpoint);

	if (vport && (!vport_is_live(vport) || vport->failures >= VPORT_FAILURES_TOLERATED))
		return true;

	const struct pkey_table *tables[] = { known_table(endpoint), enforced_table(sm, endpoint) };

	for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
		if (tables[i] && pkey != ANY_PKEY && !gives_too_much(sm, endpoint, tables[i], pkey))
			return true;
	return !port_carries_traffic(endpoint->port);
}

bool tenants_review_revocations(struct tenants *tenants)
{
	struct sm *sm = tenants->sm;
	g_autoptr(GPtrArray) done = g_ptr_array_new();
	const struct port *last_returning = NULL;

	g_hash_table_remove_all(sm->held_pkeys);
	for (GTreeNode *at = g_tree_node_first(tenants->revocations); at;
	     at = g_tree_node_next(at)) {
		struct revocation *revocation = g_tree_node_key(at);
		const struct endpoint *endpoint = known_endpoint(sm, revocation->guid);

		if (is_done(sm, endpoint, revocation->pkey)) {
			g_ptr_array_add(done, revocation);
			continue;
		}
		hold_pkey(sm, revocation->pkey);
		if (!port_reachable(endpoint->port))
			continue;
		node_request_setup(endpoint->port->node);

		/* It ran on while it was cut off. If this goes on, its link is left out. */
		struct port *port = endpoint->port;

		if (sm->serving && !port_endpoint(port)->in_service && port != last_returning) {
			port->refusals += port->refusals < UINT8_MAX;
			sm_notify(sm, node_suspected, port->node);
			last_returning = port;
		}
	}
	for (guint i = 0; i < done->len; i++)
		g_tree_remove(tenants->revocations, done->pdata[i]);
	return !last_returning;
}

#include "core/sm.h"

#include <string.h>

void sm_observe(struct sm *sm, const struct sm_observer *observer, void *arg)
{
	struct sm_observer entry = *observer;

	entry.arg = arg;
	g_array_append_val(sm->observers, entry);
}

void sm_unobserve(struct sm *sm, void *arg)
{
	for (guint i = sm->observers->len; i--;)
		if (g_array_index(sm->observers, struct sm_observer, i).arg == arg)
			g_array_remove_index(sm->observers, i);
}

struct policy_port sm_policy_port(const struct sm *sm, const struct endpoint *endpoint)
{
	const struct port *port = endpoint->port;

	if (endpoint->kind == ENDPOINT_VIRTUAL)
		return (struct policy_port){ endpoint->guid, NODE_CA, .is_virtual = true,
					     .tenants = sm->tenant_table };
	return (struct policy_port){ .guid = endpoint->guid,
				     .node_type = port->node->type,
				     .is_manager = port == sm->fabric->self &&
						   endpoint->kind == ENDPOINT_OWN,
				     .name = port->node->name,
				     .tenants = sm->tenant_table,
				     .number = port->number };
}

bool sm_port_has_strayed(const struct sm *sm, const struct port *port)
{
	unsigned sm_lid = wire_get(port->info, PI_SM_LID);

	return lid_is_unicast(sm_lid) && sm_lid != sm->fabric->self->end->own.lid &&
	       sm_lid != sm->predecessor_lid;
}

const char *sm_location_of(const struct sm *sm, uint64_t node_guid)
{
	GHashTable *locations = sm->config->node_locations;

	return locations ? g_hash_table_lookup(locations, &node_guid) : NULL;
}

void sm_name_node(struct sm *sm, struct node *node)
{
	GHashTable *map = sm->config->node_names;
	const char *mapped = map ? g_hash_table_lookup(map, &node->guid) : NULL;
	char *name = mapped ? printable(mapped, strlen(mapped)) :
			      printable(node->description, NODE_DESCRIPTION_SIZE);

	if (!*g_strstrip(name)) {
		g_free(name);
		name = g_strdup_printf("0x%016" PRIx64, node->guid);
	}
	if (strcmp(name, node->name) != 0) {
		sm->fabric->version++;
		node_request_setup(node); /* the policy may name it */
	}
	g_free(node->name);
	node->name = name;
}

struct mad_address sm_address_of(const struct sm *sm, uint16_t lid)
{
	const struct port *self = sm->fabric->self;
	struct mad_address to = { .lid = lid, .sl = sm->policy->sm_sl };
	struct route_path path;

	/* The full key if we have it; a standby may have only the limited one. */
	for (unsigned i = 0; self->pkeys && i < self->pkeys->count; i++)
		if ((self->pkeys->keys[i] & PKEY_BASE) == PKEY_DEFAULT &&
		    self->pkeys->keys[to.pkey_index] != (PKEY_FULL | PKEY_DEFAULT))
			to.pkey_index = i;

	/* Where routes need lanes, a packet on another SL could close a credit loop. */
	if (sm->routes && sm->sl_stride > 1 &&
	    routes_path(sm->routes, self->end->own.lid, lid, &path))
		to.sl = policy_lane_sl(to.sl, path.lane, sm->sl_stride);
	return to;
}

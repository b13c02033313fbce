/*
 * A master whose ledger may be outdated must not undo an eviction that it has not heard of. So a
 * running port that another master has served gets no tenant's key that its table lacks, unless
 * it was away when it was added and so never had the key.
 */
#include "tenants/private.h"

static const struct event_type members_withheld = { "members_withheld", SEVERITY_WARNING };

static bool had_another_master(const struct sm *sm, const struct port *port, bool cold)
{
	unsigned sm_lid = wire_get(port->info, PI_SM_LID);

	return sm_port_has_strayed(sm, port) ||
	       (cold && lid_is_unicast(sm_lid) && sm_lid != port_endpoint(sm->fabric->self)->lid);
}

static bool holds_key(const struct sm *sm, const struct pkey_table *table,
		      const struct tenant_member *member)
{
	return membership_reach(keys_membership(table->keys, table->count, member->pkey)) >=
	       membership_reach(tenant_grant(sm->policy, sm->tenant_table, member));
}

void set_undelivered(struct sm *sm, const struct tenant_member *member, bool undelivered)
{
	struct tenant_member marked = *member;

	marked.undelivered = undelivered;
	record_member(sm, &marked);
}

static void note_deliveries_to(struct sm *sm, const struct endpoint *endpoint)
{
	const struct pkey_table *table = known_table(endpoint);
	const struct tenant_member *member;

	for (uint16_t pkey = 0;
	     table && (member = tenant_next_membership(sm->tenant_table, endpoint->guid, pkey));) {
		pkey = member->pkey;
		if (member->undelivered && holds_key(sm, table, member))
			set_undelivered(sm, member, false);
	}
}

void note_deliveries(struct sm *sm, const GPtrArray *nodes)
{
	for (guint i = 0; sm->state == SM_MASTER && i < nodes->len; i++)
		for_each_port (port, (struct node *)nodes->pdata[i]) {
			if (port->end)
				note_deliveries_to(sm, port_endpoint(port));
			for_each_vport (vport, sm->fabric, port)
				note_deliveries_to(sm, &vport->endpoint);
		}
}

static void withhold_from(struct sm *sm, const struct endpoint *endpoint,
			  const struct pkey_table *table, struct port_list *list)
{
	const struct tenant_member *stated;

	for (uint16_t pkey = 0;
	     (stated = tenant_next_membership(sm->tenant_table, endpoint->guid, pkey));) {
		struct tenant_member member = *stated;

		pkey = member.pkey;
		if (member.undelivered || holds_key(sm, table, stated))
			continue;

		g_autofree char *note = g_strdup_printf(" from 0x%04x", pkey);

		member.withheld = true;
		record_member(sm, &member);
		port_list_add(list, sm, &(struct partition_member){ member.guid }, note);
	}
}

/* The ports are given our LID in this sweep, so one whose table is not read yet is remembered. */
static void verify(struct tenants *tenants, const struct endpoint *endpoint, bool running,
		   bool cold, struct port_list *list)
{
	if (!(g_hash_table_remove(tenants->unverified, &endpoint->guid) ||
	      had_another_master(tenants->sm, endpoint->port, cold)) ||
	    !running)
		return;
	if (known_table(endpoint))
		withhold_from(tenants->sm, endpoint, known_table(endpoint), list);
	else
		guid_set_add(tenants->unverified, endpoint->guid);
}

void tenants_withhold(struct tenants *tenants, const GPtrArray *nodes, bool cold)
{
	struct sm *sm = tenants->sm;
	struct port_list list = { 0 };

	for_each_end_port (port, nodes) {
		verify(tenants, port_endpoint(port), port_carries_traffic(port), cold, &list);
		for_each_vport (vport, sm->fabric, port)
			if (vport_is_admitted(vport))
				verify(tenants, &vport->endpoint, vport_state(vport) == PORT_ACTIVE,
				       cold, &list);
	}
	if (!list.count)
		return;

	g_autoptr(GString) text = g_string_new(NULL);
	struct event_place places[2] = { 0 };

	port_list_tell(&list, "withheld:", text, places);
	emit_at(sm->events, &members_withheld, places,
		"the last master may have removed members that this one still lists, so they get no keys until `ibsmctl partition restore`%s",
		text->str);
}

/* What this folder's files all need: finding ports, and naming them in events. */
#include "tenants/private.h"

enum { PORTS_NAMED_MAX = 64 };

const struct event_type partition_changed = { "partition_changed", SEVERITY_INFO };

struct endpoint *known_endpoint(const struct sm *sm, uint64_t guid)
{
	struct endpoint *endpoint = fabric_base_endpoint(sm->fabric, guid);

	return endpoint && endpoint->port ? endpoint : NULL;
}

const struct pkey_table *known_table(const struct endpoint *endpoint)
{
	bool known = as_vport(endpoint) ? vport_pkeys_known(as_vport(endpoint)) :
					  port_pkeys_known(endpoint->port);

	return known ? endpoint_pkeys(endpoint) : NULL;
}

void port_list_add(struct port_list *list, const struct sm *sm,
		   const struct partition_member *member, const char *note)
{
	if (list->count++ >= PORTS_NAMED_MAX)
		return;

	const struct endpoint *endpoint =
		member->selector == SELECT_GUID ? known_endpoint(sm, member->guid) : NULL;

	list->text = list->text ? g_string_append(list->text, ", ") : g_string_new(NULL);
	format_member(list->text, member);
	if (endpoint)
		g_string_append_printf(list->text, " (%s)", endpoint->port->node->name);
	if (member->membership)
		g_string_append_printf(list->text, " as %s", membership_name(member->membership));
	g_string_append(list->text, note ?: "");
	if (endpoint && !list->places[1].node_guid)
		list->places[list->places[0].node_guid != 0] =
			(struct event_place){ endpoint->port->node->guid, endpoint->port->number };
}

void port_list_tell(struct port_list *list, const char *verb, GString *text,
		    struct event_place places[2])
{
	if (!list->count)
		return;
	g_string_append_printf(text, "; %s %s", verb, list->text->str);
	if (list->count > PORTS_NAMED_MAX)
		g_string_append_printf(text, " and %u more", list->count - PORTS_NAMED_MAX);
	for (unsigned i = 0; i < 2 && !places[1].node_guid; i++)
		places[places[0].node_guid != 0] = list->places[i];
	g_string_free(list->text, true);
	*list = (struct port_list){ 0 };
}

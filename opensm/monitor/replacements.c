#include "monitor/replacements.h"

#include "plan/exclusion.h"

static int by_peer(const void *a, const void *b)
{
	return guid_order(((const struct dropped_cable *)a)->peer.node_guid,
			  ((const struct dropped_cable *)b)->peer.node_guid);
}

static struct port *port_of(const struct sm *sm, const struct dropped_cable *cable)
{
	return fabric_place(sm->fabric, cable->place.node_guid, cable->place.port);
}

/* What the cable leads to now, unless that has only been moved here: it would have dropped too. */
static const struct node *newcomer_at(const struct sm *sm, const struct history *history,
				      const struct dropped_cable *cable)
{
	const struct port *port = port_of(sm, cable);

	return port && port->peer && !history_drops(history, port->peer).recent ? port->peer->node :
										  NULL;
}

/* The newcomer that has more than half of the cables, if any: Boyer and Moore's majority vote. */
static const struct node *successor(const struct sm *sm, const struct history *history,
				    const struct dropped_cable *cables, guint count)
{
	const struct node *leader = NULL;
	guint votes = 0;

	for (guint i = 0; i < count; i++) {
		const struct node *node = newcomer_at(sm, history, &cables[i]);

		leader = votes ? leader : node;
		votes += node == leader ? 1 : -1;
	}
	votes = 0;
	for (guint i = 0; i < count; i++)
		votes += newcomer_at(sm, history, &cables[i]) == leader;
	return votes * 2 > count ? leader : NULL;
}

/* `cables` are all that led to one node. After a restart, the model may not have it. */
static void examine(struct sm *sm, const struct history *history,
		    const struct dropped_cable *cables, guint count)
{
	uint64_t guid = cables->peer.node_guid;
	const struct node *old = fabric_node(sm->fabric, guid);

	if (!guid || (old && old->present))
		return;

	const struct node *new = successor(sm, history, cables, count);

	if (!new || (old && old->type != new->type))
		return;

	bool drained = drains_forget(sm, (struct event_place){ guid });

	for (guint i = 0; i < count; i++)
		if (port_of(sm, &cables[i]))
			flaps_forget(sm, port_of(sm, &cables[i]));
	events_sum_up(sm->events);
	emit_at(sm->events, &node_replaced, (struct event_place[]){ { guid }, { new->guid } },
		"replaced: %s (0x%016" PRIx64 ") has taken the place of %s (0x%016" PRIx64 ")%s",
		new->name, new->guid, old ? old->name : "another node", guid,
		drained ? ", and is not drained" : "");
}

void replacements_on_settled(struct sm *sm, struct history *history)
{
	g_autoptr(GArray) cables = history_recabled(history);

	if (!cables)
		return;
	g_array_sort(cables, by_peer);

	const struct dropped_cable *all = (void *)cables->data;

	for (guint first = 0, end = 1; first < cables->len; first = end++) {
		while (end < cables->len && !by_peer(&all[first], &all[end]))
			end++;
		examine(sm, history, &all[first], end - first);
	}
}

#include "sweep/patrol.h"

#include <string.h>

#include "sweep/report.h"
#include "sweep/state.h"

enum { TICK_MS = 250 };
enum { TOURS_PER_AUDIT = 30 }; /* an end port is read on one tour in this many */

enum errand { ERRAND_OWN_LINK, ERRAND_TOUR, ERRAND_BLOCKS, ERRAND_COUNT };

struct patrol {
	struct sweep *sweep;
	struct timer *timer;
	struct pass *passes[ERRAND_COUNT];
	uint64_t ticks, tours;
	double position; /* in the fabric's nodes */
};

static void errand_ended(struct pass *pass)
{
	struct patrol *patrol = pass->creator;

	for (int errand = 0; errand < ERRAND_COUNT; errand++)
		if (patrol->passes[errand] == pass)
			patrol->passes[errand] = NULL;
}

static struct pass *start_errand(struct patrol *patrol, enum errand errand, GPtrArray *nodes,
				 pass_visit_fn *visit)
{
	struct pass *pass =
		pass_start(patrol->sweep->sm, nodes, visit, errand_ended, patrol->sweep);

	pass->patient = true;
	pass->creator = patrol;
	return patrol->passes[errand] = pass;
}

static void compare_own_link(struct pass *pass, struct port *port,
			     const struct smp_request *request, const struct smp_reply *reply)
{
	struct sweep *sweep = pass->arg;

	/* A round moves the state upwards, and may be ahead of this reply. */
	if (reply->outcome == MAD_OK && wire_get(reply->data, PI_STATE) != port_state(port) &&
	    (!sweep->status.busy || wire_get(reply->data, PI_STATE) == PORT_DOWN))
		sweep_suspect(sweep, port->node, CHECK_OWN_PORTS);
}

static void compare_switch(struct pass *pass, struct port *port, const struct smp_request *request,
			   const struct smp_reply *reply)
{
	struct sweep *sweep = pass->arg;

	if (reply->outcome == MAD_CANCELLED)
		return;
	if (reply->outcome != MAD_OK || wire_get(reply->data, SI_PORT_STATE_CHANGE) ||
	    wire_get(reply->data, SI_LINEAR_TOP) != wire_get(port->node->sw->info, SI_LINEAR_TOP))
		sweep_suspect(sweep, port->node, CHECK_IDENTITY | CHECK_SWITCH);
}

/* A host that is silent keeps its place: its traffic may well be flowing. */
static void compare_port(struct pass *pass, struct port *port, const struct smp_request *request,
			 const struct smp_reply *reply)
{
	if (reply->outcome == MAD_OK &&
	    (port_address_differs(port, reply->data) ||
	     wire_get(reply->data, PI_STATE) != port_state(port) ||
	     wire_get(reply->data, PI_CAPABILITIES) != wire_get(port->info, PI_CAPABILITIES)))
		sweep_suspect(pass->arg, port->node, CHECK_OWN_PORTS);
}

static void compare_description(struct pass *pass, struct port *port,
				const struct smp_request *request, const struct smp_reply *reply)
{
	if (reply->outcome == MAD_OK &&
	    memcmp(reply->data, port->node->description, NODE_DESCRIPTION_SIZE) != 0)
		sweep_suspect(pass->arg, port->node, CHECK_DESCRIPTION);
}

/*
 * A port that has seen a wrong M_Key drops its protection unless the right one follows within the
 * lease, and its trap may be lost. So with a lease, every port is visited twice in that time.
 */
static unsigned within_lease(const struct config *config, unsigned period_ms)
{
	unsigned lease_ms = config->m_key ? config->m_key_lease_s * 1000 / 2 : 0;

	return lease_ms && (!period_ms || lease_ms < period_ms) ? lease_ms : period_ms;
}

static unsigned tour_ms(const struct config *config)
{
	return within_lease(config, config->sweep_interval_ms);
}

static unsigned tours_per_audit(const struct sm *sm)
{
	const struct port *own = sm->fabric->self;
	unsigned period_ms = tour_ms(sm->config);

	if (!period_ms || (own->peer && !own->peer->node->sw))
		return 1; /* with no switch, nothing else would tell of a change */

	unsigned audit_ms = MIN(period_ms, UINT_MAX / TOURS_PER_AUDIT) * TOURS_PER_AUDIT;

	return MAX(within_lease(sm->config, audit_ms) / period_ms, 1);
}

static void visit(struct pass *pass, struct node *node)
{
	const struct patrol *patrol = pass->creator;

	if (node->sw)
		pass_get(pass, &node->ports[0], ATTR_SWITCH_INFO, 0, compare_switch);
	if ((patrol->tours + guid_hash(&node->guid)) % tours_per_audit(pass->sm))
		return;
	for_each_port (port, node) {
		if (!port->end || !port->end->reachable)
			continue;
		pass_get(pass, port, ATTR_PORT_INFO, port_modifier(port), compare_port);
		pass_get(pass, port, ATTR_NODE_DESCRIPTION, 0, compare_description);
	}
}

static void tour(struct patrol *patrol)
{
	struct sm *sm = patrol->sweep->sm;
	GPtrArray *all = sm->fabric->nodes;
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();

	if (patrol->position >= all->len) {
		patrol->position = 0;
		patrol->tours++;
	}

	guint next = (guint)patrol->position;

	patrol->position += (double)all->len * TICK_MS / tour_ms(sm->config);
	for (; next < all->len && next + 1 <= patrol->position; next++)
		if (((struct node *)all->pdata[next])->present)
			g_ptr_array_add(nodes, all->pdata[next]);
	if (nodes->len)
		start_errand(patrol, ERRAND_TOUR, nodes, visit);
}

static void retry(struct sweep *sweep, struct port *port)
{
	observer_unblock(sweep->observer, port);
	sweep_start_soon(sweep);
}

static void knocked(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	struct sweep *sweep = pass->arg;

	if (port->blocked != BLOCK_SILENT || reply->outcome == MAD_CANCELLED)
		return;
	if (reply->outcome != MAD_SILENT) {
		retry(sweep, port);
		return;
	}
	/* A round that runs may have found it over another link, and be keeping it busy. */
	if (port->reported_block != BLOCK_SILENT && !sweep->status.busy) {
		observer_report_block(sweep->observer, port);
		sweep_start_soon(sweep); /* for the status */
	}
}

/* Trying a node that refuses its settings again costs a round some timeouts, so it is rare. */
static unsigned retry_period_ms(const struct port *port)
{
	if (port->blocked == BLOCK_SILENT)
		return port->reported_block == BLOCK_SILENT ? 2000 : TICK_MS;
	return port->blocked == BLOCK_REFUSES || port->blocked == BLOCK_NO_ROOM ? 60000 : 10000;
}

static void retry_blocks(struct patrol *patrol)
{
	struct sweep *sweep = patrol->sweep;
	const GArray *blocked = report_blocked(sweep->report);
	bool knocking = patrol->passes[ERRAND_BLOCKS];

	for (guint i = 0; i < blocked->len; i++) {
		const struct event_place *place = &g_array_index(blocked, struct event_place, i);
		struct port *port = fabric_place(sweep->sm->fabric, place->node_guid, place->port);

		if (!port || !port->blocked || !port_reachable(port) ||
		    patrol->ticks % (retry_period_ms(port) / TICK_MS))
			continue;
		if (port->blocked != BLOCK_SILENT)
			retry(sweep, port);
		else if (!knocking)
			pass_probe(patrol->passes[ERRAND_BLOCKS] ?:
					   start_errand(patrol, ERRAND_BLOCKS, NULL, NULL),
				   port, knocked);
	}
}

static void tick(void *arg)
{
	struct patrol *patrol = arg;
	struct sweep *sweep = patrol->sweep;
	struct sm *sm = sweep->sm;
	struct port *own = sm->fabric->self;

	timer_start(patrol->timer, TICK_MS);
	patrol->ticks++;
	if (!own || sweep->halted || sweep->status.paused)
		return;
	if (own->number && !patrol->passes[ERRAND_OWN_LINK])
		pass_get(start_errand(patrol, ERRAND_OWN_LINK, NULL, NULL), own, ATTR_PORT_INFO,
			 port_modifier(own), compare_own_link);
	if (!observer_connected(sweep->observer))
		return;
	retry_blocks(patrol);
	if (sm->serving && tour_ms(sm->config) && !sweep->status.busy &&
	    !patrol->passes[ERRAND_TOUR])
		tour(patrol);
}

struct patrol *patrol_new(struct sweep *sweep)
{
	struct patrol *patrol = g_new0(struct patrol, 1);

	patrol->sweep = sweep;
	patrol->timer = timer_new(sweep->sm->loop, tick, patrol);
	timer_start(patrol->timer, TICK_MS);
	return patrol;
}

void patrol_free(struct patrol *patrol)
{
	for (int errand = 0; errand < ERRAND_COUNT; errand++)
		if (patrol->passes[errand])
			pass_abandon(patrol->passes[errand]);
	timer_free(patrol->timer);
	g_free(patrol);
}

#include "sweep/light_sweep.h"

#include <string.h>

#include "sweep/report.h"
#include "sweep/state.h"
#include "sweep/vports.h"

enum { TICK_MS = 250 };
enum { CYCLES_PER_PORT_READ = 30 }; /* an end port is read in one cycle in this many */

struct light_sweep {
	struct sweeper *sweeper;
	struct timer *timer;
	struct pass *own_link_pass, *cycle_pass, *probe_pass; /* each NULL unless it runs */
	uint64_t ticks, cycles;
	double position; /* in the fabric's nodes */
};

static struct pass *start_pass(struct light_sweep *light_sweep, struct pass **holder,
			       GPtrArray *nodes, pass_visit_fn *visit)
{
	struct pass *pass =
		pass_start(light_sweep->sweeper->sm, nodes, visit, NULL, light_sweep->sweeper);

	pass->patient = true;
	pass->creator = light_sweep;
	return pass_keep(holder, pass);
}

static void compare_own_link(struct pass *pass, struct port *port,
			     const struct smp_request *request, const struct smp_reply *reply)
{
	struct sweeper *sweeper = pass->arg;

	/* A sweep moves the state upwards, and may be ahead of this reply. */
	if (reply->outcome == MAD_OK && wire_get(reply->data, PI_STATE) != port_state(port) &&
	    (!sweeper->status.busy || wire_get(reply->data, PI_STATE) == PORT_DOWN))
		sweeper_suspect(sweeper, port->node, CHECK_OWN_PORTS);
}

static void compare_switch(struct pass *pass, struct port *port, const struct smp_request *request,
			   const struct smp_reply *reply)
{
	struct sweeper *sweeper = pass->arg;

	if (reply->outcome == MAD_CANCELLED)
		return;
	if (reply->outcome != MAD_OK || wire_get(reply->data, SI_PORT_STATE_CHANGE) ||
	    wire_get(reply->data, SI_LINEAR_TOP) != wire_get(port->node->sw->info, SI_LINEAR_TOP))
		sweeper_suspect(sweeper, port->node, CHECK_IDENTITY | CHECK_SWITCH);
}

/* A host that is silent keeps its place: its traffic may well be flowing. */
static void compare_port(struct pass *pass, struct port *port, const struct smp_request *request,
			 const struct smp_reply *reply)
{
	if (reply->outcome == MAD_OK &&
	    (port_address_differs(port, reply->data) ||
	     wire_get(reply->data, PI_STATE) != port_state(port) ||
	     wire_get(reply->data, PI_CAPABILITIES) != wire_get(port->info, PI_CAPABILITIES)))
		sweeper_suspect(pass->arg, port->node, CHECK_OWN_PORTS);
}

void light_sweep_compare_description(struct pass *pass, struct port *port,
				     const struct smp_request *request,
				     const struct smp_reply *reply)
{
	if (reply->outcome == MAD_OK &&
	    memcmp(reply->data, port->node->description, NODE_DESCRIPTION_SIZE) != 0)
		sweeper_suspect(pass->arg, port->node, CHECK_DESCRIPTION);
}

/*
 * A port that has seen a wrong M_Key drops its protection unless the right one follows within the
 * lease, and its trap may be lost. So with a lease, every port is visited twice in that time.
 */
static unsigned within_lease(const struct config *config, unsigned period_ms)
{
	unsigned lease_ms =
		config->m_key || config->m_key_per_port ? config->m_key_lease_s * 1000 / 2 : 0;

	return lease_ms && (!period_ms || lease_ms < period_ms) ? lease_ms : period_ms;
}

static unsigned cycle_ms(const struct config *config)
{
	return within_lease(config, config->sweep_interval_ms);
}

static unsigned cycles_per_port_read(const struct sm *sm)
{
	const struct port *own = sm->fabric->self;
	unsigned period_ms = cycle_ms(sm->config);

	if (!period_ms || (own->peer && !own->peer->node->sw))
		return 1; /* with no switch, nothing else would tell of a change */

	unsigned port_period_ms =
		MIN(period_ms, UINT_MAX / CYCLES_PER_PORT_READ) * CYCLES_PER_PORT_READ;

	return MAX(within_lease(sm->config, port_period_ms) / period_ms, 1);
}

static void visit(struct pass *pass, struct node *node)
{
	const struct light_sweep *light_sweep = pass->creator;

	if (node->sw)
		pass_get(pass, &node->ports[0], ATTR_SWITCH_INFO, 0, compare_switch);

	bool audit =
		!((light_sweep->cycles + guid_hash(&node->guid)) % cycles_per_port_read(pass->sm));

	for_each_port (port, node) {
		if (!port->end || !port->end->reachable)
			continue;
		vports_poll(pass, port, audit);
		if (!audit)
			continue;
		pass_get(pass, port, ATTR_PORT_INFO, port_modifier(port), compare_port);
		pass_get(pass, port, ATTR_NODE_DESCRIPTION, 0, light_sweep_compare_description);
	}
}

static void advance_cycle(struct light_sweep *light_sweep)
{
	struct sm *sm = light_sweep->sweeper->sm;
	GPtrArray *all = sm->fabric->nodes;
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();

	if (light_sweep->position >= all->len) {
		light_sweep->position = 0;
		light_sweep->cycles++;
	}

	guint next = (guint)light_sweep->position;

	light_sweep->position += (double)all->len * TICK_MS / cycle_ms(sm->config);
	for (; next < all->len && next + 1 <= light_sweep->position; next++)
		if (((struct node *)all->pdata[next])->present)
			g_ptr_array_add(nodes, all->pdata[next]);
	if (nodes->len)
		start_pass(light_sweep, &light_sweep->cycle_pass, nodes, visit);
}

static void retry(struct sweeper *sweeper, struct port *port)
{
	discovery_unblock(sweeper->discovery, port);
	sweeper_start_soon(sweeper);
}

static void probe_ended(struct pass *pass, struct port *port, const struct smp_request *request,
			const struct smp_reply *reply)
{
	struct sweeper *sweeper = pass->arg;

	if (port->blocked != BLOCK_SILENT || reply->outcome == MAD_CANCELLED)
		return;
	if (reply->outcome != MAD_SILENT) {
		retry(sweeper, port);
		return;
	}
	/* A sweep that runs may have found it over another link, and be keeping it busy. */
	if (port->reported_block != BLOCK_SILENT && !sweeper->status.busy) {
		discovery_report_block(sweeper->discovery, port);
		sweeper_start_soon(sweeper); /* for the status */
	}
}

/* Trying a node that refuses its settings again costs a sweep some timeouts, so it is rare. */
static unsigned retry_period_ms(const struct port *port)
{
	if (port->blocked == BLOCK_SILENT)
		return port->reported_block == BLOCK_SILENT ? 2000 : TICK_MS;
	return port->blocked == BLOCK_REFUSES || port->blocked == BLOCK_NO_ROOM ||
			       port->blocked == BLOCK_PLANES ?
		       60000 :
		       10000;
}

static void retry_blocks(struct light_sweep *light_sweep)
{
	struct sweeper *sweeper = light_sweep->sweeper;
	const GArray *blocked = report_blocked(sweeper->report);
	bool probing = light_sweep->probe_pass;

	for (guint i = 0; i < blocked->len; i++) {
		const struct event_place *place = &g_array_index(blocked, struct event_place, i);
		struct port *port =
			fabric_place(sweeper->sm->fabric, place->node_guid, place->port);

		if (!port || !port->blocked || !port_reachable(port) ||
		    light_sweep->ticks % (retry_period_ms(port) / TICK_MS))
			continue;
		if (port->blocked != BLOCK_SILENT)
			retry(sweeper, port);
		else if (!probing)
			pass_probe(light_sweep->probe_pass ?:
					   start_pass(light_sweep, &light_sweep->probe_pass, NULL,
						      NULL),
				   port, probe_ended);
	}
}

static void tick(void *arg)
{
	struct light_sweep *light_sweep = arg;
	struct sweeper *sweeper = light_sweep->sweeper;
	struct sm *sm = sweeper->sm;
	struct port *own = sm->fabric->self;

	timer_start(light_sweep->timer, TICK_MS);
	light_sweep->ticks++;
	if (!own || sweeper->halted || sweeper->status.paused)
		return;
	if (own->number && !light_sweep->own_link_pass)
		pass_get(start_pass(light_sweep, &light_sweep->own_link_pass, NULL, NULL), own,
			 ATTR_PORT_INFO, port_modifier(own), compare_own_link);
	if (!discovery_connected(sweeper->discovery))
		return;
	retry_blocks(light_sweep);
	if (sm->serving && cycle_ms(sm->config) && !sweeper->status.busy &&
	    !light_sweep->cycle_pass)
		advance_cycle(light_sweep);
}

struct light_sweep *light_sweep_new(struct sweeper *sweeper)
{
	struct light_sweep *light_sweep = g_new0(struct light_sweep, 1);

	light_sweep->sweeper = sweeper;
	light_sweep->timer = timer_new(sweeper->sm->loop, tick, light_sweep);
	timer_start(light_sweep->timer, TICK_MS);
	return light_sweep;
}

void light_sweep_free(struct light_sweep *light_sweep)
{
	timer_free(light_sweep->timer);
	g_free(light_sweep);
}

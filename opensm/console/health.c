#include "console/health.h"

#include "monitor/monitor.h"
#include "plan/graph.h"
#include "sweep/sweeper.h"

enum port_block block_of(const struct port *port)
{
	return port->blocked ?: port_state(port) == PORT_ACTIVE ? BLOCK_NONE : port->reported_block;
}

static bool is_unseen(const struct port *port)
{
	return !port->node->sw && !port->end && port->node->present;
}

static enum health worst_health(const struct port *port, const struct link_status *link)
{
	const bool applies[HEALTH_NO_LINK] = {
		[HEALTH_DUPLICATE] = block_of(port) == BLOCK_DUPLICATE_GUID,
		[HEALTH_SILENT] = block_of(port) == BLOCK_SILENT,
		[HEALTH_UNUSABLE] = block_of(port) != BLOCK_NONE,
		[HEALTH_DAMPED] = link->damped_for_ms && !link->disabled,
		[HEALTH_FLAPPING] = link->drops.in_day >= FLAPPING_DROPS && !link->disabled,
		[HEALTH_INACTIVE] = link->inactive,
		[HEALTH_ERRORS] = link->physical_errors >= NOTABLE_ERRORS && !link->disabled,
		[HEALTH_DEGRADED] = link->degraded,
		[HEALTH_DISABLED] = link->disabled,
		[HEALTH_DRAINED] = link->drained,
		[HEALTH_OK] = port->peer != NULL,
	};
	enum health health = 0;

	while (health < HEALTH_NO_LINK && !applies[health])
		health++;
	return is_unseen(port) ? HEALTH_UNSEEN : health;
}

struct drops switch_drops(const struct manager *manager, const struct node *node)
{
	struct drops drops = history_drops(manager->history, &node->ports[0]);
	unsigned cables = 0;

	for (unsigned number = 1; drops.in_day && number <= node->port_count; number++)
		cables += history_drops(manager->history, &node->ports[number]).in_day >=
			  drops.in_day;
	return cables > 1 ? drops : (struct drops){ 0 };
}

bool switch_is_lost(const struct manager *manager, const struct node *node)
{
	unsigned cables = 0;

	if (!node->sw || node->present || !history_drops(manager->history, node->ports).recent)
		return false;
	for (unsigned number = 1; number <= node->port_count; number++)
		cables += history_drops(manager->history, &node->ports[number]).recent;
	return cables > 1;
}

static void subtract_switch_drops(struct drops *drops, const struct manager *manager,
				  const struct node *node)
{
	if (!node || !drops->in_day)
		return;

	struct drops of_switch = switch_drops(manager, node);

	drops->in_day -= MIN(drops->in_day, of_switch.in_day);
	drops->in_hour -= MIN(drops->in_hour, of_switch.in_hour);
}

struct link_status link_status(const struct manager *manager, const struct port *port)
{
	const struct port *peer = port->peer;
	struct flap_status flaps = flaps_status(&manager->sm, port);
	struct link_status link = {
		.drops = history_drops(manager->history, port),
		.damped_for_ms = flaps.damped_for_ms,
		.physical_errors =
			monitor_error_count(manager->monitor, port, COUNTERS_SIGNAL).count,
		.disabled = disable_is_set(&manager->sm, port) ||
			    (port->known && wire_get(port->info, PI_PHYS_STATE) == PHYS_DISABLED),
		.drained = port->node->sw && drain_is_set(&manager->sm, port),
	};

	/* Flap damping also counts drops whose events were rate-limited, or seen as a standby. */
	if (flaps.drops > link.drops.in_hour + link.drops.asked &&
	    link.drops.cleared_ms + FLAP_MEMORY_MS < loop_wall_ms(manager->sm.loop)) {
		unsigned more = flaps.drops - link.drops.asked - link.drops.in_hour;

		link.drops.in_hour += more;
		link.drops.in_day += more;
	}
	if (link.drops.last) {
		subtract_switch_drops(&link.drops, manager, port->node);
		subtract_switch_drops(&link.drops, manager,
				      fabric_node(manager->sm.fabric, link.drops.peer.node_guid));
	}
	if (peer) {
		link.physical_errors +=
			monitor_error_count(manager->monitor, peer, COUNTERS_SIGNAL).count;
		link.inactive = port_state(port) != PORT_ACTIVE || port_state(peer) != PORT_ACTIVE;
		link.degraded = port->degraded || peer->degraded;
	}
	link.health = worst_health(port, &link);
	return link;
}

bool reports_cable(const struct port *port, const struct port *far)
{
	if (port->peer || !far || !far->node->present || far->peer)
		return true;
	return port->node->sw && (!far->node->sw || port->node->guid <= far->node->guid);
}

bool cable_is_lost(const struct manager *manager, const struct port *port,
		   const struct link_status *link, const struct port *far)
{
	bool moved = far && far->peer;

	struct event_place ends[] = { { port->node->guid, port->number }, link->drops.peer };

	return !port->peer && link->drops.recent && !link->disabled && !block_of(port) && !moved &&
	       reports_cable(port, far) && !drain_covers(&manager->sm, ends) &&
	       !(far && (disable_is_set(&manager->sm, far) || switch_is_lost(manager, far->node)));
}

bool own_link_is_down(const struct sm *sm)
{
	const struct port *self = sm->fabric->self;

	return self && !self->node->sw && port_state(self) == PORT_DOWN;
}

const char *health_name(enum health health)
{
	static const char *const names[HEALTH_COUNT] = {
		"duplicate", "silent",	 "unusable", "damped", "flapping", "inactive", "errors",
		"degraded",  "disabled", "drained",  "ok",     "no-link",  "unseen",
	};

	return names[health];
}

const char *port_state_name(const struct port *port)
{
	static const char *const names[] = { "unknown", "down", "init", "armed", "active" };

	if (!port_reachable(port) && !is_unseen(port))
		return names[PORT_DOWN];
	return names[port->known && port_state(port) <= PORT_ACTIVE ? port_state(port) : 0];
}

bool starts_cable(const struct port *port)
{
	const struct port *peer = port->peer;

	if (!peer)
		return true;
	if (!port->node->sw != !peer->node->sw)
		return port->node->sw != NULL;
	if (port->node == peer->node)
		return port->number < peer->number;
	return port->node->guid < peer->node->guid;
}

void census_add(struct census *census, const struct manager *manager, const struct node *node)
{
	if (!node->present) {
		census->absent++;
		return;
	}

	enum end_kind kind = plan_end_kind(node);

	census->switches += kind == END_SWITCH;
	census->hosts += kind == END_HOST;
	census->routers += kind == END_ROUTER;
	census->helpers += kind == END_HELPER;
	for_each_port (port, node) {
		if (port->number && starts_cable(port)) {
			census->cables += port->peer != NULL;
			census->links[link_status(manager, port).health]++;
		}
	}
}

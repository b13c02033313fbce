#include "plan/exclusion.h"

#include "core/place_key.h"
#include "plan/graph.h"

/* From the third drop, a cable must stay up this long, and twice as long after each further one. */
enum { DROPS_TO_DAMP = 3, FIRST_HOLD_MS = 15 * 1000, LONGEST_HOLD_MS = FLAP_MEMORY_MS };
/* One that is back this soon after its routes were moved waits a little, whatever its past. */
enum { QUICK_RETURN_MS = 500, PROBATION_MS = 800 };
enum { DROPS_KEPT = 100 };

/*
 * LEDGER_DAMPED, LEDGER_DRAINED and LEDGER_DISABLED. Key: PLACE_KEY() of one end of the cable
 * (port 0 drains a switch). Value: one byte, which for damping counts the drops.
 */

static const struct event_type damped_event = { "link_damped", SEVERITY_WARNING };
static const struct event_type undamped_event = { "link_undamped", SEVERITY_INFO };
static const struct event_type drain_event = { "drain", SEVERITY_INFO };

struct flaps {
	uint64_t hold_ms, damped_until_ms;
	uint64_t last_drop_ms, last_drop_sweep;
	unsigned drops;
	uint32_t drop_s[]; /* grows to a ring of DROPS_KEPT: most ports only ever drop once or twice
			    */
};

static struct port *port_of(const struct sm *sm, const struct ledger_record *record)
{
	struct event_place place = ledger_key_place(record);

	return record->value_size == 1 ? fabric_place(sm->fabric, place.node_guid, place.port) :
					 NULL;
}

static bool has_record(const struct sm *sm, enum ledger_kind kind, const struct port *port)
{
	size_t size;

	return port && ledger_get(sm->ledger, kind, PLACE_KEY(port), &size);
}

static uint64_t hold_after(unsigned drops)
{
	unsigned doublings = CLAMP(drops, DROPS_TO_DAMP, DROPS_TO_DAMP + 16) - DROPS_TO_DAMP;

	return MIN((uint64_t)FIRST_HOLD_MS << doublings, LONGEST_HOLD_MS);
}

/* NULL for a port that has no history. */
static struct flaps *find_flaps(const struct port *port)
{
	return port->node->flaps ? port->node->flaps->pdata[port->number] : NULL;
}

static struct flaps *flaps_of(struct port *port)
{
	struct node *node = port->node;

	if (!node->flaps) {
		node->flaps = g_ptr_array_new_full(node->port_count + 1, g_free);
		g_ptr_array_set_size(node->flaps, node->port_count + 1);
	}
	return find_flaps(port) ?: (node->flaps->pdata[port->number] = g_new0(struct flaps, 1));
}

struct flap_status flaps_status(const struct sm *sm, const struct port *port)
{
	const struct flaps *flaps = find_flaps(port);
	uint64_t now_ms = loop_now_ms(sm->loop);
	struct flap_status status = { 0 };

	for (unsigned i = 0; flaps && i < MIN(flaps->drops, DROPS_KEPT); i++)
		status.drops += now_ms / 1000 - flaps->drop_s[i] <= FLAP_MEMORY_MS / 1000;
	if (flaps && flaps->damped_until_ms > now_ms)
		status.damped_for_ms = flaps->damped_until_ms - now_ms;
	return status;
}

static void hold(struct sm *sm, struct port *port, uint64_t hold_ms)
{
	struct flaps *flaps = flaps_of(port);

	flaps->hold_ms = hold_ms;
	flaps->damped_until_ms = loop_now_ms(sm->loop) + hold_ms;
}

static void keep_out(struct sm *sm, struct port *ends[2], uint8_t drops, uint64_t hold_ms)
{
	struct port *keeper = ends[ends[1]->node->guid < ends[0]->node->guid];

	ledger_put(sm->ledger, LEDGER_DAMPED, PLACE_KEY(keeper), &drops, 1);
	for (int i = 0; i < 2; i++)
		hold(sm, ends[i], hold_ms);
}

/* The hold that a cable is under, even if it has run out since the last sweep; 0 if none. */
static uint64_t hold_on(const struct sm *sm, struct port *ends[2])
{
	for (int i = 0; i < 2; i++)
		if (has_record(sm, LEDGER_DAMPED, ends[i]))
			return flaps_of(ends[i])->hold_ms ?: FIRST_HOLD_MS;
	return 0;
}

static void damp(struct sm *sm, struct port *ends[2], const struct event_place places[2])
{
	uint8_t drops = MIN(flaps_status(sm, ends[0]).drops, flaps_status(sm, ends[1]).drops);
	bool damped = hold_on(sm, ends) >= FIRST_HOLD_MS;

	if (drops < DROPS_TO_DAMP && !damped)
		return;
	if (!damped)
		emit_at(sm->events, &damped_event, places,
			"link damped: %s <-> %s dropped %u times in 10 min; routes avoid it until it has stayed up for %u s, and longer if it drops again; check its cable",
			port_label(ends[0]).text, port_label(ends[1]).text, drops,
			(unsigned)(hold_after(drops) / 1000));
	keep_out(sm, ends, drops, hold_after(drops));
}

/* Only time spent up counts towards a hold. */
static void note_return(struct sm *sm, struct port *ends[2], uint64_t sweep)
{
	const struct flaps *flaps = find_flaps(ends[0]);
	uint64_t hold_ms = hold_on(sm, ends);

	if (!hold_ms && flaps && flaps->drops && flaps->last_drop_sweep != sweep &&
	    loop_now_ms(sm->loop) - flaps->last_drop_ms < QUICK_RETURN_MS)
		keep_out(sm, ends, 1, PROBATION_MS);
	for (int i = 0; i < 2 && hold_ms; i++)
		hold(sm, ends[i], hold_ms);
}

static void note_drop(struct sm *sm, struct port *port, uint64_t sweep)
{
	size_t kept = MIN(flaps_of(port)->drops + 1, DROPS_KEPT);
	struct flaps *flaps = port->node->flaps->pdata[port->number] =
		g_realloc(find_flaps(port), sizeof(*flaps) + kept * sizeof(*flaps->drop_s));

	flaps->last_drop_ms = loop_now_ms(sm->loop);
	flaps->last_drop_sweep = sweep;
	flaps->drop_s[flaps->drops++ % DROPS_KEPT] = flaps->last_drop_ms / 1000;
}

void flaps_note(struct sm *sm, const struct event_place places[2], bool dropped, uint64_t sweep)
{
	struct port *ends[2];

	for (int i = 0; i < 2; i++) {
		ends[i] = fabric_place(sm->fabric, places[i].node_guid, places[i].port);
		if (!ends[i])
			return;
	}
	if (drain_covers(sm, places))
		return;
	for (int i = 0; i < 2 && dropped; i++)
		note_drop(sm, ends[i], sweep);
	if (!ends[0]->node->sw || !ends[1]->node->sw || !sm->config->flap_damping ||
	    sm->state != SM_MASTER)
		return;
	if (dropped)
		damp(sm, ends, places);
	else
		note_return(sm, ends, sweep);
}

void flaps_forget(struct sm *sm, struct port *port)
{
	if (sm->state == SM_MASTER)
		ledger_delete(sm->ledger, LEDGER_DAMPED, PLACE_KEY(port));
	if (find_flaps(port))
		g_clear_pointer(&port->node->flaps->pdata[port->number], g_free);
}

/* The switches, in sets that cables have joined: union-find with path halving. */
struct islands {
	int32_t *leader; /* by sw->index */
	unsigned count;
};

static int32_t island_of(struct islands *islands, int32_t index)
{
	while (islands->leader[index] != index)
		index = islands->leader[index] = islands->leader[islands->leader[index]];
	return index;
}

/* Returns whether the cable joined two islands. */
static bool bridge(struct islands *islands, const struct port *port)
{
	int32_t a = island_of(islands, port->node->sw->index);
	int32_t b = island_of(islands, port->peer->node->sw->index);

	islands->leader[a] = b;
	islands->count -= a != b;
	return a != b;
}

static bool touches(const struct port *port, const struct port *place)
{
	return place && (place == port || place == port_owner(port));
}

/* The islands without `place`, a cable or a switch, and without the excluded cables if asked. */
static struct islands find_islands(const struct fabric *fabric, const struct port *place,
				   bool without_excluded)
{
	g_autoptr(GPtrArray) switches = plan_switches(fabric);
	struct islands islands = { g_new(int32_t, switches->len), switches->len };

	for (guint i = 0; i < switches->len; i++)
		islands.leader[i] = (int32_t)i;
	for_each_pointer (struct node, node, switches)
		for_each_port (port, node)
			if (port_is_trunk(port) && !(without_excluded && port->excluded) &&
			    !touches(port, place) && !touches(port->peer, place))
				bridge(&islands, port);
	return islands;
}

static unsigned count_islands(const struct fabric *fabric, const struct port *place,
			      bool without_excluded)
{
	struct islands islands = find_islands(fabric, place, without_excluded);

	g_free(islands.leader);
	return islands.count;
}

bool link_is_bridge(const struct fabric *fabric, const struct port *port)
{
	return port_is_trunk(port) && count_islands(fabric, port, false) > 1;
}

bool drain_is_set(const struct sm *sm, const struct port *port)
{
	return has_record(sm, LEDGER_DRAINED, port) || has_record(sm, LEDGER_DRAINED, port->peer);
}

bool drain_covers(const struct sm *sm, const struct event_place ends[2])
{
	for (int i = 0; i < 4 && ledger_count(sm->ledger, LEDGER_DRAINED); i++)
		if (ledger_get(sm->ledger, LEDGER_DRAINED,
			       PLACE_KEY_AT(ends[i / 2].node_guid, i % 2 ? ends[i / 2].port : 0),
			       NULL))
			return true;
	return false;
}

bool drains_forget(struct sm *sm, struct event_place place)
{
	size_t drains = ledger_count(sm->ledger, LEDGER_DRAINED);

	for (unsigned port = place.port; port <= (place.port ?: UINT8_MAX); port++)
		ledger_delete(sm->ledger, LEDGER_DRAINED, PLACE_KEY_AT(place.node_guid, port));
	return ledger_count(sm->ledger, LEDGER_DRAINED) < drains;
}

/* Why the routes cannot leave a cable or switch; NULL if they can. */
static const char *drain_obstacle(const struct sm *sm, const struct port *place)
{
	if (!place->node->sw || (place->number && !port_is_trunk(place)))
		return "only a switch, or a cable between switches, can be drained";
	for_each_port (port, place->node)
		if (!place->number && port_far_end(port) &&
		    plan_end_kind(port->peer->node) != END_HELPER)
			return "hosts are cabled to it, and they have no other way into the fabric";
	if (count_islands(sm->fabric, place, true) > (place->number ? 1 : 2))
		return "some switches have no other cable in use";
	return NULL;
}

bool drain_check(struct sm *sm, const struct port *port, GError **error)
{
	if (drain_is_set(sm, port))
		return true;

	exclude_links(sm); /* no sweep may have run since the last drain */

	const char *obstacle = drain_obstacle(sm, port);

	if (obstacle)
		g_set_error(error, SM_ERROR, 0, "cannot drain %s: %s", link_label(port).text,
			    obstacle);
	return !obstacle;
}

/* Whoever asks for a cable back vouches for it. */
static void end_damping(struct sm *sm, const struct port *place)
{
	for_each_port (port, place->node) {
		struct port *ends[] = { port, port->peer };

		if (!touches(port, place) || !port_is_trunk(port) || !hold_on(sm, ends))
			continue;
		flaps_forget(sm, ends[0]);
		flaps_forget(sm, ends[1]);
	}
}

bool drain_set(struct sm *sm, struct port *port, bool drain, GError **error)
{
	if (!drain)
		end_damping(sm, port);
	if (drain == drain_is_set(sm, port))
		return true;
	if (drain && !drain_check(sm, port, error))
		return false;
	if (drain)
		ledger_put(sm->ledger, LEDGER_DRAINED, PLACE_KEY(port), "", 1);
	for (int i = 0; i < 2 && !drain; i++)
		ledger_delete(sm->ledger, LEDGER_DRAINED,
			      PLACE_KEY(i && port->peer ? port->peer : port));
	emit(sm->events, &drain_event, port, "%s: %s", drain ? "draining" : "no longer drained",
	     link_label(port).text);
	return true;
}

void disable_set(struct sm *sm, const struct port *port, bool disable)
{
	if (disable)
		ledger_put(sm->ledger, LEDGER_DISABLED, PLACE_KEY(port), "", 1);
	else
		ledger_delete(sm->ledger, LEDGER_DISABLED, PLACE_KEY(port));
}

bool disable_is_set(const struct sm *sm, const struct port *port)
{
	return ledger_count(sm->ledger, LEDGER_DISABLED) && has_record(sm, LEDGER_DISABLED, port);
}

struct excluding {
	struct sm *sm;
	GPtrArray *cables; /* one end of each */
	uint64_t next_ms;
	const struct port *undrained; /* its record is passed over; may be NULL */
};

static void exclude(struct excluding *excluding, struct port *port)
{
	if (!port_is_trunk(port) || port->excluded)
		return;
	port->excluded = port->peer->excluded = true;
	g_ptr_array_add(excluding->cables, port);
}

static void exclude_damped(void *arg, const struct ledger_record *record)
{
	struct excluding *excluding = arg;
	struct sm *sm = excluding->sm;
	struct port *port = port_of(sm, record);

	if (port && !flaps_of(port)->hold_ms) { /* an earlier master damped it */
		hold(sm, port, hold_after(*(const uint8_t *)record->value));
		if (port->peer)
			hold(sm, port->peer, flaps_of(port)->hold_ms);
	}

	uint64_t left_ms =
		port && sm->config->flap_damping ? flaps_status(sm, port).damped_for_ms : 0;

	if (sm->state == SM_MASTER && !left_ms) {
		if (port && port->peer)
			emit(sm->events, &undamped_event, port,
			     "link stable: %s is used for routes again", link_label(port).text);
		if (port)
			flaps_of(port)->hold_ms = 0;
		ledger_delete(sm->ledger, LEDGER_DAMPED, record->key, record->key_size);
	} else if (port) {
		exclude(excluding, port);
		excluding->next_ms = MIN(excluding->next_ms ?: left_ms, left_ms);
	}
}

static void exclude_place(struct excluding *excluding, const struct port *place)
{
	for_each_port (port, place->node)
		if (touches(port, place))
			exclude(excluding, port);
}

static void exclude_drained(void *arg, const struct ledger_record *record)
{
	struct excluding *excluding = arg;
	const struct port *place = port_of(excluding->sm, record), *skip = excluding->undrained;

	if (place && !(skip && (place == skip || place == skip->peer)))
		exclude_place(excluding, place);
}

uint64_t exclude_links(struct sm *sm)
{
	return exclude_links_as_if(sm, NULL, false);
}

uint64_t exclude_links_as_if(struct sm *sm, const struct port *place, bool drain)
{
	g_autoptr(GPtrArray) cables = g_ptr_array_new();
	struct excluding excluding = { sm, cables, 0, drain ? NULL : place };

	if (sm->fabric->excluded_count)
		for_each_node (node, sm->fabric)
			for_each_port (port, node)
				port->excluded = false;
	ledger_each(sm->ledger, LEDGER_DAMPED, exclude_damped, &excluding);
	ledger_each(sm->ledger, LEDGER_DRAINED, exclude_drained, &excluding);
	if (drain)
		exclude_place(&excluding, place);
	sm->fabric->version += sm->fabric->excluded_count || cables->len;
	sm->fabric->excluded_count = cables->len;
	if (!cables->len)
		return excluding.next_ms;

	struct islands islands = find_islands(sm->fabric, NULL, true);

	for_each_pointer (struct port, port, cables)
		if (bridge(&islands, port))
			port->excluded = port->peer->excluded = false;
	g_free(islands.leader);
	return excluding.next_ms;
}

/*
 * Seeded runs of random faults. The model looks for loops after every write, and after each spell
 * of faults the fabric must become whole with every port on the LID that it first had, and
 * give its hosts paths and multicast.
 *
 * SIM_SEEDS=17 replays one run, and SIM_SEEDS=1-10000 runs many; add SIM_LOG=1 to watch. Every
 * seventh seed has adaptive routing, and with SIM_ADAPTIVE=1 all have.
 */
#include "manager/manager.h"
#include "services.h"
#include "support/suite.h"
#include "sweep/sweeper.h"

enum { QUICK_SEEDS = 60, SPELLS = 4, FAULTS_PER_SPELL = 6, HAND_MS = 3000, SETTLE_MS = 900000 };

enum { SLOWEST_US = 199900 };

/* The guests with even numbers are in one partition, and the others in another. */
enum { GUESTS = 8, GUESTS_PER_HOST = 2, FIRST_GUEST = 0x70, EVEN_KEY = 0x8010, ODD_KEY = 0x8011 };
#define GUEST_SETTINGS                                                                            \
	"\nvirtual_ports: on\npartitions: [{name: Default, members: {all: full}, ipoib: true},\n" \
	" {pkey: 0x10, members: {0x70: full, 0x72: full, 0x74: full, 0x76: full}},\n"             \
	" {pkey: 0x11, members: {0x71: full, 0x73: full, 0x75: full, 0x77: full}}]"

struct run {
	struct sim *sim;
	struct sim_manager *manager;
	GPtrArray *ports; /* all that can take a cable */
	GHashTable *lids;
	struct sim_vport *guests[GUESTS]; /* where each GUID was last started */
	bool has_guests;
	bool restarted; /* with no state, so absent ports have lost their LIDs */
};

static unsigned roll(const struct run *run, unsigned bound)
{
	return sim_random(run->sim, bound);
}

static void *any(const struct run *run, const GPtrArray *array)
{
	return array->pdata[roll(run, array->len)];
}

/* NULL if it draws the manager's own, which must keep running. */
static struct sim_node *victim(const struct run *run, const GPtrArray *nodes)
{
	struct sim_node *node = nodes->len ? any(run, nodes) : NULL;

	return node == run->manager->port->node ? NULL : node;
}

/* From microseconds, which falls within a repair, to about a second. */
static void pause_a_while(const struct run *run)
{
	sim_run_us(run->sim, roll(run, 16U << roll(run, 17)));
}

static bool is_trunk(const struct sim_port *port)
{
	return port->peer && port->node->spec.type == NODE_SWITCH &&
	       port->peer->node->spec.type == NODE_SWITCH;
}

/* Mostly one between switches, where the danger is. */
static struct sim_port *any_cable(const struct run *run)
{
	struct sim_port *port = any(run, run->ports);

	for (unsigned tries = 0; tries < 3 && !is_trunk(port); tries++)
		port = any(run, run->ports);
	return port->peer ? port : NULL;
}

static void put_back(struct sim_port *port)
{
	if (!port->peer && port->last_peer && port->last_peer->last_peer == port)
		sim_replug(port);
}

static void pull_cable(struct run *run)
{
	struct sim_port *port = any_cable(run);

	if (port)
		sim_unplug(port);
}

static void return_cable(struct run *run)
{
	for (unsigned tries = 0; tries < 8; tries++)
		put_back(any(run, run->ports));
}

static void flap(const struct run *run, struct sim_port *port, unsigned times)
{
	for (; port && port->peer && times; times--) {
		sim_unplug(port);
		pause_a_while(run);
		sim_replug(port);
		pause_a_while(run);
	}
}

static void bounce_cable(struct run *run)
{
	flap(run, any_cable(run), 1);
}

static void flap_cable(struct run *run)
{
	flap(run, any_cable(run), 2 + roll(run, 8));
}

static void bounce_own_link(struct run *run)
{
	flap(run, run->manager->port, 1);
}

/* Moves hosts and switches alike. Unlike a bounce it takes time: a hand, then link training. */
static void cross_cables(struct run *run)
{
	struct sim_port *a = any(run, run->ports), *b = any(run, run->ports);

	if (!a->peer || !b->peer || a == b || a->peer == b)
		return;
	sim_unplug(a);
	sim_unplug(b);
	sim_run(run->sim, HAND_MS);

	struct sim_port *far_of_a = a->last_peer;

	sim_plug(a, b->last_peer);
	pause_a_while(run);
	sim_plug(b, far_of_a);
}

static void degrade_cable(struct run *run)
{
	struct sim_port *port = any_cable(run);

	if (port)
		sim_degrade(port, (struct link_mode){ roll(run, 2), SPEED_EDR });
}

static void toggle(struct sim_node *node)
{
	if (node)
		sim_power(node, node->off);
}

static void toggle_host(struct run *run)
{
	toggle(victim(run, run->sim->hosts));
}

static void toggle_switch(struct run *run)
{
	toggle(victim(run, run->sim->switches));
}

static void reboot(struct run *run)
{
	struct sim_node *node = victim(run, roll(run, 3) ? run->sim->switches : run->sim->hosts);

	toggle(node);
	pause_a_while(run);
	toggle(node);
}

static void burst(struct run *run)
{
	for (unsigned count = run->sim->nodes->len / 3; count; count--) {
		toggle(victim(run, run->sim->nodes));
		sim_run_us(run->sim, roll(run, 500));
	}
}

static void split(struct run *run)
{
	uint64_t side = loop_random(run->sim->loop);

	for (guint i = 0; i < run->ports->len; i++) {
		struct sim_port *port = run->ports->pdata[i];

		if (is_trunk(port) &&
		    (side >> port->node->index ^ side >> port->peer->node->index) & 1)
			sim_unplug(port);
	}
}

static void mend_everything(struct run *run)
{
	for (guint i = 0; i < run->ports->len; i++) {
		struct sim_port *port = run->ports->pdata[i];

		put_back(port);
		port->node->silent = false;
		sim_power(port->node, true);
		sim_run_us(run->sim, roll(run, 100));
	}
}

static void storm(struct run *run)
{
	static const enum trap_number numbers[] = { TRAP_LINK_CHANGE, TRAP_LINK_INTEGRITY,
						    TRAP_LOCAL_CHANGE, TRAP_BAD_M_KEY,
						    TRAP_BAD_PKEY };
	enum trap_number number = numbers[roll(run, G_N_ELEMENTS(numbers))];
	struct sim_port *port = any(run, run->ports);

	for (unsigned i = 0; i < 40; i++) {
		sim_trap(port, number);
		sim_run_us(run->sim, 200);
		if (i == 20)
			pull_cable(run);
	}
}

static void silence(struct run *run)
{
	struct sim_node *node = victim(run, run->sim->nodes);

	if (node)
		node->silent = !node->silent;
}

static void make_busy(struct run *run)
{
	((struct sim_node *)any(run, run->sim->nodes))->busy = roll(run, 20);
}

static void restart_manager(struct run *run)
{
	sim_restart(run->manager);
	run->restarted = true;
}

/* With few GUIDs, so that guests often move, or take a place that another has just left. */
static void toggle_guest(struct run *run)
{
	struct sim_port *host = &((struct sim_node *)any(run, run->sim->hosts))->ports[1];
	unsigned index = 1 + roll(run, GUESTS_PER_HOST), number = roll(run, GUESTS);
	struct sim_vport *old = sim_vport(host, index), *former = run->guests[number];

	if (old && old->started) {
		sim_vport_stop(old);
		pause_a_while(run);
	}
	if (former && former->started && former->guid == FIRST_GUEST + number) {
		sim_vport_stop(former);
		pause_a_while(run);
	}
	if (!roll(run, 4))
		return;
	run->guests[number] = sim_vport_start(host, index, FIRST_GUEST + number);
	run->guests[number]->shares_lid = !roll(run, 5);
}

static void (*const faults[])(struct run *run) = {
	pull_cable,	 pull_cable,	  return_cable, return_cable,  bounce_cable,
	flap_cable,	 bounce_own_link, cross_cables, degrade_cable, toggle_host,
	toggle_switch,	 reboot,	  reboot,	burst,	       split,
	mend_everything, storm,		  silence,	make_busy,     restart_manager,
};

/* Up to the timeout of an SMP. */
static void slow_down_some(const struct run *run)
{
	for (unsigned count = 1 + run->sim->nodes->len / 4; count; count--) {
		struct sim_node *node = victim(run, run->sim->nodes);

		if (node)
			node->service_us = roll(run, SLOWEST_US);
	}
}

/* Most devices have it. They differ in all that no source settles, except where that breaks routes.
 */
static void offer_adaptive(const struct run *run)
{
	sim_offer_adaptive(run->sim);
	for (guint i = 0; i < run->sim->nodes->len; i++) {
		struct sim_nvidia *nvidia = &((struct sim_node *)run->sim->nodes->pdata[i])->nvidia;

		nvidia->support = roll(run, 4) ? NVIDIA_ANSWERS : NVIDIA_REFUSES;
		nvidia->reorders &= roll(run, 8) && nvidia->support == NVIDIA_ANSWERS;
		nvidia->layout = roll(run, 8) ? roll(run, 3) : ONE_GROUP_PER_BLOCK + roll(run, 2);
		nvidia->static_port = roll(run, 3);
		nvidia->locked_while_on = roll(run, 2);
		nvidia->forgets_when_off = !roll(run, 4);
		nvidia->tables_fixed_while_on = !roll(run, 8);
		nvidia->lft = roll(run, 8) ? LFT_KEPT_UNDER_AR : LFT_REFUSED_UNDER_AR;
	}
}

static void allow_guests(struct run *run)
{
	run->has_guests = true;
	for_each_pointer (struct sim_node, node, run->sim->hosts)
		node->nvidia = (struct sim_nvidia){
			NVIDIA_ANSWERS,
			.reorders = node->nvidia.reorders,
			.reading = { .steps = roll(run, STEPS_NEVER_ARMED + 1),
				     .zero_clears_flag = roll(run, 2),
				     .enabling_stops_index0 = roll(run, 2),
				     .keeps_pkeys = roll(run, 2),
				     .starts_without_pkeys = roll(run, 2),
				     .vendor_traps = roll(run, 2) },
		};
	for (unsigned count = GUESTS; count; count--)
		toggle_guest(run);
}

static void build(struct run *run, unsigned seed)
{
	static const char *const shapes[] = {
		"ft2:4,2,2",	 "ft2:3,2,2,2",	  "ft3:4",	  "ft3:4,2",
		"torus:5,1,1,1", "torus:3,3,1,1", "random:8,3,1", "dfp:3,2,1",
		"hypercube:3,1", "star:4",	  "pair",
	};
	static const char *const settings[] = { "", "max_lanes: 8", "lmc: 1\nmax_lanes: 8", "",
						"m_key: 0x5ec4e7" };
	struct sim *sim = run->sim = sim_from_shape(shapes[seed % G_N_ELEMENTS(shapes)], seed);

	run->ports = g_ptr_array_new();
	run->lids = g_hash_table_new(NULL, NULL);
	for (guint i = 0; i < sim->nodes->len; i++) {
		struct sim_node *node = sim->nodes->pdata[i];

		for (unsigned number = 1; number <= node->spec.port_count; number++)
			g_ptr_array_add(run->ports, &node->ports[number]);
		if (node->spec.type == NODE_SWITCH && !roll(run, 4)) {
			node->spec.enhanced_port0 = true;
			sim_reboot(node);
		}
	}
	sim->conditions.dirty_tables = roll(run, 2);
	for (guint i = 0; i < sim->switches->len; i++)
		((struct sim_node *)sim->switches->pdata[i])->ignores_above_top =
			!sim->conditions.dirty_tables && seed % 3 == 0;
	sim->conditions.vl15_buffers = 2 + roll(run, 3);
	sim->conditions.work_us = 100U << roll(run, 9);

	struct sim_node *home =
		any(run, sim->switches->len && !roll(run, 6) ? sim->switches : sim->hosts);

	bool adaptive = seed % 7 == 6 || g_getenv("SIM_ADAPTIVE");
	bool guests = seed % 7 == 4 || seed % 14 == 13 || g_getenv("SIM_GUESTS");
	g_autofree char *yaml = g_strconcat(adaptive ? "adaptive_routing: true\n" : "",
					    settings[roll(run, G_N_ELEMENTS(settings))],
					    guests ? GUEST_SETTINGS : "", NULL);

	if (adaptive)
		offer_adaptive(run);
	if (guests)
		allow_guests(run);
	run->manager = sim_start(&home->ports[home->spec.type != NODE_SWITCH], yaml);
	if (seed % 4 == 2)
		slow_down_some(run);
}

static void check_lids(const struct run *run)
{
	for (guint i = 0; i < run->ports->len; i++) {
		struct sim_port *port = run->ports->pdata[i];

		port = port->guid ? port : port->node->ports;
		if (!lid_is_unicast(port->lid))
			continue;
		unsigned first =
			GPOINTER_TO_UINT(g_hash_table_lookup(run->lids, port)) ?: port->lid;

		ck_assert_msg(port->lid == first, "seed %u: %s went from LID %u to %u",
			      (unsigned)run->sim->seed, port->node->name, first, port->lid);
		g_hash_table_insert(run->lids, port, GUINT_TO_POINTER(first));
	}
}

static void check_services(const struct run *run)
{
	if (run->sim->conditions.loss_percent)
		return;
	g_autofree char *flaw = try_services(run->manager);

	ck_assert_msg(!flaw, "seed %u: %s", (unsigned)run->sim->seed, flaw);
}

/* A host that does not answer keeps its guests' GUIDs, for all that the manager can tell. */
static void excuse_guests(const struct run *run)
{
	bool silence = false;

	for_each_pointer (const struct sim_node, node, run->sim->hosts)
		silence |= node->silent;
	for (unsigned number = 0; number < GUESTS; number++)
		if (run->guests[number])
			run->guests[number]->excused = silence;
}

static bool is_served(const struct run *run, unsigned number)
{
	const struct sim_vport *guest = run->guests[number];

	return guest && guest->started && !guest->excused && guest->guid == FIRST_GUEST + number &&
	       sim_is_managed(guest->port);
}

static bool guests_reach_their_own(const struct run *run)
{
	for (unsigned a = 0; a < GUESTS; a++)
		for (unsigned b = a % 2; b < GUESTS && is_served(run, a); b += 2)
			if (is_served(run, b) &&
			    (!sim_vport_reaches(run->guests[a], run->guests[b],
						a % 2 ? ODD_KEY : EVEN_KEY) ||
			     sim_vport_pkey(run->guests[a], a % 2 ? EVEN_KEY : ODD_KEY)))
				return false;
	return true;
}

/* Where packets are lost, a manager may read for long between two writes. */
static void check_guests(const struct run *run)
{
	ck_assert_msg(sim_wait(run->sim, run->sim->conditions.loss_percent ? SETTLE_MS : 30000,
			       guests_reach_their_own(run)),
		      "seed %u: guests are not as their partitions say", (unsigned)run->sim->seed);
}

static bool says_up(const struct run *run)
{
	return sweeper_status(run->manager->manager->sweeper)->up;
}

static void spell_of_faults(struct run *run)
{
	struct sim_conditions *conditions = &run->sim->conditions;

	conditions->traps_lost = !roll(run, 6);
	conditions->loss_percent = roll(run, 6) ? 0 : 20;
	conditions->late_percent = conditions->duplicate_percent = roll(run, 6) ? 0 : 5;
	for (unsigned count = 1 + roll(run, FAULTS_PER_SPELL); count; count--) {
		pause_a_while(run);
		faults[roll(run, G_N_ELEMENTS(faults))](run);
		while (run->has_guests && roll(run, 2))
			toggle_guest(run);
	}
	pause_a_while(run);
	conditions->traps_lost = false;
	if (roll(run, 2))
		conditions->loss_percent = 0;
}

START_TEST(the_fabric_survives_seed)
{
	struct run run = { 0 };

	build(&run, _i);
	if (roll(&run, 4))
		sim_assert_settles(run.sim);
	for (unsigned spell = 0; spell < SPELLS; spell++) {
		spell_of_faults(&run);
		if (spell == SPELLS - 1)
			mend_everything(&run);
		excuse_guests(&run);
		sim_assert_settles_in(run.sim, SETTLE_MS);
		if (!run.restarted)
			check_lids(&run);
		check_guests(&run);
		check_services(&run);
	}
	ck_assert_msg(sim_wait(run.sim, 120000, says_up(&run)), "seed %d: it says that %s", _i,
		      sweeper_status(run.manager->manager->sweeper)->missing);
	sim_free(run.sim);
	g_ptr_array_unref(run.ports);
	g_hash_table_destroy(run.lids);
}

void add_tests(TCase *tests)
{
	int first = 1, last = QUICK_SEEDS;

	/* Seeds that once found faults. */
	static const int hard_seeds[] = { 110, 365, 1335, 1536, 1589, 1641, 1651, 1711, 3166 };

	for (size_t i = 0; i < G_N_ELEMENTS(hard_seeds) && !g_getenv("SIM_SEEDS"); i++)
		tcase_add_loop_test(tests, the_fabric_survives_seed, hard_seeds[i],
				    hard_seeds[i] + 1);
	sim_seeds(&first, &last);
	tcase_add_loop_test(tests, the_fabric_survives_seed, first, last + 1);
}

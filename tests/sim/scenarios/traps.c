/* Traps, storms of them, and the lack of them. */
#include <malloc.h>

#include "monitor/history.h"
#include "scenario.h"

static const struct {
	enum trap_number number;
	const char *event, *says;
} traps[] = {
	{ TRAP_LINK_CHANGE },
	{ TRAP_LINK_INTEGRITY, "link_errors", "s1 port 2" },
	{ TRAP_BUFFER_OVERRUN, "link_errors", "overran" },
	{ TRAP_FLOW_WATCHDOG, "link_errors", "flow control" },
	{ TRAP_LOCAL_CHANGE },
	{ TRAP_SYSTEM_GUID },
	{ TRAP_BAD_M_KEY, "key_violation", "M_Key: s1" },
	{ TRAP_BAD_PKEY, "key_violation", "P_Key" },
	{ TRAP_BAD_QKEY, "key_violation", "Q_Key" },
	{ TRAP_BAD_PKEY_AT_SWITCH, "key_violation", "s1 port 2" },
};

START_TEST(a_trap_is_repressed_and_told_once_or_looked_into)
{
	bring_up("ft2:2,2,2");
	struct sim_port *port = sim_port(sim, "s1", 2);

	sim->conditions.duplicate_percent = 100;
	sim_trap(port, traps[_i].number);
	sim_run(sim, 10);
	ck_assert_uint_eq(sim_unrepressed(port), 0);
	if (traps[_i].event) {
		ck_assert_uint_eq(sim_events(master, traps[_i].event), 1);
		assert_said(traps[_i].event, traps[_i].says);
	} else {
		ck_assert_uint_gt(sim->counts.gets, 0);
	}
	ck_assert_uint_eq(sim->counts.sets, 0);
}

START_TEST(a_new_description_is_learnt)
{
	bring_up("star:3");
	sim_rename(sim_host(sim, 1)->node, "node12 mlx5_0");
	sim_run(sim, 100);
	sim_unplug(sim_host(sim, 1));
	sim_run(sim, 1000);
	assert_said("link_down", "node12 mlx5_0");
}

START_TEST(the_periodic_check_is_cheap)
{
	enum { SECONDS = 600, GETS_PER_SECOND = 8 }; /* our own port included */

	bring_up("ft2:4,2,3");
	sim_run(sim, SECONDS * 1000ULL);
	ck_assert_uint_le(sim->counts.gets, SECONDS * GETS_PER_SECOND);
}

START_TEST(the_periodic_check_catches_a_lost_trap)
{
	bring_up("ft3:4");
	sim->conditions.traps_lost = true;
	sim_unplug(trunk("s5", 0));
	assert_repaired_within(master->config->sweep_interval_ms + 2000);
	ck_assert_uint_eq(sweeper_status(master->manager->sweeper)->traps, 0);
}

START_TEST(with_no_switch_a_rebooted_peer_is_noticed)
{
	bring_up("pair");
	unsigned lid = sim_host(sim, 1)->lid;

	sim_reboot(sim_host(sim, 1)->node);
	assert_repaired_within(2000);
	ck_assert_uint_eq(sim_host(sim, 1)->lid, lid);
}

static const enum trap_number storms[] = { TRAP_LINK_CHANGE, TRAP_LINK_INTEGRITY, TRAP_LOCAL_CHANGE,
					   TRAP_BAD_PKEY };

START_TEST(a_storm_is_summarised_and_hides_nothing)
{
	bring_up("ft2:4,2,2");
	unsigned events = sim_events(master, NULL);

	for (unsigned ms = 0; ms < 3000; ms++) {
		sim_trap(sim_port(sim, "s1", 1), storms[_i]);
		sim_run(sim, 1);
		if (ms == 1000)
			sim_unplug(trunk("s1", 0));
		if (ms == 2000) {
			ck_assert_ptr_null(sim_flaw(sim));
			sim_trap(sim_port(sim, "s2", 2), TRAP_LINK_INTEGRITY);
		}
		if (ms == 2001)
			assert_said("link_errors", "s2 port 2");
	}
	sim_run(sim, 120000);
	ck_assert_uint_eq(sim_events(master, "link_down"), 1);
	ck_assert_uint_le(sim_events(master, NULL) - events, 15);
}

#ifdef __SANITIZE_ADDRESS__
size_t __sanitizer_get_current_allocated_bytes(void); /* NOLINT: the runtime's name */
#define heap_bytes __sanitizer_get_current_allocated_bytes
enum { EVENTS = 5000 };
#else
#define heap_bytes() (mallinfo2().uordblks + mallinfo2().hblkhd)
enum { EVENTS = 100000 };
#endif

enum { WARM_UP = 10000 }; /* until every bounded record is full */

static void cause_events(unsigned count)
{
	struct sim_port *ports[] = { trunk("s1", 0), trunk("s0", 1), sim_host(sim, 2),
				     sim_host(sim, 3) };

	for (unsigned i = 0; i < count; i++) {
		struct sim_port *port = ports[sim_random(sim, G_N_ELEMENTS(ports))];

		if (i % 8 == 0)
			sim_trap(port, TRAP_BAD_PKEY);
		else if (i % 8 == 1)
			sim_reboot(port->node == master->port->peer->node ? port->last_peer->node :
									    port->node);
		else
			(port->peer ? sim_unplug : sim_replug)(port);
		sim_run(sim, i % 500 ? 300 : 700000);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(ports); i++)
		if (!ports[i]->peer)
			sim_replug(ports[i]);
	sim_run(sim, 700000);
	sim_assert_settles(sim);
}

/* The history is bounded, but slow to fill: this leaves it the same at each measurement. */
static size_t heap_with_history_full(void)
{
	static const struct event_type filler = { "filler", SEVERITY_INFO };

	for (unsigned i = 0; i < HISTORY_CAPACITY; i++)
		emit(master->events, &filler, NULL, "filler");
	sim_run(sim, 10000); /* until the ledger has its share of them */
	return heap_bytes();
}

START_TEST(memory_is_flat_over_many_events)
{
	bring_up("ft2:2,2,2");
	cause_events(WARM_UP);
	heap_with_history_full(); /* the first filling is part of the warm-up */
	cause_events(WARM_UP / 2);
	size_t before = heap_with_history_full();

	cause_events(EVENTS);
	size_t after = heap_with_history_full();

	/* malloc's caches count as in use, so a long run may differ by a byte for each event. */
	ck_assert_uint_le(after, before + MAX(32768, EVENTS));
}

void add_trap_scenarios(TCase *tests)
{
	tcase_add_loop_test(tests, a_trap_is_repressed_and_told_once_or_looked_into, 0,
			    G_N_ELEMENTS(traps));
	tcase_add_test(tests, a_new_description_is_learnt);
	tcase_add_test(tests, the_periodic_check_is_cheap);
	tcase_add_test(tests, the_periodic_check_catches_a_lost_trap);
	tcase_add_test(tests, with_no_switch_a_rebooted_peer_is_noticed);
	tcase_add_loop_test(tests, a_storm_is_summarised_and_hides_nothing, 0,
			    G_N_ELEMENTS(storms));
	tcase_add_test(tests, memory_is_flat_over_many_events);
}

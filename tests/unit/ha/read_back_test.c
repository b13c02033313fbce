/* A new master takes the tables on trust where the last one's digests agree, and reads back later.
 */
#include <unistd.h>

#include "cluster.h"

enum { KILL, RESTART };

struct managers {
	struct sim *sim;
	struct sim_manager *master, *successor;
};

static struct managers start_managers(unsigned how)
{
	struct managers all = { sim_from_shape("ft3:8", 1) };

	all.successor = all.master = sim_start_with_state(sim_host(all.sim, 0), "priority: 9");
	sim_assert_settles(all.sim);
	if (how == KILL)
		all.successor = sim_start(sim_host(all.sim, 127), "");
	sim_run(all.sim, 3000);
	return all;
}

/* Returns once the successor says that the subnet is up. */
static void replace_master(const struct managers *all)
{
	unsigned ups = sim_events(all->successor, "subnet_up");

	all->successor->counts = (struct sim_counts){ 0 };
	if (all->successor == all->master)
		sim_restart(all->master);
	else
		sim_kill(all->master);
	ck_assert(sim_wait(all->sim, 10000, sim_events(all->successor, "subnet_up") > ups));
}

static uint64_t gets_of(const struct managers *all, unsigned attribute)
{
	return all->successor->counts.gets_of[SIM_KIND(attribute)];
}

static unsigned table_blocks(const struct sim *sim)
{
	const struct sim_node *any = sim->switches->pdata[0];

	return sim->switches->len * (any->linear_top / LFT_BLOCK_SIZE + 1);
}

static void finish(const struct managers *all)
{
	ck_assert(sim_wait(all->sim, 10000, sim_is_idle(all->successor)));
	sim_assert_settles(all->sim);
	ck_assert_uint_eq(all->successor->counts.reregisters, 0);
}

START_TEST(tables_are_read_only_after_the_subnet_is_up)
{
	struct managers all = start_managers(_i);

	replace_master(&all);
	ck_assert_uint_eq(gets_of(&all, ATTR_LFT), 0);
	ck_assert_uint_le(gets_of(&all, ATTR_PKEY_TABLE), 4); /* a standby's own */
	finish(&all);
	ck_assert_uint_eq(gets_of(&all, ATTR_LFT), table_blocks(all.sim));
	ck_assert_uint_ge(gets_of(&all, ATTR_PKEY_TABLE), 5 * all.sim->hosts->len);
	ck_assert_uint_eq(all.successor->counts.sets_of[ATTR_LFT], 0);
	ck_assert_uint_eq(sim_events(all.successor, "read_back"), 1);
	sim_free(all.sim);
}

static bool drop_reads_of_s3(void *left, struct sim_port *from, struct sim_port *to,
			     const uint8_t *mad)
{
	if (wire_get(mad, MAD_ATTRIBUTE) != ATTR_LFT || strcmp(to->node->name, "s3") != 0 ||
	    !*(unsigned *)left)
		return true;
	--*(unsigned *)left;
	return false;
}

/* In the later turns, every attempt at reading the table is lost at first. */
START_TEST(a_route_that_changed_unrecorded_is_mended)
{
	struct managers all = start_managers(_i % 2);
	unsigned drops = _i / 2 ? 4 : 0;

	all.sim->tap = drop_reads_of_s3;
	all.sim->arg = &drops;
	sim_node(all.sim, "s3")->lft[LFT_BLOCK_SIZE - 1] = NO_ROUTE;
	replace_master(&all);
	ck_assert_ptr_nonnull(sim_flaw(all.sim));
	finish(&all);
	assert_event(all.successor, "read_back_differs", "s3");
	sim_free(all.sim);
}

START_TEST(a_key_that_was_added_unrecorded_is_removed)
{
	struct managers all = start_managers(_i % 2);
	struct sim_port *host = sim_host(all.sim, 60), *port = _i / 2 ? host->peer : host;

	sim_block(port, ATTR_PKEY_TABLE, 0)[7] = 0x42;
	replace_master(&all);
	finish(&all);
	ck_assert_uint_eq(sim_block(port, ATTR_PKEY_TABLE, 0)[7], 0);
	sim_free(all.sim);
}

START_TEST(a_cable_that_failed_unrecorded_is_routed_around)
{
	struct managers all = start_managers(KILL);
	struct sim_port *cable = sim_port(all.sim, "s9", 6);

	all.sim->conditions.traps_lost = true;
	sim_unplug(cable);
	cable->node->port_state_change = cable->last_peer->node->port_state_change = false;
	replace_master(&all);
	finish(&all);
	ck_assert_uint_eq(sim_events(all.successor, "link_down"), 1);
	sim_free(all.sim);
}

START_TEST(a_cable_that_fails_with_the_master_is_repaired_before_hosts_are_claimed)
{
	struct managers all = start_managers(KILL);
	const struct sim_counts *counts = &all.successor->counts;

	all.successor->counts = (struct sim_counts){ 0 };
	sim_kill(all.master);
	sim_unplug(sim_port(all.sim, "s9", 6));
	ck_assert(sim_wait(all.sim, 10000, counts->sets_of[ATTR_LFT]));
	ck_assert_uint_eq(counts->sets_of[ATTR_PORT_INFO], 0);
	ck_assert_uint_lt(counts->gets, 4 * all.sim->switches->len);
	sim_assert_settles(all.sim);
	finish(&all);
	sim_free(all.sim);
}

START_TEST(after_a_master_that_died_in_a_repair_all_tables_are_read_first)
{
	struct managers all = start_managers(_i);

	all.master->counts = (struct sim_counts){ 0 };
	all.sim->conditions.service_us =
		2000; /* the store's write ends before the repair's begin */
	sim_unplug(sim_port(all.sim, "s9", 6));
	ck_assert(sim_wait(all.sim, 10000, all.master->counts.sets_of[ATTR_LFT] > 3));
	replace_master(&all);
	ck_assert_uint_ge(gets_of(&all, ATTR_LFT), table_blocks(all.sim));
	finish(&all);
	sim_free(all.sim);
}

enum { FILE_OLD, FILE_MISSING, FILE_CUT_SHORT, FILE_DAMAGED, FILE_FAULTS };

START_TEST(what_the_saved_tables_lack_is_read_first)
{
	struct managers all = start_managers(RESTART);
	g_autofree char *path = g_strdup_printf(
		"%s/tables-%016" PRIx64, all.master->config->state_dir, all.master->port->guid);
	g_autofree char *bytes = NULL;
	gsize size;

	ck_assert(g_file_get_contents(path, &bytes, &size, NULL));
	for (unsigned i = 0; _i == FILE_DAMAGED && i < 20; i++)
		bytes[sim_random(all.sim, size)] ^= 1;
	ck_assert(g_file_set_contents(path, bytes, (gssize)size / (_i == FILE_CUT_SHORT ? 3 : 1),
				      NULL));
	if (_i == FILE_MISSING)
		ck_assert_int_eq(unlink(path), 0);
	if (_i == FILE_OLD)
		sim_unplug(sim_port(all.sim, "s9", 6));
	sim_assert_settles(all.sim);
	replace_master(&all);
	ck_assert_uint_gt(gets_of(&all, ATTR_LFT), 0);
	finish(&all);
	ck_assert_uint_eq(all.successor->counts.sets_of[ATTR_LFT], 0);
	ck_assert_uint_eq(sim_events(all.successor, "read_back_differs"), 0);
	sim_free(all.sim);
}

void add_read_back_tests(TCase *tests)
{
	tcase_add_loop_test(tests, tables_are_read_only_after_the_subnet_is_up, 0, 2);
	tcase_add_loop_test(tests, a_route_that_changed_unrecorded_is_mended, 0, 4);
	tcase_add_loop_test(tests, a_key_that_was_added_unrecorded_is_removed, 0, 4);
	tcase_add_test(tests, a_cable_that_failed_unrecorded_is_routed_around);
	tcase_add_test(tests,
		       a_cable_that_fails_with_the_master_is_repaired_before_hosts_are_claimed);
	tcase_add_loop_test(tests, after_a_master_that_died_in_a_repair_all_tables_are_read_first,
			    0, 2);
	tcase_add_loop_test(tests, what_the_saved_tables_lack_is_read_first, 0, FILE_FAULTS);
}

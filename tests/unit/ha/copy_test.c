/* Full copies of a large ledger, and standbys that are slow to take them. */
#include "cluster.h"
#include "ha/stream.h"
#include "ledger/batch.h"
#include "mcast/groups.h"

enum { MANY = 20000, MEMBER_KEY_SIZE = 24, MEMBER_SIZE = 9, GROUP_SIZE = 17 };

static unsigned copies_begun;

/* A master that serves reads no memberships from its ledger, so any bytes will do. */
static struct sim_manager *start_master(struct cluster *cluster, uint32_t members)
{
	struct sim_manager *master = sim_start(first_host_of(cluster, 0), "priority: 9");
	uint8_t key[MEMBER_KEY_SIZE] = { 0 }, value[MEMBER_SIZE] = { 0 };

	sim_assert_settles(cluster->sim);
	for (uint32_t i = 0; i < members; i++) {
		wire_set(key, WIRE_BYTES(0, 4), i);
		ledger_put(master->manager->sm.ledger, LEDGER_MEMBER, key, sizeof(key), value,
			   sizeof(value));
	}
	return master;
}

static size_t members_at(const struct sim_manager *manager)
{
	return ledger_count(manager->manager->sm.ledger, LEDGER_MEMBER);
}

/* SIM_MEMBERS=2097152 tries the limit. No one turn of the loop may apply much of the copy. */
START_TEST(a_large_copy_is_applied_in_slices)
{
	with_cluster(cluster, 1);
	uint32_t members = g_ascii_strtoull(g_getenv("SIM_MEMBERS") ?: "0", NULL, 10) ?: MANY;
	struct sim_manager *master = start_master(cluster, members);
	struct sim_manager *standby = sim_start(first_host_of(cluster, 1), "");

	for (size_t before = 0; !in_step(standby); before = members_at(standby)) {
		ck_assert(sim_step(cluster->sim, 60ULL * G_USEC_PER_SEC));
		ck_assert_uint_le(members_at(standby) - before, MANY / 4);
	}
	ck_assert_uint_eq(members_at(standby), members);
	ck_assert_uint_eq(sim_events(master, "standby_stuck"), 0);
}
END_TEST

START_TEST(a_copy_at_the_membership_limit_fits_a_batch)
{
	struct ledger_record member = { .key_size = MEMBER_KEY_SIZE, .value_size = MEMBER_SIZE };
	struct ledger_record group = { .key_size = GID_SIZE, .value_size = GROUP_SIZE };

	ck_assert_uint_lt(MEMBERSHIPS_IN_ALL *
				  (batch_record_size(&member) + batch_record_size(&group)),
			  MAX_BATCH_BYTES);
}
END_TEST

static bool count_copies(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	if (wire_get(mad, MAD_CLASS) == CLASS_REPLICATION &&
	    wire_get(mad, MAD_METHOD) == METHOD_SET)
		copies_begun += !wire_get(mad, PIECE_BATCH) && !wire_get(mad, MAD_MODIFIER);
	return true;
}

/* As a slow host does, or version 0.2.0, which applies a copy in one go. */
START_TEST(a_standby_that_stalls_over_a_copy_is_not_sent_another)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = start_master(cluster, MANY);
	struct sim_manager *standby = sim_start(first_host_of(cluster, 1), "");

	ck_assert(sim_wait(cluster->sim, 5000, members_at(standby)));
	cluster->sim->tap = count_copies;
	copies_begun = 0;
	sim_freeze(standby);
	sim_run(cluster->sim, _i ? 10000 : 1000);
	sim_thaw(standby);
	ck_assert(sim_wait(cluster->sim, 5000, in_step(standby)));
	ck_assert_uint_eq(copies_begun, 0);
	ck_assert_uint_eq(members_at(standby), members_at(master));
}
END_TEST

static bool drop_replication(void *arg, struct sim_port *from, struct sim_port *to,
			     const uint8_t *mad)
{
	return wire_get(mad, MAD_CLASS) != CLASS_REPLICATION;
}

START_TEST(a_master_says_once_that_a_standby_cannot_get_in_step)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = start_master(cluster, 0);
	struct sim_manager *standby = sim_start(first_host_of(cluster, 1), "");

	cluster->sim->tap = drop_replication;
	sim_run(cluster->sim, 130000);
	ck_assert_uint_eq(sim_events(master, "standby_stuck"), 1);
	assert_event(master, "standby_stuck", "h3");
	cluster->sim->tap = NULL;
	ck_assert(sim_wait(cluster->sim, 2000, in_step(standby)));
	ck_assert_uint_lt(view_of(master, standby->port).lag_ms, 1000);
}
END_TEST

void add_copy_tests(TCase *tests)
{
	tcase_add_test(tests, a_large_copy_is_applied_in_slices);
	tcase_add_test(tests, a_copy_at_the_membership_limit_fits_a_batch);
	tcase_add_loop_test(tests, a_standby_that_stalls_over_a_copy_is_not_sent_another, 0, 2);
	tcase_add_test(tests, a_master_says_once_that_a_standby_cannot_get_in_step);
}

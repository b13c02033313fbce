/* P_Key tables on the modelled fabric. The manager runs on host 0. */
#include "site.h"

#include <inttypes.h>

#include "sim/sim.h"

#define PKEY_SETS sets_of[SIM_KIND(ATTR_PKEY_TABLE)]
#define PKEY_GETS gets_of[SIM_KIND(ATTR_PKEY_TABLE)]

/* The slots up to the last one used, as in "7fff - 8010". */
static const char *table_of(struct sim_port *port)
{
	GString *text = g_string_new(NULL);
	size_t used = 0;

	for (unsigned slot = 0; slot < (port->guid ? port->node->spec.partition_cap : 32U);
	     slot++) {
		unsigned key = wire_get(sim_block(port, ATTR_PKEY_TABLE, slot / 32),
					WIRE_BYTES(slot % 32 * 2, 2));

		g_string_append(text, slot ? " " : "");
		g_string_append(text, key ? keep(g_strdup_printf("%04x", key)) : "-");
		used = key ? text->len : used;
	}
	return keep(g_string_free(g_string_truncate(text, used), false));
}

/* A partitions section in which @N stands for the GUID of host N. */
static const char *partitions(struct sim *sim, const char *items)
{
	GString *text = g_string_new("partitions: [");

	for (const char *at = items; *at; at++) {
		if (*at == '@')
			g_string_append_printf(text, "%" PRIu64, sim_host(sim, *++at - '0')->guid);
		else
			g_string_append_c(text, *at);
	}
	return keep(g_string_free(g_string_append_c(text, ']'), false));
}

static void reload(struct sim *sim, const char *items)
{
	sim->counts = (struct sim_counts){ 0 };
	sim_reconfigure(sim_master(sim), partitions(sim, items));
	sim_assert_settles(sim);
}

static struct sim *start(const char *items)
{
	struct sim *sim = sim_from_shape("ft2:2,2,3", 1);

	sim_start_with_state(sim_host(sim, 0), partitions(sim, items));
	sim_assert_settles(sim);
	return sim;
}

static bool enforces(const struct sim_port *port)
{
	return wire_get(port->info, PI_ENFORCE_INBOUND) &&
	       wire_get(port->info, PI_ENFORCE_OUTBOUND);
}

START_TEST(indexes_never_move)
{
	struct sim *sim =
		start("{pkey: 1, members: @1}, {pkey: 2, members: @1}, {pkey: 3, members: @1}");
	struct sim_port *host = sim_host(sim, 1);

	ck_assert_str_eq(table_of(host), "7fff 0001 0002 0003");
	ck_assert_str_eq(table_of(sim_host(sim, 0)), "ffff");
	reload(sim,
	       "{pkey: 3, members: {@1: full}}, {pkey: 4, members: @1}, {pkey: 1, members: @1}");
	ck_assert_str_eq(table_of(host), "7fff 0001 - 8003 0004");
	ck_assert_uint_eq(sim->counts.writes, 4); /* two tables lose a key before they gain any */
	ck_assert_uint_eq(sim->counts.PKEY_GETS, 0);

	/* Not even the last slot is given out again. */
	reload(sim, "{pkey: 3, members: @1}");
	reload(sim, "{pkey: 3, members: @1}, {pkey: 5, members: @1}");
	ck_assert_str_eq(table_of(host), "7fff - - 0003 - 0005");

	sim->counts = (struct sim_counts){ 0 };
	sim_restart(sim_master(sim));
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim->counts.PKEY_SETS, 0);
	sim_free(sim);
}
END_TEST

START_TEST(a_stale_key_in_a_high_block_is_removed)
{
	struct sim *sim = sim_from_shape("star:3", 1);
	struct sim_port *host = sim_host(sim, 1);

	wire_set(sim_block(host, ATTR_PKEY_TABLE, 3), WIRE_BYTES(62, 2), 0x8066);
	wire_set(sim_block(host->peer, ATTR_PKEY_TABLE, 0), WIRE_BYTES(62, 2), 0x8066);
	sim_start(sim_host(sim, 0), "");
	sim_assert_settles(sim);
	ck_assert_str_eq(table_of(host), "ffff");
	ck_assert_str_eq(table_of(host->peer), "ffff");
	ck_assert_uint_eq(sim->counts.PKEY_SETS, 2);
	sim_free(sim);
}
END_TEST

static bool watch_host1(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	struct sim_port *host = sim_host(arg, 1);

	if (host->state == PORT_ACTIVE || (host->peer && host->peer->state == PORT_ACTIVE)) {
		ck_assert(enforces(host->peer));
		ck_assert_str_eq(table_of(host), "7fff 8001");
		ck_assert_str_eq(table_of(host->peer), "7fff 8001");
	}
	return true;
}

START_TEST(enforcement_comes_before_active)
{
	struct sim *sim = sim_from_shape("ft2:2,2,3", _i + 1);

	sim->tap = watch_host1;
	sim->arg = sim;
	sim->conditions.loss_percent = _i ? 20 : 0;
	sim_start(sim_host(sim, 0), partitions(sim, "{pkey: 1, members: {@1: full}}"));
	sim_assert_settles(sim);
	sim_reboot(sim_host(sim, 1)->node);
	sim_assert_settles(sim);
	sim_reboot(sim_host(sim, 1)->peer->node);
	sim_assert_settles(sim);
	ck_assert(!enforces(sim_port(sim, "s2", 1)));
	sim_free(sim);
}
END_TEST

static bool drop_switch_tables(void *arg, struct sim_port *from, struct sim_port *to,
			       const uint8_t *mad)
{
	return !(wire_get(mad, MAD_ATTRIBUTE) == ATTR_PKEY_TABLE &&
		 wire_get(mad, MAD_METHOD) == METHOD_SET &&
		 wire_get(mad, MAD_MODIFIER) >> 16 == ((struct sim_port *)arg)->peer->number);
}

START_TEST(a_host_stays_down_while_its_switch_port_is_not_loaded)
{
	struct sim *sim = sim_from_shape("star:3", 1);

	sim->tap = drop_switch_tables;
	sim->arg = sim_host(sim, 2);
	sim_start(sim_host(sim, 0), partitions(sim, "{pkey: 1, members: @2}"));
	sim_run(sim, 30000);
	ck_assert_uint_ne(sim_host(sim, 2)->state, PORT_ACTIVE);
	sim->tap = NULL;
	sim_assert_settles(sim);
	ck_assert_str_eq(table_of(sim_host(sim, 2)->peer), "7fff 0001");
	sim_free(sim);
}
END_TEST

START_TEST(a_switch_port_does_not_keep_the_last_hosts_keys)
{
	struct sim *sim = start("{pkey: 1, members: @1}, {pkey: 2, members: @4}");
	struct sim_port *one = sim_host(sim, 1), *four = sim_host(sim, 4), *a = one->peer,
			*b = four->peer;

	sim_unplug(one);
	sim_unplug(four);
	sim_plug(one, b);
	sim_plug(four, a);
	sim_assert_settles(sim);
	ck_assert(strstr(table_of(a), "0002") && !strstr(table_of(a), "0001") && enforces(a));
	ck_assert(strstr(table_of(b), "0001") && !strstr(table_of(b), "0002") && enforces(b));

	/* Between switches, every partition passes. */
	sim_unplug(a);
	sim_unplug(b);
	sim_plug(a, b);
	sim_assert_settles(sim);
	ck_assert(!enforces(a) && !enforces(b));
	sim_free(sim);
}
END_TEST

START_TEST(a_full_table_is_reported_once)
{
	struct sim *sim = sim_new(1);
	struct sim_node *leaf = sim_add(sim, "leaf", .type = NODE_SWITCH);

	sim_plug(&sim_add(sim, "manager", .type = NODE_CA)->ports[1], &leaf->ports[1]);
	sim_plug(&sim_add(sim, "small", .partition_cap = 3)->ports[1], &leaf->ports[2]);

	const char *crowd =
		"{pkey: 1, members: @1}, {pkey: 2, members: @1}, {pkey: 3, members: @1}";
	struct sim_manager *manager = sim_start(sim_host(sim, 0), partitions(sim, crowd));

	sim_assert_settles(sim);
	reload(sim, keep(g_strconcat(crowd, ", {pkey: 9}", NULL)));
	ck_assert_str_eq(table_of(sim_host(sim, 1)), "7fff 0001 0002");
	ck_assert_str_eq(table_of(&leaf->ports[2]), "7fff 0001 0002");
	ck_assert_uint_eq(sim_events(manager, "pkey_table_full"), 1);
	assert_contains(sim_last_event(manager, "pkey_table_full"),
			"small holds 3 keys, so 1 did not fit (the first is 0x0003)");

	reload(sim, "{pkey: 2, members: @1}, {pkey: 3, members: @1}");
	ck_assert_str_eq(table_of(sim_host(sim, 1)), "7fff 0003 0002");
	sim_free(sim);
}
END_TEST

START_TEST(index0_takes_effect_on_a_running_port)
{
	struct sim *sim = start("{pkey: 1, members: all}, {pkey: 2, members: all}");

	reload(sim, "{pkey: 1, members: all}, {pkey: 2, index0: true, members: all}");
	ck_assert_str_eq(table_of(sim_host(sim, 1)), "0002 0001 7fff");
	ck_assert_str_eq(table_of(sim_host(sim, 0)), "ffff 0001 0002");
	ck_assert_uint_eq(sim->counts.link_resets, 0);

	reload(sim, "{pkey: 1, members: all}, {pkey: 3, index0: true, members: all}");
	ck_assert_str_eq(table_of(sim_host(sim, 1)), "0003 0001 7fff");
	reload(sim, "{pkey: 1, members: all}");
	ck_assert_str_eq(table_of(sim_host(sim, 1)), "7fff 0001");

	reload(sim, "{pkey: 1, members: all}, {pkey: 3, index0: true, members: all}");
	sim_reboot(sim_host(sim, 1)->node);
	sim_assert_settles(sim);
	ck_assert_str_eq(table_of(sim_host(sim, 1)), "0003 7fff 0001");
	sim_free(sim);
}
END_TEST

START_TEST(the_managers_membership_follows_the_master)
{
	struct sim *sim = start("{pkey: 1, members: {self: full}}");
	struct sim_manager *first = sim_master(sim);

	sim_start(sim_host(sim, 4), partitions(sim, "{pkey: 1, members: {self: full}}"));
	sim_assert_settles(sim);
	sim_kill(sim_master(sim));
	sim_assert_settles(sim);

	struct sim_port *now = sim_master(sim)->port,
			*was = now == first->port ? sim_host(sim, 4) : first->port;

	ck_assert(g_str_has_prefix(table_of(now), "ffff") && strstr(table_of(now), "8001"));
	ck_assert_str_eq(table_of(was), "7fff");
	ck_assert_str_eq(table_of(was->peer), "7fff");
	sim_free(sim);
}
END_TEST

static unsigned sa_status(struct sim_port *from, unsigned method, unsigned attribute, uint64_t mask,
			  const uint8_t *record)
{
	uint8_t mad[MAD_SIZE];

	sim_sa_mad(mad, method, attribute, mask, record, PATH_RECORD_SIZE);

	g_autoptr(GBytes) reply = sim_call(from, 0, mad);

	ck_assert_ptr_nonnull(reply);
	return wire_get(g_bytes_get_data(reply, NULL), MAD_STATUS);
}

static bool sees(struct sim_port *from, const struct sim_port *to)
{
	uint8_t record[PATH_RECORD_SIZE] = { 0 };

	wire_set(record, RECORD_LID, to->lid);
	return !sa_status(from, METHOD_GET, SA_NODE_RECORD, SA_BIT(RECORD_LID_BIT), record);
}

static bool resolves(struct sim_port *from, const struct sim_port *to)
{
	uint8_t record[PATH_RECORD_SIZE] = { 0 };

	wire_set(record, PR_SLID, from->lid);
	wire_set(record, PR_DLID, to->lid);
	return !sa_status(from, METHOD_GET, SA_PATH_RECORD,
			  SA_BIT(PR_SLID_BIT) | SA_BIT(PR_DLID_BIT), record);
}

static bool joins(struct sim_port *from, uint16_t pkey)
{
	enum { PORT_GID = 16, JOIN_STATE = 48, GIDS_AND_STATE = 0x10003 };
	uint8_t record[PATH_RECORD_SIZE] = { [JOIN_STATE] = 1 };

	memcpy(record, broadcast_group(pkey, SCOPE_LINK_LOCAL).mgid, GID_SIZE);
	gid_set(record + PORT_GID, LINK_LOCAL_PREFIX, from->guid);
	return !sa_status(from, METHOD_SET, SA_MCMEMBER_RECORD, GIDS_AND_STATE, record);
}

START_TEST(tenants_are_kept_apart)
{
	struct sim *sim = start("{pkey: 1, ipoib: true, membership: full, members: [@1, @3]},"
				"{pkey: 2, ipoib: true, membership: full, members: [@2, @4]}");
	struct sim_port *red = sim_host(sim, 1), *friend = sim_host(sim, 3),
			*blue = sim_host(sim, 2);

	ck_assert(sees(red, friend) && resolves(red, friend) && joins(red, 1) && joins(friend, 1));
	ck_assert(!sees(red, blue) && !resolves(red, blue) && !joins(red, 2));

	reload(sim, "{pkey: 1, ipoib: true, membership: full, members: [@3]},"
		    "{pkey: 2, ipoib: true, membership: full, members: [@1, @2, @4]}");
	ck_assert(!sees(red, friend) && !resolves(red, friend) && !joins(red, 1));
	ck_assert(sees(red, blue) && resolves(red, blue) && joins(red, 2));
	sim_free(sim);
}
END_TEST

void add_pkeys_sim_tests(TCase *tests)
{
	tcase_add_test(tests, indexes_never_move);
	tcase_add_test(tests, a_stale_key_in_a_high_block_is_removed);
	tcase_add_loop_test(tests, enforcement_comes_before_active, 0, 4);
	tcase_add_test(tests, a_host_stays_down_while_its_switch_port_is_not_loaded);
	tcase_add_test(tests, a_switch_port_does_not_keep_the_last_hosts_keys);
	tcase_add_test(tests, a_full_table_is_reported_once);
	tcase_add_test(tests, index0_takes_effect_on_a_running_port);
	tcase_add_test(tests, the_managers_membership_follows_the_master);
	tcase_add_test(tests, tenants_are_kept_apart);
}

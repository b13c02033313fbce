/* Services, subscriptions and alias GUIDs, and how all that is registered outlives a master. */
#include "client.h"

#define ALIAS 0x0014050000000042ULL
#define SERVICE_KEY "sixteen byte key"

static struct question keyed(struct question question, const char *key)
{
	question.mask |= SA_BIT(SR_KEY_BIT);
	memcpy(question.record + SR_KEY, key, SR_KEY_SIZE);
	return question;
}

static struct question leased(struct question question, unsigned seconds)
{
	question.mask |= SA_BIT(SR_LEASE_BIT);
	wire_set(question.record, SR_LEASE, seconds);
	return question;
}

static unsigned delete (struct sim_port *from, struct question question)
{
	question.method = METHOD_DELETE;
	return ask(from, &question);
}

static uint64_t reported(const struct sim_port *port, unsigned index, wire_field which)
{
	ck_assert_uint_lt(index, reports_to(port));
	return wire_get(g_array_index(port->reports, struct sim_report, index).notice, which);
}

START_TEST(leases_run_down_and_can_be_renewed)
{
	start("star:3", "");
	EQ(set(host(1), leased(service(host(1), 1, "short"), 5)), SA_OK);
	EQ(set(host(1), leased(service(host(1), 2, "renewed"), 5)), SA_OK);
	EQ(set(host(1), service(host(1), 3, "lasting")), SA_OK);
	EQ(field(SR_LEASE), SR_FOREVER);
	sim_run(sim, 3000);
	EQ(count_of(host(2), service(host(1), 1, "short")), 1);
	EQ(field(SR_LEASE), 2);
	EQ(set(host(1), leased(service(host(1), 2, "renewed"), 5)), SA_OK);
	sim_run(sim, 2001);
	EQ(list(host(2), SA_SERVICE_RECORD), 2);
	sim_run(sim, 5000);
	EQ(counters()->services, 1);
	EQ(ledger_count(master->manager->sm.ledger, LEDGER_SERVICE), 1);
}

START_TEST(services_are_found_by_gid_id_or_name_and_follow_a_change)
{
	start("star:4", "");
	for (unsigned i = 1; i <= 3; i++)
		for (unsigned id = 1; id <= 200; id++)
			EQ(set(host(i), service(host(i), id, id % 2 ? "odd" : "even")), SA_OK);
	EQ(set(host(2), service(host(2), 7, "even")), SA_OK);

	struct question question = service(host(2), 7, "even");

	EQ(count_of(host(0), question), 1);
	question.mask = SA_BIT(SR_GID_BIT);
	EQ(count_of(host(0), question), 200);
	question.mask = SA_BIT(SR_ID_BIT);
	EQ(count_of(host(0), question), 3);
	question.mask = SA_BIT(SR_NAME_BIT);
	question.record[SR_NAME + 10] = 'x'; /* past the end of the name */
	EQ(count_of(host(0), question), 301);
	EQ(delete (host(2), question), SA_TOO_MANY_RECORDS);
	question.mask |= SA_BIT(SR_ID_BIT);
	EQ(delete (host(2), question), SA_OK);
	EQ(list(host(0), SA_SERVICE_RECORD), 599);
	EQ(counters()->services, 599);
}

START_TEST(service_data_matches_item_by_item)
{
	start("star:2", "");

	struct question offer = service(host(1), 1, "data");
	unsigned bit = SR_DATA_BIT;

	for (unsigned i = 0; i < 64; i++)
		offer.record[SR_DATA + i] = i + 1;
	EQ(set(host(1), offer), SA_OK);
	for (unsigned at = 0, size = 1; at < 64; at += size, size = 1U << at / 16, bit++) {
		struct question question = { .attribute = SA_SERVICE_RECORD, SA_BIT(bit) };

		EQ(count_of(host(0), question), 0);
		memcpy(question.record + SR_DATA + at, offer.record + SR_DATA + at, size);
		EQ(count_of(host(0), question), 1);
	}
	EQ(bit, 37);
}

static void assert_keyless(void *unused, const struct ledger_record *stored)
{
	ck_assert_ptr_null(memmem(stored->value, stored->value_size, SERVICE_KEY, 8));
}

START_TEST(a_service_key_protects_and_is_never_shown_or_stored)
{
	start("star:3", "");

	struct question plain = service(host(1), 1, "a"), locked = keyed(plain, SERVICE_KEY);

	EQ(set(host(1), locked), SA_OK);
	ck_assert(gid_is_zero(record(0) + SR_KEY));
	ledger_each(master->manager->sm.ledger, LEDGER_SERVICE, assert_keyless, NULL);
	EQ(count_of(host(2), locked), 1);
	EQ(count_of(host(2), keyed(plain, "some other key..")), 0);
	plain.key = SA_WELL_KNOWN_KEY;
	EQ(count_of(host(2), plain), 1);
	ck_assert(gid_is_zero(record(0) + SR_KEY));
	EQ(set(host(2), plain), SA_DENIED);
	EQ(delete (host(2), plain), SA_DENIED);
	SAYS("sa_refused", "h2", "ServiceKey");
	EQ(delete (host(2), locked), SA_OK);
	EQ(delete (host(2), locked), SA_NO_RECORDS);

	EQ(set(host(1), plain), SA_OK);
	EQ(delete (host(2), service(host(1), 1, "a")), SA_DENIED);
	EQ(delete (host(2), plain), SA_OK);
}

START_TEST(services_stay_within_their_partition)
{
	start_tenants("");

	struct question offer = service(host(1), 1, "a");

	EQ(set(host(3), offer), SA_INVALID_GID);
	EQ(set(host(1), offer), SA_OK);
	offer.mask |= SA_BIT(SR_PKEY_BIT);
	wire_set(offer.record, SR_PKEY, 0x8020);
	EQ(set(host(1), offer), SA_INVALID);
	wire_set(offer.record, SR_PKEY, 0x8010);
	EQ(set(host(1), offer), SA_OK);
	EQ(list(host(2), SA_SERVICE_RECORD), 2);
	EQ(list(host(0), SA_SERVICE_RECORD), 1);
	EQ(list(host(3), SA_SERVICE_RECORD), 0);
}

START_TEST(a_port_has_limits_and_loses_all_when_it_leaves)
{
	start("star:3", "");
	for (unsigned i = 0; i <= 256; i++)
		EQ(set(host(1), service(host(1), i, "a")), i < 256 ? SA_OK : SA_NO_RESOURCES);
	SAYS("sa_refused", "h1", "256 services");
	for (unsigned i = 0; i <= 64; i++)
		EQ(set(host(1), subscription(1000 + i)), i < 64 ? SA_OK : SA_NO_RESOURCES);
	SAYS("sa_refused", "h1", "64 subscriptions");
	EQ(set(host(1), service(host(1), 0, "renewal")), SA_OK);
	EQ(set(host(1), subscription(1000)), SA_OK);
	EQ(set(host(2), service(host(2), 0, "a")), SA_OK);
	EQ(set(host(2), service(host(1), 999, "counts against h2")), SA_OK);
	EQ(set(host(2), subscription(1000)), SA_OK);
	sim_unplug(host(1));
	sim_assert_settles(sim);
	EQ(counters()->services, 1);
	EQ(counters()->subscriptions, 1);
}

START_TEST(subscribers_hear_of_ports_and_groups_in_order)
{
	start("star:4", "");
	EQ(set(host(1), subscription(ANY_TRAP)), SA_OK);
	EQ(set(host(2), subscription(TRAP_GROUP_DELETED)), SA_OK);
	EQ(join(host(3), "ff12:a01c::7", JOIN_RDMA_CM, JOIN_FULL), SA_OK);
	EQ(leave(host(3), "ff12:a01c::7", JOIN_FULL), SA_OK);
	sim_unplug(host(3));
	sim_assert_settles(sim);
	sim_replug(host(3));
	sim_assert_settles(sim);

	static const unsigned traps[] = { 66, 67, 128, 65, 128, 64 };

	EQ(reports_to(host(1)), G_N_ELEMENTS(traps));
	for (unsigned i = 0; i < G_N_ELEMENTS(traps); i++)
		EQ(reported(host(1), i, NOTICE_TRAP), traps[i]);
	EQ(reported(host(1), 0, WIRE_BYTES(24, 8)), 7);
	EQ(reported(host(1), 2, WIRE_BYTES(72, 8)), sim_port(sim, "s0", 0)->guid);
	EQ(reported(host(1), 3, WIRE_BYTES(24, 8)), host(3)->guid);
	EQ(reports_to(host(2)), 1);
}

START_TEST(reports_respect_partitions_and_trust)
{
	struct question trusted = subscription(TRAP_BAD_M_KEY);

	start_tenants("");
	EQ(set(host(5), trusted), SA_INVALID);
	trusted.key = SA_WELL_KNOWN_KEY;
	EQ(set(host(5), trusted), SA_OK);
	EQ(set(host(1), subscription(ANY_TRAP)), SA_OK);
	EQ(set(host(3), subscription(ANY_TRAP)), SA_OK);
	EQ(list(host(1), SA_INFORM_INFO_RECORD), 2);
	EQ(field(WIRE_AT(IIR_INFO, II_QPN)), 0);
	EQ(list(host(5), SA_INFORM_INFO_RECORD, .key = SA_WELL_KNOWN_KEY), 3);
	EQ(field(WIRE_AT(IIR_INFO, II_QPN)), 1);

	sim_trap(host(2), TRAP_BAD_M_KEY);
	EQ(join(host(2), "ff12:401b:8010::1", JOIN_IPOIB, JOIN_FULL), SA_OK);
	sim_run(sim, 100);
	sim_unplug(host(2));
	sim_assert_settles(sim);
	EQ(reports_to(host(1)), 3); /* 66, 67 and 65 */
	EQ(reports_to(host(3)), 0);
	EQ(reports_to(host(5)), 1);
	EQ(reported(host(5), 0, NOTICE_M_KEY), 0);
}

static bool lose_two_reports(void *seen, struct sim_port *from, struct sim_port *to,
			     const uint8_t *mad)
{
	return wire_get(mad, MAD_METHOD) != METHOD_REPORT || to != host(2) || ++*(int *)seen > 2;
}

START_TEST(reports_are_retried_and_the_dead_are_dropped)
{
	int seen = 0;

	start("star:4", "");
	for (unsigned i = 1; i <= 3; i++)
		EQ(set(host(i), subscription(TRAP_GROUP_CREATED)), SA_OK);
	host(1)->ignores_reports = true;
	sim->tap = lose_two_reports;
	sim->arg = &seen;
	for (unsigned i = 0; i < 20; i++)
		EQ(join(host(3), "::", JOIN_RDMA_CM, JOIN_FULL), SA_OK);
	sim_run(sim, 10);
	EQ(reports_to(host(3)), 20);
	if (_i) /* the manager ends with Reports in flight */
		return;
	sim_run(sim, 10000);
	EQ(reports_to(host(2)), 20);
	EQ(counters()->subscriptions, 2);
	SAYS("subscriber_dropped", "h1");

	struct question farewell = subscription(TRAP_GROUP_CREATED);

	wire_set(farewell.record, II_SUBSCRIBE, 0);
	EQ(set(host(2), farewell), SA_INVALID);
	wire_set(farewell.record, II_QPN, 1);
	EQ(set(host(2), farewell), SA_OK);
	EQ(counters()->subscriptions, 1);
}

START_TEST(mute_subscribers_do_not_hold_up_the_rest)
{
	start("star:4", "");
	for (unsigned i = 1; i <= 2; i++) {
		struct question question = subscription(TRAP_GROUP_CREATED);

		for (unsigned last_lid = 0; last_lid < 64; last_lid++) {
			wire_set(question.record, II_LAST_LID, last_lid);
			EQ(set(host(i), question), SA_OK);
		}
		host(i)->ignores_reports = true;
	}
	EQ(set(host(3), subscription(TRAP_GROUP_CREATED)), SA_OK);
	EQ(join(host(3), "::", JOIN_RDMA_CM, JOIN_FULL), SA_OK);
	sim_run(sim, 10);
	EQ(reports_to(host(3)), 1);

	struct question of_one = { .attribute = SA_INFORM_INFO_RECORD, SA_BIT(IIR_GID_BIT) };

	put_gid(of_one.record + IIR_GID, host(2));
	EQ(count_of(host(3), of_one), 64);
	EQ(wire_get(record(63), IIR_ENUM), 63);
}

static uint64_t held_guid(struct sim_port *port, unsigned index)
{
	sim_assert_settles(sim);
	return wire_get(sim_block(port, ATTR_GUID_INFO, index / 8), WIRE_BYTES(index % 8 * 8, 8));
}

static unsigned path_to_alias(struct sim_port *from)
{
	struct question question = path_between(from, from);

	wire_set(question.record + PR_DGID, GID_GUID, ALIAS);
	return ask(from, &question);
}

START_TEST(aliases_are_granted_and_used)
{
	start("star:3", "");
	EQ(set(host(1), alias(host(1), 0, ALIAS)), SA_INVALID);
	EQ(set(host(1), alias(host(1), 255, ALIAS)), SA_INVALID);
	EQ(set(host(2), alias(host(1), 1, ALIAS)), SA_DENIED);
	EQ(set(host(1), alias(host(1), 1, ALIAS)), SA_OK);
	EQ(field(GIR_GUID(0)), host(1)->guid);
	EQ(field(GIR_GUID(1)), ALIAS);
	EQ(held_guid(host(1), 1), ALIAS);
	EQ(set(host(2), alias(host(2), 1, ALIAS)), SA_OK);
	EQ(field(GIR_GUID(1)), 0);
	EQ(set(host(2), alias(host(2), 2, 0)), SA_OK);
	ck_assert(field(GIR_GUID(2)));
	EQ(held_guid(host(2), 2), field(GIR_GUID(2)));
	EQ(path_to_alias(host(2)), SA_OK);
	EQ(field(PR_DLID), host(1)->lid);

	struct question as_alias = joining(host(1), "ff12:a01c::1", JOIN_RDMA_CM, JOIN_FULL);

	wire_set(as_alias.record + MCM_PORT_GID, GID_GUID, ALIAS);
	EQ(ask(host(1), &as_alias), SA_OK);
	EQ(field(MCM_PROXY), 0);
	EQ(join(host(1), "ff12:a01c::1", LEAVE, JOIN_NON_MEMBER), SA_OK);
	EQ(groups_member_count(groups()), 2);
	as_alias.mask = SA_BIT(MCM_PORT_GID_BIT);
	as_alias.key = SA_WELL_KNOWN_KEY;
	EQ(count_of(host(2), as_alias), 1);
	EQ(field(MCM_JOIN_STATE), JOIN_FULL);
	EQ(delete (host(1), alias(host(1), 1, 0)), SA_OK);
	EQ(groups_member_count(groups()), 0);
	EQ(held_guid(host(1), 1), 0);
	EQ(path_to_alias(host(2)), SA_NO_RECORDS);
}

START_TEST(a_table_of_paths_lists_aliases)
{
	start("star:3", "");
	EQ(set(host(1), alias(host(1), 1, ALIAS)), SA_OK);
	EQ(set(host(1), alias(host(1), 9, ALIAS + 1)), SA_OK);
	EQ(list(host(2), SA_PATH_RECORD), 6 * 6); /* a switch, three hosts and two aliases */

	struct question question = path_between(host(2), host(1));
	unsigned found = 0;

	EQ(count_of(host(2), question), 1);
	question.mask = SA_BIT(PR_SGID_BIT);
	EQ(count_of(host(2), question), 6);
	for (unsigned i = 0; i < answer.count; i++)
		if (wire_get(record(i) + PR_DGID, GID_GUID) == ALIAS + found) {
			EQ(wire_get(record(i), PR_DLID), host(1)->lid);
			found++;
		}
	EQ(found, 2);
}

START_TEST(an_alias_returns_with_its_port)
{
	start("star:3", "");
	EQ(set(host(1), alias(host(1), 3, ALIAS)), SA_OK);
	sim_assert_settles(sim);
	sim_reboot(host(1)->node);
	EQ(held_guid(host(1), 3), ALIAS);
}

START_TEST(an_alias_outlasts_the_model_of_its_port)
{
	start("star:3", "counter_interval: 0\nsweep_interval: 3600");
	EQ(set(host(1), alias(host(1), 3, ALIAS)), SA_OK);
	sim_assert_settles(sim);
	sim_unplug(host(1));
	sim_run(sim, 25 * 3600 * 1000);
	sim_reboot(host(2)->node); /* the next discovery forgets what has been away for a day */
	sim_assert_settles(sim);
	ck_assert_ptr_null(fabric_port(master->manager->sm.fabric, host(1)->guid));
	ck_assert_ptr_null(fabric_endpoint(master->manager->sm.fabric, ALIAS)->port);
	EQ(path_to_alias(host(2)), SA_NO_RECORDS);
	sim_reboot(host(1)->node);
	sim_replug(host(1));
	EQ(held_guid(host(1), 3), ALIAS);
	EQ(path_to_alias(host(2)), SA_OK);
	EQ(field(PR_DLID), host(1)->lid);
}

/* The old port is unplugged, so it keeps its GUIDInfo. */
START_TEST(an_alias_that_moved_ends_on_the_new_port_only)
{
	enum succession succession = _i % SUCCESSIONS;
	bool deleted_meanwhile = _i / SUCCESSIONS;

	start_for(succession, "star:5");
	EQ(set(host(1), alias(host(1), 3, ALIAS)), SA_OK);
	EQ(set(host(1), alias(host(1), 9, ALIAS + 1)), SA_OK);
	sim_assert_settles(sim);
	sim_unplug(host(1));
	EQ(held_guid(host(1), 3), ALIAS);
	EQ(path_to_alias(host(2)), SA_NO_RECORDS);
	EQ(set(host(2), alias(host(2), 1, ALIAS)), SA_OK);
	if (deleted_meanwhile)
		EQ(delete (host(2), alias(host(2), 1, 0)), SA_OK);
	succeed(succession);
	EQ(counters()->aliases, 2 - deleted_meanwhile);
	sim_replug(host(1));
	EQ(held_guid(host(1), 3), 0);
	EQ(held_guid(host(1), 9), ALIAS + 1);
	EQ(ledger_count(master->manager->sm.ledger, LEDGER_ALIAS), 2 - deleted_meanwhile);
	if (deleted_meanwhile)
		EQ(set(host(2), alias(host(2), 1, ALIAS)), SA_OK);
	EQ(held_guid(host(2), 1), ALIAS);
	EQ(path_to_alias(host(1)), SA_OK);
	EQ(field(PR_DLID), host(2)->lid);
}

static void register_everything(struct sim_port *port)
{
	EQ(join(port, BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
	EQ(join(port, "::", JOIN_RDMA_CM, JOIN_SEND_ONLY_FULL), SA_OK);
	EQ(set(port, keyed(leased(service(port, 1, "a"), 1000), SERVICE_KEY)), SA_OK);
	EQ(set(port, subscription(TRAP_GROUP_CREATED)), SA_OK);
}

/* By a standby, or by the same manager from its store. Meanwhile h2 leaves. */
START_TEST(everything_registered_outlives_the_master)
{
	sim = sim_from_shape("ft2:2,2,3", 1);
	master = _i ? sim_start_with_state(host(0), "") : sim_start(host(0), "priority: 5");
	if (!_i)
		sim_start(host(5), "");
	sim_assert_settles(sim);
	sim_run(sim, 5000);
	register_everything(host(1));
	register_everything(host(2));
	EQ(set(host(1), alias(host(1), 1, ALIAS)), SA_OK);
	sim_run(sim, 100000);
	sim_kill(master);
	sim_unplug(host(2));
	if (_i)
		sim_restart(master);
	sim_assert_settles(sim);
	master = sim_master(sim);

	EQ(groups_count(groups()), 2);
	EQ(list(host(3), SA_MCMEMBER_RECORD, .key = SA_WELL_KNOWN_KEY), 2);
	EQ(wire_get(record(1), MCM_MLID), 0xc001);
	EQ(wire_get(record(1), MCM_JOIN_STATE), JOIN_SEND_ONLY_FULL);
	EQ(count_of(host(3), keyed(service(host(1), 1, "a"), SERVICE_KEY)), 1);
	ck_assert(field(SR_LEASE) > 800 && field(SR_LEASE) <= 900);
	EQ(counters()->services, 1);
	EQ(counters()->subscriptions, 1);
	EQ(path_to_alias(host(3)), SA_OK);

	unsigned before = reports_to(host(1));

	EQ(join(host(3), "::", JOIN_RDMA_CM, JOIN_FULL), SA_OK);
	EQ(field(MCM_MLID), 0xc002);
	sim_run(sim, 100);
	EQ(reports_to(host(1)), before + 1);
}

START_TEST(damaged_records_are_discarded)
{
	start("star:3", "");
	register_everything(host(1));

	struct sm *sm = &master->manager->sm;
	uint8_t rubbish[256];

	sm->serving = false;
	sm_notify(sm, serving_changed);
	EQ(groups_count(groups()) + counters()->services + counters()->subscriptions, 0);
	memset(rubbish, 0xff, sizeof(rubbish));
	for (enum ledger_kind kind = LEDGER_GROUP; kind <= LEDGER_ALIAS; kind++)
		for (size_t key_size = 1; key_size < 50; key_size++)
			ledger_put(sm->ledger, kind, rubbish, key_size, rubbish,
				   kind < LEDGER_SUBSCRIPTION ? sizeof(rubbish) : 3);
	sm->serving = true;
	sm_notify(sm, serving_changed);
	EQ(sim_events(master, "sa_state_discarded"), 5);
	EQ(groups_member_count(groups()), 2);
	EQ(ledger_count(sm->ledger, LEDGER_GROUP), 2);
	EQ(counters()->services, 1);
	EQ(counters()->subscriptions, 1);
	EQ(counters()->aliases, 0);
}

void add_registry_tests(TCase *tests)
{
	tcase_add_test(tests, leases_run_down_and_can_be_renewed);
	tcase_add_test(tests, services_are_found_by_gid_id_or_name_and_follow_a_change);
	tcase_add_test(tests, service_data_matches_item_by_item);
	tcase_add_test(tests, a_service_key_protects_and_is_never_shown_or_stored);
	tcase_add_test(tests, services_stay_within_their_partition);
	tcase_add_test(tests, a_port_has_limits_and_loses_all_when_it_leaves);
	tcase_add_test(tests, subscribers_hear_of_ports_and_groups_in_order);
	tcase_add_test(tests, reports_respect_partitions_and_trust);
	tcase_add_loop_test(tests, reports_are_retried_and_the_dead_are_dropped, 0, 2);
	tcase_add_test(tests, mute_subscribers_do_not_hold_up_the_rest);
	tcase_add_test(tests, aliases_are_granted_and_used);
	tcase_add_test(tests, a_table_of_paths_lists_aliases);
	tcase_add_test(tests, an_alias_returns_with_its_port);
	tcase_add_test(tests, an_alias_outlasts_the_model_of_its_port);
	tcase_add_loop_test(tests, an_alias_that_moved_ends_on_the_new_port_only, 0,
			    2 * SUCCESSIONS);
	tcase_add_loop_test(tests, everything_registered_outlives_the_master, 0, 2);
	tcase_add_test(tests, damaged_records_are_discarded);
}

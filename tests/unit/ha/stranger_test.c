/* Beside another vendor's manager, played by hand, and MADs that come from no master. */
#include "cluster.h"
#include "ha/sminfo.h"
#include "ha/stream.h"
#include "ledger/batch.h"

struct stranger {
	struct sim_port *port;
	struct transport *transport;
	struct sm_info info;
	bool mute;
	unsigned polls, traps, vendor_mads, commands[SM_DISCOVER + 1];
};

static void stranger_receive(void *arg, const struct mad_message *message)
{
	struct stranger *stranger = arg;
	unsigned method = wire_get(message->mad, MAD_METHOD);
	uint8_t mad[MAD_SIZE];

	stranger->vendor_mads += wire_get(message->mad, MAD_CLASS) == CLASS_REPLICATION;
	stranger->traps +=
		method == METHOD_TRAP &&
		wire_get(message->mad + SMP_DATA, NOTICE_CHANGE_FLAGS) == CHANGED_SM_PRIORITY;
	if (wire_get(message->mad, MAD_ATTRIBUTE) != ATTR_SM_INFO || stranger->mute)
		return;
	memcpy(mad, message->mad, MAD_SIZE);
	stranger->polls += method == METHOD_GET;
	if (method == METHOD_SET) {
		stranger->commands[wire_get(mad, MAD_MODIFIER)]++;
		if (wire_get(mad, MAD_MODIFIER) == SM_HANDOVER)
			stranger->info.state = SM_MASTER;
	}

	uint8_t info[SMP_DATA_SIZE];

	sm_info_write(&stranger->info, SM_INFO_REPLY, info);
	memcpy(mad + SMP_DATA, info, SM_INFO_SIZE); /* and our own bytes come back after it */
	wire_set(mad, MAD_METHOD, METHOD_GET_RESP);
	wire_set(mad, SMP_DIRECTION, 1);
	stranger->transport->send(stranger->transport, &message->address, mad, MAD_SIZE, 0, 0);
}

static void stranger_start(struct stranger *stranger, struct cluster *cluster, enum sm_state state,
			   unsigned priority)
{
	struct sim_port *port = first_host_of(cluster, 3);

	*stranger = (struct stranger){
		port, sim_open(port, true),
		.info = { .guid = port->guid, .key = 1, .priority = priority, .state = state }
	};
	stranger->transport->receive = stranger_receive;
	stranger->transport->receiver = stranger;
}

static GBytes *call(struct sim_port *from, const struct sim_manager *to, const uint8_t *mad)
{
	GBytes *reply = sim_call(from, to->port->lid, mad);

	ck_assert(reply);
	return reply;
}

/* Returns the status. */
static unsigned command(struct stranger *stranger, const struct sim_manager *to, unsigned control)
{
	uint8_t mad[MAD_SIZE];

	mad_begin(mad, CLASS_SMP_LID, METHOD_SET, ATTR_SM_INFO, control);
	sm_info_write(&stranger->info, SM_INFO_REQUEST, mad + SMP_DATA);

	g_autoptr(GBytes) reply = call(stranger->port, to, mad);

	return wire_get(g_bytes_get_data(reply, NULL), MAD_STATUS);
}

/* Our manager brings the fabric up, and hands it to a stranger of priority 10. */
static struct sim_manager *stand_by_stranger(struct cluster *cluster, struct stranger *stranger)
{
	struct sim_manager *ours = add_manager(cluster, 0, "priority: 5");

	join_all(cluster, 0);
	stranger_start(stranger, cluster, SM_STANDBY, 10);
	sim_run(cluster->sim, 3000);
	ck_assert_uint_eq(stranger->commands[SM_HANDOVER], 1);
	ck_assert_int_eq(state_of(ours), SM_STANDBY);
	assert_event(ours, "unknown_manager", "h9");
	return ours;
}

START_TEST(a_stranger_gets_the_customary_patience_and_no_vendor_mad)
{
	with_cluster(cluster, 1);
	struct stranger stranger;
	struct sim_manager *ours = stand_by_stranger(cluster, &stranger);

	stranger.polls = 0;
	sim_run(cluster->sim, 60000);
	ck_assert_uint_le(stranger.polls, 61);
	stranger.mute = true;
	sim_run(cluster->sim, 35000);
	ck_assert_int_eq(state_of(ours), SM_STANDBY);
	ck_assert(sim_wait(cluster->sim, 10000, state_of(ours) == SM_MASTER));
	assert_recovers(cluster);
	ck_assert_uint_ge(cluster->sim->counts.reregisters, HOSTS);
	ck_assert_uint_eq(stranger.vendor_mads + stranger.traps, 0);
	sim_close(stranger.transport);
}
END_TEST

START_TEST(a_stranger_is_told_of_our_rank_and_its_handover_is_acknowledged)
{
	with_cluster(cluster, 1);
	struct stranger stranger;
	struct sim_manager *ours = stand_by_stranger(cluster, &stranger);

	ha_set_priority(ours->manager->ha, 11, NULL);
	ck_assert(sim_wait(cluster->sim, 100, stranger.traps));
	ck_assert_uint_eq(command(&stranger, ours, SM_HANDOVER), 0);
	ck_assert_uint_eq(command(&stranger, ours, SM_HANDOVER), 0); /* as if the reply was lost */
	stranger.info.state = SM_STANDBY;
	ck_assert_ptr_eq(assert_recovers(cluster), ours);
	ck_assert_uint_eq(stranger.commands[SM_ACKNOWLEDGE], 1);
	ck_assert_uint_eq(cluster->sim->counts.reregisters, HOSTS);
	sim_close(stranger.transport);
}
END_TEST

/* It has been master again in between, so it may have acknowledged joins. */
START_TEST(a_second_handover_from_an_ibsmd_is_not_taken_for_a_repeat)
{
	with_cluster(cluster, 1);
	struct stranger stranger;
	struct sim_manager *ours = stand_by_stranger(cluster, &stranger);

	ha_set_priority(ours->manager->ha, 11, NULL);
	for (unsigned turn = 1; turn <= 2; turn++) {
		stranger.info.is_ibsmd = true;
		stranger.info.state = SM_MASTER;
		stranger.info.activity++;
		for (unsigned repeats = 0; repeats < 2; repeats++)
			ck_assert_uint_eq(command(&stranger, ours, SM_HANDOVER), 0);
		stranger.info.state = SM_STANDBY;
		sim_run(cluster->sim, 500);
		ck_assert_uint_eq(cluster->sim->counts.reregisters, turn * HOSTS);
	}
	sim_close(stranger.transport);
}
END_TEST

START_TEST(a_reload_with_another_key_does_not_depose_a_stranger)
{
	with_cluster(cluster, 1);
	struct stranger stranger;
	struct sim_manager *ours = stand_by_stranger(cluster, &stranger);

	sim_reconfigure(ours, "sm_key: 0x77");
	sim_run(cluster->sim, 30000);
	ck_assert_int_eq(state_of(ours), SM_STANDBY);
	assert_event(ours, "sm_key_conflict", "h9");
	sim_close(stranger.transport);
}
END_TEST

START_TEST(a_masters_commands_move_a_standby_between_states)
{
	static const struct {
		enum sm_control control;
		unsigned status;
		enum sm_state after;
	} steps[] = {
		{ SM_GO_STANDBY, STATUS_BAD_VALUE, SM_STANDBY },
		{ SM_DISABLE, 0, SM_NOT_ACTIVE },
		{ SM_HANDOVER, STATUS_BAD_VALUE, SM_NOT_ACTIVE },
		{ SM_DISCOVER, STATUS_BAD_VALUE, SM_NOT_ACTIVE },
		{ SM_GO_STANDBY, 0, SM_STANDBY },
		{ SM_ACKNOWLEDGE, 0, SM_STANDBY },
		{ SM_DISCOVER + 1, STATUS_BAD_VALUE, SM_STANDBY },
		{ SM_DISCOVER, 0, SM_DISCOVERING },
	};
	with_cluster(cluster, 1);
	struct stranger stranger;
	struct sim_manager *ours = stand_by_stranger(cluster, &stranger);

	stranger.info.key = 2;
	ck_assert_uint_eq(command(&stranger, ours, SM_HANDOVER), STATUS_BAD_VALUE);
	assert_event(ours, "command_refused", "SM_Key");
	stranger.info.key = 1;
	for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
		ck_assert_uint_eq(command(&stranger, ours, steps[i].control), steps[i].status);
		ck_assert_int_eq(state_of(ours), steps[i].after);
	}
	ck_assert(sim_wait(cluster->sim, 1000, state_of(ours) == SM_STANDBY));
	ck_assert_uint_eq(cluster->sim->counts.writes, 0);
	sim_close(stranger.transport);
}
END_TEST

START_TEST(beside_a_worse_master_we_write_nothing_until_it_yields)
{
	with_cluster(cluster, 1);
	struct sim_manager *ours = add_manager(cluster, 0, "priority: 5");
	struct stranger stranger;

	join_all(cluster, 0);
	stranger_start(&stranger, cluster, SM_MASTER, 1);
	ck_assert(sim_wait(cluster->sim, 1000, stranger.traps));
	sim_reconfigure(ours, "priority: 5\nsubnet_timeout: 17");
	sim_run(cluster->sim, 20000);
	ck_assert_uint_eq(cluster->sim->counts.writes, 0);
	ck_assert_uint_eq(command(&stranger, ours, SM_HANDOVER), 0);
	stranger.info.state = SM_STANDBY;
	assert_recovers(cluster);
	ck_assert_uint_ge(cluster->sim->counts.reregisters, HOSTS);
	sim_close(stranger.transport);
}
END_TEST

START_TEST(handing_over_to_a_worse_stranger_lowers_our_priority)
{
	with_cluster(cluster, 1);
	struct sim_manager *ours = add_manager(cluster, 0, "priority: 9");
	struct stranger stranger;

	stranger_start(&stranger, cluster, SM_STANDBY, 4);
	sim_run(cluster->sim, 1000);
	ck_assert(ha_handover(ours->manager->ha, 0, NULL, NULL, NULL));
	sim_run(cluster->sim, 30000);
	ck_assert(stranger.info.state == SM_MASTER && state_of(ours) == SM_STANDBY);
	ck_assert_uint_eq(ha_self(ours->manager->ha).priority,
			  ours->port->guid > stranger.port->guid ? 4 : 3);
	ck_assert_uint_eq(stranger.traps, 0);
	sim_close(stranger.transport);
}
END_TEST

/* The stranger's GUID is the lower. */
static struct sim_manager *tie_with_stranger(struct cluster *cluster, struct stranger *stranger,
					     enum sm_state state)
{
	unsigned host = 0;

	while (sim_host(cluster->sim, host)->guid <= first_host_of(cluster, 3)->guid)
		host++;

	struct sim_manager *ours = sim_start(sim_host(cluster->sim, host), "");

	sim_assert_settles(cluster->sim);
	stranger_start(stranger, cluster, state, 0);
	return ours;
}

START_TEST(a_tie_neither_gives_a_stranger_the_subnet_nor_leaves_it_to_one)
{
	with_cluster(cluster, 1);
	struct stranger stranger;
	struct sim_manager *ours =
		tie_with_stranger(cluster, &stranger, _i ? SM_STANDBY : SM_DISCOVERING);

	ck_assert(!sim_wait(cluster->sim, 120000, state_of(ours) != SM_MASTER));
	sim_stop(ours);
	sim_run(cluster->sim, 3000);
	ck_assert_uint_eq(stranger.commands[SM_HANDOVER], 0);
	sim_close(stranger.transport);
}
END_TEST

START_TEST(a_second_master_that_ties_is_outbid_for_a_minute)
{
	with_cluster(cluster, 1);
	struct stranger stranger;
	struct sim_manager *ours = tie_with_stranger(cluster, &stranger, SM_MASTER);
	uint8_t mad[MAD_SIZE];

	ck_assert(sim_wait(cluster->sim, 1000, stranger.traps));
	mad_begin(mad, CLASS_SMP_LID, METHOD_GET, ATTR_SM_INFO, 0);

	g_autoptr(GBytes) reply = call(stranger.port, ours, mad);

	ck_assert_uint_eq(
		wire_get((const uint8_t *)g_bytes_get_data(reply, NULL) + SMP_DATA, SMI_PRIORITY),
		1);
	ck_assert(!sim_wait(cluster->sim, 59000, stranger.commands[SM_HANDOVER]));
	ck_assert(sim_wait(cluster->sim, 2000, stranger.commands[SM_HANDOVER]));
	sim_close(stranger.transport);
}
END_TEST

static uint64_t ticket;

static bool note_ticket(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	if (wire_get(mad, MAD_CLASS) == CLASS_REPLICATION &&
	    wire_get(mad, MAD_METHOD) == METHOD_SET)
		ticket = wire_get(mad, PIECE_TICKET);
	return true;
}

/* A whole stream of one piece, which would empty the ledger. */
static unsigned send_empty_copy(struct sim_port *from, const struct sim_manager *to,
				uint64_t with_ticket, uint32_t size)
{
	uint8_t mad[MAD_SIZE];

	mad_begin(mad, CLASS_REPLICATION, METHOD_SET, ATTR_PIECE, 0);
	mad[PIECE_DATA] = BATCH_COPY;
	wire_set(mad, PIECE_TICKET, with_ticket);
	wire_set(mad, PIECE_STREAM, 2);
	wire_set(mad, PIECE_BATCH_SIZE, size);

	g_autoptr(GBytes) reply = call(from, to, mad);

	return wire_get(g_bytes_get_data(reply, NULL), MAD_STATUS);
}

START_TEST(state_is_taken_only_from_the_master)
{
	with_cluster(cluster, 1);
	struct sim_manager *master = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *standby = add_manager(cluster, 1, "");
	struct sim_port *host = sim_host(cluster->sim, 7);

	cluster->sim->tap = note_ticket;
	join_all(cluster, 0);
	cluster->sim->tap = NULL;
	ck_assert_uint_ne(send_empty_copy(host, standby, ticket, 1), 0);
	ck_assert_uint_ne(send_empty_copy(master->port, standby, ticket + 1, 1), 0);
	ck_assert_uint_ne(send_empty_copy(standby->port, master, 0, 1), 0);
	ck_assert_uint_ne(send_empty_copy(master->port, standby, ticket, UINT32_MAX), 0);
	ck_assert_uint_eq(ledger_count(standby->manager->sm.ledger, LEDGER_MEMBER), HOSTS);

	/* The last of these made it drop its stream. The master must notice, and begin another. */
	join_all(cluster, 1);
	ck_assert(sim_wait(cluster->sim, 2000, in_step(standby)));
	ck_assert_uint_eq(ledger_count(standby->manager->sm.ledger, LEDGER_MEMBER), 2 * HOSTS);
}
END_TEST

void add_stranger_tests(TCase *tests)
{
	tcase_add_test(tests, a_stranger_gets_the_customary_patience_and_no_vendor_mad);
	tcase_add_test(tests, a_stranger_is_told_of_our_rank_and_its_handover_is_acknowledged);
	tcase_add_test(tests, a_second_handover_from_an_ibsmd_is_not_taken_for_a_repeat);
	tcase_add_test(tests, a_reload_with_another_key_does_not_depose_a_stranger);
	tcase_add_test(tests, a_masters_commands_move_a_standby_between_states);
	tcase_add_test(tests, beside_a_worse_master_we_write_nothing_until_it_yields);
	tcase_add_test(tests, handing_over_to_a_worse_stranger_lowers_our_priority);
	tcase_add_loop_test(tests, a_tie_neither_gives_a_stranger_the_subnet_nor_leaves_it_to_one,
			    0, 2);
	tcase_add_test(tests, a_second_master_that_ties_is_outbid_for_a_minute);
	tcase_add_test(tests, state_is_taken_only_from_the_master);
}

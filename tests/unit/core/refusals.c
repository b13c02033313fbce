/* Devices that refuse or ignore a write. The model holds only what they have answered. */
#include "apply/mft.h"
#include "core_test.h"
#include "model/cache.h"

#define NO_COUNTERS "counter_interval: 0\n"

static unsigned believed(const struct sim_manager *manager, const struct sim_node *sw,
			 wire_field field)
{
	return wire_get(seen(manager, sw->ports)->node->sw->info, field);
}

static unsigned key_at(struct sim_port *port, unsigned slot)
{
	return wire_get(sim_block(port, ATTR_PKEY_TABLE, 0), WIRE_BYTES(2 * slot, 2));
}

START_TEST(a_switch_that_takes_no_multicast_top_stays_in)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", 1);
	struct sim_node *leaf = sim_host(sim, 3)->peer->node;

	*(_i ? &leaf->ignores_multicast_top : &leaf->refuses_multicast_top) = true;

	struct sim_manager *master = bring_up(sim, "");

	ck_assert_uint_eq(believed(master, leaf, SI_MULTICAST_TOP), 0);
	ck_assert_uint_ne(sim_node(sim, "s0")->multicast_top, 0);
	sim_reboot(sim_host(sim, 3)->node);
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_events(master, "node_blocked"), 0);
	sim->counts = (struct sim_counts){ 0 };
	sim_run(sim, 120000);
	ck_assert_uint_eq(sim->counts.writes, 0);
	sim_free(sim);
}

START_TEST(without_use_mfttop_only_a_top_that_cuts_off_groups_is_written)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", 1);

	sim_node(sim, "s1")->multicast_top = LID_UNICAST_MAX;
	sim_node(sim, "s2")->multicast_top = LID_MULTICAST_MIN + 500;
	bring_up(sim, "use_mfttop: false");
	ck_assert_uint_eq(sim_node(sim, "s0")->multicast_top, 0);
	ck_assert_uint_ge(sim_node(sim, "s1")->multicast_top, LID_MULTICAST_MIN);
	ck_assert_uint_eq(sim_node(sim, "s2")->multicast_top, LID_MULTICAST_MIN + 500);
	sim_free(sim);
}

static void assert_believes_the_truth(const struct sim_manager *master, struct sim_node *real)
{
	const struct node *node = seen(master, real->ports)->node;
	const struct port *port0 = node->ports;
	unsigned top = believed(master, real, SI_LINEAR_TOP);
	uint8_t masks[SMP_DATA_SIZE];

	if (!node->present)
		return;
	ck_assert(top == TOP_UNKNOWN || top == real->linear_top);
	ck_assert_uint_eq(believed(master, real, SI_LIFETIME), real->lifetime);
	ck_assert_uint_eq(believed(master, real, SI_MULTICAST_TOP), real->multicast_top);
	ck_assert_uint_eq(wire_get(port0->info, PI_SUBNET_TIMEOUT),
			  wire_get(real->ports->info, PI_SUBNET_TIMEOUT));
	for (unsigned lid = 1; lid <= real->linear_top && lid < node->sw->lft_size; lid++)
		ck_assert_uint_eq(node->sw->lft[lid], sim_route(real, lid));
	for (unsigned slot = 0; port0->pkeys && slot < port0->pkeys->count; slot++)
		ck_assert_uint_eq(port0->pkeys->keys[slot], key_at(real->ports, slot));
	if (mft_block(node, 0, 0, masks))
		ck_assert_mem_eq(masks, sim_block(real->ports, ATTR_MFT, 0), SMP_DATA_SIZE);
}

static const uint16_t written[] = { ATTR_SWITCH_INFO, ATTR_LFT, ATTR_MFT, ATTR_PORT_INFO,
				    ATTR_PKEY_TABLE };

/* A reload and a new host need each of those attributes written to a running switch. */
START_TEST(the_model_never_holds_what_a_switch_did_not_take)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", 1);
	struct sim_port *late = sim_host(sim, 1);
	struct sim_node *leaf = sim_node(sim, "s1");
	uint16_t *fault = _i % 2 ? &leaf->ignores_sets_of : &leaf->refuses_sets_of;

	sim_unplug(late);

	struct sim_manager *master = bring_up(sim, NO_COUNTERS);

	sim_block(leaf->ports, ATTR_MFT, 0)[1] = 2;
	*fault = written[_i / 2];
	sim_restart(master);
	sim_run(sim, 50);
	sim_reconfigure(master,
			NO_COUNTERS "packet_lifetime: 17\nsubnet_timeout: 17\n"
				    "partitions: [{name: a, pkey: 1, members: {all: full}}]");
	sim_replug(late);
	for (uint64_t end_us = sim_now_us(sim) + 3000000; sim_step(sim, end_us);) {
		const struct port *port0 =
			fabric_place(master->manager->sm.fabric, leaf->spec.guid, 0);

		/* While an answer is on its way, the switch is ahead of the model. */
		if (port0 && port0->known && smp_queue_idle(&port0->node->queue))
			assert_believes_the_truth(master, leaf);
	}
	*fault = 0;
	sim_assert_settles(sim);
	ck_assert_uint_eq(leaf->lifetime, 17);
	ck_assert(sim_wait(sim, 60000, key_at(leaf->ports, 1) == 0x8001));
	sim_free(sim);
}

#define MEMBERS(kind) \
	"allow_both_pkeys: true\npartitions: [{name: a, pkey: 1, members: {adapters: " kind "}}]"

/* From a blank table, and from one that has the limited key, where it is the full one that drops.
 */
START_TEST(an_adapter_that_holds_one_membership_gets_the_full_one)
{
	struct sim *sim = sim_from_shape("star:3", 1);
	struct sim_port *qib = sim_host(sim, 2);

	qib->node->one_membership = true;

	struct sim_manager *master = bring_up(sim, _i ? MEMBERS("limited") : MEMBERS("both"));

	sim_reconfigure(master, MEMBERS("both"));
	sim_assert_settles(sim);
	ck_assert(status_of(master)->up);
	ck_assert_uint_eq(key_at(qib, 1), 0x8001);
	ck_assert_uint_eq(key_at(qib, 2), 0);
	ck_assert_uint_eq(key_at(sim_host(sim, 1), 1) ^ key_at(sim_host(sim, 1), 2), PKEY_FULL);
	assert_contains(sim_last_event(master, "pkey_pair_refused"), "h2");
	ck_assert_uint_eq(sim_events(master, "pkey_table_refused"), 0);
	sim_free(sim);
}

/* Against plain arrays. Few values, so that ports often come to share a cache and to part again. */
START_TEST(the_cache_keeps_ports_and_blocks_apart)
{
	static const unsigned blocks[] = { 0, 1, 31, 32, 8192, 65535 };
	enum { PORTS = 3, BLOCKS = G_N_ELEMENTS(blocks) };
	struct fabric *fabric = fabric_new();
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct port ports[PORTS] = {};
	uint8_t held[PORTS][BLOCKS] = {}, refused[PORTS][BLOCKS] = {};

	for (unsigned step = 0; step < 2000; step++) {
		unsigned p = g_rand_int(random) % PORTS, b = g_rand_int(random) % BLOCKS;
		enum cached state = g_rand_int(random) % 3;
		uint8_t data[SMP_DATA_SIZE] = { 1 + g_rand_boolean(random) };

		cache_put(fabric, &ports[p], ATTR_SL2VL, blocks[b], state, data);
		refused[p][b] = state == CACHED_REFUSED ? data[0] : 0;
		if (state != CACHED_REFUSED)
			held[p][b] = state == CACHED_HELD ? data[0] : 0;
		if (step % 5 == 0) {
			cache_forget(&ports[p], ATTR_SL2VL);
			memset(held[p], 0, BLOCKS);
			memset(refused[p], 0, BLOCKS);
		}
		for (unsigned i = 0; i < PORTS * BLOCKS; i++) {
			p = i / BLOCKS;
			b = i % BLOCKS;

			const struct port *port = &ports[p];
			const uint8_t *has = cache_get(port, ATTR_SL2VL, blocks[b], CACHED_HELD);
			const uint8_t *refuses =
				cache_get(port, ATTR_SL2VL, blocks[b], CACHED_REFUSED);

			if ((has ? *has : 0) != held[p][b] ||
			    (refuses ? *refuses : 0) != refused[p][b])
				ck_abort_msg("step %u: port %u, block %u", step, p, blocks[b]);
		}
	}
	for (unsigned p = 0; p < PORTS; p++)
		cache_clear(&ports[p]);
	ck_assert_uint_eq(g_hash_table_size(fabric->caches), 0);
	fabric_free(fabric);
}

void add_refusal_tests(TCase *tests)
{
	tcase_add_test(tests, the_cache_keeps_ports_and_blocks_apart);
	tcase_add_loop_test(tests, a_switch_that_takes_no_multicast_top_stays_in, 0, 2);
	tcase_add_test(tests, without_use_mfttop_only_a_top_that_cuts_off_groups_is_written);
	tcase_add_loop_test(tests, the_model_never_holds_what_a_switch_did_not_take, 0,
			    2 * G_N_ELEMENTS(written));
	tcase_add_loop_test(tests, an_adapter_that_holds_one_membership_gets_the_full_one, 0, 2);
}

/* Devices that refuse, garble, or take another's place. The rest of the fabric works on. */
#include "core_test.h"

enum { DAY_MS = 24 * 3600 * 1000 };

/* What is changed in one node's answers about one attribute. */
struct quirk {
	const struct sim_node *node;
	uint16_t attribute;
	wire_field field; /* of the MAD */
	uint64_t value;
};

static bool apply_quirk(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	const struct quirk *quirk = arg;

	if (from->node == quirk->node && wire_get(mad, MAD_METHOD) == METHOD_GET_RESP &&
	    wire_get(mad, MAD_CLASS) == CLASS_SMP_DIRECTED &&
	    wire_get(mad, MAD_ATTRIBUTE) == quirk->attribute)
		wire_set((uint8_t *)mad, quirk->field, quirk->value);
	return true;
}

static void give_quirk(struct sim *sim, struct quirk *quirk)
{
	sim->tap = apply_quirk;
	sim->arg = quirk;
}

#define REFUSAL WIRE_BITS(4, 1, 15), STATUS_BAD_ATTRIBUTE
#define IN_DATA(field) WIRE_AT(SMP_DATA, field)

static const struct {
	struct quirk quirk;
	const char *event, *text;
} bad_hosts[] = {
	{ { NULL, ATTR_NODE_INFO, REFUSAL }, "node_blocked", "cannot be right" },
	{ { NULL, ATTR_NODE_INFO, IN_DATA(NI_PORT_COUNT), 0 }, "node_blocked", "cannot be right" },
	{ { NULL, ATTR_NODE_INFO, IN_DATA(NI_LOCAL_PORT), 9 }, "node_blocked", "cannot be right" },
	{ { NULL, ATTR_NODE_INFO, IN_DATA(NI_TYPE), 7 }, "node_blocked", "cannot be right" },
	{ { NULL, ATTR_PORT_INFO, REFUSAL }, "node_blocked", "cannot be right" },
	{ { NULL, ATTR_PORT_INFO, IN_DATA(PI_LID), 0 }, "node_blocked", "does not accept" },
	{ { NULL, ATTR_PKEY_TABLE, REFUSAL }, "pkey_table_refused", "h3 will not show" },
};

START_TEST(a_bad_host_is_named_and_taken_in_once_it_is_mended)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", _i + 1);
	struct quirk quirk = bad_hosts[_i].quirk;

	quirk.node = sim_node(sim, "h3");
	give_quirk(sim, &quirk);

	struct sim_manager *master = sim_start(sim_host(sim, 0), "");

	sim_run(sim, 20000);
	assert_contains(sim_last_event(master, bad_hosts[_i].event), bad_hosts[_i].text);
	ck_assert(!status_of(master)->up);
	ck_assert_uint_ne(sim_host(sim, 3)->state, PORT_ACTIVE);
	ck_assert_ptr_eq(sim_trace(sim_host(sim, 1), sim_host(sim, 2)->lid), sim_host(sim, 2));

	sim->tap = NULL;
	sim_assert_settles(sim);
	ck_assert(status_of(master)->up);
	sim_free(sim);
}

START_TEST(a_switch_that_refuses_its_lanes_is_routed_around)
{
	struct sim *sim = sim_from_shape("torus:5,1,1,1", 1);
	struct quirk quirk = { sim_node(sim, "s2"), ATTR_SL2VL, REFUSAL };

	give_quirk(sim, &quirk);

	struct sim_manager *master = sim_start(sim_host(sim, 0), "max_lanes: 8");

	sim_run(sim, 5000);
	assert_contains(sim_last_event(master, "qos_table_refused"), "refuses its SL2VL table");
	ck_assert(!status_of(master)->up);
	/* Without its lanes, traffic through it could deadlock the ring. */
	ck_assert_uint_eq(sim->violations, 0);
	for (unsigned number = 2; number <= 3; number++)
		ck_assert_uint_ne(sim_port(sim, "s2", number)->state, PORT_ACTIVE);
	ck_assert_ptr_eq(sim_trace(sim_host(sim, 1), sim_host(sim, 3)->lid), sim_host(sim, 3));
	sim_free(sim);
}

START_TEST(a_host_that_hides_its_keys_registers_again)
{
	struct sim *sim = sim_from_shape("star:3", 1);
	struct sim_manager *master = bring_up(sim, "");
	struct quirk quirk = { sim_node(sim, "h2"), ATTR_PKEY_TABLE, REFUSAL };
	unsigned before = sim_host(sim, 2)->reregistrations;

	give_quirk(sim, &quirk);
	sim_reconfigure(master, "sm_sl: 1");
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_host(sim, 1)->reregistrations, before);
	ck_assert_uint_eq(sim_host(sim, 2)->reregistrations, before + 1);
	sim_free(sim);
}

START_TEST(another_kind_of_device_may_take_over_a_guid)
{
	struct sim *sim = sim_from_shape("star:3", 1);
	struct sim_manager *master = bring_up(sim, "");
	struct sim_port *old = sim_host(sim, 2), *place = old->peer;
	struct sim_node *new = sim_add(sim, "new", .guid = old->node->spec.guid, .port_count = 2);
	unsigned lid = old->lid;

	sim_power(old->node, false);
	sim_unplug(old);
	sim_plug(&new->ports[1], place);
	ck_assert(sim_wait(sim, 90000, new->ports[1].state == PORT_ACTIVE));
	ck_assert(sim_wait(sim, 1000, status_of(master)->up));
	ck_assert_uint_eq(new->ports[1].lid, lid);
	sim_free(sim);
}

START_TEST(a_host_that_is_forgotten_after_a_day_still_has_its_lid)
{
	struct sim *sim = sim_from_shape("star:3", 1);
	struct sim_manager *master = bring_up(sim, "sweep_interval: 0\ncounter_interval: 0");
	struct sim_port *host = sim_host(sim, 1);
	unsigned lid = host->lid;

	sim_power(host->node, false);
	sim_run(sim, DAY_MS + 1000);
	sim_reboot(sim_host(sim, 2)->node);
	sim_assert_settles(sim);
	ck_assert_ptr_null(fabric_port(master->manager->sm.fabric, host->guid));
	sim_power(host->node, true);
	sim_assert_settles(sim);
	ck_assert_uint_eq(host->lid, lid);
	sim_free(sim);
}

START_TEST(a_new_name_is_found_without_a_trap)
{
	struct sim *sim = sim_from_shape("star:3", 1);
	struct sim_manager *master = bring_up(sim, "");
	const struct node *node = seen(master, sim_host(sim, 1))->node;

	sim->conditions.traps_lost = true;
	sim_rename(sim_host(sim, 1)->node, " \t");
	ck_assert(sim_wait(sim, 400000, g_str_has_prefix(node->name, "0x")));
	ck_assert_uint_eq(g_ascii_strtoull(node->name, NULL, 16), node->guid);
	sim_free(sim);
}

void add_misfit_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_bad_host_is_named_and_taken_in_once_it_is_mended, 0,
			    G_N_ELEMENTS(bad_hosts));
	tcase_add_test(tests, a_switch_that_refuses_its_lanes_is_routed_around);
	tcase_add_test(tests, a_host_that_hides_its_keys_registers_again);
	tcase_add_test(tests, another_kind_of_device_may_take_over_a_guid);
	tcase_add_test(tests, a_host_that_is_forgotten_after_a_day_still_has_its_lid);
	tcase_add_test(tests, a_new_name_is_found_without_a_trap);
}

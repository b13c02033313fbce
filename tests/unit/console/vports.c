/* Virtual ports coming, going and moving, under each reading of what no source settles. */
#include "vports_test.h"

#define SHAPE "ft2:4,2,3"
enum { HIGH_LID = 700 };

void build_fabric(const char *shape, struct sim_vport_reading reading)
{
	sim = sim_from_shape(shape, 1);
	for_each_pointer (struct sim_node, node, sim->hosts)
		node->nvidia = (struct sim_nvidia){ NVIDIA_ANSWERS, .reading = reading };
}

void start_master(const char *yaml)
{
	master = sim_start_with_state(sim_host(sim, 0), yaml);
	sim_assert_settles(sim);
}

struct sim_vport *start_guest(unsigned host, unsigned index, uint64_t guid)
{
	return sim_vport_start(sim_host(sim, host), index, guid);
}

unsigned guard_key(unsigned host, unsigned pkey)
{
	const uint8_t *block = sim_block(sim_host(sim, host)->peer, ATTR_PKEY_TABLE, 0);
	unsigned found = 0;

	for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++)
		if (!((wire_get(block, WIRE_BYTES(slot * 2, 2)) ^ pkey) & PKEY_BASE))
			found |= wire_get(block, WIRE_BYTES(slot * 2, 2));
	return found;
}

static void start(const char *yaml)
{
	build_fabric(SHAPE, (struct sim_vport_reading){ 0 });
	start_master(yaml);
}

static struct sim_vport *start_unwelcome(unsigned host, unsigned index, uint64_t guid)
{
	struct sim_vport *vport = start_guest(host, index, guid);

	vport->excused = true;
	sim_assert_settles(sim);
	return vport;
}

static void assert_kept_out(const struct sim_vport *vport, const char *why)
{
	ck_assert_uint_eq(vport->state, PORT_INIT);
	for (unsigned slot = 0; slot < SIM_VPORT_PKEYS; slot++)
		ck_assert_uint_eq(vport->pkeys[slot], 0);
	assert_said("virtual_port_refused", why);
	assert_has(text_at(ask_rows("{'command':'vports','problems':true}"), "0.problem"), why);
}

static uint64_t vport_sets(void)
{
	return sim->counts.sets_of[SIM_KIND(ATTR_VPORT_INFO)] +
	       sim->counts.sets_of[SIM_KIND(ATTR_VPORT_PKEY_TABLE)];
}

/* A running fabric whose manager, on the last host, has gone and left us no state. */
static void abandon(struct sim_vport_reading reading)
{
	build_fabric(SHAPE, reading);

	struct sim_manager *other = sim_start(sim_host(sim, sim->hosts->len - 1), "");

	sim_assert_settles(sim);
	sim_kill(other);
	sim->counts = (struct sim_counts){ 0 };
}

static struct sim_port *add_host_in_place_of(unsigned host)
{
	struct sim_port *place = sim_host(sim, host)->peer;

	sim_unplug(place);

	struct sim_port *newcomer = sim_add_host(place, "new");

	sim_assert_settles(sim);
	return newcomer;
}

static const struct sim_vport_reading readings[] = {
	{ 0 },
	{ .steps = STEPS_ARMED_FIRST, .zero_clears_flag = true },
	{ .steps = STEPS_NEVER_ARMED, .vendor_traps = true },
	{ .enabling_stops_index0 = true, .starts_without_pkeys = true },
	{ .keeps_pkeys = true },
};

/* With no light sweep, so that it is the traps that tell. */
START_TEST(guests_come_up_in_their_partitions)
{
	build_fabric(SHAPE, readings[_i]);

	struct sim_vport *red = start_guest(1, 1, RED + 1), *blue = start_guest(1, 130, BLUE + 1);

	start_master(ON "sweep_interval: 0\n" TENANTS);

	struct sim_vport *peer = start_guest(7, 3, RED + 2);

	sim_assert_settles(sim);
	ck_assert(sim_vport_reaches(red, peer, RED_KEY) && sim_vport_reaches(peer, red, RED_KEY));
	ck_assert(!sim_vport_reaches(blue, peer, RED_KEY) &&
		  !sim_vport_reaches(red, blue, PKEY_DEFAULT));
	ck_assert_uint_eq(guard_key(1, RED_KEY), RED_KEY);
	ck_assert_uint_eq(guard_key(1, BLUE_KEY), BLUE_KEY);
	ck_assert_uint_eq(guard_key(7, BLUE_KEY), 0);

	/* The next guest in its place is another tenant's. */
	sim_vport_stop(peer);
	sim_assert_settles(sim);
	ck_assert_uint_eq(guard_key(7, RED_KEY), 0);
	start_guest(7, 3, BLUE + 2);
	sim_assert_settles(sim);
	ck_assert(sim_vport_reaches(blue, peer, BLUE_KEY));
	ck_assert_uint_eq(sim_vport_pkey(peer, RED_KEY), 0);

	unsigned lid = red->lid;

	sim_reboot(red->port->node);
	sim_assert_settles(sim);
	ck_assert_uint_eq(red->lid, lid);
	ck_assert_uint_eq(sim_events(master, "virtual_port_stuck"), 0);
	ck_assert(json_is_true(at(ask("{'command':'partition-check'}"), "isolated")));
}

START_TEST(a_lost_trap_is_made_up_for)
{
	start(ON);
	sim->conditions.traps_lost = true;
	start_guest(2, 5, RED);
	sim_assert_settles_in(sim, 15000);
	sim_vport_stop(sim_vport(sim_host(sim, 2), 5));
	sim_run(sim, 15000);
	assert_said("virtual_port_down", "h2 virtual port 5");
}

START_TEST(a_guests_key_violations_are_logged)
{
	start(ON);
	sim_trap(sim_host(sim, 2),
		 (enum trap_number)(_i ? TRAP_VPORT_BAD_QKEY : TRAP_VPORT_BAD_PKEY));
	sim_run(sim, 1000);
	assert_said("key_violation",
		    _i ? "Q_Key 0x0000: h2 virtual port" : "P_Key 0x0000: h2 virtual port");
	ck_assert_uint_eq(sim_unrepressed(sim_host(sim, 2)), 0);
}

START_TEST(they_stay_off_unless_asked_for_and_can_be_turned_off)
{
	build_fabric(SHAPE, (struct sim_vport_reading){ 0 });

	struct sim_vport *vport = start_guest(1, 1, RED);

	vport->excused = true;
	start_master("");
	ck_assert(!vport->port->virtualized);
	ck_assert_uint_eq(sim->counts.gets_of[SIM_KIND(ATTR_VIRTUALIZATION_INFO)], 0);
	sim_reconfigure(master, ON);
	sim_assert_settles(sim);
	ck_assert_uint_eq(vport->state, PORT_ACTIVE);

	unsigned lid = vport->lid;

	sim_reconfigure(master, "virtual_ports: off");
	sim_assert_settles(sim);
	ck_assert(!vport->port->virtualized);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'vports'}")), 0);
	ck_assert_uint_eq(add_host_in_place_of(2)->lid, lid);
}

/* Once with another manager's guest running, and once on a blank adapter. */
START_TEST(an_adapter_that_disagrees_is_left_alone_and_named)
{
	struct sim_vport_reading reading = { 1 + _i / 2, .enabling_stops_index0 = true };
	bool inherited = _i % 2;

	abandon((struct sim_vport_reading){ 0 });

	struct sim_port *host = sim_host(sim, 5);
	struct sim_vport *good = start_guest(6, 2, RED + 1);

	host->node->nvidia.reading = reading;
	(inherited ? sim_vport_running(host, 2, RED, HIGH_LID) : start_guest(5, 2, RED))->excused =
		true;
	good->started = false;
	start_master(ON TENANTS);
	sim_run(sim, 400 * 1000);
	assert_said("virtual_ports_unreadable", "at h5, ");
	ck_assert_uint_eq(sim_events(master, "virtual_ports_unreadable"), 1);
	ck_assert_uint_eq(vport_sets(), 0);
	ck_assert_uint_eq(host->virtualized, inherited);
	ck_assert_uint_eq(guard_key(5, RED_KEY), 0);
	ck_assert(row_with(ask_rows("{'command':'doctor'}"), "kind", "virtual_ports_kept_out"));
	if (inherited && reading.disagrees == DISAGREES_INDEX_IN_LOW_HALF)
		ck_assert_uint_eq(sim_route(host->peer->node, HIGH_LID), host->peer->number);
	start_guest(6, 2, RED + 1);
	sim_assert_settles(sim);
}

/* Gets cannot tell empty tables apart. */
START_TEST(a_set_that_lands_in_the_hosts_table_is_undone)
{
	build_fabric(SHAPE, (struct sim_vport_reading){ DISAGREES_PKEY_HALVES_SWAPPED,
							.starts_without_pkeys = true });
	start_master(ON TENANTS);

	/* With these three, each block that is read is some guest's. */
	start_guest(5, 1, RED + 1)->excused = start_guest(5, 3, RED + 3)->excused = true;

	struct sim_vport *vport = start_unwelcome(5, 2, RED);
	static const uint8_t empty[SMP_DATA_SIZE];

	sim_run(sim, 400 * 1000);
	assert_said("virtual_ports_unreadable", "changed the physical port's table");
	ck_assert_uint_eq(vport->state, PORT_INIT);
	ck_assert_mem_eq(sim_block(vport->port, ATTR_PKEY_TABLE, 2), empty, SMP_DATA_SIZE);
}

START_TEST(a_guest_that_refuses_its_settings_costs_its_host_nothing)
{
	start(ON TENANTS);

	struct sim_node *host = sim_host(sim, 4)->node;

	*(_i % 2 ? &host->refuses_sets_of : &host->ignores_sets_of) =
		_i / 2 ? ATTR_VPORT_INFO : ATTR_VPORT_PKEY_TABLE;

	struct sim_vport *vport = start_unwelcome(4, 1, RED);

	ck_assert_uint_eq(vport->state, PORT_INIT);
	assert_said("virtual_port_stuck", "h4 virtual port 1");
	ck_assert(json_is_true(at(ask("{'command':'status'}"), "up")));
	host->refuses_sets_of = host->ignores_sets_of = 0;
	vport->excused = false;
	sim_assert_settles_in(sim, 400 * 1000);
}

START_TEST(another_managers_guests_keep_running_and_new_ones_come_up)
{
	abandon((struct sim_vport_reading){ 0 });

	struct sim_port *host = sim_host(sim, 5);
	unsigned low = host->peer->node->linear_top + 1;
	struct sim_vport *first = sim_vport_running(host, 7, RED + 1, low);
	struct sim_vport *second = sim_vport_running(host, 130, RED + 2, HIGH_LID);

	sim_vport_running(host, 2, RED + 3, 0);
	if (_i) /* PortInfo says that it has them */
		wire_set(host->info, PI_CAPABILITIES2,
			 wire_get(host->info, PI_CAPABILITIES2) | CAP2_VIRTUALIZATION);
	start_master(TENANTS);
	assert_said("virtual_ports_found", "at h5");
	ck_assert(first->lid == low && second->lid == HIGH_LID && first->reregistrations == 1);
	ck_assert_uint_eq(add_host_in_place_of(1)->lid, low + 1);
	ck_assert(!sim_host(sim, 6)->virtualized);

	struct sim_vport *third = start_guest(5, 3, RED + 4);

	sim_assert_settles(sim);
	ck_assert(sim_vport_reaches(first, third, RED_KEY));
	sim_reboot(host->node);
	sim_assert_settles(sim);
	ck_assert_uint_eq(second->lid, HIGH_LID);
}

START_TEST(an_inherited_lid_goes_to_whoever_is_running_with_it)
{
	abandon((struct sim_vport_reading){ 0 });

	struct sim_port *running = sim_host(sim, 8), *idle = sim_host(sim, 9);
	unsigned running_lid = running->lid, idle_lid = idle->lid;
	struct sim_vport *thief = sim_vport_running(sim_host(sim, 5), 1, RED, running_lid);
	struct sim_vport *heir = sim_vport_running(sim_host(sim, 5), 2, BLUE, idle_lid);

	sim_unplug(idle);
	sim_replug(idle);
	start_master("");
	ck_assert(running->lid == running_lid && thief->lid != running_lid);
	ck_assert(heir->lid == idle_lid && idle->lid != idle_lid);
}

/* A restart, and a failover. */
START_TEST(a_successor_moves_nothing)
{
	start(ON "priority: 9\n" TENANTS);
	if (_i)
		sim_start_with_state(sim_host(sim, 8), "");
	sim_run(sim, 5000);

	struct sim_vport *a = start_guest(1, 1, RED + 1), *b = start_guest(7, 1, RED + 2);

	sim_assert_settles(sim);

	unsigned lid = a->lid;

	sim_run(sim, 3000);
	sim->counts = (struct sim_counts){ 0 };
	(_i ? sim_kill : sim_restart)(master);
	for (unsigned ms = 0; ms < 20000; ms++) {
		sim_run(sim, 1);
		ck_assert(sim_vport_reaches(a, b, RED_KEY));
	}
	sim_assert_settles(sim);
	ck_assert_uint_eq(a->lid, lid);
	ck_assert_uint_eq(a->reregistrations, _i);
	ck_assert_uint_eq(sim->counts.sets_of[SIM_KIND(ATTR_LFT)], 0);
	ck_assert_uint_eq(sim->counts.sets_of[SIM_KIND(ATTR_VPORT_PKEY_TABLE)], 0);
	start_guest(2, 1, RED + 3);
	sim_assert_settles(sim);
}

/* Its new place may start before the old one stops. */
START_TEST(a_guest_moves_with_its_lid_and_partitions)
{
	start(ON TENANTS);

	struct sim_vport *old = start_guest(1, 1, RED + 1), *peer = start_guest(4, 1, RED + 2);

	sim_assert_settles(sim);

	unsigned lid = old->lid;
	struct sim_vport *moved = start_unwelcome(9, 6, RED + 1);

	assert_kept_out(moved, "another guest is running with its GUID");
	ck_assert_uint_eq(guard_key(9, RED_KEY), 0);
	ck_assert(sim_vport_reaches(peer, old, RED_KEY));
	sim->conditions.traps_lost = _i;
	sim_vport_stop(old);
	moved->excused = false;
	sim_assert_settles(sim);
	ck_assert_uint_eq(moved->lid, lid);
	ck_assert(sim_vport_reaches(peer, moved, RED_KEY));
	ck_assert_uint_eq(guard_key(1, RED_KEY), 0);
}

START_TEST(a_guid_that_is_not_its_own_is_refused)
{
	static const char *const why[] = { "physical port's", "physical port's", "no GUID",
					   "virtual_guid_hosts does not allow" };

	build_fabric(SHAPE, (struct sim_vport_reading){ 0 });

	uint64_t guids[] = { sim_host(sim, 2)->guid, sim_host(sim, 3)->guid, 0, BLUE + 5 };
	g_autofree char *yaml =
		g_strdup_printf(ON TENANTS "virtual_guid_hosts: [%#llx-%#llx on %#" PRIx64 "]",
				BLUE, BLUE + 0xfff, sim_host(sim, 6)->guid);

	start_master(yaml);
	sim_unplug(sim_host(sim, 3));
	assert_kept_out(start_unwelcome(5, 1, guids[_i]), why[_i]);
	ck_assert_uint_eq(guard_key(5, BLUE_KEY), 0);
	start_guest(6, 1, BLUE + 5);
	sim_assert_settles(sim);
}

static void change(const char *action, const char *partition, uint64_t guid)
{
	ask("{'command':'partition-%s','partition':'%s','hosts':'%#" PRIx64 "'}", action, partition,
	    guid);
}

START_TEST(commands_return_once_a_guest_holds_its_keys)
{
	start(ON "partitions: [{name: Default, members: {all: limited}}]");

	struct sim_vport *vport = start_guest(1, 1, RED + 1);

	change("create", "0x10", RED + 2);

	struct sim_vport *peer = start_guest(7, 1, RED + 2);

	sim_assert_settles(sim);
	sim->counts = (struct sim_counts){ 0 };
	change("add", "0x10", RED + 1);
	ck_assert(sim_vport_reaches(vport, peer, RED_KEY));
	ck_assert_uint_eq(sim->counts.sets, 2);
	ck_assert_str_eq(text_at(ask_rows("{'command':'vports','node':'h1'}"), "0.pkeys"),
			 "0x7fff 0x8010");
	ck_assert(row_with(ask_rows("{'command':'partitions','partition':'0x10'}"), "node",
			   "h1 virtual port 1"));
	change("remove", "0x10", RED + 1);
	ck_assert(!sim_vport_pkey(vport, RED_KEY) && !guard_key(1, RED_KEY));

	vport->pkeys[70] = RED_KEY;

	json_t *findings = ask_rows("{'command':'partition-check'}");

	ck_assert_uint_eq(json_array_size(findings), 1);
	ck_assert_str_eq(text_at(findings, "0.table"), "h1 virtual port 1");
	sim_assert_settles(sim);
	ck_assert_uint_eq(vport->pkeys[70], 0);
}

START_TEST(a_tenants_host_cannot_start_another_tenants_guest)
{
	start(ON "partitions: [{name: Default, members: {all: limited}}]");
	change("create", "0x10", RED);
	change("create", "0x20", BLUE);
	change("add", "0x20", sim_host(sim, 5)->guid);
	start_guest(5, 2, BLUE);

	struct sim_vport *vport = start_unwelcome(5, 1, RED);

	assert_kept_out(vport, "its GUID to another");
	ck_assert_uint_eq(guard_key(5, RED_KEY), 0);
	change("remove", "0x20", sim_host(sim, 5)->guid);
	vport->excused = false;
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_vport_pkey(vport, RED_KEY), RED_KEY);
	change("add", "0x20", sim_host(sim, 5)->guid);
	ck_assert_uint_eq(guard_key(5, RED_KEY), 0);
}

/* The GUID is a full member by command, by a file, and of the default partition. */
START_TEST(a_tenants_host_gains_no_access_through_a_guest)
{
	static const uint16_t keys[] = { RED_KEY, 0x8030, 0xffff };
	g_autofree char *yaml = g_strdup_printf(
		ON "partitions: [{name: Default, members: {all: limited, %#llx: full}},"
		   " {name: storage, pkey: 0x30, members: {%#llx: full}},"
		   " {name: guests, pkey: 0x40, members: {all_vcas: full}}]",
		RED + 2, RED + 1);

	start(yaml);
	change("create", "0x10", RED);
	ask("{'command':'partition-add','partition':'0x10','hosts':'h5','membership':'limited'}");

	struct sim_vport *other = start_guest(5, 2, BLUE);

	assert_kept_out(start_unwelcome(5, 1, RED + _i), "its GUID to another");
	ck_assert_uint_ne(guard_key(5, keys[_i]), keys[_i]);
	ck_assert_uint_eq(sim_vport_pkey(other, 0x8040), 0x8040);
}

START_TEST(all_vcas_is_the_guests_and_not_their_hosts)
{
	start(ON "partitions: [{pkey: 0x10, members: {all_vcas: full}}]");

	struct sim_vport *vport = start_guest(1, 1, BLUE);

	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_vport_pkey(vport, RED_KEY), RED_KEY);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'partitions','partition':'0x10'}")),
			  1);
	ck_assert_uint_eq(guard_key(2, RED_KEY), 0);
}

START_TEST(hosts_come_before_guests_when_lids_run_out)
{
	build_fabric(SHAPE, (struct sim_vport_reading){ 0 });
	sim_node(sim, "s0")->spec.linear_cap = 64;
	start_master(ON);
	for (unsigned index = 1; index <= 60; index++)
		start_guest(1, index, RED + index)->excused = true;
	sim_assert_settles(sim);
	assert_said("virtual_port_no_lid", "for 15 virtual ports");
	sim_vport_stop(sim_vport(sim_host(sim, 1), 1));
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_vport(sim_host(sim, 1), 46)->state, PORT_ACTIVE);
	ck_assert(lid_is_unicast(add_host_in_place_of(2)->lid));
}

/* SIM_LARGE=1 runs it on 1,024 hosts. */
START_TEST(one_more_guest_costs_two_smps_a_switch)
{
	build_fabric(g_getenv("SIM_LARGE") ? "ft3:16" : "ft3:6", (struct sim_vport_reading){ 0 });
	sim->conditions.watch_loops = false;
	for (unsigned i = 0; i < sim->hosts->len * 16; i++)
		start_guest(i / 16, 1 + i % 16,
			    (i % 2 ? RED : BLUE) + i / 2 % 4096 + ((uint64_t)(i / 8192) << 32));
	start_master(ON "sweep_interval: 0\n" TENANTS);

	uint64_t bringing_up = sim->counts.gets + sim->counts.sets;
	struct sim_vport *last = start_guest(3, 17, RED - 1);

	sim->counts = (struct sim_counts){ 0 };
	ck_assert(sim_wait(sim, 5000, last->state == PORT_ACTIVE));

	uint64_t smps = sim->counts.gets + sim->counts.sets;

	if (g_getenv("SIM_LARGE"))
		printf("%u hosts, %u switches: %" PRIu64 " SMPs, then %" PRIu64 " for one more\n",
		       sim->hosts->len, sim->switches->len, bringing_up, smps);
	ck_assert_uint_le(smps, 2 * sim->switches->len + 30);
	sim_assert_settles(sim);
}

void add_vport_tests(TCase *tests)
{
	tcase_add_loop_test(tests, guests_come_up_in_their_partitions, 0, G_N_ELEMENTS(readings));
	tcase_add_test(tests, a_lost_trap_is_made_up_for);
	tcase_add_loop_test(tests, a_guests_key_violations_are_logged, 0, 2);
	tcase_add_test(tests, they_stay_off_unless_asked_for_and_can_be_turned_off);
	tcase_add_loop_test(tests, an_adapter_that_disagrees_is_left_alone_and_named, 0,
			    2 * (DISAGREEMENTS - 1));
	tcase_add_test(tests, a_set_that_lands_in_the_hosts_table_is_undone);
	tcase_add_loop_test(tests, a_guest_that_refuses_its_settings_costs_its_host_nothing, 0, 4);
	tcase_add_loop_test(tests, another_managers_guests_keep_running_and_new_ones_come_up, 0, 2);
	tcase_add_test(tests, an_inherited_lid_goes_to_whoever_is_running_with_it);
	tcase_add_loop_test(tests, a_successor_moves_nothing, 0, 2);
	tcase_add_loop_test(tests, a_guest_moves_with_its_lid_and_partitions, 0, 2);
	tcase_add_loop_test(tests, a_guid_that_is_not_its_own_is_refused, 0, 4);
	tcase_add_test(tests, commands_return_once_a_guest_holds_its_keys);
	tcase_add_test(tests, a_tenants_host_cannot_start_another_tenants_guest);
	tcase_add_loop_test(tests, a_tenants_host_gains_no_access_through_a_guest, 0, 3);
	tcase_add_test(tests, all_vcas_is_the_guests_and_not_their_hosts);
	tcase_add_test(tests, hosts_come_before_guests_when_lids_run_out);
	tcase_add_test(tests, one_more_guest_costs_two_smps_a_switch);
	add_vport_sa_tests(tests);
}

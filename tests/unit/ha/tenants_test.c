/*
 * Seeded runs that change tenants at any manager that serves, through the faults of spells.h.
 *
 * The test keeps, for each tenant, the member lists that may be in force: one after an
 * acknowledged change, and more while the fate of a change is unknown. Before every Set it reads
 * the devices: two hosts may be able to talk only if one of those lists lets them. After each
 * spell, the master and the devices must all have the same one of them.
 *
 * With even seeds, guests start, stop and move among the last hosts of the leaves.
 *
 * Every third seed also splits the managers and kills the last one that is up to date, which may
 * lose changes. There, any list that was ever asked for may be in force, but no mixture of two.
 */
#include "spells.h"
#include "tenants/tenants.h"

enum { QUICK_SEEDS = 24, SPELLS = 3, TENANTS = 3, FIRST_PKEY = 0x10 };

/* Members are numbered: the hosts, then the guests. */
enum { GUESTS = 4, MEMBERS = HOSTS + GUESTS };
#define FIRST_GUEST_GUID 0x0200000000000100ULL

/* A bit for each member. */
struct members {
	uint16_t all, full;
};

struct account {
	struct audit *test;
	uint16_t pkey;
	char *name;
	GArray *possible; /* of struct members */
	/* Hosts that were cut off from the master together keep the keys that they had. */
	uint16_t stranded[MEMBERS];
	uint16_t in_doubt; /* touched by a change that was not acknowledged, so perhaps withheld */

	/* The change under way. There is one at most, so that their order is known. */
	struct tenant_request *request;
	struct sim_manager *asked;
	GArray *guids, *outcomes;
	uint16_t named;
};

struct audit {
	struct run run;
	struct sim *sim;
	struct account accounts[TENANTS];
	unsigned acknowledged;
	bool has_guests;
	struct sim_vport *guests[GUESTS]; /* NULL while it is stopped */
};

#define for_each_account(each, test) \
	for (struct account *each = (test)->accounts; each < (test)->accounts + TENANTS; each++)

static bool lets_talk(struct members members, unsigned a, unsigned b)
{
	unsigned pair = 1U << a | 1U << b;

	return (members.all & pair) == pair && members.full & pair;
}

static bool may_talk(const struct account *account, unsigned a, unsigned b)
{
	for_each_element (const struct members, members, account->possible)
		if (lets_talk(*members, a, b))
			return true;
	return account->stranded[a] >> b & 1;
}

static bool is_listed(const GArray *lists, struct members wanted)
{
	for_each_element (const struct members, members, lists)
		if (members->all == wanted.all && members->full == wanted.full)
			return true;
	return false;
}

static void list_once(GArray *lists, struct members members)
{
	if (!is_listed(lists, members))
		g_array_append_val(lists, members);
}

static enum membership membership_of(unsigned key)
{
	return !key ? MEMBER_NONE : key & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;
}

static enum membership held_by(struct sim_port *port, uint16_t pkey)
{
	const uint8_t *block = sim_block(port, ATTR_PKEY_TABLE, 0);
	enum membership held = MEMBER_NONE;

	for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++) {
		unsigned key = wire_get(block, WIRE_BYTES(2 * slot, 2));

		if ((key & PKEY_BASE) == pkey)
			held = MAX(held, membership_of(key));
	}
	return held;
}

static uint64_t guid_of(const struct audit *test, unsigned member)
{
	return member < HOSTS ? sim_host(test->sim, member)->guid : FIRST_GUEST_GUID + member;
}

/* The physical port. NULL for a guest that is not Active. */
static struct sim_port *port_of(const struct audit *test, unsigned member)
{
	if (member < HOSTS)
		return sim_host(test->sim, member);

	const struct sim_vport *guest = test->guests[member - HOSTS];

	return guest && guest->state == PORT_ACTIVE ? guest->port : NULL;
}

/* What a member can use, as far as its own table and that of its switch port go. */
static enum membership usable_by(const struct account *account, unsigned member)
{
	struct sim_port *port = port_of(account->test, member);

	if (!port || !port->peer)
		return MEMBER_NONE;

	enum membership held =
		member < HOSTS ? held_by(port, account->pkey) :
				 membership_of(sim_vport_pkey(account->test->guests[member - HOSTS],
							      account->pkey));

	if (wire_get(port->peer->info, PI_ENFORCE_INBOUND))
		held = MIN(held, held_by(port->peer, account->pkey));
	return held;
}

static struct members read_devices(const struct account *account)
{
	struct members members = { 0 };

	for (unsigned member = 0; member < MEMBERS; member++) {
		enum membership held = usable_by(account, member);

		members.all |= (held != MEMBER_NONE) << member;
		members.full |= (held == MEMBER_FULL) << member;
	}
	return members;
}

static bool reaches(struct sim_port *from, struct sim_port *to)
{
	return from && to && sim_trace(from, to->lid) == to;
}

static void assert_isolated(const struct account *account)
{
	struct sim *sim = account->test->sim;
	struct members held = read_devices(account);

	for (unsigned a = 0; a < MEMBERS; a++)
		for (unsigned b = 0; b < MEMBERS; b++)
			if (a != b && lets_talk(held, a, b) && !may_talk(account, a, b) &&
			    reaches(port_of(account->test, a), port_of(account->test, b)))
				ck_abort_msg("seed %" PRIu64
					     ", at %.6f: member %u reaches %u in 0x%x",
					     sim->seed, sim_now_us(sim) / 1e6, a, b, account->pkey);
}

/* Only a Set can let two hosts talk, and only a Set or a fault can stop them again. */
static bool watch(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	struct audit *test = ((struct cluster *)arg)->arg;

	if (wire_get(mad, MAD_METHOD) == METHOD_SET)
		for_each_account (account, test)
			assert_isolated(account);
	return true;
}

static void note_stranded(struct account *account)
{
	struct sim_port *master = account->asked->port;

	for (unsigned a = 0; a < MEMBERS; a++)
		for (unsigned b = 0; b < MEMBERS; b++)
			if (!reaches(master, port_of(account->test, a)) &&
			    !reaches(master, port_of(account->test, b)) && may_talk(account, a, b))
				account->stranded[a] |= 1U << b;
}

static void change_ended(void *arg)
{
	struct account *account = arg;
	const GError *error = account->request->error;

	ck_assert_msg(!error || error->code == TENANT_ERROR_NOT_MASTER ||
			      error->code == TENANT_ERROR_NOT_FOUND,
		      "%s", error->message);
	account->test->acknowledged += !error;
	account->in_doubt |= error ? account->named : 0;
	for_each_element (const struct members, members, account->possible)
		if (error && (account->request->change.replaces ||
			      account->request->change.action == TENANT_DELETE))
			account->in_doubt |= members->all;
	if (!error && account->request->change.action == TENANT_ADD)
		account->in_doubt &= ~account->named;
	if (!error && account->test->run.keeps_a_ledger) {
		note_stranded(account);
		g_array_set_size(account->possible, 0);
		g_array_append_vals(account->possible, account->outcomes->data,
				    account->outcomes->len);
	}
	g_clear_pointer(&account->request, tenant_request_free);
}

static struct members outcome(struct members before, const struct tenant_change *change,
			      unsigned named)
{
	unsigned kept = change->replaces || change->action == TENANT_DELETE ? 0 : ~named;
	struct members after = { before.all & kept, before.full & kept };

	if (change->action == TENANT_ADD) {
		after.all |= named;
		after.full |= change->membership == MEMBER_FULL ? named : 0;
	}
	return after;
}

/* A host that is in a tenant may not run the guests of others, so those that run guests stay out.
 */
static unsigned choose_member(const struct audit *test)
{
	unsigned member = roll(&test->run, HOSTS);

	return test->has_guests && member % HOSTS_PER_LEAF == HOSTS_PER_LEAF - 1 ?
		       HOSTS + member / HOSTS_PER_LEAF :
		       member;
}

static void toggle_guest(struct audit *test)
{
	unsigned number = roll(&test->run, GUESTS), leaf = roll(&test->run, LEAVES);

	g_clear_pointer(&test->guests[number], sim_vport_stop);
	if (roll(&test->run, 4))
		test->guests[number] =
			sim_vport_start(sim_host(test->sim, (leaf + 1) * HOSTS_PER_LEAF - 1),
					1 + number, guid_of(test, HOSTS + number));
}

static void ask_for_change(struct account *account, struct sim_manager *manager)
{
	static const enum tenant_action actions[] = { TENANT_ADD,   TENANT_ADD,	   TENANT_ADD,
						      TENANT_ADD,   TENANT_REMOVE, TENANT_REMOVE,
						      TENANT_DELETE };
	const struct run *run = &account->test->run;
	struct tenant_change change = {
		.action = actions[roll(run, G_N_ELEMENTS(actions))],
		.who = "test",
		.partition = account->name,
		.guids = g_array_set_size(account->guids, 0),
		.membership = roll(run, 4) ? MEMBER_FULL : MEMBER_LIMITED,
		.index0 = roll(run, 2),
		.ipoib = roll(run, 2),
		.pkey = UNSET,
		.mtu = UNSET,
		.rate = UNSET,
		.sl = UNSET,
	};
	unsigned named = 0;

	/* Where changes may be lost, each names all members, so that the lists stay few. */
	if (!run->keeps_a_ledger && change.action == TENANT_REMOVE)
		change.action = TENANT_ADD;
	change.may_create = change.action == TENANT_ADD;
	change.replaces = change.may_create && (roll(run, 2) || !run->keeps_a_ledger);
	for (unsigned i = change.action == TENANT_DELETE ? 0 : 1 + roll(run, 3); i--;) {
		unsigned member = choose_member(account->test);

		named |= 1U << member;
		g_array_append_vals(change.guids, &(uint64_t){ guid_of(account->test, member) }, 1);
	}
	g_array_set_size(account->outcomes, 0);
	for_each_element (const struct members, before, account->possible)
		list_once(account->outcomes, outcome(*before, &change, named));
	for_each_element (const struct members, after, account->outcomes)
		list_once(account->possible, *after);
	account->asked = manager;
	account->named = named;
	account->request =
		tenants_request(manager->manager->tenants, &change, change_ended, account);
}

static void pause_with_changes(struct run *run)
{
	struct audit *test = run->cluster->arg;
	unsigned span_us = 64U << roll(run, 18);

	if (test->has_guests)
		toggle_guest(test);
	for (unsigned i = 0; i < 6; i++) {
		struct account *account = &test->accounts[roll(run, TENANTS)];

		for (unsigned j = 0, first = roll(run, MANAGERS); j < MANAGERS; j++) {
			unsigned which = (first + j) % MANAGERS;

			if (!account->request && run->managers[which] && is_awake(run, which) &&
			    run->managers[which]->manager->sm.serving)
				ask_for_change(account, run->managers[which]);
		}
		sim_run_us(test->sim, roll(run, i < 4 ? span_us / 2 : 200));
		for_each_account (each, test)
			assert_isolated(each);
	}
}

static void assert_in_force(struct account *account)
{
	struct sim *sim = account->test->sim;
	const struct tenant_table *table = sim_master(sim)->manager->sm.tenant_table;
	struct members stated = { 0 }, held = read_devices(account);
	unsigned withheld = 0, stopped = 0;

	ck_assert_msg(!account->request, "seed %" PRIu64 ": a change has no answer: %s", sim->seed,
		      account->request->obstacle ?: "it is not made, or not stored");
	for (unsigned i = 0; i < MEMBERS; i++) {
		const struct tenant_member *member =
			tenant_member(table, account->pkey, guid_of(account->test, i));

		stated.all |= (member != NULL) << i;
		stated.full |= (member && member->membership == MEMBER_FULL) << i;
		withheld |= (member && member->withheld) << i;
		stopped |= (i >= HOSTS && !account->test->guests[i - HOSTS]) << i;
	}
	ck_assert_msg(is_listed(account->possible, stated),
		      "seed %" PRIu64 ": a change of 0x%x is lost", sim->seed, account->pkey);
	if (account->test->run.keeps_a_ledger)
		ck_assert_msg(!(withheld & ~account->in_doubt),
			      "seed %" PRIu64 ": 0x%x withholds members 0x%x", sim->seed,
			      account->pkey, withheld);
	ck_assert_msg(held.all == (stated.all & ~(withheld | stopped)) &&
			      held.full == (stated.full & ~(withheld | stopped)),
		      "seed %" PRIu64 ": 0x%x hold 0x%x, whose members are 0x%x", sim->seed,
		      held.all, account->pkey, stated.all);
	g_array_set_size(account->possible, 0);
	list_once(account->possible, stated);
	memset(account->stranded, 0, sizeof(account->stranded));
}

START_TEST(tenants_stay_apart_and_lose_no_change)
{
	with_cluster(cluster, _i);
	struct audit test = { { cluster, pause_with_changes, _i % 3 }, cluster->sim };

	test.has_guests = _i % 2 == 0;
	for (unsigned host = 0; test.has_guests && host < HOSTS; host++)
		sim_host(test.sim, host)->node->nvidia.support = NVIDIA_ANSWERS;
	cluster->arg = &test;
	cluster->sim->tap = watch;
	for_each_account (account, &test) {
		account->test = &test;
		account->pkey = FIRST_PKEY + (account - test.accounts);
		account->name = g_strdup_printf("0x%x", account->pkey);
		account->possible = g_array_new(false, false, sizeof(struct members));
		account->outcomes = g_array_new(false, false, sizeof(struct members));
		account->guids = g_array_new(false, false, sizeof(uint64_t));
		list_once(account->possible, (struct members){ 0 });
	}
	start_managers(&test.run,
		       "virtual_ports: on\npartitions: [{name: Default, members: {all: limited}}]");
	for (unsigned i = 0; i < SPELLS; i++) {
		spell(&test.run);
		sim_assert_settles(test.sim);
		for_each_account (account, &test)
			assert_in_force(account);
	}
	ck_assert_uint_gt(test.acknowledged, 0);
	cluster->sim->tap = NULL;
	for_each_account (account, &test) {
		g_free(account->name);
		g_array_unref(account->possible);
		g_array_unref(account->outcomes);
		g_array_unref(account->guids);
	}
}
END_TEST

static void ignore(void *arg)
{
}

START_TEST(of_two_masters_the_one_with_the_changes_stays)
{
	with_cluster(cluster, 1);
	struct sim_manager *first = add_manager(cluster, 0, "priority: 9");
	struct sim_manager *second = add_manager(cluster, 1, "");
	g_autoptr(GArray) guids = g_array_new(false, false, sizeof(uint64_t));
	struct tenant_change change = { TENANT_CREATE,	    "test",	  "red",
					.pkey = FIRST_PKEY, .mtu = UNSET, .rate = UNSET,
					.guids = guids };

	isolate_leaf(cluster, 0, true);
	sim_assert_settles(cluster->sim);

	struct tenant_request *request =
		tenants_request(second->manager->tenants, &change, ignore, NULL);

	ck_assert(sim_wait(cluster->sim, 5000, request->state == REQUEST_ENDED) && !request->error);
	tenant_request_free(request);
	isolate_leaf(cluster, 0, false);
	sim_run(cluster->sim, 10000);
	ck_assert(assert_recovers(cluster) == first);
	ck_assert(tenant_find(first->manager->sm.tenant_table, FIRST_PKEY));
}
END_TEST

/* The master is stalled in a discovery that has yet to find another way to the member. */
START_TEST(a_change_reaches_a_member_that_was_out_of_reach_for_a_moment)
{
	with_cluster(cluster, 1);
	struct sim *sim = cluster->sim;
	struct sim_manager *master = add_manager(cluster, 0, "");
	struct sim_port *member = first_host_of(cluster, 1);
	g_autoptr(GArray) guids = g_array_new(false, false, sizeof(uint64_t));
	struct tenant_change change = { TENANT_CREATE,
					"test",
					"red",
					.pkey = FIRST_PKEY,
					.mtu = UNSET,
					.rate = UNSET,
					.guids = g_array_append_val(guids, member->guid),
					.membership = MEMBER_FULL };

	isolate_leaf(cluster, 0, true);

	struct tenant_request *request =
		tenants_request(master->manager->tenants, &change, ignore, NULL);

	sim_run_us(sim, 50 * _i);
	sim_freeze(master);
	isolate_leaf(cluster, 0, false);
	sim_run(sim, 300);
	sim_thaw(master);
	ck_assert(sim_wait(sim, 2000, request->state == REQUEST_ENDED) && !request->error);
	tenant_request_free(request);
	sim_assert_settles(sim);
	ck_assert_int_eq(held_by(member, FIRST_PKEY), MEMBER_FULL);
}
END_TEST

void add_tenant_tests(TCase *tests)
{
	int first = 1, last = QUICK_SEEDS;

	sim_seeds(&first, &last);
	tcase_add_test(tests, of_two_masters_the_one_with_the_changes_stays);
	tcase_add_loop_test(tests, a_change_reaches_a_member_that_was_out_of_reach_for_a_moment, 0,
			    10);
	tcase_add_loop_test(tests, tenants_stay_apart_and_lose_no_change, first, last + 1);
}

/*
 * Seeded runs that change tenants at any manager that serves, through the faults of spells.h.
 *
 * The test keeps, for each tenant, the member lists that may be in force: one after an
 * acknowledged change, and more while the fate of a change is unknown. Before every Set it reads
 * the devices: two hosts may be able to talk only if one of those lists lets them. After each
 * spell, the master and the devices must all have the same one of them.
 *
 * Every third seed also splits the managers and kills the last one that is up to date, which may
 * lose changes. There, any list that was ever asked for may be in force, but no mixture of two.
 */
#include "spells.h"
#include "tenants/tenants.h"

enum { QUICK_SEEDS = 24, SPELLS = 3, TENANTS = 3, FIRST_PKEY = 0x10 };

/* A bit for each host. */
struct members {
	uint16_t all, full;
};

struct account {
	struct audit *test;
	uint16_t pkey;
	char *name;
	GArray *possible; /* of struct members */
	/* Hosts that were cut off from the master together keep the keys that they had. */
	uint16_t stranded[HOSTS];
	uint16_t in_doubt; /* named by a change that was not acknowledged, so perhaps withheld */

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

static enum membership held_by(struct sim_port *port, uint16_t pkey)
{
	const uint8_t *block = sim_block(port, ATTR_PKEY_TABLE, 0);
	enum membership held = MEMBER_NONE;

	for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++) {
		unsigned key = wire_get(block, WIRE_BYTES(2 * slot, 2));

		if ((key & PKEY_BASE) == pkey)
			held = MAX(held, key & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED);
	}
	return held;
}

/* What the hosts can use, as far as their own tables and those of their switch ports go. */
static struct members read_devices(const struct account *account)
{
	struct members members = { 0 };

	for (unsigned host = 0; host < HOSTS; host++) {
		struct sim_port *port = sim_host(account->test->sim, host);
		enum membership held = port->peer ? held_by(port, account->pkey) : MEMBER_NONE;

		if (held && wire_get(port->peer->info, PI_ENFORCE_INBOUND))
			held = MIN(held, held_by(port->peer, account->pkey));
		members.all |= (held != MEMBER_NONE) << host;
		members.full |= (held == MEMBER_FULL) << host;
	}
	return members;
}

static bool reaches(struct sim_port *from, struct sim_port *to)
{
	return sim_trace(from, to->lid) == to;
}

static void assert_isolated(const struct account *account)
{
	struct sim *sim = account->test->sim;
	struct members held = read_devices(account);

	for (unsigned a = 0; a < HOSTS; a++)
		for (unsigned b = 0; b < HOSTS; b++)
			if (a != b && lets_talk(held, a, b) && !may_talk(account, a, b) &&
			    reaches(sim_host(sim, a), sim_host(sim, b)))
				ck_abort_msg("seed %" PRIu64 ", at %.6f: h%u reaches h%u in 0x%x",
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
	struct sim *sim = account->test->sim;
	struct sim_port *master = account->asked->port;

	for (unsigned a = 0; a < HOSTS; a++)
		for (unsigned b = 0; b < HOSTS; b++)
			if (!reaches(master, sim_host(sim, a)) &&
			    !reaches(master, sim_host(sim, b)) && may_talk(account, a, b))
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
			      unsigned hosts)
{
	unsigned kept = change->replaces || change->action == TENANT_DELETE ? 0 : ~hosts;
	struct members after = { before.all & kept, before.full & kept };

	if (change->action == TENANT_ADD) {
		after.all |= hosts;
		after.full |= change->membership == MEMBER_FULL ? hosts : 0;
	}
	return after;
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
	unsigned hosts = 0;

	/* Where changes may be lost, each names all members, so that the lists stay few. */
	if (!run->keeps_a_ledger && change.action == TENANT_REMOVE)
		change.action = TENANT_ADD;
	change.may_create = change.action == TENANT_ADD;
	change.replaces = change.may_create && (roll(run, 2) || !run->keeps_a_ledger);
	for (unsigned i = change.action == TENANT_DELETE ? 0 : 1 + roll(run, 3); i--;) {
		unsigned host = roll(run, HOSTS);

		hosts |= 1U << host;
		g_array_append_val(change.guids, sim_host(run->cluster->sim, host)->guid);
	}
	g_array_set_size(account->outcomes, 0);
	for_each_element (const struct members, before, account->possible)
		list_once(account->outcomes, outcome(*before, &change, hosts));
	for_each_element (const struct members, after, account->outcomes)
		list_once(account->possible, *after);
	account->asked = manager;
	account->named = hosts;
	account->request =
		tenants_request(manager->manager->tenants, &change, change_ended, account);
}

static void pause_with_changes(struct run *run)
{
	struct audit *test = run->cluster->arg;
	unsigned span_us = 64U << roll(run, 18);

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
	struct members stated = { 0 }, withheld = { 0 }, held = read_devices(account);

	ck_assert_msg(!account->request, "seed %" PRIu64 ": a change has no answer", sim->seed);
	for (unsigned host = 0; host < HOSTS; host++) {
		const struct tenant_member *member =
			tenant_member(table, account->pkey, sim_host(sim, host)->guid);

		stated.all |= (member != NULL) << host;
		stated.full |= (member && member->membership == MEMBER_FULL) << host;
		withheld.all |= (member && member->withheld) << host;
	}
	ck_assert_msg(is_listed(account->possible, stated),
		      "seed %" PRIu64 ": a change of 0x%x is lost", sim->seed, account->pkey);
	if (account->test->run.keeps_a_ledger)
		ck_assert_msg(!(withheld.all & ~account->in_doubt),
			      "seed %" PRIu64 ": 0x%x withholds hosts 0x%x", sim->seed,
			      account->pkey, withheld.all);
	ck_assert_msg(held.all == (stated.all & ~withheld.all) &&
			      held.full == (stated.full & ~withheld.all),
		      "seed %" PRIu64 ": hosts 0x%x hold 0x%x, whose members are 0x%x", sim->seed,
		      held.all, account->pkey, stated.all);
	g_array_set_size(account->possible, 0);
	list_once(account->possible, stated);
	memset(account->stranded, 0, sizeof(account->stranded));
}

START_TEST(tenants_stay_apart_and_lose_no_change)
{
	with_cluster(cluster, _i);
	struct audit test = { { cluster, pause_with_changes, _i % 3 }, cluster->sim };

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
	start_managers(&test.run, "partitions: [{name: Default, members: {all: limited}}]");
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

void add_tenant_tests(TCase *tests)
{
	int first = 1, last = QUICK_SEEDS;

	sim_seeds(&first, &last);
	tcase_add_test(tests, of_two_masters_the_one_with_the_changes_stays);
	tcase_add_loop_test(tests, tenants_stay_apart_and_lose_no_change, first, last + 1);
}

/*
 * Format 1 of the store is released: store-v1.sql was dumped from ibsmd 0.1.0. If a test here
 * fails, mend the code and not that file.
 */
#include <glib/gstdio.h>
#include <sqlite3.h>

#include "cluster.h"
#include "ib/sa.h"
#include "mcast/groups.h"
#include "sweep/sweeper.h"

#define ALIAS_GUID 0xa11a5
#define KEY "m_key: 0x5ec2e7\n"
#define PARTITIONS                                                            \
	"partitions:\n- {name: Default, ipoib: true, members: {all: full}}\n" \
	"- {name: tenant, pkey: 0x11, members: {all: limited, 0x10c1: full}}\n"

enum { MASTER, STANDBY, CLIENT, SITE_HOSTS };
enum { IN_USE = 2, DRAINED, DAMPED }; /* ports of both switches */
enum { FIRST_LID = 0x41, MASK_TO_CREATE = 0x130c7 };

/* Two switches and three cables. With two cables out of use, any engine gives the same routes. */
static struct sim *build_site(void)
{
	struct sim *sim = sim_new(1);
	struct sim_node *left =
		sim_add(sim, "left", .type = NODE_SWITCH, .guid = 0x5100, .port_count = 8);
	struct sim_node *right =
		sim_add(sim, "right", .type = NODE_SWITCH, .guid = 0x5200, .port_count = 8);

	g_setenv("OSM_CACHE_DIR", "/nonexistent", true);
	for (unsigned port = IN_USE; port <= DAMPED; port++)
		sim_plug(&left->ports[port], &right->ports[port]);
	for (unsigned i = 0; i < SITE_HOSTS; i++) {
		char name[] = { 'h', (char)('0' + i), 0 };
		struct sim_node *host = sim_add(sim, name, .guid = 0x10a0 + 0x10 * i);

		sim_plug(&host->ports[1], &(i ? right : left)->ports[6 + i]);
	}
	return sim;
}

/* From the client. Returns the reply, which must report success. */
static GBytes *ask_sa(struct sim *sim, unsigned method, unsigned attribute, uint64_t mask,
		      const uint8_t *record, size_t size)
{
	uint8_t mad[MAD_SIZE];

	sim_sa_mad(mad, method, attribute, mask, record, size);

	GBytes *reply = sim_call(sim_host(sim, CLIENT), 0, mad);

	ck_assert(reply && !wire_get(g_bytes_get_data(reply, NULL), MAD_STATUS));
	return reply;
}

static void write_gid(uint8_t *gid, const struct sim_port *port)
{
	wire_set(gid, WIRE_BYTES(0, 8), LINK_LOCAL_PREFIX);
	wire_set(gid, WIRE_BYTES(8, 8), port->guid);
}

static void join_group(struct sim *sim)
{
	uint8_t record[MCMEMBER_RECORD_SIZE] = { [MCM_MGID] = 0xff, 0x15, 0xab, 0xcd };

	write_gid(record + MCM_PORT_GID, sim_host(sim, CLIENT));
	wire_set(record, MCM_QKEY, 0x12345678);
	wire_set(record, MCM_PKEY, 0x8011);
	wire_set(record, MCM_FLOW_LABEL, 0xabcde);
	wire_set(record, MCM_JOIN_STATE, JOIN_FULL);
	g_bytes_unref(ask_sa(sim, METHOD_SET, SA_MCMEMBER_RECORD, MASK_TO_CREATE, record,
			     sizeof(record)));
}

static void register_service(struct sim *sim)
{
	uint8_t record[SERVICE_RECORD_SIZE] = { 0 };

	wire_set(record, SR_ID, 0x0102030405060708);
	write_gid(record + SR_GID, sim_host(sim, CLIENT));
	g_strlcpy((char *)record + SR_NAME, "storage", SR_NAME_SIZE);
	g_bytes_unref(ask_sa(sim, METHOD_SET, SA_SERVICE_RECORD,
			     SA_BIT(SR_ID_BIT) | SA_BIT(SR_GID_BIT) | SA_BIT(SR_NAME_BIT), record,
			     sizeof(record)));
}

static void subscribe(struct sim *sim)
{
	uint8_t record[INFORM_INFO_SIZE] = { 0 };

	wire_set(record, II_FIRST_LID, 0xffff);
	wire_set(record, II_GENERIC, 1);
	wire_set(record, II_SUBSCRIBE, 1);
	wire_set(record, II_TYPE, 0xffff);
	wire_set(record, II_TRAP, 67);
	wire_set(record, II_PRODUCER, 0xffffff);
	g_bytes_unref(ask_sa(sim, METHOD_SET, SA_INFORM_INFO, 0, record, sizeof(record)));
}

static void add_alias(struct sim *sim)
{
	uint8_t record[BLOCK_RECORD_SIZE] = { 0 };

	wire_set(record, RECORD_LID, sim_host(sim, CLIENT)->lid);
	wire_set(record, GIR_GUID(2), ALIAS_GUID);
	g_bytes_unref(ask_sa(sim, METHOD_SET, SA_GUID_INFO_RECORD, 3 | SA_BIT(GIR_GUID_BIT + 2),
			     record, sizeof(record)));
}

static void exclude_two_cables(struct sim *sim, struct manager *manager)
{
	struct port *drained = fabric_place(manager->sm.fabric, 0x5100, DRAINED);

	ck_assert(sweeper_drain(manager->sweeper, drained, true, NULL));
	for (int i = 0; i < 3; i++) {
		sim_unplug(sim_port(sim, "left", DAMPED));
		sim_run(sim, 1000);
		sim_replug(sim_port(sim, "left", DAMPED));
		sim_run(sim, 1000);
	}
}

/* What ibsmd 0.1.0 went through before its store was dumped as store-v1.sql. */
static struct sim_manager *make_every_record(struct sim *sim)
{
	for (unsigned i = 0; i < sim->nodes->len; i++) {
		struct sim_node *node = sim->nodes->pdata[i];

		node->ports[node->spec.type != NODE_SWITCH].lid = FIRST_LID + i;
	}

	struct sim_manager *master =
		sim_start_with_state(sim_host(sim, MASTER), KEY PARTITIONS "priority: 9");

	sim_assert_settles(sim);
	sim_start(sim_host(sim, STANDBY), KEY PARTITIONS);
	sim_run(sim, 2000);
	join_group(sim);
	register_service(sim);
	subscribe(sim);
	add_alias(sim);
	exclude_two_cables(sim, master->manager);
	return master;
}

static char *store_of(const struct sim_manager *manager, const char *suffix)
{
	return g_strdup_printf("%s/state-0x00000000000010a1.db%s", manager->config->state_dir,
			       suffix);
}

/* Gives a manager that is not running the released store, sealed in this boot. */
static void install_released_store(const struct sim_manager *manager)
{
	g_autofree char *path = store_of(manager, ""), *log = store_of(manager, "-wal");
	g_autofree char *seal_path = store_of(manager, ".seal"), *sql = NULL, *boot_id = NULL;
	sqlite3 *sqlite;

	g_remove(path);
	g_remove(log);
	ck_assert(g_file_get_contents(FIXTURES "/store-v1.sql", &sql, NULL, NULL));
	ck_assert(!sqlite3_open(path, &sqlite) && !sqlite3_exec(sqlite, sql, NULL, NULL, NULL));
	sqlite3_close(sqlite);
	ck_assert(g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL));

	g_autofree char *seal = g_strdup_printf("%s 00000000000000000001\n", g_strchomp(boot_id));

	ck_assert(g_file_set_contents(seal_path, seal, -1, NULL));
}

static int append_row(void *text, int count, char **columns, char **names)
{
	g_string_append_printf(text, "%s\n", columns[0]);
	return 0;
}

/* The released format with other contents, which store-v1-revised.sql explains. */
static bool is_revised_row(const char *row)
{
	g_autofree char *revised = NULL;

	ck_assert(g_file_get_contents(FIXTURES "/store-v1-revised.sql", &revised, NULL, NULL));
	return *row && strstr(revised, row);
}

/* Kills the manager. Of the kinds in store-v1.sql, its store must hold those rows and no others. */
static void assert_store_is_as_released(struct sim_manager *manager)
{
	g_autofree char *path = store_of(manager, ""), *released = NULL;
	g_autoptr(GString) rows = g_string_new(NULL);
	sqlite3 *sqlite;

	sim_kill(manager);
	ck_assert(!sqlite3_open(path, &sqlite));
	ck_assert(!sqlite3_exec(
		sqlite,
		"SELECT printf('INSERT INTO ledger VALUES(%d,X''%s'',X''%s'',%d);', kind,"
		" lower(hex(key)), lower(hex(value)), sum) FROM ledger WHERE kind <= 14",
		append_row, rows, NULL));
	sqlite3_close(sqlite);
	ck_assert(g_file_get_contents(FIXTURES "/store-v1.sql", &released, NULL, NULL));

	g_auto(GStrv) ours = g_strsplit(rows->str, "\n", -1);
	g_auto(GStrv) theirs = g_strsplit(strstr(released, "INSERT INTO ledger"), "\n", -1);

	for (size_t i = 0; ours[i] && theirs[i]; i++)
		ck_assert_msg(!strcmp(ours[i], theirs[i]) || is_revised_row(ours[i]),
			      "%.2000s\nwas released as\n%.900s", ours[i], theirs[i]);
}

START_TEST(every_kind_of_record_is_written_as_released)
{
	struct sim *sim = build_site();
	struct sim_manager *master = make_every_record(sim);

	for (int kind = LEDGER_LID; kind <= LEDGER_STANDBY; kind++)
		ck_assert_uint_gt(ledger_count(master->manager->sm.ledger, kind), 0);
	assert_store_is_as_released(master);
	sim_free(sim);
}
END_TEST

static void assert_sa_shows(struct sim *sim, unsigned attribute, const char *bytes, size_t size)
{
	g_autoptr(GBytes) table = ask_sa(sim, METHOD_GET_TABLE, attribute, 0, NULL, 0);

	ck_assert_msg(memmem(g_bytes_get_data(table, NULL), g_bytes_get_size(table), bytes, size),
		      "the SA lacks the record of attribute 0x%02x", attribute);
}

/* The first start sets a blank fabric up from the store, and the second finds it running. */
START_TEST(a_released_store_opens_whole)
{
	struct sim *sim = build_site();
	struct sim_manager *master = sim_start_with_state(sim_host(sim, MASTER), "");

	for (int start = 0; start < 2; start++) {
		sim_kill(master);
		install_released_store(master);
		sim->counts = (struct sim_counts){ 0 };
		sim_restart(master);
		sim_assert_settles(sim);
	}
	assert_event(master, "became_master", "no host needs to register again");
	ck_assert_uint_eq(sim->counts.reregisters + sim->counts.sets_of[SIM_KIND(ATTR_LFT)], 0);
	ck_assert_uint_eq(sim_host(sim, CLIENT)->lid, FIRST_LID + 4);
	ck_assert_uint_eq(sim_route(sim_node(sim, "left"), FIRST_LID + 4), IN_USE);
	ck_assert_uint_eq(master->manager->sm.fabric->excluded_count, 2);
	ck_assert_mem_eq(sim_block(sim_host(sim, CLIENT), ATTR_PKEY_TABLE, 0), "\xff\xff\x80\x11",
			 4);
	ck_assert_uint_eq(g_array_index(master->manager->sm.m_keys, uint64_t, 1), 0x5ec2e7);
	assert_sa_shows(sim, SA_MCMEMBER_RECORD, "\x12\x34\x56\x78", 4);
	assert_sa_shows(sim, SA_SERVICE_RECORD, "storage", 8);
	assert_sa_shows(sim, SA_INFORM_INFO_RECORD, "\xff\xff\x00\x43", 4);
	assert_sa_shows(sim, SA_GUID_INFO_RECORD, "\x0a\x11\xa5", 3);

	sim_start(sim_host(sim, STANDBY), PARTITIONS);
	sim_run(sim, 2000);
	assert_store_is_as_released(master);
	sim_free(sim);
}
END_TEST

void add_format_tests(TCase *tests)
{
	tcase_add_test(tests, every_kind_of_record_is_written_as_released);
	tcase_add_test(tests, a_released_store_opens_whole);
}

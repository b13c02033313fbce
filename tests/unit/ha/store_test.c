/* The store: what survives which mishap, and when it may be called whole. */
#include <glib/gstdio.h>
#include <signal.h>
#include <sqlite3.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <utime.h>

#include "records.h"
#include "sim/sim.h"
#include "store/store.h"
#include "tests.h"

#define DATABASE "state-0x00000000000000ab.db"
enum { PORT_GUID = 0xab };

/* One folder, and a store in it that can be opened and closed again and again. */
struct bench {
	struct sim *sim;
	struct events *events;
	GString *said;
	char *dir, *runtime_dir;
	struct ledger *ledger;
	struct store *store;
};

static void hear(void *said, const struct event *event)
{
	g_string_append_printf(said, "[%s] %s\n", event->type->name, event->text);
}

static struct bench bench_new(void)
{
	struct bench bench = { sim_new(1), .said = g_string_new(NULL),
			       .dir = g_dir_make_tmp("ibsmd-store-XXXXXX", NULL),
			       .runtime_dir = g_dir_make_tmp("ibsmd-run-XXXXXX", NULL) };

	g_setenv("OSM_CACHE_DIR", bench.dir, true);
	bench.events = events_new(bench.sim->loop);
	events_listen(bench.events, hear, bench.said);
	return bench;
}

static void close_store(struct bench *bench)
{
	g_clear_pointer(&bench->store, store_close);
	g_clear_pointer(&bench->ledger, ledger_free);
}

static void reopen(struct bench *bench)
{
	close_store(bench);
	bench->ledger = ledger_new();
	bench->store = store_open(bench->sim->loop, bench->events, bench->ledger, bench->dir,
				  bench->runtime_dir, PORT_GUID);
}

static char *path_of(const struct bench *bench, const char *name)
{
	return g_build_filename(bench->dir, name, NULL);
}

static void remove_folder(char *folder)
{
	g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);

	for (const char *name; (name = g_dir_read_name(dir));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);

		g_remove(path);
	}
	g_remove(folder);
	g_free(folder);
}

static void bench_free(struct bench *bench)
{
	close_store(bench);
	remove_folder(bench->dir);
	remove_folder(bench->runtime_dir);
	events_free(bench->events);
	g_string_free(bench->said, true);
	sim_free(bench->sim);
}

#define with_bench(name) __attribute__((cleanup(bench_free))) struct bench name = bench_new()
#define assert_said(bench, words)                                                  \
	ck_assert_msg(strstr((bench).said->str, words), "no \"%s\" in: %s", words, \
		      (bench).said->str)

#define assert_doubt(bench, words) ck_assert(strstr(store_doubt((bench).store) ?: "", words))

static void write_file(const struct bench *bench, const char *name, const char *bytes, gssize size)
{
	g_autofree char *path = path_of(bench, name);

	ck_assert(
		g_file_set_contents_full(path, bytes, size, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
	ck_assert(!truncate(path, size < 0 ? (gssize)strlen(bytes) : size));
}

static void run_sql(const struct bench *bench, const char *sql)
{
	g_autofree char *path = path_of(bench, DATABASE);
	sqlite3 *sqlite;

	ck_assert(!sqlite3_open(path, &sqlite) && !sqlite3_exec(sqlite, sql, NULL, NULL, NULL));
	sqlite3_close(sqlite);
}

static void acknowledge(struct bench *bench, const char *key)
{
	enum verdict verdict = WAITING;

	put(bench->ledger, LEDGER_MEMBER, key, "x");
	ledger_when_safe(bench->ledger, note_verdict, &verdict);
	ck_assert(sim_wait(bench->sim, 3000, verdict == SAFE));
}

static void be_master(struct bench *bench)
{
	reopen(bench);
	store_set_complete(bench->store, true);
	acknowledge(bench, "a");
}

/* A master in a process of its own acknowledges "a" and "b", and is killed. */
static void be_killed_master(struct bench *bench)
{
	int status;
	pid_t child = fork();

	if (!child) {
		be_master(bench);
		acknowledge(bench, "b");
		put(bench->ledger, LEDGER_MEMBER, "unanswered", "x");
		raise(SIGKILL);
	}
	ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
}

/* The files as they are now are what a kill would leave, but a copy is never whole. */
static void copy_files(const struct bench *from, const struct bench *to)
{
	g_autoptr(GDir) dir = g_dir_open(from->dir, 0, NULL);

	for (const char *name; (name = g_dir_read_name(dir));) {
		g_autofree char *path = path_of(from, name), *bytes = NULL;
		size_t size;

		ck_assert(g_file_get_contents(path, &bytes, &size, NULL));
		write_file(to, name, bytes, (gssize)size);
	}
}

START_TEST(what_was_acknowledged_survives_a_kill_and_is_private)
{
	with_bench(killed);
	g_autoptr(GDir) dir = NULL;
	GStatBuf about;

	be_killed_master(&killed);
	reopen(&killed);
	assert_contents(killed.ledger, "7:a=x 7:b=x ");
	ck_assert(!store_doubt(killed.store));
	ck_assert_str_eq(killed.said->str, "");

	dir = g_dir_open(killed.dir, 0, NULL);
	for (const char *name; (name = g_dir_read_name(dir));) {
		g_autofree char *path = path_of(&killed, name);

		ck_assert(!g_stat(path, &about) && (about.st_mode & 0777) == 0600);
	}
}
END_TEST

START_TEST(a_lost_log_is_not_taken_for_whole)
{
	with_bench(running);
	with_bench(killed);

	be_master(&running);
	be_master(&running);
	acknowledge(&running, "only in the log");
	copy_files(&running, &killed);
	write_file(&killed, DATABASE "-wal", "rubbish", -1);
	reopen(&killed);
	assert_contents(killed.ledger, "7:a=x ");
	assert_doubt(killed, "lacks the last changes");
}
END_TEST

static void stand_by(struct bench *bench)
{
	reopen(bench);
	store_set_complete(bench->store, false);
}

static void reboot_host(struct bench *bench)
{
	write_file(bench, DATABASE ".seal",
		   "00000000-1111-2222-3333-444444444444 00000000000000000001\n", -1);
}

static void run_opensm(struct bench *bench)
{
	g_autofree char *marker = path_of(bench, DATABASE ".seal");

	ck_assert(!g_utime(marker, &(struct utimbuf){ 1000, 1000 }));
	write_file(bench, "guid2lid", "", 0);
}

static const struct {
	void (*happen)(struct bench *bench);
	const char *doubt;
} interludes[] = {
	{ stand_by, "did not end as a master" },
	{ reboot_host, "rebooted" },
	{ run_opensm, "OpenSM" },
};

START_TEST(after_an_interlude_the_records_are_kept_but_not_whole)
{
	with_bench(bench);

	be_master(&bench);
	reopen(&bench);
	reopen(&bench); /* killed while discovering */
	ck_assert(!store_doubt(bench.store));
	close_store(&bench);
	interludes[_i].happen(&bench);
	reopen(&bench);
	assert_doubt(bench, interludes[_i].doubt);
	assert_contents(bench.ledger, "7:a=x ");
}
END_TEST

static void await_later_file_times(void)
{
	g_usleep(100000);
}

static void remove_files(const struct bench *bench, const char *suffix)
{
	g_autoptr(GDir) dir = g_dir_open(bench->dir, 0, NULL);

	for (const char *name; (name = g_dir_read_name(dir));) {
		g_autofree char *path = path_of(bench, name);

		ck_assert(!g_str_has_suffix(name, suffix) || !g_remove(path));
	}
}

/* Taken while running or after a clean stop; put back as new files or over the old ones. */
START_TEST(a_restored_backup_is_not_whole)
{
	with_bench(bench);
	with_bench(backup);

	be_master(&bench);
	if (_i & 1)
		close_store(&bench);
	copy_files(&bench, &backup);
	be_master(&bench);
	acknowledge(&bench, "b");
	close_store(&bench);
	await_later_file_times();
	if (_i & 2)
		remove_files(&bench, "");
	copy_files(&backup, &bench);
	reopen(&bench);
	assert_contents(bench.ledger, "7:a=x ");
	assert_doubt(bench, "a copy");
}
END_TEST

/* The old database has taken more batches than the one that was begun in its place. */
START_TEST(a_database_that_is_restored_without_its_marker_is_not_whole)
{
	with_bench(bench);
	with_bench(backup);

	for (int i = 0; i < 10; i++)
		be_master(&backup);
	close_store(&backup);
	remove_files(&backup, ".seal");
	be_master(&bench);
	close_store(&bench);
	copy_files(&backup, &bench);
	reopen(&bench);
	assert_doubt(bench, "lacks the last changes");
}
END_TEST

START_TEST(a_marker_that_is_cut_short_anywhere_is_void)
{
	with_bench(bench);
	g_autofree char *path = path_of(&bench, DATABASE ".seal"), *line = NULL;
	size_t size;

	be_master(&bench);
	close_store(&bench);
	ck_assert(g_file_get_contents(path, &line, &size, NULL));
	while (size--) {
		write_file(&bench, DATABASE ".seal", line, (gssize)size);
		reopen(&bench);
		assert_doubt(bench, "seal is damaged");
	}
}
END_TEST

/* Such a marker has no times, so those of the files tell when its manager last served. */
START_TEST(a_marker_of_version_0_2_holds_unless_it_is_a_copy)
{
	with_bench(bench);
	g_autofree char *path = path_of(&bench, DATABASE ".seal"), *line = NULL;
	const size_t size = strlen("00000000-1111-2222-3333-444444444444 00000000000000000001\n");

	be_master(&bench);
	close_store(&bench);
	ck_assert(g_file_get_contents(path, &line, NULL, NULL));
	line[size - 1] = '\n';
	write_file(&bench, DATABASE ".seal", line, (gssize)size);
	await_later_file_times();
	reopen(&bench);
	ck_assert(!store_doubt(bench.store));
	ck_assert_int_le(store_served_ms(bench.store), (int64_t)loop_now_ms(bench.sim->loop) - 100);
	ck_assert(!g_utime(path, &(struct utimbuf){ 1000, 1000 })); /* as cp -p does */
	reopen(&bench);
	assert_doubt(bench, "a copy");
}
END_TEST

/* What is deleted; NULL: all is written over by a backup. */
static const char *const losses[] = { "", ".db", "-wal", ".seal", NULL };

/* It is noticed at the next write, at a clean stop, or by itself before a kill. */
START_TEST(files_that_are_lost_under_a_running_store_are_written_anew)
{
	with_bench(bench);
	with_bench(other);
	const char *suffix = losses[_i / 3];

	be_master(&bench);
	copy_files(&bench, &other);
	acknowledge(&bench, "b");
	if (suffix)
		remove_files(&bench, suffix);
	else
		copy_files(&other, &bench);
	if (_i % 3 == 0) {
		acknowledge(&bench, "c");
	} else if (_i % 3 == 1) {
		sim_run(bench.sim, 1100);
		copy_files(&bench, &other);
		reopen(&other);
		assert_contents(other.ledger, "7:a=x 7:b=x ");
	}
	reopen(&bench);
	assert_contents(bench.ledger, _i % 3 ? "7:a=x 7:b=x " : "7:a=x 7:b=x 7:c=x ");
	ck_assert(!store_doubt(bench.store));
	if (g_strcmp0(suffix, ".seal") != 0)
		assert_said(bench, "[store_replaced]");
}
END_TEST

static const struct {
	const char *sql, *cause, *left;
} damages[] = {
	{ NULL, "not a database", "7:new=x " },
	{ "UPDATE ledger SET value = X'79' WHERE key = X'61'", "checksum", "7:b=x 7:new=x " },
	{ "DROP TABLE progress", "no such table", "7:a=x 7:b=x 7:new=x " },
	{ "CREATE TABLE lost (page); PRAGMA writable_schema = ON;"
	  "DELETE FROM sqlite_master WHERE name = 'lost'",
	  "SQLite's check", "7:a=x 7:b=x 7:new=x " },
	{ "PRAGMA user_version = 2", "later version", "7:new=x " },
};

START_TEST(a_damaged_store_is_set_aside_and_its_sound_records_are_kept)
{
	with_bench(bench);

	be_master(&bench);
	acknowledge(&bench, "b");
	close_store(&bench);
	if (damages[_i].sql)
		run_sql(&bench, damages[_i].sql);
	else
		write_file(&bench, DATABASE, "This is not what SQLite writes at all, by far.", -1);

	g_autofree char *aside = g_strdup_printf("%s/" DATABASE ".aside-%" PRIu64, bench.dir,
						 loop_wall_ms(bench.sim->loop));

	reopen(&bench);
	assert_said(bench, damages[_i].cause);
	assert_said(bench, aside);
	ck_assert(g_file_test(aside, G_FILE_TEST_EXISTS));
	ck_assert(store_doubt(bench.store) && !store_trouble(bench.store));
	acknowledge(&bench, "new");
	reopen(&bench);
	assert_contents(bench.ledger, damages[_i].left);
}
END_TEST

/* Only around the writes: Check keeps its own notes in a file. */
static void put_on_a_full_disk(struct bench *bench, enum verdict *verdict)
{
	struct rlimit old;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &old);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, old.rlim_max });
	put(bench->ledger, LEDGER_MEMBER, "b", "x");
	ledger_when_safe(bench->ledger, note_verdict, verdict);
	sim_run(bench->sim, 5000);
	setrlimit(RLIMIT_FSIZE, &old);
}

START_TEST(a_full_disk_stops_no_answer_and_is_caught_up_on)
{
	with_bench(bench);
	with_bench(killed);
	enum verdict verdict = WAITING;

	be_master(&bench);
	put_on_a_full_disk(&bench, &verdict);
	ck_assert_int_eq(verdict, SAFE);
	ck_assert_ptr_nonnull(store_trouble(bench.store));
	ck_assert(!strstr(strstr(bench.said->str, "[store_failing]") + 1, "[store_failing]"));
	copy_files(&bench, &killed);
	reopen(&killed);
	assert_doubt(killed, "did not end as a master");

	ck_assert(sim_wait(bench.sim, 60000, !store_trouble(bench.store)));
	assert_said(bench, "[store_recovered]");
	reopen(&bench);
	assert_contents(bench.ledger, "7:a=x 7:b=x ");
	ck_assert(!store_doubt(bench.store));
}
END_TEST

START_TEST(a_stalled_disk_is_given_up_on)
{
	with_bench(bench);
	with_bench(killed);

	be_master(&bench);
	bench.sim->conditions.work_us = 3600U * 1000 * 1000;
	acknowledge(&bench, "b");
	assert_said(bench, "too slow");
	copy_files(&bench, &killed);
	reopen(&killed);
	assert_doubt(killed, "did not end as a master");
}
END_TEST

START_TEST(a_folder_that_cannot_be_made_stops_nothing)
{
	with_bench(bench);
	g_autofree char *below_a_file = path_of(&bench, "file/state");

	write_file(&bench, "file", "", 0);
	bench.ledger = ledger_new();
	bench.store = store_open(bench.sim->loop, bench.events, bench.ledger, below_a_file,
				 bench.runtime_dir, 1);
	store_set_complete(bench.store, true);
	acknowledge(&bench, "a");
	assert_said(bench, "Not a directory");
}
END_TEST

static void set_modes(const struct bench *bench, int folder_mode, int file_mode)
{
	g_autoptr(GDir) dir = g_dir_open(bench->dir, 0, NULL);

	for (const char *name; (name = g_dir_read_name(dir));) {
		g_autofree char *path = path_of(bench, name);

		ck_assert(!g_chmod(path, file_mode));
	}
	ck_assert(!g_chmod(bench->dir, folder_mode));
}

/* Root heeds no modes, so for this long it acts as nobody. */
static void reopen_with_modes(struct bench *bench, int folder_mode, int file_mode)
{
	enum { NOBODY = 65534 };
	uid_t user = geteuid();

	close_store(bench);
	set_modes(bench, folder_mode, file_mode);
	ck_assert(!g_chmod(bench->runtime_dir, 0777));
	setfsuid(user ?: NOBODY);
	reopen(bench);
	sim_run(bench->sim, 100);
	setfsuid(user);
	set_modes(bench, 0700, 0600);
}

/* Once with a log, as after a kill, and once without. */
START_TEST(a_store_that_cannot_be_written_is_still_read)
{
	with_bench(running);
	with_bench(bench);

	be_master(&running);
	if (_i)
		close_store(&running);
	copy_files(&running, &bench);
	reopen_with_modes(&bench, 0555, 0444);
	assert_contents(bench.ledger, "7:a=x ");
	assert_said(bench, "Permission denied");
	ck_assert(sim_wait(bench.sim, 60000, !store_trouble(bench.store)));
	reopen(&bench);
	assert_contents(bench.ledger, "7:a=x ");
}
END_TEST

START_TEST(a_marker_that_could_not_be_removed_is_void_once_the_disk_is_mended)
{
	with_bench(bench);
	with_bench(killed);

	be_master(&bench);
	reopen_with_modes(&bench, 0555, 0444);
	copy_files(&bench, &killed);
	killed.ledger = ledger_new();
	killed.store = store_open(killed.sim->loop, killed.events, killed.ledger, killed.dir,
				  bench.runtime_dir, PORT_GUID);
	assert_doubt(killed, "did not end as a master");

	be_master(&bench);
	reopen(&bench);
	ck_assert(!store_doubt(bench.store));
}
END_TEST

START_TEST(a_store_that_could_not_be_read_is_not_written_over)
{
	with_bench(bench);

	be_master(&bench);
	reopen_with_modes(&bench, 0555, 0);
	assert_said(bench, "cannot read");
	ck_assert(sim_wait(bench.sim, 60000, !store_trouble(bench.store)));
	assert_said(bench, "it is set aside as");
}
END_TEST

static void assert_record(const struct bench *bench, enum ledger_kind kind, uint64_t key,
			  const char *value, size_t size)
{
	size_t found_size;
	const void *found = ledger_get(bench->ledger, kind, &(uint64_t){ GUINT64_TO_BE(key) },
				       sizeof(key), &found_size);

	ck_assert(found && found_size == size);
	ck_assert_mem_eq(found, value, size);
}

static const char *const guid2lids[] = {
	"0x0002c9030000abcd 0x0004 0x0007\n\n0x0002c90300000001 0x000a 0x000a\n\n",
	"\xef\xbb\xbf# saved\r\n  0X0002C9030000ABCD\t0X4\t7 \r\n0x2c90300000001 10 10",
};

START_TEST(opensms_lids_and_keys_are_imported_once)
{
	with_bench(bench);

	write_file(&bench, "guid2lid", guid2lids[_i], -1);
	write_file(&bench, "guid2mkey", "0x1 0x00000000000000aa\n\n0x2 0x0000000000000000\n", -1);
	reopen(&bench);
	ck_assert(!strstr(bench.said->str, "skipped"));
	write_file(&bench, "guid2lid", "0x5 0x20 0x20\n", -1);
	reopen(&bench);
	ck_assert_uint_eq(ledger_count(bench.ledger, LEDGER_LID), 2);
	assert_record(&bench, LEDGER_LID, 0x0002c9030000abcd, "\0\4\2", 3);
	assert_record(&bench, LEDGER_LID, 0x0002c90300000001, "\0\12\0", 3);
	ck_assert_uint_eq(ledger_count(bench.ledger, LEDGER_M_KEY), 1);
	assert_record(&bench, LEDGER_M_KEY, 0xaa, "", 1);
}
END_TEST

static const struct {
	const char *line, *cause;
} bad_lines[] = {
	{ "0x2 0x10", "expected" },
	{ "0x2 0x10 0x10 0x10", "expected" },
	{ "0x2 0010 0010", "'0010' could be octal" },
	{ "0x2 0xc000 0xc000", "these are not unicast" },
	{ "0x2 0x11 0x12", "no LMC" },
	{ "0x1 0x10 0x10", "an earlier line has the same GUID" },
	{ "0x2 0x4 0x7", "an earlier line has the same LID" },
};

START_TEST(a_bad_line_is_named_and_the_rest_is_imported)
{
	with_bench(bench);
	g_autofree char *text =
		g_strdup_printf("0x1 0x5 0x5\n\n%s\n0x3 0x9 0x9\n", bad_lines[_i].line);
	g_autofree char *message = g_strconcat("guid2lid:3: ", bad_lines[_i].cause, NULL);

	write_file(&bench, "guid2lid", text, -1);
	reopen(&bench);
	assert_said(bench, message);
	ck_assert_uint_eq(ledger_count(bench.ledger, LEDGER_LID), 2);
}
END_TEST

START_TEST(keys_that_differ_from_port_to_port_are_not_imported)
{
	with_bench(bench);

	write_file(&bench, "guid2lid", "", 0);
	write_file(&bench, "guid2mkey",
		   "0x1 1\n0x2 2\n0x3 3\n0x4 4\n0x5 5\n0x6 6\n0x7 7\n0x8 8\n0x9 9\n", -1);
	reopen(&bench);
	assert_said(bench, "differ from port to port");
	ck_assert_uint_eq(ledger_count(bench.ledger, LEDGER_M_KEY), 0);
}
END_TEST

START_TEST(a_mistyped_key_is_not_quoted)
{
	with_bench(bench);

	write_file(&bench, "guid2lid", "", 0);
	write_file(&bench, "guid2mkey", "0x1 0xc0ffee01,\n0x1,0xc0ffee01\n", -1);
	reopen(&bench);
	assert_said(bench, "guid2mkey:2: expected a port GUID and an M_Key");
	ck_assert_ptr_null(strstr(bench.said->str, "c0ffee"));
}
END_TEST

void add_store_tests(TCase *tests)
{
	tcase_add_test(tests, what_was_acknowledged_survives_a_kill_and_is_private);
	tcase_add_test(tests, a_lost_log_is_not_taken_for_whole);
	tcase_add_loop_test(tests, after_an_interlude_the_records_are_kept_but_not_whole, 0,
			    G_N_ELEMENTS(interludes));
	tcase_add_loop_test(tests, a_damaged_store_is_set_aside_and_its_sound_records_are_kept, 0,
			    G_N_ELEMENTS(damages));
	tcase_add_loop_test(tests, a_restored_backup_is_not_whole, 0, 4);
	tcase_add_test(tests, a_database_that_is_restored_without_its_marker_is_not_whole);
	tcase_add_test(tests, a_marker_that_is_cut_short_anywhere_is_void);
	tcase_add_test(tests, a_marker_of_version_0_2_holds_unless_it_is_a_copy);
	tcase_add_loop_test(tests, files_that_are_lost_under_a_running_store_are_written_anew, 0,
			    3 * G_N_ELEMENTS(losses));
	tcase_add_test(tests, a_full_disk_stops_no_answer_and_is_caught_up_on);
	tcase_add_test(tests, a_stalled_disk_is_given_up_on);
	tcase_add_test(tests, a_folder_that_cannot_be_made_stops_nothing);
	tcase_add_loop_test(tests, a_store_that_cannot_be_written_is_still_read, 0, 2);
	tcase_add_test(tests, a_marker_that_could_not_be_removed_is_void_once_the_disk_is_mended);
	tcase_add_test(tests, a_store_that_could_not_be_read_is_not_written_over);
	tcase_add_loop_test(tests, opensms_lids_and_keys_are_imported_once, 0,
			    G_N_ELEMENTS(guid2lids));
	tcase_add_loop_test(tests, a_bad_line_is_named_and_the_rest_is_imported, 0,
			    G_N_ELEMENTS(bad_lines));
	tcase_add_test(tests, keys_that_differ_from_port_to_port_are_not_imported);
	tcase_add_test(tests, a_mistyped_key_is_not_quoted);
}

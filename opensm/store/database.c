/*
 * The ledger in SQLite. A commit goes to the write-ahead log without waiting for the disk: that
 * survives the death of the process, and after that of the host the marker (marker.h) is void
 * anyway.
 */
#include "store/database.h"

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ledger/batch.h"

#define FORMAT_VERSION 1

/* A commit logs whole pages, and a checkpoint waits for the disk: so small pages, and many. */
static const char settings[] = "PRAGMA locking_mode = EXCLUSIVE;"
			       "PRAGMA page_size = 1024;"
			       "PRAGMA journal_mode = WAL;"
			       "PRAGMA synchronous = NORMAL;"
			       "PRAGMA wal_autocheckpoint = 16384;"
			       "PRAGMA cache_size = -1024;";

static const char schema[] =
	"BEGIN;"
	"CREATE TABLE ledger (kind INTEGER, key BLOB, value BLOB NOT NULL, sum INTEGER NOT NULL,"
	" PRIMARY KEY (kind, key)) WITHOUT ROWID;"
	"CREATE TABLE progress (batches INTEGER NOT NULL);"
	"INSERT INTO progress VALUES (0);"
	"PRAGMA user_version = " G_STRINGIFY(FORMAT_VERSION) "; COMMIT;";

enum statement { BEGIN, COMMIT, PUT, DELETE, DELETE_ALL, COUNT_BATCH, STATEMENTS };

static const char *const statement_text[STATEMENTS] = {
	[BEGIN] = "BEGIN",
	[COMMIT] = "COMMIT",
	[PUT] = "REPLACE INTO ledger VALUES (?, ?, ?, ?)",
	[DELETE] = "DELETE FROM ledger WHERE kind = ? AND key = ?",
	[DELETE_ALL] = "DELETE FROM ledger",
	[COUNT_BATCH] = "UPDATE progress SET batches = ?",
};

struct database {
	sqlite3 *sqlite;
	sqlite3_stmt *statements[STATEMENTS];
	int64_t batches;

	struct file {
		char *path;
		struct stat about; /* as we last left it */
	} files[2];		   /* the database and its log */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* Reports SQLite's last error, and returns false. */
static bool fail(struct database *database, GError **error)
{
	int code = sqlite3_errcode(database->sqlite);
	bool unusable = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
			code == SQLITE_CONSTRAINT;
	int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ?
			    sqlite3_system_errno(database->sqlite) :
			    0;

	g_set_error_literal(error, DATABASE_ERROR,
			    unusable ? DATABASE_UNUSABLE : DATABASE_UNAVAILABLE,
			    cause ? g_strerror(cause) : sqlite3_errmsg(database->sqlite));
	return false;
}

static bool damaged(GError **error, const char *how)
{
	g_set_error_literal(error, DATABASE_ERROR, DATABASE_UNUSABLE, how);
	return false;
}

static bool execute(struct database *database, const char *sql, GError **error)
{
	return !sqlite3_exec(database->sqlite, sql, NULL, NULL, NULL) || fail(database, error);
}

static bool prepare(struct database *database, const char *sql, sqlite3_stmt **statement,
		    GError **error)
{
	return !sqlite3_prepare_v2(database->sqlite, sql, -1, statement, NULL) ||
	       fail(database, error);
}

static bool read_number(struct database *database, const char *sql, int64_t *number, GError **error)
{
	g_autoptr(sqlite3_stmt) query = NULL;

	if (!prepare(database, sql, &query, error))
		return false;
	if (sqlite3_step(query) != SQLITE_ROW)
		return fail(database, error);
	*number = sqlite3_column_int64(query, 0);
	return true;
}

/* FNV-1a. SQLite notices a broken page, but not a changed byte in a sound one. */
static uint32_t add_to_sum(uint32_t sum, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		sum = (sum ^ bytes[i]) * 16777619U;
	return sum;
}

static uint32_t sum_of(const struct ledger_record *record)
{
	uint32_t sum = add_to_sum(2166136261U, &(uint8_t){ record->kind }, 1);

	sum = add_to_sum(sum, record->key, record->key_size);
	return add_to_sum(sum, record->value, record->value_size);
}

static char *log_of(const char *path)
{
	return g_strconcat(path, "-wal", NULL);
}

/* SQLite would make it readable by all. It gives the log the same mode as the file. */
static bool create_private(const char *path, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(path);
	int fd = -1;

	if (!g_mkdir_with_parents(folder, 0755))
		fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	if (fd < 0) {
		g_set_error_literal(error, DATABASE_ERROR, DATABASE_UNAVAILABLE, g_strerror(errno));
		return false;
	}
	close(fd);
	return true;
}

/* The version is 0 in a file that has no tables yet. */
static bool read_version(struct database *database, int64_t *version, GError **error)
{
	if (!read_number(database, "PRAGMA user_version", version, error))
		return false;
	return !*version || *version == FORMAT_VERSION ||
	       damaged(error, "it was written by a later version of ibsmd");
}

static bool count_batches(struct database *database, GError **error)
{
	return read_number(database, "SELECT max(batches) FROM progress", &database->batches,
			   error);
}

static bool set_up(struct database *database, const char *path, GError **error)
{
	int64_t version = 0;

	if (sqlite3_open_v2(path, &database->sqlite, SQLITE_OPEN_READWRITE, NULL))
		return fail(database, error);
	if (!execute(database, settings, error) || !read_version(database, &version, error))
		return false;
	if (!version && !execute(database, schema, error))
		return false;
	for (int i = 0; i < STATEMENTS; i++)
		if (!prepare(database, statement_text[i], &database->statements[i], error))
			return false;
	return count_batches(database, error);
}

/* Zeros if it is missing. */
static struct stat stat_of(const struct file *file)
{
	struct stat about;

	return stat(file->path, &about) ? (struct stat){ 0 } : about;
}

static void note_files(struct database *database)
{
	for (size_t i = 0; i < G_N_ELEMENTS(database->files); i++)
		database->files[i].about = stat_of(&database->files[i]);
}

bool database_is_in_place(const struct database *database)
{
	for (size_t i = 0; i < G_N_ELEMENTS(database->files); i++) {
		struct stat now = stat_of(&database->files[i]), then = database->files[i].about;

		if (now.st_dev != then.st_dev || now.st_ino != then.st_ino ||
		    now.st_size != then.st_size || now.st_mtim.tv_sec != then.st_mtim.tv_sec ||
		    now.st_mtim.tv_nsec != then.st_mtim.tv_nsec)
			return false;
	}
	return true;
}

struct database *database_open(const char *path, GError **error)
{
	struct database *database = g_new0(struct database, 1);
	bool opened = create_private(path, error) && set_up(database, path, error);

	database->files[0].path = g_strdup(path);
	database->files[1].path = log_of(path);
	note_files(database);
	if (!opened)
		g_clear_pointer(&database, database_close);
	return database;
}

void database_close(struct database *database)
{
	for (int i = 0; i < STATEMENTS; i++)
		sqlite3_finalize(database->statements[i]);
	/* A checkpoint would write to, and delete, files that are not ours any more. */
	if (database->sqlite && !database_is_in_place(database))
		sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	sqlite3_close(database->sqlite);
	for (size_t i = 0; i < G_N_ELEMENTS(database->files); i++)
		g_free(database->files[i].path);
	g_free(database);
}

static bool load_records(struct database *database, struct ledger *ledger, GError **error)
{
	g_autoptr(sqlite3_stmt) query = NULL;
	bool all_sound = true;
	int step;

	if (!prepare(database, "SELECT kind, key, value, sum FROM ledger", &query, error))
		return false;
	while ((step = sqlite3_step(query)) == SQLITE_ROW) {
		struct ledger_record record = {
			.kind = sqlite3_column_int(query, 0),
			.key = sqlite3_column_blob(query, 1),
			.value = sqlite3_column_blob(query, 2),
		};

		record.key_size = sqlite3_column_bytes(query, 1);
		record.value_size = sqlite3_column_bytes(query, 2);
		if (!record.key_size || sum_of(&record) != sqlite3_column_int64(query, 3))
			all_sound = false;
		else if (ledger_kind_is_known(record.kind))
			ledger_put(ledger, record.kind, record.key, record.key_size, record.value,
				   record.value_size);
	}
	if (step != SQLITE_DONE)
		return fail(database, error);
	return all_sound || damaged(error, "a record does not match its checksum");
}

static bool check_structure(struct database *database, GError **error)
{
	int64_t sound = 0;

	if (!read_number(database, "SELECT quick_check = 'ok' FROM pragma_quick_check", &sound,
			 error))
		return false;
	return sound || damaged(error, "it fails SQLite's check");
}

/*
 * Needs no write to the disk. SQLite reads a log without a shared-memory file only under an
 * exclusive lock, which a read-only file cannot take, so the "unix-none" VFS skips the locking.
 * Where there is no log, "immutable" keeps it from creating one.
 */
static bool open_to_read(struct database *database, const char *path, GError **error)
{
	g_autofree char *log = log_of(path), *escaped = g_uri_escape_string(path, NULL, false);
	g_autofree char *uri = g_strdup_printf("file:%s?immutable=%d", escaped,
					       !g_file_test(log, G_FILE_TEST_EXISTS));

	if (sqlite3_open_v2(uri, &database->sqlite, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI,
			    "unix-none"))
		return fail(database, error);
	sqlite3_db_config(database->sqlite, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	return execute(database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -64", error);
}

static bool load(struct database *database, const char *path, struct ledger *ledger, GError **error)
{
	int64_t version = 0;

	if (!open_to_read(database, path, error) || !read_version(database, &version, error))
		return false;
	return !version || (load_records(database, ledger, error) &&
			    check_structure(database, error) && count_batches(database, error));
}

uint64_t database_load(const char *path, struct ledger *ledger, GError **error)
{
	struct database database = { 0 };

	if (access(path, F_OK) && (errno == ENOENT || errno == ENOTDIR))
		return 0;
	load(&database, path, ledger, error);
	sqlite3_close(database.sqlite);
	return database.batches;
}

struct sql_transaction {
	struct database *database;
	GError *error; /* the first; nothing runs after it */
	bool has_keys;
};

static void run(struct sql_transaction *transaction, enum statement which)
{
	sqlite3_stmt *statement = transaction->database->statements[which];

	if (!transaction->error && sqlite3_step(statement) != SQLITE_DONE)
		fail(transaction->database, &transaction->error);
	sqlite3_reset(statement);
}

static void write_record(void *arg, const struct ledger_record *record)
{
	struct sql_transaction *transaction = arg;
	enum statement which = record->value ? PUT : DELETE;
	sqlite3_stmt *statement = transaction->database->statements[which];

	sqlite3_bind_int(statement, 1, record->kind);
	sqlite3_bind_blob64(statement, 2, record->key, record->key_size, SQLITE_STATIC);
	if (record->value) {
		sqlite3_bind_blob64(statement, 3, record->value, record->value_size, SQLITE_STATIC);
		sqlite3_bind_int64(statement, 4, sum_of(record));
	}
	transaction->has_keys |= ledger_kind_is_secret(record->kind);
	run(transaction, which);
}

static bool write_batch(struct database *database, GBytes *batch, GError **error)
{
	struct sql_transaction transaction = { database };
	int64_t batches = database->batches ? database->batches + 1 : g_get_real_time();

	sqlite3_bind_int64(database->statements[COUNT_BATCH], 1, batches);
	run(&transaction, BEGIN);
	if (batch_is_copy(batch))
		run(&transaction, DELETE_ALL);
	batch_each(batch, write_record, &transaction);
	run(&transaction, COUNT_BATCH);
	run(&transaction, COMMIT);
	if (transaction.error) {
		execute(database, "ROLLBACK", NULL);
		g_propagate_error(error, transaction.error);
		return false;
	}
	database->batches = batches;
	/* Ports may be locked with an M_Key next, so that must survive a power cut too. */
	return !transaction.has_keys || execute(database, "PRAGMA wal_checkpoint(FULL)", error);
}

bool database_write(struct database *database, GBytes *batch, GError **error)
{
	bool written = write_batch(database, batch, error);

	note_files(database);
	return written;
}

uint64_t database_batches(const struct database *database)
{
	return database->batches;
}

bool database_move(const char *path, const char *new_path)
{
	g_autofree char *log = log_of(path), *new_log = log_of(new_path);

	return (!rename(log, new_log) || errno == ENOENT) &&
	       (!rename(path, new_path) || errno == ENOENT);
}

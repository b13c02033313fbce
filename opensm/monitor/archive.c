#include "monitor/archive.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <sqlite3.h>
#include <string.h>
#include <unistd.h>

#define ARCHIVE_ERROR g_quark_from_static_string("archive")

/* The write-ahead log makes a commit cheap, and whole even if the process is killed. */
static const char schema[] =
	"PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
	"PRAGMA cache_size = -256; PRAGMA wal_autocheckpoint = 256;"
	"CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, wall_ms INTEGER,"
	" severity INTEGER, node INTEGER, port INTEGER, peer INTEGER, peer_port INTEGER,"
	" type TEXT, text TEXT);"
	/* A table of its own, since version 0.2.0 cannot write to one with more columns. */
	"CREATE TABLE IF NOT EXISTS sums (number INTEGER PRIMARY KEY, count INTEGER)";

enum column { NUMBER, WALL_MS, SEVERITY, NODE, PORT, PEER, PEER_PORT, TYPE, TEXT, COUNT };

struct archive {
	char *path;
	sqlite3 *db; /* NULL until needed, and after a failure */
};

struct past_event *past_event_new(const char *type, const char *text)
{
	struct past_event *event =
		g_atomic_rc_box_alloc0(sizeof(*event) + strlen(text) + strlen(type) + 2);
	char *after_text = g_stpcpy(event->text, text) + 1;

	g_stpcpy(after_text, type);
	event->type = after_text;
	event->count = 1;
	return event;
}

struct archive *archive_new(const char *folder, uint64_t port_guid)
{
	struct archive *archive = g_new0(struct archive, 1);

	archive->path = g_strdup_printf("%s/events-%016" PRIx64 ".db", folder, port_guid);
	return archive;
}

void archive_free(struct archive *archive)
{
	sqlite3_close(archive->db);
	g_free(archive->path);
	g_free(archive);
}

static bool fail(struct archive *archive, GError **error)
{
	g_set_error(error, ARCHIVE_ERROR, sqlite3_errcode(archive->db), "%s: %s", archive->path,
		    sqlite3_errmsg(archive->db));
	g_clear_pointer(&archive->db, sqlite3_close);
	return false;
}

static bool execute(struct archive *archive, const char *sql)
{
	return sqlite3_exec(archive->db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool connect_to_file(struct archive *archive)
{
	if (archive->db)
		return true;

	g_autofree char *folder = g_path_get_dirname(archive->path);

	/* SQLite would create the file readable by all, and reports any failure here itself. */
	g_mkdir_with_parents(folder, 0700);

	int file = open(archive->path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);

	if (file >= 0)
		close(file);
	return sqlite3_open(archive->path, &archive->db) == SQLITE_OK && execute(archive, schema);
}

static char *text_column(sqlite3_stmt *row, enum column column)
{
	const unsigned char *text = sqlite3_column_text(row, column);

	return printable(text ?: (const unsigned char *)"", sqlite3_column_bytes(row, column));
}

static struct past_event *read_event(sqlite3_stmt *row)
{
	g_autofree char *type = text_column(row, TYPE);
	g_autofree char *text = text_column(row, TEXT);
	struct past_event *event = past_event_new(type, text);

	event->number = sqlite3_column_int64(row, NUMBER);
	event->wall_ms = sqlite3_column_int64(row, WALL_MS);
	event->severity = MIN((unsigned)sqlite3_column_int(row, SEVERITY), SEVERITY_DEBUG);
	event->places[0].node_guid = sqlite3_column_int64(row, NODE);
	event->places[0].port = sqlite3_column_int(row, PORT);
	event->places[1].node_guid = sqlite3_column_int64(row, PEER);
	event->places[1].port = sqlite3_column_int(row, PEER_PORT);
	event->count = MAX(sqlite3_column_int(row, COUNT), 1);
	return event;
}

static bool read_events(struct archive *archive, GPtrArray *events)
{
	sqlite3_stmt *query;
	int step;

	if (sqlite3_prepare_v2(
		    archive->db,
		    "SELECT * FROM events LEFT JOIN sums USING (number) WHERE number > max(0,"
		    " (SELECT max(number) FROM events) - ?) ORDER BY number",
		    -1, &query, NULL) != SQLITE_OK)
		return false;
	sqlite3_bind_int(query, 1, HISTORY_CAPACITY);
	while ((step = sqlite3_step(query)) == SQLITE_ROW)
		g_ptr_array_add(events, read_event(query));
	sqlite3_finalize(query);
	return step == SQLITE_DONE;
}

bool archive_load(struct archive *archive, GPtrArray *events, GError **error)
{
	if (!g_file_test(archive->path, G_FILE_TEST_EXISTS) ||
	    (connect_to_file(archive) && read_events(archive, events)))
		return true;

	int cause = sqlite3_errcode(archive->db);
	g_autofree char *aside = g_strconcat(archive->path, ".damaged", NULL);
	g_autofree char *log = g_strconcat(archive->path, "-wal", NULL);

	fail(archive, error);
	if ((cause == SQLITE_CORRUPT || cause == SQLITE_NOTADB || cause == SQLITE_ERROR) &&
	    !g_rename(archive->path, aside)) {
		g_unlink(log);
		g_prefix_error(error, "set aside as %s: ", aside);
	}
	return false;
}

static bool write_event(sqlite3_stmt *insert, const struct past_event *event)
{
	const uint64_t numbers[] = {
		[NUMBER] = event->number,
		[WALL_MS] = event->wall_ms,
		[SEVERITY] = event->severity,
		[NODE] = event->places[0].node_guid,
		[PORT] = event->places[0].port,
		[PEER] = event->places[1].node_guid,
		[PEER_PORT] = event->places[1].port,
	};

	for (int i = 0; i < (int)G_N_ELEMENTS(numbers); i++)
		sqlite3_bind_int64(insert, i + 1, (sqlite3_int64)numbers[i]);
	sqlite3_bind_text(insert, TYPE + 1, event->type, -1, SQLITE_STATIC);
	sqlite3_bind_text(insert, TEXT + 1, event->text, -1, SQLITE_STATIC);
	return sqlite3_step(insert) == SQLITE_DONE && sqlite3_reset(insert) == SQLITE_OK;
}

static bool write_count(struct archive *archive, const struct past_event *event)
{
	if (event->count == 1)
		return true;

	g_autofree char *sql = g_strdup_printf("REPLACE INTO sums VALUES (%" PRIu64 ", %u)",
					       event->number, event->count);

	return execute(archive, sql);
}

bool archive_save(struct archive *archive, const GPtrArray *events, GError **error)
{
	sqlite3_stmt *insert = NULL;
	bool good =
		connect_to_file(archive) && execute(archive, "BEGIN") &&
		sqlite3_prepare_v2(archive->db, "REPLACE INTO events VALUES (?,?,?,?,?,?,?,?,?)",
				   -1, &insert, NULL) == SQLITE_OK;

	for (guint i = 0; good && i < events->len; i++)
		good = write_event(insert, events->pdata[i]) &&
		       write_count(archive, events->pdata[i]);
	sqlite3_finalize(insert);

	g_autofree char *finish = g_strdup_printf(
		"DELETE FROM events WHERE number <= (SELECT max(number) FROM events) - %d;"
		"DELETE FROM sums WHERE number < (SELECT min(number) FROM events); COMMIT",
		HISTORY_CAPACITY);

	return (good && execute(archive, finish)) || fail(archive, error);
}

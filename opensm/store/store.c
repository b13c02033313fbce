/*
 * Follows the ledger onto the disk, one batch at a time on a worker. When the disk fails or
 * stalls, the marker is removed first and answers stop waiting for it, so the fabric carries on.
 * docs/internals/store.md draws its states.
 */
#include "store/store.h"

#include <errno.h>

#include "ledger/batch.h"
#include "ledger/feed.h"
#include "store/backup.h"
#include "store/database.h"
#include "store/import.h"
#include "store/marker.h"
#include "store/restore.h"

enum { BRIEF_BATCH_BYTES = 1024 }; /* a few joins, whose hosts are waiting */
enum { STALL_MS = 1500, FIRST_RETRY_MS = 1000, LAST_RETRY_MS = 60000 };
/* While nothing changes, the files are checked and the marker is renewed this often. */
enum { CHECK_MS = 1000 };
/* A standby's write may take longer by its size, since no host waits for it. */
enum { SLOWEST_BYTES_PER_MS = 1000 };

static const struct event_type store_damaged = { "store_damaged", SEVERITY_WARNING };
static const struct event_type store_replaced = { "store_replaced", SEVERITY_WARNING,
						  RATE_LIMITED };
static const struct event_type store_failing = { "store_failing", SEVERITY_WARNING };
static const struct event_type store_recovered = { "store_recovered", SEVERITY_INFO };

/* Only set_state() changes it. */
enum store_state {
	STORE_IDLE,
	STORE_WRITING,
	/* In these two, answers to hosts do not wait for the store. */
	STORE_FAILED,	/* until it is time to try again */
	STORE_RETRYING, /* a write after a failure is under way, or one that is overdue */
};

enum marker_state {
	MARKER_UNWANTED, /* the ledger is not a master's complete state */
	MARKER_WANTED,	 /* but the database may lack something that was acknowledged */
	MARKER_DUE,	 /* once the batch under way is written, it lacks nothing */
};

/* The worker's, while a write is under way. */
struct write {
	GBytes *batch; /* NULL: only check the files and renew the marker */
	struct marker_contents contents;
	struct database *database; /* NULL: to be opened */
	bool unread; /* the file may hold what the ledger lacks: never write over it */
	enum { FILES_IN_PLACE, DATABASE_REPLACED, MARKER_REPLACED } found;
	GError *error;
};

struct store {
	struct loop *loop;
	struct events *events;
	char *path;
	struct marker *marker;
	struct feed *feed;
	struct timer *writer, *stall, *checker;
	enum store_state state;
	enum marker_state marker_state;
	char *trouble; /* the last failure, in words */
	unsigned retry_ms;
	const char *doubt; /* see store_doubt() */
	int64_t served_ms;
	bool check_due;
	struct write write;
};

static bool is_failing(const struct store *store)
{
	return store->state == STORE_FAILED || store->state == STORE_RETRYING;
}

static void set_state(struct store *store, enum store_state state)
{
	bool was_failing = is_failing(store);

	store->state = state;
	if (is_failing(store) == was_failing)
		return;
	if (was_failing) {
		emit(store->events, &store_recovered, NULL, "%s is being written again",
		     store->path);
		g_clear_pointer(&store->trouble, g_free);
		store->retry_ms = 0;
	} else {
		emit(store->events, &store_failing, NULL,
		     "%s; the fabric is not affected, but until this is fixed a restart asks all "
		     "hosts to register again",
		     store->trouble);
	}
	feed_set_awaited(store->feed, was_failing);
}

static void remove_marker(struct store *store)
{
	store->marker_state = MIN(store->marker_state, MARKER_WANTED);
	marker_remove(store->marker);
}

static void give_up(struct store *store, enum store_state state, const char *why)
{
	remove_marker(store);
	g_free(store->trouble);
	store->trouble = g_strdup_printf("cannot write %s: %s", store->path, why);
	set_state(store, state);
}

static void stalled(void *store)
{
	give_up(store, STORE_RETRYING, "the disk is too slow");
}

/* False if the error is not the file's own, or it cannot be moved. */
static bool set_aside(struct store *store, const GError *error)
{
	g_autofree char *aside =
		g_strdup_printf("%s.aside-%" PRIu64, store->path, loop_wall_ms(store->loop));

	if (error->code != DATABASE_UNUSABLE)
		return false;
	remove_marker(store);
	g_clear_pointer(&store->write.database, database_close);
	if (!database_move(store->path, aside))
		return false;
	store->write.unread = false;
	emit(store->events, &store_damaged, NULL,
	     "cannot use %s: %s; it is set aside as %s, and a new one is begun", store->path,
	     error->message, aside);
	return true;
}

static void retry_later(struct store *store, const GError *error)
{
	give_up(store, STORE_FAILED, error->message);
	feed_restart(store->feed);
	store->retry_ms = CLAMP(store->retry_ms * 2, FIRST_RETRY_MS, LAST_RETRY_MS);
	timer_start(store->writer, store->retry_ms);
}

/* Keeps what another program put at our path as .replaced, overwriting an older one. */
static void make_way(struct store *store)
{
	g_autofree char *aside = g_strconcat(store->path, ".replaced", NULL);

	g_clear_pointer(&store->write.database, database_close);
	if (!database_move(store->path, aside))
		g_set_error_literal(&store->write.error, DATABASE_ERROR, DATABASE_UNAVAILABLE,
				    g_strerror(errno));
}

static void write_batch(void *arg)
{
	struct store *store = arg;
	struct write *write = &store->write;

	write->found = FILES_IN_PLACE;
	if (write->database && !database_is_in_place(write->database)) {
		write->found = DATABASE_REPLACED;
		make_way(store);
		return;
	}
	if (!write->database)
		write->database = database_open(store->path, &write->error);
	if (!write->database)
		return;
	if (write->unread) {
		g_set_error(&write->error, DATABASE_ERROR, DATABASE_UNUSABLE,
			    "it could not be read at the start");
		return;
	}
	if (write->batch && !database_write(write->database, write->batch, &write->error))
		return;
	write->contents.batches = database_batches(write->database);
	marker_update(store->marker, &write->contents);
	if (!write->batch && !marker_is_in_place(store->marker))
		write->found = MARKER_REPLACED;
}

static void write_next(void *arg);

static void begin_anew(struct store *store)
{
	remove_marker(store);
	emit(store->events, &store_replaced, NULL,
	     "%s was deleted or changed by another program, and is written anew; `ibsmctl restore` restores a backup",
	     store->path);
	feed_restart(store->feed);
	set_state(store, is_failing(store) ? STORE_FAILED : STORE_IDLE);
}

static void note_success(struct store *store, bool wrote_batch)
{
	if (store->marker_state == MARKER_DUE) {
		if (store->write.found == MARKER_REPLACED)
			marker_remove(store->marker);
		marker_make(store->marker, &store->write.contents);
	}
	set_state(store, STORE_IDLE);
	if (wrote_batch)
		feed_confirm(store->feed);
}

static void batch_written(void *arg)
{
	struct store *store = arg;
	g_autoptr(GError) error = g_steal_pointer(&store->write.error);
	g_autoptr(GBytes) batch = g_steal_pointer(&store->write.batch);

	timer_stop(store->stall);
	if (error) {
		set_aside(store, error);
		retry_later(store, error);
		return;
	}
	if (store->write.found == DATABASE_REPLACED)
		begin_anew(store);
	else
		note_success(store, batch);
	write_next(store);
}

static void start_writing(struct store *store, GBytes *batch)
{
	size_t size = batch ? g_bytes_get_size(batch) : 0;
	bool is_masters = store->marker_state != MARKER_UNWANTED;

	set_state(store, is_failing(store) ? STORE_RETRYING : STORE_WRITING);
	store->write.batch = batch;
	store->write.contents.served_ms = store->served_ms;
	store->check_due &= !!batch;
	timer_start(store->stall, STALL_MS + (is_masters ? 0 : size / SLOWEST_BYTES_PER_MS));
	if (batch && store->write.database && !is_failing(store) && size <= BRIEF_BATCH_BYTES)
		loop_offload_brief(store->loop, write_batch, batch_written, store);
	else
		loop_offload(store->loop, write_batch, batch_written, store);
}

static void write_next(void *arg)
{
	struct store *store = arg;

	if (store->state == STORE_WRITING || store->state == STORE_RETRYING)
		return;
	if (store->marker_state == MARKER_WANTED && store->state == STORE_IDLE)
		store->marker_state = MARKER_DUE;

	GBytes *batch = feed_take(store->feed);

	if (batch || store->check_due) {
		start_writing(store, batch);
	} else if (store->marker_state == MARKER_DUE) {
		store->write.contents.served_ms = store->served_ms;
		marker_make(store->marker, &store->write.contents);
	}
}

static void write_soon(void *arg)
{
	struct store *store = arg;

	if (!timer_running(store->writer))
		timer_start(store->writer, 0);
}

static void check_files(void *arg)
{
	struct store *store = arg;

	timer_start(store->checker, CHECK_MS);
	store->check_due = true;
	write_soon(store);
}

/* Returns how many batches the file has taken; 0 if it is new or was not read in full. */
static uint64_t load(struct store *store, struct ledger *ledger)
{
	g_autoptr(GError) error = NULL;
	uint64_t batches = database_load(store->path, ledger, &error);

	store->write.unread = error && !set_aside(store, error);
	if (store->write.unread)
		emit(store->events, &store_damaged, NULL,
		     "cannot read %s: %s; starting without what it holds", store->path,
		     error->message);
	return batches;
}

static bool restore(struct store *store, const char *state_dir)
{
	g_autofree char *waiting = backup_waiting_path(state_dir);

	if (g_file_test(waiting, G_FILE_TEST_EXISTS)) {
		remove_marker(store);
		return restore_backup(store->events, waiting, store->path);
	}
	if (!g_file_test(store->path, G_FILE_TEST_EXISTS))
		report_other_store(store->events, state_dir);
	return false;
}

struct store *store_open(struct loop *loop, struct events *events, struct ledger *ledger,
			 const char *state_dir, const char *runtime_dir, uint64_t port_guid)
{
	struct store *store = g_new(struct store, 1);
	g_autofree char *guid2lid = import_path(state_dir);

	*store = (struct store){
		.loop = loop,
		.events = events,
		.path = g_strdup_printf("%s/state-0x%016" PRIx64 ".db", state_dir, port_guid),
		.writer = timer_new(loop, write_next, store),
		.stall = timer_new(loop, stalled, store),
		.checker = timer_new(loop, check_files, store),
	};
	store->marker = marker_new(store->path, runtime_dir);

	bool restored = restore(store, state_dir);
	uint64_t batches = load(store, ledger);

	store->write.contents.batches = batches;
	store->doubt = batches ? marker_check(store->marker, guid2lid, loop_now_ms(loop),
					      &store->write.contents) :
				 "no state is stored";
	store->served_ms = store->write.contents.served_ms;
	if (restored)
		store->doubt = "a backup was restored";
	if (store->doubt)
		remove_marker(store);
	timer_start(store->checker, CHECK_MS);

	store->feed = feed_new(ledger, FEED_LOCAL_KINDS | (batches ? 0 : FEED_COPY_FIRST),
			       write_soon, store);
	feed_set_awaited(store->feed, true);
	/* An empty batch opens the file while the fabric is discovered, and finds trouble early. */
	start_writing(store, batches ? g_byte_array_free_to_bytes(batch_new(BATCH_CHANGES)) :
				       feed_take(store->feed));
	if (!ledger_count(ledger, LEDGER_LID))
		import_opensm(ledger, events, guid2lid);
	return store;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	store->check_due = true;
	write_next(store);
	loop_drain(store->loop);
	feed_free(store->feed);
	timer_free(store->writer);
	timer_free(store->stall);
	timer_free(store->checker);
	g_clear_pointer(&store->write.database, database_close);
	marker_free(store->marker);
	g_free(store->trouble);
	g_free(store->path);
	g_free(store);
}

const char *store_doubt(const struct store *store)
{
	return store->doubt;
}

int64_t store_served_ms(const struct store *store)
{
	return store->served_ms;
}

void store_note_served(struct store *store)
{
	store->served_ms = (int64_t)loop_now_ms(store->loop);
}

void store_set_complete(struct store *store, bool complete)
{
	store->marker_state = complete ? MAX(store->marker_state, MARKER_WANTED) : MARKER_UNWANTED;
	if (complete)
		write_soon(store);
	else
		remove_marker(store);
}

const char *store_trouble(const struct store *store)
{
	return store->trouble;
}

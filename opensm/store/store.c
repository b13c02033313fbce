/*
 * Follows the ledger onto the disk, one batch at a time on a worker. When the disk fails or
 * stalls, the seal is broken first and answers stop waiting for it, so the fabric carries on.
 */
#include "store/store.h"

#include <errno.h>

#include "ledger/batch.h"
#include "ledger/feed.h"
#include "store/database.h"
#include "store/import.h"
#include "store/seal.h"

enum { BRIEF_BATCH_BYTES = 1024 }; /* a few joins, whose hosts are waiting */
enum { STALL_MS = 1500, FIRST_RETRY_MS = 1000, LAST_RETRY_MS = 60000 };
/* While nothing changes, the files are checked and the seal is renewed this often. */
enum { CHECK_MS = 1000 };
/* A full copy takes its time, and only a master has hosts that wait for it. */
enum { SLOWEST_BYTES_PER_MS = 1000 };

static const struct event_type store_damaged = { "store_damaged", SEVERITY_WARNING };
static const struct event_type store_replaced = { "store_replaced", SEVERITY_WARNING,
						  RATE_LIMITED };
static const struct event_type store_failing = { "store_failing", SEVERITY_WARNING };
static const struct event_type store_recovered = { "store_recovered", SEVERITY_INFO };

struct store {
	struct loop *loop;
	struct events *events;
	char *path;
	struct seal *seal;
	struct feed *feed;
	struct timer *writer, *stall, *checker;
	char *trouble;
	unsigned retry_ms;
	const char *doubt;
	int64_t served_ms;
	bool vouched, check_due, busy;
	bool seal_after_batch; /* nothing has been acknowledged that the batch under way lacks */

	/* The worker's, while busy. */
	GBytes *batch; /* NULL: only check the files and renew the seal */
	struct seal_contents sealed;
	bool files_replaced, seal_replaced;
	struct database *database; /* NULL: to be opened */
	bool unread; /* the file may hold what the ledger lacks: never write over it */
	GError *error;
};

static void break_seal(struct store *store)
{
	store->seal_after_batch = false;
	seal_break(store->seal);
}

static void give_up(struct store *store, const char *why)
{
	break_seal(store);
	if (!store->trouble)
		emit(store->events, &store_failing, NULL,
		     "cannot write %s: %s; the fabric is not affected, but until this is mended a "
		     "restart asks all hosts to register again",
		     store->path, why);
	g_free(store->trouble);
	store->trouble = g_strdup_printf("cannot write %s: %s", store->path, why);
	feed_set_awaited(store->feed, false);
}

static void stalled(void *store)
{
	give_up(store, "the disk is too slow");
}

/* False if the error is not the file's own, or it cannot be moved. */
static bool set_aside(struct store *store, const GError *error)
{
	g_autofree char *aside =
		g_strdup_printf("%s.aside-%" PRIu64, store->path, loop_wall_ms(store->loop));

	if (error->code != DATABASE_UNUSABLE)
		return false;
	break_seal(store);
	g_clear_pointer(&store->database, database_close);
	if (!database_move(store->path, aside))
		return false;
	store->unread = false;
	emit(store->events, &store_damaged, NULL,
	     "cannot use %s: %s; it is set aside as %s, and a new one is begun", store->path,
	     error->message, aside);
	return true;
}

static void retry_later(struct store *store, const GError *error)
{
	give_up(store, error->message);
	feed_restart(store->feed);
	store->retry_ms = CLAMP(store->retry_ms * 2, FIRST_RETRY_MS, LAST_RETRY_MS);
	timer_start(store->writer, store->retry_ms);
}

/* Whatever lies where our files were is kept, in place of what lay there the last time. */
static void make_way(struct store *store)
{
	g_autofree char *aside = g_strconcat(store->path, ".replaced", NULL);

	g_clear_pointer(&store->database, database_close);
	if (!database_move(store->path, aside))
		g_set_error_literal(&store->error, DATABASE_ERROR, DATABASE_UNAVAILABLE,
				    g_strerror(errno));
}

static void write_batch(void *arg)
{
	struct store *store = arg;

	store->files_replaced = store->database && !database_is_in_place(store->database);
	if (store->files_replaced) {
		make_way(store);
		return;
	}
	if (!store->database)
		store->database = database_open(store->path, &store->error);
	if (!store->database)
		return;
	if (store->unread) {
		g_set_error(&store->error, DATABASE_ERROR, DATABASE_UNUSABLE,
			    "it could not be read at the start");
		return;
	}
	if (store->batch && !database_write(store->database, store->batch, &store->error))
		return;
	store->sealed.batches = database_batches(store->database);
	seal_update(store->seal, &store->sealed);
	store->seal_replaced = !store->batch && !seal_is_in_place(store->seal);
}

static void write_next(void *arg);

static void begin_anew(struct store *store)
{
	break_seal(store);
	emit(store->events, &store_replaced, NULL,
	     "%s was deleted or changed by another program, and is written anew; stop the manager before restoring a backup",
	     store->path);
	feed_restart(store->feed);
}

static void note_success(struct store *store, bool wrote_batch)
{
	if (store->seal_replaced && store->seal_after_batch)
		seal_break(store->seal);
	if (store->seal_after_batch)
		seal_make(store->seal, &store->sealed);
	if (store->trouble)
		emit(store->events, &store_recovered, NULL, "%s is being written again",
		     store->path);
	g_clear_pointer(&store->trouble, g_free);
	store->retry_ms = 0;
	feed_set_awaited(store->feed, true);
	if (wrote_batch)
		feed_confirm(store->feed);
}

static void batch_written(void *arg)
{
	struct store *store = arg;
	g_autoptr(GError) error = g_steal_pointer(&store->error);
	g_autoptr(GBytes) batch = g_steal_pointer(&store->batch);

	timer_stop(store->stall);
	store->busy = false;
	if (error) {
		set_aside(store, error);
		retry_later(store, error);
		return;
	}
	if (store->files_replaced)
		begin_anew(store);
	else
		note_success(store, batch);
	write_next(store);
}

static void start_writing(struct store *store, GBytes *batch)
{
	size_t size = batch ? g_bytes_get_size(batch) : 0;

	store->batch = batch;
	store->busy = true;
	store->check_due &= !!batch;
	store->sealed.served_ms = store->served_ms;
	timer_start(store->stall, STALL_MS + (store->vouched ? 0 : size / SLOWEST_BYTES_PER_MS));
	if (batch && store->database && !store->trouble && size <= BRIEF_BATCH_BYTES)
		loop_offload_brief(store->loop, write_batch, batch_written, store);
	else
		loop_offload(store->loop, write_batch, batch_written, store);
}

static void write_next(void *arg)
{
	struct store *store = arg;

	if (store->busy)
		return;
	store->seal_after_batch = store->vouched && !store->trouble;

	GBytes *batch = feed_take(store->feed);

	if (batch || store->check_due) {
		start_writing(store, batch);
	} else if (store->seal_after_batch) {
		store->sealed.served_ms = store->served_ms;
		seal_make(store->seal, &store->sealed);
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

	store->unread = error && !set_aside(store, error);
	if (store->unread)
		emit(store->events, &store_damaged, NULL,
		     "cannot read %s: %s; starting without what it holds", store->path,
		     error->message);
	return batches;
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
	store->seal = seal_new(store->path, runtime_dir);

	uint64_t batches = load(store, ledger);

	store->sealed.batches = batches;
	store->doubt =
		batches ? seal_check(store->seal, guid2lid, loop_now_ms(loop), &store->sealed) :
			  "no state is stored";
	store->served_ms = store->sealed.served_ms;
	if (store->doubt)
		break_seal(store);
	timer_start(store->checker, CHECK_MS);

	store->feed =
		feed_new(ledger, FEED_SECRETS | (batches ? 0 : FEED_COPY_FIRST), write_soon, store);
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
	g_clear_pointer(&store->database, database_close);
	seal_free(store->seal);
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

void store_set_complete(struct store *store, bool whole)
{
	store->vouched = whole;
	if (whole)
		write_soon(store);
	else
		break_seal(store);
}

const char *store_trouble(const struct store *store)
{
	return store->trouble;
}

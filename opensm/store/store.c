/*
 * Follows the ledger onto the disk, one batch at a time on a worker. When the disk fails or
 * stalls, the seal is broken first and answers stop waiting for it, so the fabric carries on.
 */
#include "store/store.h"

#include "ledger/batch.h"
#include "ledger/feed.h"
#include "store/database.h"
#include "store/import.h"
#include "store/seal.h"

enum { BRIEF_BATCH_BYTES = 1024 }; /* a few joins, whose hosts are waiting */
enum { STALL_MS = 1500, FIRST_RETRY_MS = 1000, LAST_RETRY_MS = 60000 };

static const struct event_type store_damaged = { "store_damaged", SEVERITY_WARNING };
static const struct event_type store_failing = { "store_failing", SEVERITY_WARNING };
static const struct event_type store_recovered = { "store_recovered", SEVERITY_INFO };

struct store {
	struct loop *loop;
	struct events *events;
	char *path;
	struct seal *seal;
	struct feed *feed;
	struct timer *writer, *stall;
	char *trouble;
	unsigned retry_ms;
	bool was_whole, vouched;
	bool seal_after_batch; /* nothing has been acknowledged that the batch under way lacks */

	/* The worker's, while there is a batch. */
	GBytes *batch;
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

static void write_batch(void *arg)
{
	struct store *store = arg;

	if (!store->database)
		store->database = database_open(store->path, &store->error);
	if (!store->database)
		return;
	if (store->unread)
		g_set_error(&store->error, DATABASE_ERROR, DATABASE_UNUSABLE,
			    "it could not be read at the start");
	else if (database_write(store->database, store->batch, &store->error))
		seal_update(store->seal, database_batches(store->database));
}

static void write_next(void *arg);

static void batch_written(void *arg)
{
	struct store *store = arg;
	g_autoptr(GError) error = g_steal_pointer(&store->error);

	timer_stop(store->stall);
	g_clear_pointer(&store->batch, g_bytes_unref);
	if (error) {
		set_aside(store, error);
		retry_later(store, error);
		return;
	}
	if (store->seal_after_batch)
		seal_make(store->seal, database_batches(store->database));
	if (store->trouble)
		emit(store->events, &store_recovered, NULL, "%s is being written again",
		     store->path);
	g_clear_pointer(&store->trouble, g_free);
	store->retry_ms = 0;
	feed_set_awaited(store->feed, true);
	feed_confirm(store->feed);
	write_next(store);
}

static void start_writing(struct store *store, GBytes *batch)
{
	store->batch = batch;
	timer_start(store->stall, STALL_MS);
	if (store->database && !store->trouble && g_bytes_get_size(batch) <= BRIEF_BATCH_BYTES)
		loop_offload_brief(store->loop, write_batch, batch_written, store);
	else
		loop_offload(store->loop, write_batch, batch_written, store);
}

static void write_next(void *arg)
{
	struct store *store = arg;

	if (store->batch)
		return;
	store->seal_after_batch = store->vouched && !store->trouble;

	GBytes *batch = feed_take(store->feed);

	if (batch)
		start_writing(store, batch);
	else if (store->seal_after_batch)
		seal_make(store->seal, database_batches(store->database));
}

static void write_soon(void *arg)
{
	struct store *store = arg;

	if (!timer_running(store->writer))
		timer_start(store->writer, 0);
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
	};
	store->seal = seal_new(store->path, runtime_dir);

	uint64_t batches = load(store, ledger);

	/* OpenSM on our port would have left our LID in every port, but it does write guid2lid. */
	store->was_whole = batches && seal_holds(store->seal, batches, guid2lid);
	if (!store->was_whole)
		break_seal(store);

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
	write_next(store);
	loop_drain(store->loop);
	feed_free(store->feed);
	timer_free(store->writer);
	timer_free(store->stall);
	g_clear_pointer(&store->database, database_close);
	seal_free(store->seal);
	g_free(store->trouble);
	g_free(store->path);
	g_free(store);
}

bool store_was_whole(const struct store *store)
{
	return store->was_whole;
}

void store_vouch(struct store *store, bool whole)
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

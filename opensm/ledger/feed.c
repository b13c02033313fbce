/* Collects the ledger's changes for the store and each standby, and holds answers back for them. */
#include "ledger/feed.h"

#include "ledger/batch.h"
#include "ledger/private.h"

/* Changes may take this much more room than a full copy before one replaces them. */
enum { SLACK_BYTES = 1 << 20 };

struct feed {
	struct ledger *ledger;
	enum feed_flags flags;
	void (*changed)(void *arg);
	void *arg;

	GByteArray *changes; /* not yet taken; NULL when the next batch is a full copy */
	uint64_t change_count;
	uint64_t taken_count;
	uint64_t taken_sequence, confirmed_sequence;
	bool taken, awaited;
};

static bool carries(const struct feed *feed, enum ledger_kind kind)
{
	return !ledger_kind_is_local(kind) || feed->flags & FEED_LOCAL_KINDS;
}

static void note_change(struct feed *feed, const struct ledger_record *record)
{
	if (!carries(feed, record->kind))
		return;
	if (feed->changes && feed->changes->len > feed->ledger->copy_size + SLACK_BYTES)
		g_clear_pointer(&feed->changes, g_byte_array_unref);
	if (feed->changes)
		batch_append(feed->changes, record);
	if (!feed->change_count++)
		feed->changed(feed->arg);
}

void feeds_note_change(struct ledger *ledger, const struct ledger_record *record)
{
	for (guint i = 0; i < ledger->feeds->len; i++)
		note_change(ledger->feeds->pdata[i], record);
}

struct feed *feed_new(struct ledger *ledger, enum feed_flags flags, void (*changed)(void *arg),
		      void *arg)
{
	struct feed *feed = g_new(struct feed, 1);

	*feed = (struct feed){ ledger, flags, changed, arg };
	if (!(flags & FEED_COPY_FIRST)) {
		feed->changes = batch_new(BATCH_CHANGES);
		feed->confirmed_sequence = ledger->sequence;
	}
	g_ptr_array_add(ledger->feeds, feed);
	return feed;
}

void feed_free(struct feed *feed)
{
	struct ledger *ledger = feed->ledger;

	g_ptr_array_remove(ledger->feeds, feed);
	g_clear_pointer(&feed->changes, g_byte_array_unref);
	g_free(feed);
	ledger_review(ledger);
}

static uint64_t untaken(const struct feed *feed)
{
	uint64_t records = 0;

	if (feed->changes)
		return feed->change_count;
	for (int kind = LEDGER_LID; kind < LEDGER_KIND_END; kind++)
		records += carries(feed, kind) ? ledger_count(feed->ledger, kind) : 0;
	return MAX(records, 1); /* an empty copy is news too */
}

static void copy_record(void *batch, const struct ledger_record *record)
{
	batch_append(batch, record);
}

GBytes *feed_take(struct feed *feed)
{
	GByteArray *batch = feed->changes;

	if (feed->taken || !untaken(feed))
		return NULL;
	if (!batch) {
		batch = batch_new(BATCH_COPY);
		for (int kind = LEDGER_LID; kind < LEDGER_KIND_END; kind++)
			if (carries(feed, kind))
				ledger_each(feed->ledger, kind, copy_record, batch);
	}
	feed->taken = true;
	feed->taken_count = untaken(feed);
	feed->taken_sequence = feed->ledger->sequence;
	feed->changes = batch_new(BATCH_CHANGES);
	feed->change_count = 0;
	return g_byte_array_free_to_bytes(batch);
}

void feed_confirm(struct feed *feed)
{
	feed->taken = false;
	feed->confirmed_sequence = feed->taken_sequence;
	ledger_review(feed->ledger);
}

void feed_restart(struct feed *feed)
{
	feed->taken = false;
	g_clear_pointer(&feed->changes, g_byte_array_unref);
}

void feed_set_awaited(struct feed *feed, bool awaited)
{
	feed->awaited = awaited;
	ledger_review(feed->ledger);
}

bool feed_is_drained(const struct feed *feed)
{
	return !feed_lag(feed);
}

uint64_t feed_lag(const struct feed *feed)
{
	return untaken(feed) + (feed->taken ? feed->taken_count : 0);
}

enum ledger_standing ledger_standing(const struct ledger *ledger)
{
	return ledger->ask_standing ? ledger->ask_standing(ledger->standing_arg) : LEDGER_MASTER;
}

void ledger_ask_standing(struct ledger *ledger, enum ledger_standing (*ask)(void *arg), void *arg)
{
	ledger->ask_standing = ask;
	ledger->standing_arg = arg;
	ledger_review(ledger);
}

static enum ledger_standing resigned(void *unused)
{
	return LEDGER_NOT_MASTER;
}

void ledger_resign(struct ledger *ledger)
{
	ledger_ask_standing(ledger, resigned, NULL);
}

/* The last change that every awaited feed has confirmed. */
static uint64_t safe_sequence(const struct ledger *ledger)
{
	uint64_t sequence = ledger->sequence;

	for_each_pointer (const struct feed, feed, ledger->feeds)
		if (feed->awaited && !feed_is_drained(feed))
			sequence = MIN(sequence, feed->confirmed_sequence);
	return sequence;
}

/* The standing is asked for each waiter, because the one before may have changed it. */
void ledger_review(struct ledger *ledger)
{
	for (enum ledger_standing standing;
	     (standing = ledger_standing(ledger)) != LEDGER_IN_DOUBT;) {
		bool is_master = standing == LEDGER_MASTER;

		if (!waiters_wake_one(&ledger->waiters,
				      is_master ? safe_sequence(ledger) : UINT64_MAX, is_master))
			return;
	}
}

void ledger_when_safe(struct ledger *ledger, waiter_fn *then, void *arg)
{
	waiters_add(&ledger->waiters, ledger->sequence, then, arg);
	ledger_review(ledger);
}

void ledger_cancel_waits(struct ledger *ledger, void *arg)
{
	waiters_cancel(&ledger->waiters, arg);
}

/* What ledger.c, which holds the records, shares with feed.c and update.c. */
#pragma once

#include "ledger/ledger.h"

struct ledger {
	GTree *records[LEDGER_KIND_END]; /* of struct ledger_record, ordered by key */
	ledger_record_fn *watcher;
	void *watcher_arg;
	uint64_t sequence; /* the number of changes so far */
	size_t copy_size;  /* of a batch that holds every record */

	GPtrArray *feeds;
	struct waiters waiters;
	enum ledger_standing (*ask_standing)(void *arg);
	void *standing_arg;
};

void feeds_note_change(struct ledger *ledger, const struct ledger_record *record);
/* By kind, then by key. */
int record_order(const struct ledger_record *a, const struct ledger_record *b);

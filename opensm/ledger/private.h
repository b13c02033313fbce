/* What ledger.c, which holds the records, shares with feed.c and update.c. */
#pragma once

#include "ledger/ledger.h"

struct ledger {
	GTree *records[LEDGER_KIND_END]; /* of struct ledger_record, ordered by key */
	GArray *watchers;
	uint64_t sequence; /* the number of changes so far */
	size_t copy_size;  /* of a batch that holds every record */

	GPtrArray *feeds;
	GQueue waits;
	enum ledger_standing (*judge)(void *arg);
	void *judge_arg;
};

/* By kind, then by key. */
int record_order(const struct ledger_record *a, const struct ledger_record *b);

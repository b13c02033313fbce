/* Loads one kind of record from the ledger, and weeds out the damaged ones. */
#include "mcast/restore.h"

static const struct event_type state_discarded = { "sa_state_discarded", SEVERITY_WARNING };

struct restoring {
	struct ledger *ledger;
	restore_fn *load;
	void *arg;
	unsigned discarded;
};

static void restore_one(void *arg, const struct ledger_record *record)
{
	struct restoring *restoring = arg;

	if (restoring->load(restoring->arg, record))
		return;
	restoring->discarded++;
	ledger_delete(restoring->ledger, record->kind, record->key, record->key_size);
}

void restore(struct sm *sm, enum ledger_kind kind, const char *what, restore_fn *load, void *arg)
{
	struct restoring restoring = { sm->ledger, load, arg };

	if (!sm->serving)
		return;
	ledger_each(sm->ledger, kind, restore_one, &restoring);
	if (restoring.discarded)
		emit(sm->events, &state_discarded, NULL,
		     "stored %s that make no sense were discarded: %u; their hosts must register them again",
		     what, restoring.discarded);
}

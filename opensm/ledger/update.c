/*
 * A full copy is in the ledger's own order, so the two are merged: what lies between two of its
 * records is deleted. Only real differences count as changes.
 */
#include "ledger/update.h"

#include "ledger/batch.h"
#include "ledger/private.h"

struct update {
	struct ledger *ledger;
	GBytes *batch;
	size_t offset;		   /* of the record after `next` */
	struct ledger_record last; /* the last that was applied; at first it has no key */
	struct ledger_record next; /* it has no key at the end */
};

static bool is_sound(GBytes *batch)
{
	struct ledger_record last = { 0 }, record;
	size_t offset = 0;

	if (!batch_each(batch, NULL, NULL))
		return false;
	for (; batch_is_copy(batch) && batch_next(batch, &offset, &record); last = record)
		if (last.key && record_order(&last, &record) >= 0)
			return false;
	return true;
}

static void read_next(struct update *update)
{
	while (batch_next(update->batch, &update->offset, &update->next))
		if (ledger_kind_is_known(update->next.kind) &&
		    !ledger_kind_is_local(update->next.kind))
			return;
	update->next.key = NULL;
}

struct update *update_new(struct ledger *ledger, GBytes *batch)
{
	if (!is_sound(batch))
		return NULL;

	struct update *update = g_new(struct update, 1);

	*update = (struct update){ ledger, g_bytes_ref(batch), .last.kind = LEDGER_LID };
	read_next(update);
	return update;
}

/* The ledger's first record after `last`, if the copy lacks it. */
static const struct ledger_record *find_surplus(const struct update *update)
{
	const struct ledger_record *last = &update->last, *next = &update->next;
	int last_kind = next->key ? (int)next->kind : LEDGER_KIND_END - 1;

	for (int kind = last->kind; kind <= last_kind; kind++) {
		GTree *tree = update->ledger->records[kind];
		GTreeNode *node = last->key && kind == (int)last->kind ?
					  g_tree_upper_bound(tree, last) :
					  g_tree_node_first(tree);

		if (!node || ledger_kind_is_local(kind))
			continue;

		const struct ledger_record *record = g_tree_node_value(node);

		return !next->key || record_order(record, next) < 0 ? record : NULL;
	}
	return NULL;
}

static void apply_next(struct update *update)
{
	const struct ledger_record *record = &update->next;

	if (record->value)
		ledger_put(update->ledger, record->kind, record->key, record->key_size,
			   record->value, record->value_size);
	else
		ledger_delete(update->ledger, record->kind, record->key, record->key_size);
	update->last = *record;
	read_next(update);
}

bool update_step(struct update *update, size_t records)
{
	bool is_copy = batch_is_copy(update->batch);

	while (records--) {
		const struct ledger_record *surplus = is_copy ? find_surplus(update) : NULL;

		if (surplus)
			ledger_delete(update->ledger, surplus->kind, surplus->key,
				      surplus->key_size);
		else if (update->next.key)
			apply_next(update);
		else
			return true;
	}
	return false;
}

void update_finish(struct update *update)
{
	update_step(update, SIZE_MAX);
	g_bytes_unref(update->batch);
	g_free(update);
}

/* The ledger's records: a sorted tree for each kind. */
#include <string.h>

#include "ledger/batch.h"
#include "ledger/private.h"

static int by_key(const void *left, const void *right, void *unused)
{
	const struct ledger_record *a = left, *b = right;
	int order = memcmp(a->key, b->key, MIN(a->key_size, b->key_size));

	return order ? order : (a->key_size > b->key_size) - (a->key_size < b->key_size);
}

int record_order(const struct ledger_record *a, const struct ledger_record *b)
{
	return a->kind != b->kind ? (int)a->kind - (int)b->kind : by_key(a, b, NULL);
}

/* One reference-counted block, so a record outlives a visitor that replaces it. */
static struct ledger_record *record_new(enum ledger_kind kind, const void *key, size_t key_size,
					const void *value, size_t value_size)
{
	struct ledger_record *record = g_rc_box_alloc(sizeof(*record) + value_size + key_size);
	uint8_t *bytes = (uint8_t *)(record + 1);

	if (value_size)
		memcpy(bytes, value, value_size);
	memcpy(bytes + value_size, key, key_size);
	*record = (struct ledger_record){ kind, bytes + value_size, key_size, bytes, value_size };
	return record;
}

static struct ledger_record *find(const struct ledger *ledger, enum ledger_kind kind,
				  const void *key, size_t key_size)
{
	return g_tree_lookup(ledger->records[kind], &(struct ledger_record){ kind, key, key_size });
}

static void announce(struct ledger *ledger, const struct ledger_record *record)
{
	ledger->sequence++;
	feeds_note_change(ledger, record);
	if (ledger->watcher)
		ledger->watcher(ledger->watcher_arg, record);
}

struct ledger *ledger_new(void)
{
	struct ledger *ledger = g_new0(struct ledger, 1);

	for (int kind = LEDGER_LID; kind < LEDGER_KIND_END; kind++)
		ledger->records[kind] = g_tree_new_full(by_key, NULL, NULL, g_rc_box_release);
	ledger->feeds = g_ptr_array_new();
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	ledger_resign(ledger);
	for (int kind = LEDGER_LID; kind < LEDGER_KIND_END; kind++)
		g_tree_unref(ledger->records[kind]);
	g_ptr_array_unref(ledger->feeds);
	g_free(ledger);
}

void ledger_put(struct ledger *ledger, enum ledger_kind kind, const void *key, size_t key_size,
		const void *value, size_t value_size)
{
	const struct ledger_record *old = find(ledger, kind, key, key_size);

	if (old && old->value_size == value_size &&
	    (!value_size || !memcmp(old->value, value, value_size)))
		return;

	struct ledger_record *record = record_new(kind, key, key_size, value, value_size);

	ledger->copy_size += batch_record_size(record) - (old ? batch_record_size(old) : 0);
	g_tree_replace(ledger->records[kind], record, record);
	announce(ledger, record);
}

void ledger_delete(struct ledger *ledger, enum ledger_kind kind, const void *key, size_t key_size)
{
	struct ledger_record *old = find(ledger, kind, key, key_size);

	if (!old)
		return;
	ledger->copy_size -= batch_record_size(old);
	g_tree_steal(ledger->records[kind], old);
	announce(ledger, &(struct ledger_record){ kind, old->key, old->key_size });
	g_rc_box_release(old);
}

const void *ledger_get(const struct ledger *ledger, enum ledger_kind kind, const void *key,
		       size_t key_size, size_t *value_size)
{
	const struct ledger_record *record = find(ledger, kind, key, key_size);

	if (value_size)
		*value_size = record ? record->value_size : 0;
	return record ? record->value : NULL;
}

void ledger_put_bytes(struct ledger *ledger, enum ledger_kind kind, const void *key,
		      size_t key_size, GBytes *value)
{
	if (value)
		ledger_put(ledger, kind, key, key_size, g_bytes_get_data(value, NULL),
			   g_bytes_get_size(value));
	else
		ledger_delete(ledger, kind, key, key_size);
}

GBytes *ledger_copy(const struct ledger *ledger, enum ledger_kind kind, const void *key,
		    size_t key_size)
{
	const struct ledger_record *record = find(ledger, kind, key, key_size);

	return record ? g_bytes_new(record->value, record->value_size) : NULL;
}

void ledger_each(struct ledger *ledger, enum ledger_kind kind, ledger_record_fn *visit, void *arg)
{
	GTree *tree = ledger->records[kind];

	for (GTreeNode *node = g_tree_node_first(tree); node;) {
		struct ledger_record *record = g_rc_box_acquire(g_tree_node_value(node));
		uint64_t sequence = ledger->sequence;

		visit(arg, record);
		node = sequence == ledger->sequence ? g_tree_node_next(node) :
						      g_tree_upper_bound(tree, record);
		g_rc_box_release(record);
	}
}

size_t ledger_count(const struct ledger *ledger, enum ledger_kind kind)
{
	return g_tree_nnodes(ledger->records[kind]);
}

static void delete_record(void *ledger, const struct ledger_record *record)
{
	ledger_delete(ledger, record->kind, record->key, record->key_size);
}

void ledger_clear(struct ledger *ledger, enum ledger_kind kind)
{
	ledger_each(ledger, kind, delete_record, ledger);
}

void ledger_watch(struct ledger *ledger, ledger_record_fn *changed, void *arg)
{
	ledger->watcher = changed;
	ledger->watcher_arg = arg;
}

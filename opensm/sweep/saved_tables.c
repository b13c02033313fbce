/*
 * For each switch the file has a `struct heading`, its table, and its P_Keys, in the host's byte
 * order. The P_Keys are those of each port and then of the end port at its far end: a count, or
 * NO_TABLE, and the keys.
 */
#include "sweep/saved_tables.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "routing/routes.h"

enum { FIRST_SAVE_MS = 200, SAVES_APART_MS = 5 * 60 * 1000 };
enum { NO_TABLE = UINT16_MAX, KEY_WORDS_MAX = 1 << 20 };

struct heading {
	uint64_t guid;
	uint32_t table_size, key_words;
};

struct saved_switch {
	struct heading heading;
	const uint8_t *table;
	uint16_t *keys;
};

struct saved_tables {
	struct sm *sm;
	struct timer *timer;
	uint64_t next_ms;
	char *path;
	GArray *switches; /* of struct saved_switch, while a worker writes them */
};

static char *path_of(const struct sm *sm)
{
	return sm->config->state_dir ?
		       g_strdup_printf("%s/tables-%016" PRIx64, sm->config->state_dir,
				       sm->transport->port_guid) :
		       NULL;
}

static void append_keys(GArray *words, const struct port *port)
{
	uint16_t count = port && port_pkeys_known(port) ? port->pkeys->count : NO_TABLE;

	g_array_append_val(words, count);
	if (count != NO_TABLE)
		g_array_append_vals(words, port->pkeys->keys, count);
}

static struct saved_switch describe(struct node *node)
{
	GArray *words = g_array_new(false, false, sizeof(uint16_t));

	for_each_port (port, node) {
		append_keys(words, port);
		append_keys(words, port_far_end(port));
	}

	struct heading heading = { node->guid, node->sw->lft_size, words->len };

	node->sw->lft_shared = true;
	return (struct saved_switch){ heading, shared_table_ref(node->sw->lft),
				      (uint16_t *)g_array_free(words, false) };
}

static void clear_switch(void *data)
{
	struct saved_switch *sw = data;

	shared_table_unref((uint8_t *)sw->table);
	g_free(sw->keys);
}

/* A new file, since ext4 flushes one that replaces another, and the store would wait for that. */
static void write_file(void *arg)
{
	const struct saved_tables *saved = arg;

	unlink(saved->path);

	FILE *file = fdopen(open(saved->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600), "w");

	for (guint i = 0; file && !ferror(file) && i < saved->switches->len; i++) {
		const struct saved_switch *sw =
			&g_array_index(saved->switches, struct saved_switch, i);

		fwrite(&sw->heading, sizeof(sw->heading), 1, file);
		fwrite(sw->table, 1, sw->heading.table_size, file);
		fwrite(sw->keys, sizeof(*sw->keys), sw->heading.key_words, file);
	}
	if (file && (ferror(file) | fclose(file))) /* the store needs the room more */
		unlink(saved->path);
}

static void written(void *arg)
{
	struct saved_tables *saved = arg;

	g_clear_pointer(&saved->switches, g_array_unref);
}

static void save(void *arg)
{
	struct saved_tables *saved = arg;

	if (saved->switches)
		return;
	saved->next_ms = loop_now_ms(saved->sm->loop) + SAVES_APART_MS;
	saved->switches = g_array_new(false, false, sizeof(struct saved_switch));
	g_array_set_clear_func(saved->switches, clear_switch);
	for_each_node (node, saved->sm->fabric)
		if (node->present && node->sw && node->sw->lft) {
			struct saved_switch sw = describe(node);

			g_array_append_val(saved->switches, sw);
		}
	loop_offload(saved->sm->loop, write_file, written, saved);
}

void saved_tables_note_change(struct saved_tables *saved)
{
	uint64_t now_ms = loop_now_ms(saved->sm->loop);

	if (saved->path && !timer_running(saved->timer))
		timer_start(saved->timer, MAX(saved->next_ms, now_ms + FIRST_SAVE_MS) - now_ms);
}

/* Returns the words after this table. */
static const uint16_t *take_keys(struct port *port, const uint16_t *words, const uint16_t *end)
{
	if (words == end)
		return end;

	uint16_t count = *words++;

	if (count == NO_TABLE || count > end - words)
		return words;
	if (port && !port->pkeys && count <= port_pkey_capacity(port)) {
		port->pkeys = g_malloc0(sizeof(*port->pkeys) + count * sizeof(*words));
		port->pkeys->count = count;
		memcpy(port->pkeys->keys, words, count * sizeof(*words));
	}
	return words + count;
}

static bool load_switch(struct fabric *fabric, FILE *file)
{
	static uint8_t table[LID_UNICAST_MAX + 1];
	struct heading heading;

	if (!fread(&heading, sizeof(heading), 1, file) || heading.table_size > sizeof(table) ||
	    heading.table_size % LFT_BLOCK_SIZE || heading.key_words > KEY_WORDS_MAX)
		return false;

	g_autofree uint16_t *keys = g_new(uint16_t, heading.key_words);
	struct node *node = fabric_node(fabric, heading.guid);
	const uint16_t *words = keys;

	if (!fread(table, heading.table_size, 1, file) ||
	    !fread(keys, heading.key_words * sizeof(*keys), 1, file))
		return false;
	if (!node || !node->present || !node->sw || node->sw->lft)
		return true;
	memcpy(switch_own_table(node->sw, heading.table_size), table, heading.table_size);
	for_each_port (port, node) {
		words = take_keys(port, words, keys + heading.key_words);
		words = take_keys(port_far_end(port), words, keys + heading.key_words);
	}
	return true;
}

void saved_tables_load(struct sm *sm)
{
	g_autofree char *path = path_of(sm);
	FILE *file = path ? fopen(path, "re") : NULL;

	while (file && load_switch(sm->fabric, file))
		;
	if (file)
		fclose(file);
}

struct saved_tables *saved_tables_new(struct sm *sm)
{
	struct saved_tables *saved = g_new0(struct saved_tables, 1);

	saved->sm = sm;
	saved->path = path_of(sm);
	saved->timer = timer_new(sm->loop, save, saved);
	return saved;
}

void saved_tables_free(struct saved_tables *saved)
{
	timer_free(saved->timer);
	g_free(saved->path);
	g_free(saved);
}

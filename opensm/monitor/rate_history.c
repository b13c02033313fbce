#include "monitor/rate_history.h"

#include <glib/gstdio.h>
#include <math.h>

#include "monitor/history.h"

/*
 * A file is named FROM-TO, in milliseconds of the wall clock. It holds nodes, each of which is
 * followed by those of its ports that were not idle. A share fills its field at line rate.
 */
enum { NODE_GUID = WIRE_BYTES(0, 8), NODE_PORTS = WIRE_BYTES(8, 1), NODE_SIZE = 9 };
enum {
	PORT_NUMBER = WIRE_BYTES(0, 1),
	PORT_SENT = WIRE_BYTES(1, 1),
	PORT_WAITED = WIRE_BYTES(2, 2),
	PORT_ERRORS = WIRE_BYTES(4, 2),
	PORT_SIZE = 6,
};

static const struct event_type unsaved = { "rates_unsaved", SEVERITY_WARNING };

struct rate_period {
	uint64_t from_ms, to_ms;
	GByteArray *bytes;
	guint node_at; /* where the last node begins */
	char *folder;
	struct events *events;
	GError *error;
};

struct period_file {
	uint64_t from_ms, to_ms;
	char *path;
};

char *rate_history_folder(const struct sm *sm)
{
	return sm->config->state_dir ?
		       g_strdup_printf("%s/rates-%016" PRIx64, sm->config->state_dir,
				       sm->transport->port_guid) :
		       NULL;
}

struct rate_period *rate_period_new(uint64_t from_ms, uint64_t to_ms)
{
	struct rate_period *period = g_new(struct rate_period, 1);

	*period = (struct rate_period){ from_ms, to_ms, g_byte_array_new() };
	return period;
}

void rate_period_add(struct rate_period *period, struct event_place place, struct usage usage)
{
	GByteArray *bytes = period->bytes;
	uint8_t node[NODE_SIZE] = { 0 }, port[PORT_SIZE] = { 0 };

	wire_set(port, PORT_SENT, lrintf(usage_sent(usage) * UINT8_MAX));
	wire_set(port, PORT_WAITED, lrintf(usage_waited(usage) * UINT16_MAX));
	wire_set(port, PORT_ERRORS, MIN(usage.errors, UINT16_MAX));
	if (!wire_get(port, WIRE_BYTES(0, PORT_SIZE)))
		return;
	if (!bytes->len || wire_get(bytes->data + period->node_at, NODE_GUID) != place.node_guid) {
		period->node_at = bytes->len;
		wire_set(node, NODE_GUID, place.node_guid);
		g_byte_array_append(bytes, node, NODE_SIZE);
	}
	wire_set(port, PORT_NUMBER, place.port);
	g_byte_array_append(bytes, port, PORT_SIZE);
	wire_set(bytes->data + period->node_at, NODE_PORTS,
		 (bytes->len - period->node_at - NODE_SIZE) / PORT_SIZE);
}

static void clear_file(void *file)
{
	g_free(((struct period_file *)file)->path);
}

static int newest_first(const void *a, const void *b)
{
	return guid_order(((const struct period_file *)b)->to_ms,
			  ((const struct period_file *)a)->to_ms);
}

static GArray *list_files(const char *folder)
{
	GArray *files = g_array_new(false, false, sizeof(struct period_file));
	g_autoptr(GDir) listing = folder ? g_dir_open(folder, 0, NULL) : NULL;

	g_array_set_clear_func(files, clear_file);
	for (const char *name; listing && (name = g_dir_read_name(listing));) {
		char *rest;
		struct period_file file = { g_ascii_strtoull(name, &rest, 10) };

		if (*rest == '-')
			file.to_ms = g_ascii_strtoull(rest + 1, &rest, 10);
		if (*rest || file.to_ms <= file.from_ms)
			continue;
		file.path = g_build_filename(folder, name, NULL);
		g_array_append_val(files, file);
	}
	g_array_sort(files, newest_first);
	return files;
}

static void write_period(void *arg)
{
	struct rate_period *period = arg;
	g_autofree char *path = g_strdup_printf("%s/%" PRIu64 "-%" PRIu64, period->folder,
						period->from_ms, period->to_ms);
	g_autoptr(GArray) files = list_files(period->folder);
	uint64_t bytes = period->bytes->len;

	for_each_element (const struct period_file, file, files) {
		GStatBuf status;

		bytes += g_stat(file->path, &status) ? 0 : status.st_size;
		if (bytes > RATE_HISTORY_BYTES || file->to_ms + RATE_HISTORY_MS < period->to_ms)
			g_unlink(file->path);
	}
	g_mkdir_with_parents(period->folder, 0700); /* if this fails, so does the writing */
	g_file_set_contents_full(path, (char *)period->bytes->data ?: "", period->bytes->len,
				 G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_ONLY_EXISTING,
				 0600, &period->error);
}

static void free_period(void *arg)
{
	g_autofree struct rate_period *period = arg;

	if (period->error)
		emit(period->events, &unsaved, NULL, "cannot save the history of rates: %s",
		     period->error->message);
	g_clear_error(&period->error);
	g_byte_array_unref(period->bytes);
	g_free(period->folder);
}

void rate_period_save(struct rate_period *period, const struct sm *sm)
{
	period->folder = rate_history_folder(sm);
	period->events = sm->events;
	if (period->folder)
		loop_offload(sm->loop, write_period, free_period, period);
	else
		free_period(period);
}

static void add_port(GHashTable *table, const struct period_file *file, uint64_t node_guid,
		     const uint8_t *port)
{
	struct event_place place = { node_guid, wire_get(port, PORT_NUMBER) };
	struct past_usage *past = g_hash_table_lookup(table, &place);
	uint32_t span_ms = MIN(file->to_ms - file->from_ms, UINT32_MAX);
	struct usage usage = { (float)wire_get(port, PORT_SENT) / UINT8_MAX * (float)span_ms,
			       (float)wire_get(port, PORT_WAITED) / UINT16_MAX * (float)span_ms,
			       span_ms, wire_get(port, PORT_ERRORS) };

	if (!past) {
		past = g_new0(struct past_usage, 1);
		past->place = place;
		g_hash_table_add(table, past);
	}
	past->sum = usage_sum(past->sum, usage);
	if (usage_waited(usage) > past->worst_waited) {
		past->worst_waited = usage_waited(usage);
		past->worst_ms = file->to_ms;
	}
}

/* False if it cannot be read. One that was cut short gives the ports that it has. */
static bool add_file(GHashTable *table, const struct period_file *file)
{
	g_autofree char *bytes = NULL;
	gsize size;

	if (!g_file_get_contents(file->path, &bytes, &size, NULL))
		return false;
	for (const uint8_t *at = (uint8_t *)bytes, *end = at + size; end - at >= NODE_SIZE;) {
		uint64_t guid = wire_get(at, NODE_GUID);
		unsigned count = wire_get(at, NODE_PORTS);

		for (at += NODE_SIZE; count-- && end - at >= PORT_SIZE; at += PORT_SIZE)
			add_port(table, file, guid, at);
	}
	return true;
}

GHashTable *rate_history_read(const char *folder, uint64_t from_ms, uint64_t to_ms,
			      uint64_t *covered_ms)
{
	GHashTable *table = g_hash_table_new_full(place_hash, place_equal, g_free, NULL);
	g_autoptr(GArray) files = list_files(folder);

	*covered_ms = 0;
	for_each_element (const struct period_file, file, files)
		if (file->to_ms > from_ms && file->from_ms < to_ms && add_file(table, file))
			*covered_ms += file->to_ms - file->from_ms;
	return table;
}

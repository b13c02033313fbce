/* Reads OpenSM's guid2lid (GUID, first LID, last LID) and guid2mkey (GUID, M_Key). */
#include "store/import.h"

#include <string.h>

#include "config/text.h"

#define OPENSM_CACHE_DIR "/var/cache/opensm"

enum { MAX_COLUMNS = 3, LINES_NAMED = 5, MAX_LMC = 7, SHARED_KEYS_MAX = 8 };

static const struct event_type imported = { "state_imported", SEVERITY_INFO };
static const struct event_type not_imported = { "import_skipped", SEVERITY_WARNING };

struct import {
	struct ledger *ledger;
	struct events *events;
	bool lid_taken[LID_UNICAST_MAX + 1];
};

struct file_format {
	const char *content;
	const char *expected;
	unsigned columns;
	bool (*take)(struct import *import, const uint64_t *numbers, GError **error);
	bool secret; /* no message may quote it */
};

static bool take_lids(struct import *import, const uint64_t *numbers, GError **error)
{
	uint64_t guid = numbers[0], first = numbers[1], last = numbers[2];
	uint64_t count = last - first + 1;
	uint8_t value[LID_RECORD_SIZE] = { 0 };

	if (!first || first > last || last > LID_UNICAST_MAX)
		return fail(error, "these are not unicast LIDs from lowest to highest");
	if (count > 1 << MAX_LMC || count & (count - 1) || first % count)
		return fail(error, "no LMC gives this range of LIDs");
	if (ledger_get(import->ledger, LEDGER_LID, NUMBER_KEY(guid), NULL))
		return fail(error, "an earlier line has the same GUID");
	if (memchr(&import->lid_taken[first], true, count))
		return fail(error, "an earlier line has the same LID");
	memset(&import->lid_taken[first], true, count);
	wire_set(value, LID_RECORD_BASE, first);
	wire_set(value, LID_RECORD_LMC, g_bit_nth_lsf(count, -1));
	ledger_put(import->ledger, LEDGER_LID, NUMBER_KEY(guid), value, sizeof(value));
	return true;
}

static bool take_m_key(struct import *import, const uint64_t *numbers, GError **error)
{
	if (numbers[1])
		ledger_put(import->ledger, LEDGER_M_KEY, NUMBER_KEY(numbers[1]), &(uint8_t){ 0 },
			   1);
	return true;
}

static const struct file_format guid2lid = {
	"LIDs", "a port GUID, a first and a last LID, as in 0x0002c90300001235 0x0004 0x0004", 3,
	take_lids
};
static const struct file_format guid2mkey = { "M_Keys", "a port GUID and an M_Key", 2, take_m_key,
					      .secret = true };

static bool take_line(struct import *import, const struct file_format *format, char *line,
		      GError **error)
{
	uint64_t numbers[MAX_COLUMNS];

	for (unsigned i = 0; i < format->columns; i++) {
		const char *word = next_word(&line);
		GError **detail = format->secret ? NULL : error;

		if (!*word)
			return fail(error, "expected %s", format->expected);
		if (!(i ? parse_number(word, 0, UINT64_MAX, &numbers[i], detail) :
			  parse_guid(word, &numbers[i], detail)))
			return detail ? false : fail(error, "expected %s", format->expected);
	}
	if (*line)
		return fail(error, "expected only %s", format->expected);
	return format->take(import, numbers, error);
}

static void take_text(struct import *import, const struct file_format *format, const char *path,
		      struct lines *lines)
{
	unsigned taken = 0, skipped = 0;

	for (char *line; (line = next_line(lines));) {
		g_autoptr(GError) error = NULL;

		if (take_line(import, format, line, &error))
			taken++;
		else if (++skipped <= LINES_NAMED)
			emit(import->events, &not_imported, NULL, "%s:%u: %s; the line is skipped",
			     path, lines->number, error->message);
	}
	if (skipped > LINES_NAMED)
		emit(import->events, &not_imported, NULL, "%s: %u more lines are skipped", path,
		     skipped - LINES_NAMED);
	if (taken)
		emit(import->events, &imported, NULL, "imported the %s of %u port%s from %s",
		     format->content, taken, taken == 1 ? "" : "s", path);
}

static void take_file(struct import *import, const struct file_format *format, const char *path)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *text = read_text(path, FILE_SIZE_MAX, &error);

	if (text)
		take_text(import, format, path, &(struct lines){ text });
	else if (g_file_test(path, G_FILE_TEST_EXISTS))
		emit(import->events, &not_imported, NULL, "%s; no %s are imported", error->message,
		     format->content);
}

char *import_path(const char *state_dir)
{
	char *path = g_build_filename(state_dir, "guid2lid", NULL);
	const char *folder = g_getenv("OSM_CACHE_DIR");

	if (g_file_test(path, G_FILE_TEST_EXISTS))
		return path;
	g_free(path);
	return g_build_filename(folder && *folder ? folder : OPENSM_CACHE_DIR, "guid2lid", NULL);
}

void import_opensm(struct ledger *ledger, struct events *events, const char *guid2lid_path)
{
	g_autofree struct import *import = g_new0(struct import, 1);
	g_autofree char *folder = g_path_get_dirname(guid2lid_path);
	g_autofree char *guid2mkey_path = g_build_filename(folder, "guid2mkey", NULL);

	import->ledger = ledger;
	import->events = events;
	take_file(import, &guid2lid, guid2lid_path);
	take_file(import, &guid2mkey, guid2mkey_path);
	/* Imported keys are tried on any port, so each host would be shown the others'. */
	if (ledger_count(ledger, LEDGER_M_KEY) > SHARED_KEYS_MAX) {
		ledger_clear(ledger, LEDGER_M_KEY);
		emit(events, &not_imported, NULL,
		     "%s: its M_Keys differ from port to port, so none is used; have the manager that gave them take them off",
		     guid2mkey_path);
	}
}

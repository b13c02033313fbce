#include "store/restore.h"

#include <stdio.h>

#include "config/text.h"
#include "store/backup.h"
#include "store/database.h"

static const struct event_type restored = { "state_restored", SEVERITY_INFO };
static const struct event_type restore_failed = { "restore_failed", SEVERITY_ERROR };
static const struct event_type state_ignored = { "state_ignored", SEVERITY_WARNING };

/* These were true only while the backup's manager ran. */
static const enum ledger_kind fleeting[] = {
	LEDGER_SWITCH, LEDGER_DAMPED, LEDGER_REGISTERED_PORT, LEDGER_STANDBY,  LEDGER_OWN_FILES,
	LEDGER_JOB,    LEDGER_EVENT,  LEDGER_AT_REST,	      LEDGER_ACCEPTED,
};

/* These tell what devices hold now, so those of the present store are added to the backup's. */
static const enum ledger_kind lasting[] = { LEDGER_M_KEY, LEDGER_M_KEY_SECRET, LEDGER_HOST_CABLE,
					    LEDGER_ADAPTIVE };

static void copy_record(void *ledger, const struct ledger_record *record)
{
	ledger_put(ledger, record->kind, record->key, record->key_size, record->value,
		   record->value_size);
}

static GBytes *merge(struct ledger *backup, const char *store_path)
{
	struct ledger *present = ledger_new();

	database_load(store_path, present, NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(fleeting); i++)
		ledger_clear(backup, fleeting[i]);
	for (size_t i = 0; i < G_N_ELEMENTS(lasting); i++)
		ledger_each(present, lasting[i], copy_record, backup);
	ledger_free(present);
	return backup_take(backup);
}

/* If the process dies between two steps, the next one repeats them to the same end. */
bool restore_backup(struct events *events, const char *waiting, const char *store_path)
{
	g_autofree char *before = g_strconcat(store_path, ".before-restore", NULL);
	g_autofree char *refused = g_strconcat(waiting, ".refused", NULL);
	g_autoptr(GError) error = NULL;
	struct ledger *backup = backup_read(waiting, &error);
	g_autoptr(GBytes) merged = backup ? merge(backup, store_path) : NULL;

	if (merged && backup_write(waiting, merged, &error) &&
	    (!database_move(store_path, before) || rename(waiting, store_path)))
		fail_errno(&error, "replace", store_path);
	if (error) {
		database_move(waiting, refused);
		emit(events, &restore_failed, NULL, "%s; it is set aside as %s", error->message,
		     refused);
	} else {
		emit(events, &restored, NULL, "restored a backup with the LIDs of %zu ports",
		     ledger_count(backup, LEDGER_LID));
	}
	g_clear_pointer(&backup, ledger_free);
	return !error;
}

void report_other_store(struct events *events, const char *state_dir)
{
	g_autoptr(GDir) folder = g_dir_open(state_dir, 0, NULL);

	for (const char *name; folder && (name = g_dir_read_name(folder));)
		if (g_pattern_match_simple("state-0x*.db", name))
			emit(events, &state_ignored, NULL,
			     "%s/%s is another port's state, and is not used; if it is of this subnet, `ibsmctl restore` takes it",
			     state_dir, name);
}

/* The daemon's side of `backup`, `restore` and `guid2lid`. The client handles the files. */
#include "store/backup.h"

#include "console/commands.h"
#include "core/policy_record.h"
#include "ha/ha.h"

enum { PIECE_BYTES = 24 * 1024 };

/* A standby's ledger is the subnet's only while it is in step. */
static bool holds_the_state(struct call *call)
{
	return call->sm->serving || ha_self(call->manager->ha).replica == REPLICA_IN_STEP ||
	       call_fail(
		       call, FAULT_NOT_MASTER,
		       "only a master that serves, or a standby in step, holds the subnet's state");
}

static void write_piece(struct call *call)
{
	size_t size;
	const uint8_t *batch = g_bytes_get_data(call->state, &size);
	size_t length = MIN(size - call->cursor, PIECE_BYTES);
	g_autofree char *text = g_base64_encode(batch + call->cursor, length);

	call_text(call, text);
	call->cursor += length;
	if (call->cursor < size)
		call->step = write_piece;
}

void do_backup(struct call *call)
{
	if (!holds_the_state(call))
		return;
	call_keep(call, backup_take(call->sm->ledger), (GDestroyNotify)g_bytes_unref);
	call->result =
		json_pack("{sI}", "ports", (json_int_t)ledger_count(call->sm->ledger, LEDGER_LID));
	call->step = write_piece;
}

struct comparison {
	const struct fabric *fabric;
	unsigned found, other_lid;
};

static void compare_lid(void *arg, const struct ledger_record *record)
{
	struct comparison *comparison = arg;
	const struct port *port = fabric_port(comparison->fabric, ledger_key_number(record));

	if (!port || !port_reachable(port) || record->value_size != LID_RECORD_SIZE)
		return;
	comparison->found++;
	comparison->other_lid += port->end->own.lid != wire_get(record->value, LID_RECORD_BASE);
}

/* What would keep the new manager from starting must be found while this one still runs. */
static bool fits(struct call *call, struct ledger *backup)
{
	struct comparison comparison = { call->sm->fabric };
	const struct policy *policy =
		sm_recorded_policy(&(struct sm){ .ledger = backup, .config = call->sm->config });
	GError *error = NULL;
	bool may = config_may_replace(call->sm->config, policy, &error);

	policy_unref(policy);
	if (!may) {
		call_refuse(call, error);
		return false;
	}
	ledger_each(backup, LEDGER_LID, compare_lid, &comparison);
	call->result = json_pack("{si si}", "ports_found", comparison.found, "ports_with_other_lid",
				 comparison.other_lid);
	return comparison.found ||
	       call_fail(call, FAULT_REFUSED,
			 "none of the backup's ports is on this fabric; is it of another subnet?");
}

/* A standby would take over meanwhile, and then give us its state back. */
static bool is_alone(struct call *call)
{
	g_autoptr(GArray) infos = ha_managers(call->manager->ha);

	for_each_element (const struct manager_info, info, infos)
		if (!info->is_self && info->trust == MANAGER_TRUSTED &&
		    info->state != SM_NOT_ACTIVE)
			return call_fail(
				call, FAULT_REFUSED,
				"stop the other managers first, or one would take over with the present state; `ibsmctl sms` lists them");
	return true;
}

/* With "dry_run", it only says where the client is to put the backup. */
void do_restore(struct call *call)
{
	const struct console_host *host = &call->scheduler->host;

	if (!call->manager->store || !host->restart) {
		call_fail(call, FAULT_REFUSED, "this manager has no state_dir");
		return;
	}
	if (!is_alone(call))
		return;
	if (call_flag(call, "dry_run")) {
		call->result = json_pack("{so}", "state_dir",
					 json_foreign_text(call->sm->config->state_dir));
		return;
	}

	g_autofree char *path = backup_waiting_path(call->sm->config->state_dir);
	GError *error = NULL;
	struct ledger *backup = backup_read(path, &error);

	if (!backup) {
		call_refuse(call, error);
		return;
	}
	if (fits(call, backup))
		host->restart(host->arg);
	ledger_free(backup);
}

/* OpenSM's reader needs the empty line after each entry. */
static void append_lids(void *text, const struct ledger_record *record)
{
	if (!ledger_key_number(record) || record->value_size != LID_RECORD_SIZE)
		return;

	unsigned lid = wire_get(record->value, LID_RECORD_BASE);
	unsigned count = 1U << (wire_get(record->value, LID_RECORD_LMC) & 7);

	g_string_append_printf(text, "0x%016" PRIx64 " 0x%04x 0x%04x\n\n",
			       ledger_key_number(record), lid, lid + count - 1);
}

void show_guid2lid(struct call *call)
{
	if (!holds_the_state(call))
		return;

	GString *text = g_string_new(NULL);

	ledger_each(call->sm->ledger, LEDGER_LID, append_lids, text);
	call_long_text(call, g_string_free_to_bytes(g_string_append_c(text, '\0')));
}

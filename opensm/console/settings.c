/* The commands about the manager's settings: `config`, `reload` and `log-level`. */
#include <string.h>

#include "config/show.h"
#include "console/commands.h"
#include "core/policy_record.h"
#include "monitor/history.h"

enum { TEXT_PIECE_BYTES = 8192 };

static void write_piece(struct call *call)
{
	const char *rest = (const char *)g_bytes_get_data(call->state, NULL) + call->cursor;
	size_t length = strnlen(rest, TEXT_PIECE_BYTES);

	length += strcspn(rest + length, "\n");

	g_autofree char *piece = g_utf8_make_valid(rest, (gssize)length);

	call_text(call, piece);
	call->cursor += length;
	if (rest[length])
		call->step = write_piece;
}

void call_long_text(struct call *call, GBytes *text)
{
	call_keep(call, text, (GDestroyNotify)g_bytes_unref);
	call->step = write_piece;
}

/* A standby is not told when the master's policy changes, so it keeps no text. */
void show_config(struct call *call)
{
	GBytes **kept = &call->scheduler->config_text;

	if (call->sm->state != SM_MASTER)
		g_clear_pointer(kept, g_bytes_unref);
	if (!*kept) {
		const struct policy *policy = sm_policy_in_force(call->sm);
		char *text = config_show(call->sm->config, policy);

		*kept = g_bytes_new_take(text, strlen(text) + 1);
		policy_unref(policy);
	}
	call_long_text(call,
		       call->sm->state == SM_MASTER ? g_bytes_ref(*kept) : g_steal_pointer(kept));
}

static json_t *json_lines(const GPtrArray *lines)
{
	json_t *array = json_array();

	for (guint i = 0; lines && i < lines->len; i++)
		json_array_append_new(array, json_foreign_text(lines->pdata[i]));
	return array;
}

static void try_reload(struct call *call)
{
	GError *error = NULL;
	const struct config *next = manager_read_config(call->manager, &error);

	if (!next) {
		call_refuse(call, error);
		return;
	}

	g_autoptr(GPtrArray) changes = config_changes(call->sm->config, call->sm->policy, next);

	call->result = json_pack("{so so}", "changes", json_lines(changes), "warnings",
				 json_lines(next->warnings));
	list_membership_changes(call, next->policy);
	config_unref(next);
}

void do_reload(struct call *call)
{
	GError *error = NULL;

	if (call_flag(call, "dry_run")) {
		try_reload(call);
		return;
	}
	if (!manager_reload(call->manager, call->who, &error)) {
		call_fail(call, FAULT_REFUSED, "%s; the running settings are unchanged",
			  error->message);
		g_error_free(error);
		return;
	}
	call->result = json_pack("{so}", "warnings", json_lines(call->sm->config->warnings));
	if (call->sm->serving)
		await_sweep(call, "reloaded");
	else
		call_say(call, "reloaded");
}

void do_log_level(struct call *call)
{
	const char *name = call_string(call, "level");
	enum severity level = *call->scheduler->host.log_level;

	if (name && !parse_severity(call, name, &level))
		return;
	*call->scheduler->host.log_level = level;
	call->result = json_pack("{ss}", "level", severity_name(level));
	call_say(call, "log level %s", severity_name(level));
}

/* The `backup` and `restore` commands. The files are ours, since the daemon's unit sees few. */
#include "store/backup.h"

#include <sys/stat.h>
#include <unistd.h>

#include "config/text.h"
#include "console/common/words.h"
#include "views.h"

enum { PATIENCE_S = 120, CHECK_US = 50 * 1000 };

static void gather(void *batch, char *line, size_t length)
{
	g_autofree guchar *piece = g_base64_decode(text_of_row(line), &length);

	g_byte_array_append(batch, piece, length);
}

static void print_outcome(const struct cli *cli, json_t *result, const char *message)
{
	g_autofree char *text = g_utf8_make_valid(message, -1);

	json_object_set_new(result, "message", json_string(text));
	if (cli->json)
		cli_print_json(json_incref(result));
	else
		print_toned(cli, TONE_PLAIN, "%s\n", text);
}

int show_backup(struct cli *cli, json_t *request, GError **error)
{
	g_autofree char *path = g_strdup(text_at(request, "backup"));
	GByteArray *pieces = g_byte_array_new();

	json_object_del(request, "backup");

	json_auto_t *result = daemon_call(cli, request, gather, pieces, error);
	g_autoptr(GBytes) batch = g_byte_array_free_to_bytes(pieces);

	if (!result || !backup_write(path, batch, error))
		return EXIT_FINE;

	g_autofree char *message =
		g_strdup_printf("wrote %s, with the LIDs of %s; keep it secret if you use M_Keys",
				path, count_text(number_at(result, "ports"), "port", "s").text);

	print_outcome(cli, result, message);
	return EXIT_FINE;
}

/* The daemon may run as the folder's owner. */
static bool put_in_place(GBytes *batch, const char *folder, GError **error)
{
	g_autofree char *path = backup_waiting_path(folder);
	struct stat about;

	if (g_mkdir_with_parents(folder, 0700) || stat(folder, &about))
		return fail_errno(error, "create", folder);
	return backup_write(path, batch, error) &&
	       (geteuid() || !lchown(path, about.st_uid, about.st_gid) ||
		fail_errno(error, "change the owner of", path));
}

/* The console is closed for a moment. The new manager has moved the file before it opens again. */
static bool await_manager(const struct cli *cli, const char *waiting, GError **error)
{
	json_auto_t *status = json_pack("{ss}", "command", "status");
	int64_t deadline_us = g_get_monotonic_time() + PATIENCE_S * G_TIME_SPAN_SECOND;

	while (g_get_monotonic_time() < deadline_us && !cli_interrupted) {
		json_auto_t *now = access(waiting, F_OK) ? daemon_ask(cli, status, NULL) : NULL;

		if (flag_at(json_object_get(now, "sa"), "serving") &&
		    !flag_at(json_object_get(now, "sweeps"), "busy"))
			return true;
		g_usleep(CHECK_US);
	}
	g_set_error(error, CLI_ERROR, EXIT_REFUSED,
		    "accepted, but the manager is not serving again; see its log");
	return false;
}

static bool was_restored(const struct cli *cli, int64_t since_ms, GError **error)
{
	json_auto_t *request = json_pack("{ss ss sI}", "command", "events", "type",
					 "restore_failed", "since_ms", (json_int_t)since_ms);
	json_auto_t *events = daemon_ask(cli, request, error);
	const json_t *failure = json_array_get(json_object_get(events, "rows"), 0);

	if (failure)
		g_set_error_literal(error, CLI_ERROR, EXIT_REFUSED, text_at(failure, "text"));
	return events && !failure;
}

static void restore_running(const struct cli *cli, GBytes *batch, GError **error)
{
	json_auto_t *request = json_pack("{ss sb}", "command", "restore", "dry_run", true);
	json_auto_t *place = daemon_call(cli, request, NULL, NULL, error);
	int64_t began_ms = g_get_real_time() / 1000;

	if (!place || !put_in_place(batch, text_at(place, "state_dir"), error))
		return;
	json_object_del(request, "dry_run");

	g_autofree char *waiting = backup_waiting_path(text_at(place, "state_dir"));
	json_auto_t *result = daemon_call(cli, request, NULL, NULL, error);

	if (!result)
		unlink(waiting);
	if (!result || !await_manager(cli, waiting, error) || !was_restored(cli, began_ms, error))
		return;

	g_autoptr(GString) message = g_string_new("restored; hosts are asked to register again");
	long long others = number_at(result, "ports_with_other_lid");

	if (others)
		g_string_append_printf(
			message,
			"; the backup has other LIDs for %s, but a running port keeps its own",
			count_text(others, "port", "s").text);
	print_outcome(cli, result, message->str);
}

int show_restore(struct cli *cli, json_t *request, GError **error)
{
	const char *folder = text_at(request, "state_dir");
	struct ledger *backup = backup_read(text_at(request, "backup"), error);
	g_autoptr(GBytes) batch = backup ? backup_take(backup) : NULL;
	json_auto_t *result = json_object();

	g_clear_pointer(&backup, ledger_free);
	if (batch && !*folder)
		restore_running(cli, batch, error);
	else if (batch && put_in_place(batch, folder, error))
		print_outcome(cli, result,
			      "the next ibsmd that starts with that state_dir restores it");
	if (*error && (*error)->domain == CLI_ERROR && (*error)->code == EXIT_NO_DAEMON)
		g_prefix_error(error, "without --state-dir, restore needs a daemon: ");
	return EXIT_FINE;
}

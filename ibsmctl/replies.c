/* How the replies that are no plain table are shown: messages, a path, events and settings. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "config/show.h"
#include "console/common/fields.h"
#include "console/common/words.h"
#include "views.h"

enum { FOLLOW_BACKLOG = 10, RECONNECT_US = 250 * 1000 };

static void print_lines(const struct cli *cli, enum tone tone, const char *opening,
			const json_t *lines)
{
	for (size_t i = 0; i < json_array_size(lines); i++)
		print_toned(cli, tone, "%s%s\n", opening,
			    json_string_value(json_array_get(lines, i)) ?: "");
}

json_t *print_result(struct cli *cli, json_t *request,
		     void (*print)(const struct cli *cli, const json_t *result), GError **error)
{
	json_t *result = daemon_call(cli, request, NULL, NULL, error);

	if (result && cli->json)
		cli_print_json(json_incref(result));
	else if (result)
		print(cli, result);
	return result;
}

static void print_message(const struct cli *cli, const json_t *result)
{
	print_lines(cli, TONE_WARN, "warning: ", json_object_get(result, "warnings"));
	print_toned(cli, TONE_PLAIN, "%s\n", text_at(result, "message"));
}

int show_message(struct cli *cli, json_t *request, GError **error)
{
	json_decref(print_result(cli, request, print_message, error));
	return EXIT_FINE;
}

int show_reload(struct cli *cli, json_t *request, GError **error)
{
	if (!flag_at(request, "dry_run"))
		return show_message(cli, request, error);

	json_auto_t *result =
		cli->json ? daemon_ask(cli, request, error) : print_listing(cli, request, error);
	const json_t *changes = json_object_get(result, "changes");

	if (result && cli->json) {
		cli_print_json(json_incref(result));
	} else if (result) {
		if (number_at(result, "count"))
			putchar('\n');
		print_lines(cli, TONE_PLAIN, "", changes);
		print_lines(cli, TONE_WARN, "warning: ", json_object_get(result, "warnings"));
		printf("The files are good. A reload would change %s and %s.\n",
		       count_text(json_array_size(changes), "setting", "s").text,
		       count_text(number_at(result, "count"), "membership", "s").text);
	}
	return EXIT_FINE;
}

static void print_path(const struct cli *cli, const json_t *path)
{
	const json_t *from = json_object_get(path, "from"), *to = json_object_get(path, "to");
	const json_t *hops = json_object_get(path, "hops");
	struct table *table = table_new(cli, ">HOP\tFROM\t>PORT\tTO\t>PORT\tLINK\t>MTU\tHEALTH\t");

	print_toned(cli, TONE_BOLD, "%s (LID %lld) -> %s (LID %lld)", text_at(from, "node"),
		    number_at(from, "lid"), text_at(to, "node"), number_at(to, "lid"));
	if (flag_at(path, "found") && !json_object_get(path, "sl"))
		printf(": %s\n", count_text(json_array_size(hops), "hop", "s").text);
	else if (flag_at(path, "found"))
		printf(": %s, SL %lld, MTU %lld, %g Gb/s, P_Key %s\n",
		       count_text(json_array_size(hops), "hop", "s").text, number_at(path, "sl"),
		       number_at(path, "mtu"), (double)number_at(path, "rate_mbps") / 1000,
		       text_at(path, "pkey"));
	else
		print_toned(cli, TONE_BAD, ": no path: %s\n", text_at(path, "reason"));
	for (size_t i = 0; i < json_array_size(hops); i++) {
		const json_t *hop = json_array_get(hops, i);

		table_cell(table, TONE_DIM, "%zu", i + 1);
		table_text(table, TONE_PLAIN, text_at(hop, "node"));
		table_cell(table, TONE_PLAIN, "%lld", number_at(hop, "port"));
		table_text(table, TONE_PLAIN, text_at(hop, "peer"));
		table_cell(table, TONE_PLAIN, "%lld", number_at(hop, "peer_port"));
		table_text(table, TONE_PLAIN, text_at(hop, "mode"));
		table_cell(table, TONE_PLAIN, "%lld", number_at(hop, "mtu"));
		table_text(table, tone_of(text_at(hop, "health")), text_at(hop, "health"));
		table_cell(table, TONE_PLAIN, "%s%s",
			   *text_at(hop, "adaptive_ports") ? "adaptive: " : "",
			   text_at(hop, "adaptive_ports"));
	}
	table_print(table);
}

int show_path(struct cli *cli, json_t *request, GError **error)
{
	json_auto_t *path = print_result(cli, request, print_path, error);

	return flag_at(path, "found") ? EXIT_FINE : EXIT_UNHEALTHY;
}

struct event_printer {
	const struct cli *cli;
	bool printed;
	uint64_t number; /* of the latest that has been seen */
};

static void print_event(void *arg, char *line, size_t length)
{
	struct event_printer *printer = arg;
	const struct cli *cli = printer->cli;
	struct fields event;
	struct tm local;
	char when[32] = "";

	if (cli->json)
		puts(line);
	printer->printed = true;
	fields_split(&event, line);
	printer->number = MAX(printer->number, field_number(&event, "number"));
	if (cli->json)
		return;

	time_t seconds = (time_t)(field_number(&event, "time_ms") / 1000);
	const char *severity = field(&event, "severity") ?: "";

	if (localtime_r(&seconds, &local))
		strftime(when, sizeof(when), "%F %T", &local);
	print_toned(cli, TONE_DIM, "%s.%03llu", when, field_number(&event, "time_ms") % 1000);
	print_toned(cli, tone_of(severity), "  %-7s", severity);
	print_toned(cli, TONE_PLAIN, "  %s\n", field(&event, "text") ?: "");
}

/* Only a daemon that was there at first is waited for. */
static void follow_events(struct cli *cli, json_t *request, GError **error)
{
	json_auto_t *question = json_pack("{ss si}", "command", "events", "last", 1);
	json_auto_t *latest = daemon_ask(cli, question, error);
	struct event_printer printer = {
		cli,
		.number = number_at(json_array_get(json_object_get(latest, "rows"), 0), "number")
	};

	for (bool told = false; latest && !cli_interrupted; g_usleep(RECONNECT_US)) {
		printer.printed = false;
		json_decref(daemon_call(cli, request, print_event, &printer, error));
		if (!g_error_matches(*error, CLI_ERROR, EXIT_NO_DAEMON) || cli_interrupted)
			return;
		if (!told || printer.printed)
			fprintf(stderr, "ibsmctl: %s; waiting for it\n", (*error)->message);
		told = true;
		g_clear_error(error);
		json_object_set_new(request, "after", json_integer((json_int_t)printer.number));
	}
}

int show_events(struct cli *cli, json_t *request, GError **error)
{
	if (!flag_at(request, "follow") && cli->json)
		return show_listing(cli, request, error);
	if (flag_at(request, "follow") && !json_object_get(request, "last") &&
	    !json_object_get(request, "since_ms"))
		json_object_set_new(request, "last", json_integer(FOLLOW_BACKLOG));

	struct event_printer printer = { cli };
	json_auto_t *result = NULL;

	if (flag_at(request, "follow"))
		follow_events(cli, request, error);
	else
		result = daemon_call(cli, request, print_event, &printer, error);
	if (result && !printer.printed)
		print_toned(cli, TONE_DIM, "No such events.\n");
	if (cli_interrupted) { /* Ctrl-C is the ordinary end of a stream */
		g_clear_error(error);
		putchar('\n');
	}
	return EXIT_FINE;
}

static void gather_text(void *text, char *line, size_t length)
{
	g_string_append(text, text_of_row(line));
}

static void print_yaml(const struct cli *cli, const char *yaml)
{
	if (cli->json)
		cli_print_json(json_pack("{ss}", "yaml", yaml));
	else
		fputs(yaml, stdout);
}

int show_config(struct cli *cli, json_t *request, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	json_auto_t *result = daemon_call(cli, request, gather_text, text, error);

	if (result)
		print_yaml(cli, text->str);
	return EXIT_FINE;
}

int show_partition_change(struct cli *cli, json_t *request, GError **error)
{
	const char *user = g_getenv("SUDO_USER");

	if (user && *user)
		json_object_set_new(request, "by", json_string(user));
	return show_message(cli, request, error);
}

int show_partition_check(struct cli *cli, json_t *request, GError **error)
{
	json_auto_t *result =
		cli->json ? daemon_ask(cli, request, error) : print_listing(cli, request, error);

	if (result && cli->json)
		cli_print_json(json_incref(result));
	else if (result)
		print_message(cli, result);
	return flag_at(result, "isolated") ? EXIT_FINE : EXIT_UNHEALTHY;
}

int show_partition_export(struct cli *cli, json_t *request, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	json_auto_t *result = daemon_call(cli, request, gather_text, text, error);

	if (result && cli->json)
		cli_print_json(json_pack("{ss}", "text", text->str));
	else if (result)
		fputs(text->str, stdout);
	return EXIT_FINE;
}

int convert_command(struct cli *cli, int argc, char **argv)
{
	GError *error = NULL;
	const struct config *config = config_load(argv, &error);

	if (!config)
		return cli_fail(cli, error);
	for (guint i = 0; i < config->warnings->len; i++) {
		g_autofree char *warning = clean_text(config->warnings->pdata[i]);

		fprintf(stderr, "ibsmctl: warning: %s\n", warning);
	}

	g_autofree char *yaml = config_to_yaml(config);
	struct stat output;

	/* The shell has made the file, usually for all to read. */
	if (config_has_keys(config) && !fstat(fileno(stdout), &output) && S_ISREG(output.st_mode))
		fchmod(fileno(stdout), output.st_mode & S_IRWXU);
	print_yaml(cli, yaml);
	config_unref(config);
	return EXIT_FINE;
}

/* ibsmctl topology and ibsmctl report: the daemon's fabric, or a file's, for other eyes. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "../daemon.h"
#include "../views.h"
#include "config/text.h"
#include "console/common/row.h"
#include "console/page/frame.h"
#include "snapshot.h"

static const char default_page[] = "fabric.html";

static char *ibnetdiscover_text(const struct snapshot *snapshot)
{
	return topology_text(snapshot->topology);
}

static void separate_rows(GString *out)
{
	if (out->str[out->len - 2] == '}')
		g_string_insert_c(out, (gssize)out->len - 1, ',');
}

/* The result as one object, with a line for each of its "rows". */
static char *json_text(const struct snapshot *snapshot)
{
	GString *out = g_string_new(NULL);
	const char *key;
	json_t *value;

	row_begin(out);
	json_object_foreach (snapshot->result, key, value)
		row_text(out, key, text_at(snapshot->result, key));
	row_key(out, "rows");
	append_text(out, "[\n");
	for (guint i = 0; i < snapshot->nodes->len; i++) {
		separate_rows(out);
		write_node_row(out, snapshot_node(snapshot, i));
	}
	for (guint i = 0; i < snapshot->cables->len; i++) {
		separate_rows(out);
		write_cable_row(out, &snapshot_cable(snapshot, i)->row);
	}
	append_text(out, "]");
	row_end(out);
	return g_string_free(out, false);
}

static const struct format {
	const char *name;
	char *(*text)(const struct snapshot *snapshot); /* NULL for Slurm's */
	bool yaml;
} formats[] = {
	{ "ibnetdiscover", ibnetdiscover_text },
	{ "json", json_text },
	{ "dot", dot_text },
	{ "graphviz", dot_text },
	{ "slurm" },
	{ "slurm-yaml", .yaml = true },
};

static const struct format *find_format(const char *name, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (!g_ascii_strcasecmp(name, formats[i].name))
			return &formats[i];
	fail(error, "the formats are ibnetdiscover, json, dot, slurm and slurm-yaml, not '%s'",
	     name);
	return NULL;
}

bool write_text(const char *path, const char *text, GError **error)
{
	bool piped = !strcmp(path, "-");
	FILE *file = piped ? stdout : fopen(path, "we");
	bool written = file && fputs(text, file) >= 0;

	if (file && (piped ? fflush(file) : fclose(file)))
		written = false;
	return written || fail_errno(error, "write", piped ? "the output" : path);
}

int show_topology(struct cli *cli, json_t *request, GError **error)
{
	const char *name = text_at(request, "format"), *file = text_at(request, "file");
	const char *hosts = text_at(request, "hosts");
	const struct format *format = find_format(*name	    ? name :
						  cli->json ? "json" :
							      formats[0].name,
						  error);

	if (!format)
		return EXIT_USAGE;
	if (*hosts && format->text) {
		fail(error, "--hosts is for the formats slurm and slurm-yaml");
		return EXIT_USAGE;
	}

	struct snapshot *snapshot =
		*file ? snapshot_of_file(file, format->text != ibnetdiscover_text, error) :
			snapshot_of_daemon(cli, error);
	g_autofree char *text = !snapshot    ? NULL :
				format->text ? format->text(snapshot) :
					       slurm_text(snapshot, hosts, format->yaml, error);

	snapshot_free(snapshot);
	if (text && cli->json && format->text != json_text)
		cli_print_json(json_pack("{ss ss}", "format", format->name, "text", text));
	else if (text)
		write_text("-", text, error);
	return EXIT_FINE;
}

/* Asks the daemon, and keeps the reply under a key. Frees the request. */
static bool gather(struct cli *cli, json_t *replies, const char *key, json_t *request,
		   GError **error)
{
	json_t *reply = daemon_ask(cli, request, error);

	json_decref(request);
	return !json_object_set_new(replies, key, reply);
}

static bool gather_all(struct cli *cli, const json_t *request, json_t *replies, GError **error)
{
	json_t *job = json_object_get(request, "job"), *hosts = json_object_get(request, "hosts");

	if (job || hosts) {
		json_object_set(replies, "job", job ?: hosts);
		if (!gather(cli, replies, "job_doctor",
			    json_pack("{ss sO* sO*}", "command", "doctor", "job", job, "hosts",
				      hosts),
			    error) ||
		    !gather(cli, replies, "job_top",
			    json_pack("{ss sO* sO* si}", "command", "top", "job", job, "hosts",
				      hosts, "top", 0),
			    error))
			return false;
	}
	return !json_object_set_new(replies, "doctor", ask_doctor(cli, NULL, error)) &&
	       gather(cli, replies, "top",
		      json_pack("{ss si}", "command", "top", "top", PAGE_PORTS_RANKED), error) &&
	       gather(cli, replies, "losses", json_pack("{ss}", "command", "losses"), error);
}

static char *make_page(struct cli *cli, const json_t *request, GError **error)
{
	const char *file = text_at(request, "file");
	json_auto_t *replies = json_object();

	if (*file && (json_object_get(request, "job") || json_object_get(request, "hosts"))) {
		g_set_error(error, CLI_ERROR, EXIT_USAGE,
			    "--job and --hosts ask the daemon, so they do not go with --from");
		return NULL;
	}
	if (!*file && !gather_all(cli, request, replies, error))
		return NULL;

	struct snapshot *snapshot =
		*file ? snapshot_of_file(file, true, error) : snapshot_of_daemon(cli, error);
	g_autofree char *source = g_filename_display_basename(*file ? file : g_get_host_name());
	char *page = snapshot ? page_text(snapshot, replies, source) : NULL;

	snapshot_free(snapshot);
	return page;
}

int show_report(struct cli *cli, json_t *request, GError **error)
{
	const char *path = json_string_value(json_object_get(request, "output")) ?: default_page;
	g_autofree char *shown = g_filename_display_name(path);
	g_autofree char *page = make_page(cli, request, error);

	if (!page || !write_text(path, page, error) || !strcmp(path, "-"))
		return EXIT_FINE;
	if (cli->json)
		cli_print_json(
			json_pack("{ss sI}", "file", shown, "bytes", (json_int_t)strlen(page)));
	else
		print_toned(cli, TONE_PLAIN, "wrote %s\n", shown);
	return EXIT_FINE;
}

/* ibsmctl topology and ibsmctl report: the daemon's fabric, or a file's, for other eyes. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "../views.h"
#include "config/text.h"
#include "console/common/row.h"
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

static char *make_page(struct cli *cli, const char *file, GError **error)
{
	json_auto_t *doctor = *file ? NULL : ask_doctor(cli, NULL, error);
	struct snapshot *snapshot = *file  ? snapshot_of_file(file, true, error) :
				    doctor ? snapshot_of_daemon(cli, error) :
					     NULL;

	if (!snapshot)
		return NULL;

	g_autofree char *source = g_filename_display_basename(*file ? file : g_get_host_name());
	char *page = page_text(snapshot, json_object_get(doctor, "rows"), source);

	snapshot_free(snapshot);
	return page;
}

int show_report(struct cli *cli, json_t *request, GError **error)
{
	const char *path = json_string_value(json_object_get(request, "output")) ?: default_page;
	g_autofree char *shown = g_filename_display_name(path);
	g_autofree char *page = make_page(cli, text_at(request, "file"), error);

	if (!page || !write_text(path, page, error) || !strcmp(path, "-"))
		return EXIT_FINE;
	if (cli->json)
		cli_print_json(
			json_pack("{ss sI}", "file", shown, "bytes", (json_int_t)strlen(page)));
	else
		print_toned(cli, TONE_PLAIN, "wrote %s\n", shown);
	return EXIT_FINE;
}

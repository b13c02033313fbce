/*
 * Reads a fabric back from its switches and prints one JSON object that judges it, whichever
 * manager set it up. docs/internals/testing.md explains the figures.
 */
#include <inttypes.h>
#include <stdio.h>

#include "fabcheck.h"

static void list_hosts(const struct fabric *fabric, const char *path)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (int h = 0; h < fabric->hosts; h++)
		g_string_append_printf(list, "%" PRIx64 "\n", fabric->ends[h].port->guid);
	if (!g_file_set_contents_full(path, list->str, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0644,
				      NULL))
		g_error("cannot write %s", path);
}

int main(int argc, char **argv)
{
	static struct fabric fabric;
	g_autofree char *snapshot = NULL, *guids = NULL;
	gboolean traffic = false;
	int mlid = 0;
	const GOptionEntry options[] = {
		{ "traffic", 0, 0, G_OPTION_ARG_NONE, &traffic, "Estimate the bandwidth" },
		{ "mlid", 0, 0, G_OPTION_ARG_INT, &mlid, "Follow this multicast LID" },
		{ "snapshot", 0, 0, G_OPTION_ARG_FILENAME, &snapshot,
		  "Compare with, then save to" },
		{ "guids", 0, 0, G_OPTION_ARG_FILENAME, &guids, "List the hosts' port GUIDs in" },
		{ NULL },
	};
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) error = NULL;

	g_option_context_add_main_entries(context, options, NULL);
	if (!g_option_context_parse(context, &argc, &argv, &error)) {
		fprintf(stderr, "fabcheck: %s\n", error->message);
		return EXIT_FAILURE;
	}

	fabric_read(&fabric);
	if (check_routes(&fabric) && traffic && fabric.switch_count && fabric.workers > 1)
		check_traffic(&fabric);
	if (mlid)
		check_multicast(&fabric, mlid);
	if (snapshot)
		check_snapshot(&fabric, snapshot);
	if (guids)
		list_hosts(&fabric, guids);
	json_dumpf(fabric.figures, stdout, JSON_REAL_PRECISION(4));
	putchar('\n');
	return EXIT_SUCCESS;
}

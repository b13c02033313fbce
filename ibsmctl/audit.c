/* The `audit` command: the master's tables, beside those that ibsmd would write. */
#include <stdio.h>

#include "console/common/words.h"
#include "views.h"

static void print_faults(const struct cli *cli, const json_t *audit)
{
	const json_t *holes = json_object_get(audit, "black_holes");
	const char *loop = text_at(audit, "credit_loop");
	long long lost = number_at(audit, "lost_routes");

	if (!flag_at(audit, "current"))
		print_toned(cli, TONE_WARN,
			    "The fabric is changing, so this may be out of date.\n");
	if (lost)
		print_toned(cli, TONE_BAD, "%s between hosts %s not arrive, at %s:\n",
			    count_text(lost, "route", "s").text, lost == 1 ? "does" : "do",
			    count_text(number_at(audit, "black_hole_count"), "place", "s").text);
	else
		print_toned(cli, TONE_GOOD, "Every host reaches every other.\n");
	for (size_t i = 0; i < json_array_size(holes); i++)
		print_toned(cli, TONE_PLAIN, "  %s\n", text_at(json_array_get(holes, i), "text"));
	if (number_at(audit, "other_lost_entries"))
		printf("The master lacks %s from or to switches and SHARP nodes.\n",
		       count_text(number_at(audit, "other_lost_entries"), "route", "s").text);
	if (*loop)
		print_toned(cli, TONE_BAD, "On one VL there is a %s\n", loop);
	else
		print_toned(cli, TONE_GOOD, "There is no credit loop.\n");
}

static void add_row(struct table *table, const char *title, const json_t *routes)
{
	if (json_object_get(routes, "error"))
		return;
	table_text(table, TONE_PLAIN, title);
	table_cell(table, TONE_PLAIN, "%.1f%%", 100 * real_at(routes, "shift_bandwidth"));
	table_cell(table, TONE_PLAIN, "%.1f%%", 100 * real_at(routes, "random_bandwidth"));
	table_cell(table, TONE_PLAIN, "%lld", number_at(routes, "busiest_link"));
	table_cell(table, TONE_PLAIN, "%.3f", real_at(routes, "stretch"));
	table_cell(table, TONE_PLAIN, "%lld", number_at(routes, "routes_moved"));
}

static void print_audit(const struct cli *cli, const json_t *audit)
{
	const json_t *takeover = json_object_get(audit, "takeover");
	struct table *table =
		table_new(cli, "ROUTES\t>SHIFTS\t>RANDOM\t>BUSIEST LINK\t>STRETCH\t>ENTRIES MOVED");

	print_faults(cli, audit);
	putchar('\n');
	add_row(table,
		number_at(audit, "lost_routes") ? "the master's, holes filled" : "the master's",
		json_object_get(audit, "master"));
	add_row(table, "ibsmd's, on taking over", takeover);
	add_row(table, "ibsmd's, after `rebalance`", json_object_get(audit, "rebalance"));
	table_print(table);
	if (json_object_get(takeover, "error"))
		print_toned(cli, TONE_BAD, "\nibsmd could not route: %s\n",
			    text_at(takeover, "error"));
	else
		print_toned(cli, TONE_PLAIN,
			    "\nibsmd's have no black hole and no credit loop. On taking over: %s\n",
			    text_at(takeover, "reason"));
}

int show_audit(struct cli *cli, json_t *request, GError **error)
{
	json_auto_t *audit = print_result(cli, request, print_audit, error);

	return number_at(audit, "lost_routes") || *text_at(audit, "credit_loop") ? EXIT_UNHEALTHY :
										   EXIT_FINE;
}

/* A plan, for people. */
#include <stdio.h>

#include "../table.h"
#include "console/common/words.h"
#include "plan.h"
#include "routing/jobs.h"

static void heading(const struct cli *cli, const char *title)
{
	print_toned(cli, TONE_BOLD, "\n%s\n", title);
}

static void print_list(const struct cli *cli, const json_t *list, unsigned shown)
{
	size_t count = json_array_size(list);

	for (size_t i = 0; i < MIN(count, shown); i++)
		print_toned(cli, TONE_PLAIN, "  %s\n", json_string_value(json_array_get(list, i)));
	if (count > shown)
		printf("  and %zu more (--top %zu shows all)\n", count - shown, count);
}

static void add_sizes(struct table *table, const json_t *fabric)
{
	static const char *const kinds[][3] = {
		{ "hosts", "host port", "host ports" },
		{ "routers", "router port", "router ports" },
		{ "helpers", "SHARP node", "SHARP nodes" },
		{ "switches", "switch", "switches" },
		{ "switch_cables", "cable between switches", "cables between switches" },
		{ "lids", "LID", "LIDs" },
	};
	g_autoptr(GString) sizes = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		long count = (long)real_at(fabric, kinds[i][0]);

		if (count)
			g_string_append_printf(sizes, "%s%ld %s", sizes->len ? ", " : "", count,
					       kinds[i][count == 1 ? 1 : 2]);
	}
	table_cell(table, TONE_DIM, "fabric");
	table_text(table, TONE_PLAIN, sizes->str);
}

static void add_routing(struct table *table, const json_t *routing)
{
	const json_t *adaptive = json_object_get(routing, "adaptive");
	int lanes = (int)real_at(routing, "lanes");

	table_cell(table, TONE_DIM, "structure");
	table_text(table, TONE_PLAIN, text_at(routing, "structure"));
	table_cell(table, TONE_DIM, "engine");
	table_cell(table, TONE_PLAIN, "%s: %s", text_at(routing, "engine"),
		   text_at(routing, "reason"));
	if (adaptive) {
		table_cell(table, TONE_DIM, "adaptive");
		table_text(table, TONE_PLAIN, text_at(adaptive, "reason"));
	}
	table_cell(table, TONE_DIM, "verified");
	table_cell(table, TONE_GOOD, "every pair routed, no credit loop, on %d VL%s (%.0f ms)",
		   lanes, lanes == 1 ? "" : "s", real_at(routing, "milliseconds"));
}

static void add_ratio(struct table *table, const json_t *level, const char *key, const char *name)
{
	double ratio = real_at(level, key);

	if (json_is_null(json_object_get(level, key)))
		table_cell(table, TONE_DIM, "-");
	else
		table_cell(table, ratio > 1 ? TONE_WARN : TONE_PLAIN, "%.2f:1%s%s", ratio,
			   *name ? " at " : "", name);
}

static void print_levels(const struct cli *cli, const json_t *levels)
{
	static const char *const counts[] = { "level", "switches", "hosts", "down_gbps",
					      "up_gbps" };
	struct table *table = table_new(
		cli, ">LEVEL\t>SWITCHES\t>HOSTS\t>DOWN Gb/s\t>UP Gb/s\t>OVERSUBSCRIPTION\tWORST");

	heading(cli, "Levels");
	for (size_t i = json_array_size(levels); i--;) {
		const json_t *level = json_array_get(levels, i);

		for (size_t c = 0; c < G_N_ELEMENTS(counts); c++)
			table_cell(table, TONE_PLAIN, "%.0f", real_at(level, counts[c]));
		add_ratio(table, level, "oversubscription", "");
		add_ratio(table, level, "worst_oversubscription", text_at(level, "worst_switch"));
	}
	table_print(table);
}

static void print_oddities(const struct cli *cli, const json_t *plan, unsigned shown)
{
	const json_t *oddities = json_object_get(plan, "oddities"), *oddity;
	size_t i;

	heading(cli, "Odd cabling");
	if (!json_array_size(oddities))
		puts("none");
	json_array_foreach (oddities, i, oddity) {
		const json_t *places = json_object_get(oddity, "places");

		print_toned(cli, TONE_WARN, "%s: %zu\n", text_at(oddity, "what"),
			    json_array_size(places));
		print_list(cli, places, shown);
	}
	if (real_at(plan, "unrated_cables"))
		printf("Cables with no rate in the file, taken to be like most others: %.0f\n",
		       real_at(plan, "unrated_cables"));
}

/* With `after`, the figures stand side by side. */
static void print_traffic(const struct cli *cli, const json_t *whole, const json_t *after)
{
	static const struct {
		const char *key, *label, *unit;
		double scale;
		int decimals;
	} figures[] = {
		{ "shift_bandwidth", "bandwidth per host, shifts", "%", 100, 1 },
		{ "random_bandwidth", "bandwidth per host, random pairs", "%", 100, 1 },
		{ "adaptive_shift_bandwidth", "with adaptive routing, shifts", "%", 100, 1 },
		{ "adaptive_random_bandwidth", "with adaptive routing, random pairs", "%", 100, 1 },
		{ "busiest_link", "host pairs on the busiest link", "", 1, 0 },
		{ "mean_link", "host pairs on the mean link", "", 1, 0 },
		{ "stretch", "hops taken over hops needed", "", 1, 3 },
	};
	struct table *table = table_new(cli, after ? "\t>BEFORE\t>AFTER" : "\t>");
	const json_t *columns[] = { whole, after, NULL };

	for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
		if (!json_object_get(whole, figures[i].key))
			continue;
		table_cell(table, TONE_DIM, "%s", figures[i].label);
		for (const json_t **column = columns; *column; column++)
			if (json_object_get(*column, figures[i].key))
				table_cell(table, TONE_PLAIN, "%.*f%s", figures[i].decimals,
					   figures[i].scale * real_at(*column, figures[i].key),
					   figures[i].unit);
			else
				table_cell(table, TONE_DIM, "-");
	}
	table_print(table);
}

static void print_busiest(const struct cli *cli, const char *title, const json_t *traffic)
{
	const json_t *links = json_object_get(traffic, "busiest_links"), *link;
	size_t i;

	if (!json_array_size(links))
		return;

	struct table *table = table_new(cli, "FROM\t>PORT\tTO\t>PORT\tRATE\t>HOST PAIRS");

	heading(cli, title);
	json_array_foreach (links, i, link) {
		table_text(table, TONE_PLAIN, text_at(link, "from"));
		table_cell(table, TONE_PLAIN, "%.0f", real_at(link, "from_port"));
		table_text(table, TONE_PLAIN, text_at(link, "to"));
		table_cell(table, TONE_PLAIN, "%.0f", real_at(link, "to_port"));
		table_text(table, TONE_PLAIN, text_at(link, "rate"));
		table_cell(table, TONE_PLAIN, "%.0f", real_at(link, "pairs"));
	}
	table_print(table);
}

static void print_failure(const struct cli *cli, const json_t *failure, const json_t *before,
			  unsigned shown)
{
	const json_t *cut_off = json_object_get(failure, "hosts_cut_off");
	const json_t *after = json_object_get(failure, "traffic");
	struct table *table = table_new(cli, "\t");

	heading(cli, "After the loss of");
	print_list(cli, json_object_get(failure, "lost"), UINT_MAX);
	putchar('\n');
	add_routing(table, json_object_get(failure, "routing"));
	table_cell(table, TONE_DIM, "routes moved");
	table_cell(table, TONE_PLAIN, "%.0f", real_at(failure, "routes_moved"));
	table_cell(table, TONE_DIM, "hosts cut off");
	table_cell(table, json_array_size(cut_off) ? TONE_BAD : TONE_GOOD, "%zu",
		   json_array_size(cut_off));
	table_print(table);
	print_list(cli, cut_off, shown);
	putchar('\n');
	print_traffic(cli, before, after);
	print_busiest(cli, "Busiest links after the loss", after);
}

static void print_jobs(const struct cli *cli, const json_t *jobs)
{
	static const char *const names[] = { "ring", "butterfly", "all-to-all" };
	struct table *table = table_new(cli, "\t>UNAWARE\t>WITH JOB START");
	const json_t *warning;
	size_t i;

	print_toned(cli, TONE_BOLD, "\nWhen all jobs run at once (%s)\n",
		    count_text(number_at(jobs, "count"), "job", "s").text);
	json_array_foreach (json_object_get(jobs, "warnings"), i, warning)
		print_toned(cli, TONE_WARN, "warning: %s\n", json_string_value(warning));
	for (i = 0; i < COLLECTIVES; i++) {
		table_cell(table, TONE_DIM, "bandwidth per host, %s", names[i]);
		table_cell(table, TONE_PLAIN, "%.1f%%",
			   100 * real_at(json_object_get(jobs, "before"), collective_keys[i]));
		table_cell(table, TONE_PLAIN, "%.1f%%",
			   100 * real_at(json_object_get(jobs, "after"), collective_keys[i]));
	}
	table_print(table);
}

void print_plan(const struct cli *cli, const json_t *plan, unsigned shown)
{
	const json_t *traffic = json_object_get(plan, "traffic");
	const json_t *failure = json_object_get(plan, "failure");
	struct table *table = table_new(cli, "\t");

	add_sizes(table, json_object_get(plan, "fabric"));
	add_routing(table, json_object_get(plan, "routing"));
	table_print(table);
	if (json_array_size(json_object_get(plan, "levels")))
		print_levels(cli, json_object_get(plan, "levels"));
	print_oddities(cli, plan, shown);
	if (real_at(traffic, "busiest_link")) {
		print_toned(cli, TONE_BOLD, "\nWhen all hosts send at once (100%% is %g Gb/s)\n",
			    real_at(traffic, "line_rate_gbps"));
		print_traffic(cli, traffic, NULL);
		print_busiest(cli, "Busiest links", traffic);
	}
	if (json_object_get(plan, "jobs"))
		print_jobs(cli, json_object_get(plan, "jobs"));
	if (failure)
		print_failure(cli, failure, traffic, shown);
}

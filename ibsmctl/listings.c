/* The commands whose reply is a table: the columns of each, and how a row fills them. */
#include <stdio.h>
#include <string.h>

#include "console/common/fields.h"
#include "console/common/words.h"
#include "views.h"

typedef void cell_fn(struct table *table, const struct fields *row, const char *key);

struct column {
	const char *heading, *key;
	cell_fn *fill; /* NULL: the value as it is */
};

struct listing_format {
	const char *command;
	const char *noun; /* what there are none of */
	bool sorted;
	struct column columns[12]; /* the last has no heading */
};

static void plain(struct table *table, const struct fields *row, const char *key)
{
	const char *value = field(row, key);

	table_text(table, value && *value ? TONE_PLAIN : TONE_DIM, value && *value ? value : "-");
}

static void dim(struct table *table, const struct fields *row, const char *key)
{
	table_text(table, TONE_DIM, field(row, key) ?: "-");
}

static void toned(struct table *table, const struct fields *row, const char *key)
{
	const char *value = field(row, key) ?: "";

	table_text(table, tone_of(value), value);
}

static void trouble(struct table *table, const struct fields *row, const char *key)
{
	table_text(table, field_number(row, key) ? TONE_WARN : TONE_DIM, field(row, key) ?: "0");
}

static void warning(struct table *table, const struct fields *row, const char *key)
{
	table_text(table, TONE_WARN, field(row, key) ?: "");
}

static void or_why_not(struct table *table, const struct fields *row, const char *key)
{
	if (field(row, "unread"))
		table_cell(table, TONE_DIM, "(%s)", field(row, "unread"));
	else
		plain(table, row, key);
}

static void yes(struct table *table, const struct fields *row, const char *key)
{
	table_text(table, TONE_PLAIN, g_strcmp0(field(row, key), "true") ? "" : "yes");
}

static void rate(struct table *table, const struct fields *row, const char *key)
{
	table_cell(table, TONE_PLAIN, "%g Gb/s", (double)field_number(row, key) / 1000);
}

static void percent(struct table *table, const struct fields *row, const char *key)
{
	table_cell(table, TONE_PLAIN, "%.0f%%", 100 * g_ascii_strtod(field(row, key) ?: "0", NULL));
}

static void bytes(struct table *table, const struct fields *row, const char *key)
{
	table_text(table, TONE_PLAIN, scaled_text(field_number(row, key), "B").text);
}

static void amount(struct table *table, const struct fields *row, const char *key)
{
	table_text(table, TONE_PLAIN, scaled_text(field_number(row, key), "").text);
}

static void age(struct table *table, const struct fields *row, const char *key)
{
	int64_t age_ms = g_get_real_time() / 1000 - (int64_t)field_number(row, key);

	table_text(table, TONE_DIM, age_ms < 1000 ? "now" : span_text(age_ms).text);
}

static void lease(struct table *table, const struct fields *row, const char *key)
{
	table_text(table, TONE_PLAIN,
		   field(row, key) ? span_text(field_number(row, key) * 1000).text : "forever");
}

/* The error counters that are not 0 stand between `key` and the traffic. */
static void errors(struct table *table, const struct fields *row, const char *key)
{
	g_autoptr(GString) text = NULL;
	bool within = false;

	for (unsigned i = 0; i < row->count && !g_str_has_suffix(row->at[i].key, "_bytes"); i++) {
		if (within) {
			text = text ? g_string_append(text, ", ") : g_string_new(NULL);
			g_string_append_printf(text, "%s %s", row->at[i].key, row->at[i].value);
		}
		within |= g_str_equal(row->at[i].key, key);
	}
	table_text(table, text ? TONE_WARN : TONE_DIM, text ? text->str : "-");
}

static void group(struct table *table, const struct fields *row, const char *key)
{
	table_cell(table, TONE_PLAIN, "%s%s", field(row, key) ? "adaptive: " : "",
		   field(row, key) ?: "");
}

static void software(struct table *table, const struct fields *row, const char *key)
{
	table_text(table, TONE_PLAIN, field_is(row, key, "true") ? "ibsmd" : "other");
}

static void replica(struct table *table, const struct fields *row, const char *key)
{
	if (!field_is(row, "state", "standby") || field_is(row, key, "none"))
		table_text(table, TONE_DIM, "-");
	else if (field_number(row, "lag_records"))
		table_cell(table, field_is(row, key, "copying") ? TONE_WARN : TONE_PLAIN,
			   "%s, %s behind",
			   count_text(field_number(row, "lag_records"), "record", "s").text,
			   span_text(field_number(row, "lag_ms")).text);
	else
		table_text(table, field_is(row, key, "copying") ? TONE_WARN : TONE_GOOD,
			   field_is(row, key, "copying") ? "copying" : "in step");
}

static void remarks(struct table *table, const struct fields *row, const char *key)
{
	static const struct {
		const char *key, *value, *remark;
	} remarks[] = {
		{ "self", "true", "this one" },
		{ "unknown", "true", "unknown" },
		{ "trust", "wrong-key", "wrong SM_Key" },
		{ "trust", "not-allowed", "not allowed" },
		{ "config_differs", "true", "its files differ" },
	};
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(remarks); i++)
		if (field_is(row, remarks[i].key, remarks[i].value))
			g_string_append_printf(text, "%s%s", text->len ? ", " : "",
					       remarks[i].remark);
	if (field_number(row, key))
		g_string_append_printf(text, "%ssilent for %s", text->len ? ", " : "",
				       span_text(field_number(row, key)).text);
	table_text(table, g_str_equal(text->str, remarks[0].remark) ? TONE_DIM : TONE_WARN,
		   text->str);
}

/* clang-format off */
static const struct listing_format listings[] = {
	{ "sms", "managers", false, {
	  { "NODE", "node" }, { "PORT GUID", "port_guid", dim }, { ">LID", "lid" },
	  { "STATE", "state", toned }, { ">PRIORITY", "priority" }, { "KIND", "ibsmd", software },
	  { "COPY", "replica", replica }, { "", "silent_ms", remarks } } },
	{ "event-types", "types", false, {
	  { "TYPE", "type" }, { "SEVERITY", "severity", toned }, { "LATEST", "latest" } } },
	{ "nodes", "nodes", true, {
	  { "NODE", "node" }, { "TYPE", "type" }, { "GUID", "node_guid", dim }, { ">LID", "lid" },
	  { "STATE", "state", toned }, { ">LINKS", "linked" }, { ">PORTS", "ports" },
	  { "CABLED TO", "peer" }, { ">PORT", "peer_port" } } },
	{ "ports", "ports", true, {
	  { "NODE", "node" }, { ">PORT", "port" }, { ">LID", "lid" }, { "STATE", "state", toned },
	  { "LINK", "mode" }, { ">MTU", "mtu" }, { ">VLS", "vls" }, { "PEER", "peer" },
	  { ">PORT", "peer_port" }, { "HEALTH", "health", toned }, { "PORT GUID", "port_guid", dim } } },
	{ "vports", "virtual ports", true, {
	  { "NODE", "node" }, { ">PORT", "port" }, { ">INDEX", "index" }, { "PORT GUID", "port_guid" },
	  { ">LID", "lid" }, { "STATE", "state", toned }, { "P_KEYS", "pkeys" },
	  { "DESCRIPTION", "description" }, { "PROBLEM", "problem" } } },
	{ "links", "links", true, {
	  { "NODE", "node" }, { ">PORT", "port" }, { "PEER", "peer" }, { ">PORT", "peer_port" },
	  { "LINK", "mode" }, { ">DROPS", "drops", trouble }, { ">ERRORS", "errors", trouble },
	  { "HEALTH", "health", toned } } },
	{ "inventory", "devices", true, {
	  { "MODEL", "model" }, { "TYPE", "type" }, { "FIRMWARE", "firmware", or_why_not },
	  { ">COUNT", "count" }, { "ODD", "odd", warning }, { "", "examples", warning } } },
	{ "inventory-nodes", "devices", true, {
	  { "NODE", "node" }, { "GUID", "node_guid", dim }, { "MODEL", "model" },
	  { "FIRMWARE", "firmware", or_why_not }, { "PSID", "psid" }, { "LOCATION", "location" },
	  { "ODD", "odd", warning } } },
	{ "inventory-cables", "cables", true, {
	  { "NODE", "node" }, { ">PORT", "port" }, { "PEER", "peer" }, { ">PORT", "peer_port" },
	  { "VENDOR", "vendor", or_why_not }, { "PART", "part" }, { "SERIAL", "serial" },
	  { "FORM", "form" }, { "LOCATION", "location" } } },
	{ "counters", "counters", true, {
	  { "NODE", "node" }, { ">PORT", "port" }, { ">SENT", "transmit_bytes", bytes },
	  { ">RECEIVED", "receive_bytes", bytes }, { ">WAITS", "transmit_wait_ticks", amount },
	  { ">AGE", "read_ms", age }, { "ERRORS", "read_ms", errors } } },
	{ "routes", "routes", false, {
	  { ">LID", "lid" }, { "DESTINATION", "destination" }, { ">PORT", "port" },
	  { "NEXT HOP", "peer" }, { "", "adaptive_ports", group } } },
	{ "balance", "cables between switches", true, {
	  { "SWITCH", "node" }, { ">PORT", "port" }, { "PEER", "peer" }, { ">PORT", "peer_port" },
	  { ">LIDS", "lids" }, { ">HOST PAIRS", "pairs" } } },
	{ "jobs", "jobs", true, {
	  { "JOB", "job" }, { ">HOSTS", "hosts" }, { ">AGE", "started_ms", age },
	  { ">RING", "ring_bandwidth", percent }, { ">BUTTERFLY", "butterfly_bandwidth", percent },
	  { ">ALL-TO-ALL", "all_to_all_bandwidth", percent }, { "WORST CABLE", "worst_cable" } } },
	{ "groups", "groups", false, {
	  { "MGID", "mgid" }, { "MLID", "mlid" }, { "P_KEY", "pkey" }, { ">MTU", "mtu" },
	  { ">RATE", "rate_mbps", rate }, { ">SL", "sl" }, { ">MEMBERS", "members" },
	  { "PURPOSE", "purpose" } } },
	{ "members", "members", true, {
	  { "NODE", "node" }, { "PORT GUID", "port_guid", dim }, { "JOINED AS", "joined" } } },
	{ "services", "services", true, {
	  { "NAME", "name" }, { "SERVICE ID", "id" }, { "NODE", "node" }, { "GID", "gid", dim },
	  { "P_KEY", "pkey" }, { ">LEASE", "lease_s", lease } } },
	{ "reload", NULL, true, {
	  { "NODE", "node" }, { "PORT GUID", "port_guid", dim }, { "", "change", toned },
	  { "PARTITION", "partition" }, { "P_KEY", "pkey" }, { "NOW", "before" }, { "THEN", "after" } } },
	{ "partitions", "partitions", false, {
	  { "PARTITION", "partition" }, { "P_KEY", "pkey" }, { "FROM", "source" }, { ">SL", "sl" },
	  { ">GROUPS", "groups" },
	  { ">NAMED PORTS", "named" }, { ">ABSENT", "absent", trouble }, { "OTHERS", "classes" } } },
	{ "partition members", "members", true, {
	  { "NODE", "node" }, { "PORT GUID", "port_guid", dim }, { "MEMBERSHIP", "membership" },
	  { "INDEX 0", "index0", yes }, { "STATE", "state", toned } } },
	{ "partition-of", "partitions", true, {
	  { "NODE", "node" }, { "PORT GUID", "port_guid", dim }, { "PARTITION", "partition" },
	  { "P_KEY", "pkey" }, { "MEMBERSHIP", "membership" }, { ">INDEX", "index" }, { "FROM", "source" } } },
	{ "partition-check", NULL, true, {
	  { "NODE", "node" }, { "TABLE OF", "table" }, { "PROBLEM", "text" }, { "P_KEY", "pkey" } } },
};
/* clang-format on */

static const struct listing_format *listing_for(const json_t *request)
{
	const char *command =
		*text_at(request, "partition") ? "partition members" : text_at(request, "command");

	for (size_t i = 0; i < G_N_ELEMENTS(listings); i++)
		if (g_str_equal(listings[i].command, command))
			return &listings[i];
	g_assert_not_reached();
}

struct filling {
	const struct listing_format *listing;
	struct table *table;
	json_int_t count;
};

static void fill_row(void *arg, char *line, size_t length)
{
	struct filling *filling = arg;
	struct fields row;

	fields_split(&row, line);
	for (const struct column *column = filling->listing->columns; column->heading; column++)
		(column->fill ?: plain)(filling->table, &row, column->key);
	filling->count++;
}

json_t *print_listing(struct cli *cli, json_t *request, GError **error)
{
	const struct listing_format *listing = listing_for(request);
	g_autoptr(GString) headings = g_string_new(NULL);

	for (const struct column *column = listing->columns; column->heading; column++)
		g_string_append_printf(headings, "%s%s", headings->len ? "\t" : "",
				       column->heading);

	struct filling filling = { listing, table_new(cli, headings->str) };
	json_t *result = daemon_call(cli, request, fill_row, &filling, error);

	if (listing->sorted)
		table_sort(filling.table);
	table_print(filling.table);
	if (result)
		json_object_set_new(result, "count", json_integer(filling.count));
	return result;
}

static void print_element(void *arg, char *line, size_t length)
{
	bool *begun = arg;

	fputs(*begun ? ",\n" : "[\n", stdout);
	fwrite(line, 1, length, stdout);
	*begun = true;
}

int show_listing(struct cli *cli, json_t *request, GError **error)
{
	bool begun = false;
	json_auto_t *result = cli->json ? daemon_call(cli, request, print_element, &begun, error) :
					  print_listing(cli, request, error);

	if (result && cli->json)
		puts(begun ? "\n]" : "[]");
	if (cli->json && *text_at(result, "message"))
		fprintf(stderr, "ibsmctl: %s\n", text_at(result, "message"));
	else if (*text_at(result, "message"))
		print_toned(cli, TONE_DIM, "Note: %s.\n", text_at(result, "message"));
	else if (result && !cli->json && !number_at(result, "count"))
		print_toned(cli, TONE_DIM, "No %s%s.\n", listing_for(request)->noun,
			    flag_at(request, "problems") ? " with problems" : "");
	return EXIT_FINE;
}

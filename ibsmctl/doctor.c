/* The `doctor` command: the daemon's findings and the cabling's, laid out to be read. */
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cabling.h"
#include "console/common/words.h"
#include "finding_rank.h"
#include "views.h"

enum { SHOWN_OF_A_KIND = 5, INDENT = 10, LINE_COLUMNS_MAX = 100, LINE_COLUMNS_MIN = 40 };

static int compare_rank(const void *a, const void *b)
{
	return (int)(number_at(*(json_t *const *)b, "harm") -
		     number_at(*(json_t *const *)a, "harm"));
}

static void sort_by_rank(json_t *findings)
{
	g_autoptr(GPtrArray) sorted = g_ptr_array_new();

	for (size_t i = 0; i < json_array_size(findings); i++)
		g_ptr_array_add(sorted, json_incref(json_array_get(findings, i)));
	g_ptr_array_sort(sorted, compare_rank);
	for (guint i = 0; i < sorted->len; i++)
		json_array_set_new(findings, i, sorted->pdata[i]);
}

static bool touches(const json_t *link, const json_t *finding, const char *guid, const char *port)
{
	return json_equal(json_object_get(link, guid), json_object_get(finding, "node_guid")) &&
	       number_at(link, port) == number_at(finding, "port");
}

/* What the daemon and the saved file both have to say of a cable is said once. */
static void drop_repeats(json_t *findings)
{
	static const struct {
		const char *kind, *repeat;
	} pairs[] = { { "lost_link", "missing_" },  { "lost_link", "moved_" },
		      { "lost_link", "replaced_" }, { "lost_host", "missing_" },
		      { "lost_host", "moved_" },    { "degraded_link", "slower_" } };

	for (size_t i = json_array_size(findings); i-- > 0;) {
		const json_t *link = json_array_get(findings, i);
		bool repeated = false;

		for (size_t pair = 0; pair < G_N_ELEMENTS(pairs); pair++) {
			if (!g_str_equal(text_at(link, "kind"), pairs[pair].kind))
				continue;
			for (size_t j = i + 1; j < json_array_size(findings); j++) {
				const json_t *other = json_array_get(findings, j);

				repeated |= g_str_has_prefix(text_at(other, "kind"),
							     pairs[pair].repeat) &&
					    (touches(link, other, "node_guid", "port") ||
					     touches(link, other, "peer_guid", "peer_port"));
			}
		}
		if (repeated)
			json_array_remove(findings, i);
	}
}

static bool knows_manager(const json_t *status, const json_t *other)
{
	const json_t *managers = json_object_get(status, "managers");

	for (size_t i = 0; i < json_array_size(managers); i++)
		if (g_str_equal(text_at(json_array_get(managers, i), "port_guid"),
				text_at(other, "port_guid")))
			return true;
	return false;
}

static bool has_subnet(const json_t *status)
{
	return g_str_equal(text_at(status, "state"), "standby") ||
	       flag_at(json_object_get(status, "sa"), "serving");
}

/* Neither daemon can tell: each sees one subnet. */
static void compare_prefixes(const struct cli *cli, json_t *findings)
{
	g_autoptr(GPtrArray) sockets = daemon_neighbours(cli);
	json_auto_t *request = json_pack("{ss}", "command", "status");
	json_auto_t *own = sockets->len ? daemon_ask(cli, request, NULL) : NULL;
	const char *prefix = text_at(own, "subnet_prefix");

	for (guint i = 0; *prefix && has_subnet(own) && i < sockets->len; i++) {
		json_auto_t *other =
			daemon_ask(&(struct cli){ .socket = sockets->pdata[i] }, request, NULL);

		if (!has_subnet(other) || knows_manager(own, other) ||
		    !g_str_equal(prefix, text_at(other, "subnet_prefix")))
			continue;

		g_autofree char *evidence = g_strdup_printf(
			"The manager on %s (port GUID %s) runs another subnet, also with %s. MPI takes the two for one, and tries to connect across them.",
			text_at(other, "port"), text_at(other, "port_guid"), prefix);

		add_finding(
			findings, RANK_SETTINGS, "shared_prefix", text_at(own, "port"),
			"two subnets of this host have the same prefix", evidence,
			"Between jobs, give all managers of one of them another subnet_prefix, such as 0xfe80000000000001, and restart them.");
		sort_by_rank(findings);
	}
}

static json_t *examine(struct cli *cli, const json_t *request, const char *saved_path,
		       GError **error)
{
	json_t *result = daemon_ask(cli, request, error);
	json_t *findings = json_object_get(result, "rows");
	const char *path = saved_path ?: text_at(result, "expected_topology");
	GError *failure = NULL;

	if (result && json_object_size(request) == 1)
		compare_prefixes(cli, findings);
	if (!result || !*path)
		return result;
	if (!compare_cabling(cli, path, findings, &failure)) {
		if (saved_path || failure->domain == CLI_ERROR) {
			g_propagate_error(error, failure);
			json_decref(result);
			return NULL;
		}
		add_finding(findings, RANK_SETTINGS, "expected_topology", path,
			    "the cabling could not be checked", failure->message,
			    "Save a good one with `ibsmctl topology`, and make it readable.");
		g_error_free(failure);
	}
	drop_repeats(findings);
	sort_by_rank(findings);
	return result;
}

json_t *ask_doctor(struct cli *cli, const char *saved_path, GError **error)
{
	json_auto_t *request = json_pack("{ss}", "command", "doctor");

	return examine(cli, request, saved_path, error);
}

/* Lines are broken only for a terminal, so that a file or pipe has one line for each text. */
static unsigned line_columns(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) || !size.ws_col)
		return UINT_MAX;
	return CLAMP(size.ws_col - 1, LINE_COLUMNS_MIN, LINE_COLUMNS_MAX);
}

/* A command between backquotes is one word, so that it can be copied. */
static size_t word_length(const char *text)
{
	const char *open = text + strcspn(text, " `");
	const char *close = *open == '`' ? strchr(open + 1, '`') : NULL;
	const char *tail = close ?: open;

	return tail - text + strcspn(tail, " ");
}

static void print_paragraph(const struct cli *cli, const char *label, const char *text)
{
	unsigned limit = line_columns(), column = INDENT;

	if (!*text)
		return;
	print_toned(cli, TONE_DIM, "%*s  ", INDENT - 2, label);
	while (*text) {
		size_t length = word_length(text);
		unsigned width = g_utf8_strlen(text, (gssize)length);

		if (column > INDENT && column + 1 + width > limit) {
			printf("\n%*s", INDENT, "");
			column = INDENT;
		} else if (column > INDENT) {
			putchar(' ');
			column++;
		}
		print_toned(cli, *text == '`' ? TONE_BOLD : TONE_PLAIN, "%.*s", (int)length, text);
		column += width;
		text += length + strspn(text + length, " ");
	}
	putchar('\n');
}

static void print_finding(const struct cli *cli, const json_t *finding)
{
	g_autofree char *severity = g_ascii_strup(text_at(finding, "severity"), -1);

	print_toned(cli, tone_of(text_at(finding, "severity")), "%-*s", INDENT, severity);
	print_toned(cli, TONE_BOLD, "%s", text_at(finding, "problem"));
	putchar('\n');
	print_paragraph(cli, "where", text_at(finding, "place"));
	print_paragraph(cli, "at", text_at(finding, "location"));
	if (!g_str_equal(text_at(finding, "location"), text_at(finding, "peer_location")))
		print_paragraph(cli, "peer at", text_at(finding, "peer_location"));
	print_paragraph(cli, "seen", text_at(finding, "evidence"));
	print_paragraph(cli, "do", text_at(finding, "remedy"));
	putchar('\n');
}

/* Adds one to a member of an object, and returns it. */
static long long tally(json_t *counts, const char *key)
{
	json_object_set_new(counts, key, json_integer(number_at(counts, key) + 1));
	return number_at(counts, key);
}

/* Some notes tell of a choice. The others, such as a host that has left, tell of a fault. */
static bool tells_of_fault(const json_t *finding)
{
	long long rank = number_at(finding, "harm");

	return rank > RANK_POOR_ROUTES && rank != RANK_SET_ASIDE && rank != RANK_NEW_CABLE &&
	       rank != RANK_NO_STANDBY;
}

static void print_findings(const struct cli *cli, json_t *result, bool all, bool general)
{
	const json_t *findings = json_object_get(result, "rows");
	json_auto_t *counts = json_object();
	json_t *count;
	const char *kind;
	unsigned hidden = 0, faults = 0;
	bool standby = general && g_str_equal(text_at(result, "state"), "standby");

	for (size_t i = 0; i < json_array_size(findings); i++) {
		const json_t *finding = json_array_get(findings, i);

		faults += tells_of_fault(finding);
		tally(counts, text_at(finding, "severity"));
		if (tally(counts, text_at(finding, "kind")) <= SHOWN_OF_A_KIND || all)
			print_finding(cli, finding);
		else
			hidden++;
	}
	if (faults)
		printf("%lld critical, %s, %s.\n", number_at(counts, "critical"),
		       count_text(number_at(counts, "warning"), "warning", "s").text,
		       count_text(number_at(counts, "note"), "note", "s").text);
	else if (!general)
		print_toned(cli, TONE_GOOD,
			    "No fault and no congestion was found on these cables.\n");
	else
		print_toned(cli, TONE_GOOD, "Nothing is wrong%s.\n",
			    standby ? " that a standby can see" : "");
	if (hidden)
		printf("%u more of the same kinds are not shown; add --all for them.\n", hidden);
	json_object_foreach (json_object_get(result, "left_out"), kind, count)
		print_toned(
			cli, TONE_PLAIN,
			"%lld lesser cases of %s are left out; see `ibsmctl links --problems`.\n",
			json_integer_value(count), kind);
	if (*text_at(result, "message"))
		print_toned(cli, TONE_WARN, "Note: %s.\n", text_at(result, "message"));
	if (standby)
		puts("Ask the master too: only it knows of lost links and nodes, counters and refused joins.");
}

int show_doctor(struct cli *cli, json_t *request, GError **error)
{
	json_auto_t *saved_path = json_incref(json_object_get(request, "topology"));
	bool all = !json_object_del(request, "all");

	json_object_del(request, "topology");

	bool general = json_object_size(request) == 1;

	if (saved_path && !general) {
		g_set_error(error, CLI_ERROR, EXIT_USAGE,
			    "--topology is for the whole fabric, as it is now");
		return EXIT_USAGE;
	}

	json_auto_t *result = examine(cli, request, json_string_value(saved_path), error);
	json_t *findings = json_object_get(result, "rows");

	if (cli->json && *text_at(result, "message"))
		fprintf(stderr, "ibsmctl: %s\n", text_at(result, "message"));
	if (result && cli->json)
		cli_print_json(json_incref(findings));
	else if (result)
		print_findings(cli, result, all, general);
	return number_at(json_array_get(findings, 0), "harm") >= RANK_WARNING ? EXIT_UNHEALTHY :
										EXIT_FINE;
}

#include "arguments.h"

#include <string.h>
#include <unistd.h>

enum { OPTIONS_MAX = 8, POSITIONS_MAX = 2 };

#define LEVELS "error warning info debug"
#define FORMATS "ibnetdiscover json dot slurm slurm-yaml"

static json_t *parse_text(const char *text)
{
	return *text ? json_string(text) : NULL;
}

/* A file's name need not be UTF-8. It never goes to the daemon. */
static json_t *parse_path(const char *text)
{
	return *text ? json_string_nocheck(text) : NULL;
}

static json_t *parse_number(const char *text, unsigned base, guint64 least, guint64 most)
{
	guint64 number;

	return g_ascii_string_to_unsigned(text, base, least, most, &number, NULL) ?
		       json_integer((json_int_t)number) :
		       NULL;
}

static json_t *parse_count(const char *text)
{
	return parse_number(text, 10, 0, INT32_MAX);
}

static json_t *parse_port(const char *text)
{
	return parse_number(text, 10, 1, 254);
}

static json_t *parse_pkey(const char *text)
{
	return parse_number(text + (g_ascii_strncasecmp(text, "0x", 2) ? 0 : 2), 16, 1, UINT16_MAX);
}

/* In milliseconds; negative if it is not a span. */
static int64_t read_span(const char *text)
{
	static const struct {
		const char *name;
		double ms;
	} units[] = { { "ms", 1 },    { "", 1e3 },   { "s", 1e3 },   { "m", 6e4 },
		      { "min", 6e4 }, { "h", 36e5 }, { "d", 864e5 }, { "w", 6048e5 } };
	char *unit;
	double amount = g_ascii_strtod(text, &unit);

	for (size_t i = 0; g_ascii_isdigit(*text) && amount < 1e9 && i < G_N_ELEMENTS(units); i++)
		if (!g_ascii_strcasecmp(unit + strspn(unit, " "), units[i].name))
			return (int64_t)(amount * units[i].ms);
	return -1;
}

static json_t *parse_span(const char *text)
{
	return read_span(text) < 0 ? NULL : json_integer(read_span(text));
}

/* Fills in what ISO 8601 needs and people leave out: the time of day, or its seconds. */
static GDateTime *read_date(const char *text, GTimeZone *zone)
{
	g_autoptr(GString) whole = g_string_new(text);
	const char *colon = strchr(text, ':');
	size_t minutes_end = colon ? colon + 1 + strspn(colon + 1, G_CSET_DIGITS) - text : 0;

	if (!colon)
		g_string_append(whole, " 00:00:00");
	else if (text[minutes_end] != ':')
		g_string_insert(whole, (gssize)minutes_end, ":00");
	return g_date_time_new_from_iso8601(whole->str, zone);
}

/* The last time that the clock showed this: after midnight, 23:00 was yesterday. */
static GDateTime *read_time_of_day(const char *text, GTimeZone *zone)
{
	g_autoptr(GDateTime) now = g_date_time_new_now(zone);
	g_autofree char *today = g_date_time_format(now, "%F");
	g_autofree char *dated =
		g_strconcat(today, *text && text[1] == ':' ? " 0" : " ", text, NULL);
	g_autoptr(GDateTime) then = read_date(dated, zone);

	return then ? g_date_time_add_days(then, g_date_time_compare(then, now) > 0 ? -1 : 0) :
		      NULL;
}

static json_t *parse_time(const char *text)
{
	if (read_span(text) >= 0)
		return json_integer(MAX(g_get_real_time() / 1000 - read_span(text), 0));

	g_autoptr(GTimeZone) zone = g_time_zone_new_local();
	g_autoptr(GDateTime) then = read_date(text, zone) ?: read_time_of_day(text, zone);

	return then ? json_integer(MAX(g_date_time_to_unix(then), 0) * 1000) : NULL;
}

static const struct argument arguments[] = {
	{ "NODE", "node", parse_text,
	  "a name or its short form, a GUID, a LID, a list such as gpu[01-16], or a pattern such as 'leaf*'" },
	{ "SWITCH", "node", parse_text,
	  "a switch's name, GUID or LID, or a list such as spine[1-4]" },
	{ "FROM", "from", parse_text,
	  "a name, GUID or LID; add :PORT for an adapter with several" },
	{ "TO", "to", parse_text, "a name, GUID or LID; add :PORT for an adapter with several" },
	{ "PORT", "port", parse_port, "a port number, from 1 to 254" },
	{ "JOB", "job", parse_text, "a name for the job, such as its ID in Slurm" },
	{ "HOSTLIST", "hosts", parse_text,
	  "hosts in rank order, as Slurm lists them: gpu[001-064],gpu070" },
	{ "MGID", "group", parse_text, "a group's MGID or MLID, as `groups` prints it" },
	{ "PARTITION", "partition", parse_text, "a partition's name or P_Key" },
	{ "MEMBERS", "hosts", parse_text,
	  "port GUIDs, or hosts as Slurm lists them: gpu[001-064],gpu070", .repeats = true },
	{ "SYNTAX", "format", parse_text, "yaml (the default), or conf for partitions.conf",
	  "yaml conf" },
	{ "PRIORITY", "priority", parse_count, "a number from 0 to 15; the highest is master" },
	{ "LEVEL", "level", parse_text, "error, warning, info or debug", LEVELS },
	{ "INTERVAL", "interval_ms", parse_span, "a span such as 30s or 5m" },
	{ "FILE", "file", parse_path,
	  "the output of ibnetdiscover or iblinkinfo, or opensm-subnet.lst; - is standard input" },
	{ "BACKUP", "backup", parse_path, "the backup's file" },
	{ "FORMAT", "format", parse_text,
	  "ibnetdiscover (the default), json, dot, slurm or slurm-yaml", FORMATS },
	{ "--all", "all", NULL, "every finding, rather than the worst few of each kind",
	  .letter = 'a' },
	{ "--brief", "brief", NULL, "the same as --traffic none" },
	{ "--create", "create", NULL, "make the partition if there is none" },
	{ "--dry-run", "dry_run", NULL, "only say what would change, and who would be affected",
	  .letter = 'n' },
	{ "--engine", "engines", parse_text, "routing engines to try, as for ibsmd",
	  .letter = 'R' },
	{ "--event", "type", parse_text, "an event's type, such as link_down" },
	{ "--fail", "fail", parse_text, "a node or cable to show the loss of; it may be repeated",
	  .repeats = true },
	{ "--follow", "follow", NULL, "keep printing events as they happen", .letter = 'f' },
	{ "--force", "force", NULL, "go ahead even if hosts lose their routes for a moment" },
	{ "--format", "format", parse_text, "the same as FORMAT", FORMATS },
	{ "--from", "file", parse_path,
	  "the output of ibnetdiscover, to use instead of the daemon" },
	{ "--index0", "index0", NULL, "put the key at index 0, which MPI and NCCL use" },
	{ "--ipoib", "ipoib", NULL, "give it an IPoIB broadcast group" },
	{ "--hosts", "hosts", parse_text,
	  "only these hosts, or the cables that they use: gpu[001-064],gpu070" },
	{ "--job", "job", parse_text, "only the cables that this job uses" },
	{ "--jobs", "jobs", parse_path,
	  "a file with a job on each line, to forecast their bandwidth" },
	{ "--lanes", "lanes", parse_count, "a number: the VLs that routing may use" },
	{ "--last", "last", parse_count, "a number: only so many of the latest", .letter = 'n' },
	{ "--lmc", "lmc", parse_count, "a number from 0 to 7, as for ibsmd", .letter = 'l' },
	{ "--membership", "membership", parse_text, "full (the default), limited or both",
	  "full limited both" },
	{ "--mtu", "mtu", parse_count, "the broadcast group's MTU in bytes: 2048 by default" },
	{ "--name", "name", parse_text, "a new name" },
	{ "--new-lanes", "new_lanes", NULL, "also assign the lanes anew: only between jobs" },
	{ "--no-index0", "index0", NULL, "give index 0 back to the default partition" },
	{ "--no-ipoib", "ipoib", NULL, "take its IPoIB broadcast group away" },
	{ "--node", "node", parse_text, "the same as NODE" },
	{ "--once", "once", NULL, "print it once, on a terminal too" },
	{ "--output", "output", parse_path,
	  "a file to write instead of fabric.html or ibsmd-survey.json; - is standard output",
	  .letter = 'o' },
	{ "--pkey", "pkey", parse_pkey, "a P_Key in hexadecimal, such as 0x8001" },
	{ "--problems", "problems", NULL, "only those with something wrong", .letter = 'p' },
	{ "--rate", "rate", parse_text, "the broadcast group's rate in Gb/s: 10 by default" },
	{ "--replace", "replace", NULL, "remove all other members" },
	{ "--severity", "severity", parse_text, "a level: only events that are at least so severe",
	  LEVELS },
	{ "--since", "since_ms", parse_time,
	  "a span such as 10m or 2h, or a time such as 14:30 or 2026-03-01 14:30" },
	{ "--sl", "sl", parse_count, "a number from 0 to 15: the SL of its paths, if QoS is on" },
	{ "--state-dir", "state_dir", parse_path,
	  "a stopped manager's state_dir, to restore into at its next start" },
	{ "--tables", "tables", parse_path, "a dump of tables from OpenSM or dump_fts, to judge" },
	{ "--top", "top", parse_count, "a number: how many of each list to show" },
	{ "--topology", "topology", parse_path,
	  "a saved ibnetdiscover file or a design (.csv), to compare the cabling with" },
	{ "--traffic", "traffic", parse_text,
	  "whose traffic to include: ports (the default), switches or none",
	  "ports switches none" },
	{ "--type", "type", parse_text, "switch, host, router or helper",
	  "switch host router helper" },
	{ "--until", "until_ms", parse_time, "a time, as for --since: where to end" },
};

const struct argument *argument_find(const char *word)
{
	for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++)
		if (g_str_equal(arguments[i].word, word))
			return &arguments[i];
	return NULL;
}

GStrv synopsis_words(const char *synopsis)
{
	GStrv words = g_strsplit(synopsis, " ", -1);

	for (GStrv word = words; *word; word++) {
		char *to = *word;

		for (const char *from = *word; *from; from++)
			if (!strchr("[].", *from))
				*to++ = *from;
		*to = 0;
	}
	return words;
}

/* A synopsis has its options last. */
bool takes_value(char *const *words, unsigned at)
{
	return *words[at] == '-' && words[at + 1] && *words[at + 1] != '-';
}

struct argument_parser {
	GOptionEntry entries[OPTIONS_MAX + 1];
	const struct argument *options[OPTIONS_MAX], *positions[POSITIONS_MAX];
	GStrv texts[OPTIONS_MAX];
	gboolean flags[OPTIONS_MAX];
	int option_count, position_count, required;
	bool last_repeats;
};

static void read_synopsis(struct argument_parser *parser, const char *synopsis)
{
	g_auto(GStrv) words = synopsis_words(synopsis);

	for (size_t i = 0; synopsis[i] && synopsis[i] != '['; i++)
		parser->required += !i || synopsis[i - 1] == ' ';
	for (unsigned i = 0; words[i]; i += 1 + takes_value(words, i)) {
		const struct argument *argument = argument_find(words[i]);
		int at = parser->option_count;

		g_assert(argument);
		if (*words[i] != '-') {
			parser->positions[parser->position_count++] = argument;
			parser->last_repeats = argument->repeats;
			continue;
		}
		parser->options[parser->option_count++] = argument;
		parser->entries[at] = (GOptionEntry){
			argument->word + 2, argument->letter, 0,
			argument->parse ? G_OPTION_ARG_FILENAME_ARRAY : G_OPTION_ARG_NONE,
			argument->parse ? (void *)&parser->texts[at] : &parser->flags[at]
		};
	}
}

/* GLib does not know getopt's "-n1", so that becomes "--last=1". */
static void detach_values(const GOptionEntry *options, char **argv)
{
	for (; *argv && !g_str_equal(*argv, "--"); argv++) {
		for (const GOptionEntry *option = options; option->long_name; option++) {
			const char *word = *argv;

			if (word[0] != '-' || !word[1] || word[1] != option->short_name ||
			    !word[2] || option->arg == G_OPTION_ARG_NONE)
				continue;

			g_autofree char *whole =
				g_strdup_printf("--%s=%s", option->long_name, word + 2);

			*argv = (char *)g_intern_string(whole);
		}
	}
}

/* Takes the options out of argc and argv. False after saying what is wrong with the line. */
static bool take_options(struct cli *cli, const struct argument_parser *parser, int *argc,
			 char **argv)
{
	g_autoptr(GOptionContext) context = g_option_context_new(NULL);
	g_autoptr(GError) flaw = NULL;
	const char *name = argv[0];

	detach_values(parser->entries, argv);
	g_option_context_set_help_enabled(context, false);
	g_option_context_add_main_entries(context, parser->entries, NULL);
	if (g_option_context_parse(context, argc, &argv, &flaw)) {
		/* GLib leaves "--" in place when an argument after it starts with a dash. */
		for (int i = 1, gone = 0; i < *argc + gone; i++) {
			if (!gone && g_str_equal(argv[i], "--"))
				gone = 1, --*argc;
			else
				argv[i - gone] = argv[i];
		}
		argv[*argc] = NULL;
		if (*argc - 1 >= parser->required &&
		    (*argc - 1 <= parser->position_count || parser->last_repeats))
			return true;
	}
	cli_fail(cli, g_error_new(CLI_ERROR, EXIT_USAGE, "%s; see `ibsmctl help %s`",
				  flaw			       ? flaw->message :
				  *argc - 1 < parser->required ? "an argument is missing" :
								 "too many arguments",
				  name));
	return false;
}

static bool add_value(struct cli *cli, json_t *request, const struct argument *argument,
		      const char *text)
{
	json_t *value = argument->parse(text), *earlier = json_object_get(request, argument->key);

	if (!value)
		cli_fail(cli, g_error_new(CLI_ERROR, EXIT_USAGE, "%s cannot be '%s': it is %s",
					  argument->word, text, argument->help));
	else if (argument->repeats && earlier)
		json_array_append_new(earlier, value);
	else
		json_object_set_new(request, argument->key,
				    argument->repeats ? json_pack("[o]", value) : value);
	return value != NULL;
}

json_t *parse_arguments(struct cli *cli, const char *synopsis, int argc, char **argv)
{
	g_autofree char *command = g_strdelimit(g_strdup(argv[0]), " ", '-');
	json_t *request = json_pack("{ss}", "command", command);
	struct argument_parser parser = { 0 };

	read_synopsis(&parser, synopsis);

	bool good = take_options(cli, &parser, &argc, argv);

	for (int i = 1; good && i < argc && parser.position_count; i++)
		good = add_value(cli, request, parser.positions[MIN(i, parser.position_count) - 1],
				 argv[i]);
	for (int i = 0; i < parser.option_count; i++) {
		if (parser.flags[i])
			json_object_set_new(
				request, parser.options[i]->key,
				json_boolean(!g_str_has_prefix(parser.options[i]->word, "--no-")));
		for (GStrv text = parser.texts[i]; good && text && *text; text++)
			good = add_value(cli, request, parser.options[i], *text);
		g_strfreev(parser.texts[i]);
	}
	if (!good)
		g_clear_pointer(&request, json_decref);
	return request;
}

/* The value of an option at words[at], taken out with it; NULL if it is another word. */
static const char *take_value(GPtrArray *words, guint at, const char *name)
{
	const char *word = words->pdata[at];

	if (g_str_has_prefix(word, name) && word[strlen(name)] == '=') {
		g_ptr_array_remove_index(words, at);
		return word + strlen(name) + 1;
	}
	if (!g_str_equal(word, name) || at + 1 == words->len)
		return NULL;
	g_ptr_array_remove_index(words, at);
	return g_ptr_array_remove_index(words, at);
}

bool set_colour(struct cli *cli, const char *when)
{
	cli->colour = g_str_equal(when, "always") ||
		      (g_str_equal(when, "auto") && isatty(STDOUT_FILENO) &&
		       !*(g_getenv("NO_COLOR") ?: "") && g_strcmp0(g_getenv("TERM"), "dumb") != 0);
	if (g_strv_contains((const char *[]){ "auto", "always", "never", NULL }, when))
		return true;
	cli_fail(cli, g_error_new(CLI_ERROR, EXIT_USAGE, "--color is auto, always or never"));
	return false;
}

bool global_takes_value(const char *word)
{
	return g_strv_contains((const char *[]){ "-S", "--socket", "--color", NULL }, word);
}

bool take_global_options(struct cli *cli, GPtrArray *words)
{
	const char *colour = NULL, *value;
	bool help = false, foreign = false;

	if (words->len && g_str_equal(words->pdata[0], "complete"))
		return true;
	for (guint at = 0; at < words->len && !g_str_equal(words->pdata[at], "--");) {
		const char *word = words->pdata[at];

		/* After this word, the options are OpenSM's, and -S is one of them. */
		foreign |= g_str_equal(word, "convert");
		if (g_str_equal(word, "--json")) {
			cli->json = true;
			g_ptr_array_remove_index(words, at);
		} else if (g_str_equal(word, "--help") || g_str_equal(word, "-h")) {
			help = true;
			g_ptr_array_remove_index(words, at);
		} else if (!at && (g_str_equal(word, "--version") || g_str_equal(word, "-V"))) {
			words->pdata[at] = "version";
		} else if (!foreign && ((value = take_value(words, at, "--socket")) ||
					(value = take_value(words, at, "-S")))) {
			cli->socket = value;
		} else if ((value = take_value(words, at, "--color"))) {
			colour = value;
		} else if (!foreign && global_takes_value(word)) {
			cli_fail(cli, g_error_new(CLI_ERROR, EXIT_USAGE, "%s needs a value", word));
			return false;
		} else {
			at++;
		}
	}
	if (help)
		g_ptr_array_insert(words, 0, "help");
	return !colour || set_colour(cli, colour);
}

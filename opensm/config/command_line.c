/* The command line: OpenSM's flags, and one long flag for every option. */
#include "config/builder.h"

#include <getopt.h>
#include <string.h>

enum { HELP_COLUMN = 34, HELP_WIDTH = 100, LONG_FLAG = 0x100 };

typedef bool flag_fn(struct builder *builder, const char *value, const struct setting *setting,
		     GError **error);

struct flag {
	const char *name; /* of the long flag */
	char letter;
	bool takes_value;
	const char *key;   /* of opensm.conf, which it sets... */
	const char *value; /* ...to this, if it takes none */
	flag_fn *run;
	enum config_action action;
	const struct option_row *row;
	enum dialect dialect;
};

static bool name_config(struct builder *builder, const char *value, const struct setting *setting,
			GError **error)
{
	char **file = names_yaml(value) ? &builder->yaml_file : &builder->opensm_conf;

	if (*file)
		return fail(error, "give at most one YAML file and one opensm.conf");
	*file = g_canonicalize_filename(value, setting->directory);
	return true;
}

static bool create_config(struct builder *builder, const char *value, const struct setting *setting,
			  GError **error)
{
	return fail(
		error,
		"ibsmd writes no opensm.conf: 'ibsmctl config convert' prints the settings as YAML, and -F reads a file");
}

static bool set_debug(struct builder *builder, const char *value, const struct setting *setting,
		      GError **error)
{
	static const char *const keys[] = { "ignore_other_sm", "single_thread", "force_log_flush",
					    "disable_multicast" };
	unsigned number = 0;

	if (!parse_unsigned(value, 0, UINT8_MAX, &number, error))
		return false;
	if (number < G_N_ELEMENTS(keys))
		return set_opensm_key(builder, keys[number], "TRUE", setting, error);
	builder_warn(builder, "%s %u is not supported, and is ignored", setting->place, number);
	return true;
}

/* Those that are not simply an option. */
static const struct flag other_flags[] = {
	{ "help", 'h', .action = CONFIG_HELP },
	{ "version", .action = CONFIG_VERSION },
	{ "check-config", .action = CONFIG_CHECK },
	{ "check_config", .action = CONFIG_CHECK },
	{ "config", 'F', true, .run = name_config },
	{ "create-config", 'c', true, .run = create_config },
	{ "debug", 'd', true, .run = set_debug },
	{ "verbose", 'v', false, "log_flags", "0xff" },
	{ "V", 'V', false, "log_flags", "0xff" },
	{ "connect_roots", 'z', false, "connect_roots", "TRUE" },
	{ "console", 'q', true, "console" },
	{ "console-port", 'C', true, "console_port" },
	{ "consolidate_ipv6_snm_req", 0, false, "consolidate_ipv6_snm_req", "TRUE" },
	{ "dimn_ports_file", 0, true, "port_search_ordering_file" },
	{ "do_mesh_analysis", 0, false, "do_mesh_analysis", "TRUE" },
	{ "dump_files_dir", 0, true, "dump_files_dir" },
	{ "erase_log_file", 'e', false, "accum_log_file", "FALSE" },
	{ "guid_routing_order_file", 'X', true, "guid_routing_order_file" },
	{ "guid_routing_order_no_scatter", 0, false, "guid_routing_order_no_scatter", "TRUE" },
	{ "honor_guid2lid", 'x', false, "honor_guid2lid_file", "TRUE" },
	{ "hop_weights_file", 'w', true, "hop_weights_file" },
	{ "ids_guid_file", 'm', true, "ids_guid_file" },
	{ "ignore_guids", 'i', true, "port_prof_ignore_file" },
	{ "inactive", 'I', false, "sm_inactive", "TRUE" },
	{ "lash_start_vl", 0, true, "lash_start_vl" },
	{ "lid_matrix_file", 'M', true, "lid_matrix_dump_file" },
	{ "log_limit", 'L', true, "log_max_size" },
	{ "log_prefix", 0, true, "log_prefix" },
	{ "max_reverse_hops", 'H', true, "max_reverse_hops" },
	{ "port_search_ordering_file", 'O', true, "port_search_ordering_file" },
	{ "port-shifting", 0, false, "port_shifting", "TRUE" },
	{ "sadb_file", 'S', true, "sa_db_file" },
	{ "scatter-ports", 0, true, "scatter_ports" },
	{ "stay_on_fatal", 'y', false, "exit_on_fatal", "FALSE" },
	{ "torus_config", 0, true, "torus_config" },
	{ "torus-config", 0, true, "torus_config" },
	{ "ucast_cache", 'A', false, "use_ucast_cache", "TRUE" },
};

/* An option's name as a long flag, with `separator` between its words. */
static char *long_name(const struct option_row *row, char separator)
{
	return g_strdelimit(g_strdup(row->name), "._", separator);
}

/* OpenSM's spellings take its forms of a value. Ours come with dashes and with underscores. */
static GArray *list_flags(GStringChunk *names)
{
	GArray *flags = g_array_new(false, false, sizeof(struct flag));

	g_array_append_vals(flags, other_flags, G_N_ELEMENTS(other_flags));
	for_each_option (row) {
		struct flag flag = { row->flag, row->letter, row->type->placeholder != NULL,
				     .row = row, .dialect = DIALECT_OPENSM };

		if (row->flag) {
			g_array_append_val(flags, flag);
			flag.letter = 0;
		}
		flag.dialect = flag.letter ? DIALECT_OPENSM : DIALECT_NATIVE;
		for (const char *separator = "-_"; *separator; separator++) {
			g_autofree char *name = long_name(row, *separator);

			/* A name that came twice could not be abbreviated. */
			if (!g_strcmp0(name, flag.name) || !g_strcmp0(name, row->flag))
				continue;
			flag.name = g_string_chunk_insert(names, name);
			g_array_append_val(flags, flag);
		}
	}
	return flags;
}

static bool set_option(struct builder *builder, const struct option_row *row, const char *value,
		       const struct setting *setting, GError **error)
{
	bool lacks_0x = row->hex_flag && setting->dialect == DIALECT_OPENSM &&
			g_ascii_strncasecmp(value, "0x", 2);
	g_autofree char *text = g_strconcat(lacks_0x ? "0x" : "", value, NULL);

	return builder_set(builder, row, text, setting, error);
}

static bool run_flag(struct builder *builder, const struct flag *flag, bool by_letter,
		     const char *value, const char *directory, GError **error)
{
	g_autofree char *place = by_letter ? g_strdup_printf("-%c", flag->letter) :
					     g_strconcat("--", flag->name, NULL);
	struct setting setting = { FROM_COMMAND_LINE, flag->dialect, place, directory };
	bool done = true;

	if (flag->takes_value && !(value && *value))
		done = fail(error, "the value is empty");
	else if (flag->letter == 'p' && value && !g_ascii_isdigit(*value))
		done = fail(error, "%s is not a priority (0 to 15); a partition file goes after -P",
			    quote(value).text);
	else if (flag->row)
		done = set_option(builder, flag->row, value ?: "true", &setting, error);
	else if (flag->run)
		done = flag->run(builder, value, &setting, error);
	else if (flag->key) {
		setting.dialect = DIALECT_OPENSM;
		done = set_opensm_key(builder, flag->key, value ?: flag->value, &setting, error);
	} else
		builder->config->action = MAX(builder->config->action, flag->action);
	return done || fail_in(error, place, 0);
}

static bool refuse_flag(const GArray *flags, const char *word, GError **error)
{
	g_autofree char *name = g_strndup(word, strcspn(word, "="));
	struct guess guess = { name + strspn(name, "-") };

	for (guint i = 0; strlen(guess.word) > 1 && i < flags->len; i++) {
		const char *known = g_array_index(flags, struct flag, i).name;

		if (g_str_has_prefix(known, guess.word) && !g_str_equal(known, guess.word))
			return fail(error, "%s starts several flags, such as '--%s'; write it out",
				    quote(name).text, known);
		guess_consider(&guess, known);
	}
	if (guess.best)
		return fail(error, "unknown flag %s; did you mean '--%s'?", quote(name).text,
			    guess.best);
	return fail(error, "unknown flag %s; see ibsmd --help", quote(name).text);
}

static const struct flag *flag_of(const GArray *flags, int code)
{
	const struct flag *all = (const struct flag *)flags->data;

	if (code >= LONG_FLAG)
		return &all[code - LONG_FLAG];
	for (guint i = 0; i < flags->len; i++)
		if (all[i].letter == code)
			return &all[i];
	return NULL;
}

/* A boolean option takes `--name=false`. */
static struct option *getopt_tables(const GArray *flags, GString *letters)
{
	struct option *longs = g_new0(struct option, flags->len + 1);

	for (guint i = 0; i < flags->len; i++) {
		const struct flag *flag = &g_array_index(flags, struct flag, i);
		int argument = flag->row ? optional_argument : no_argument;

		longs[i] = (struct option){ flag->name,
					    flag->takes_value ? required_argument : argument, NULL,
					    LONG_FLAG + (int)i };
		if (flag->letter)
			g_string_append_printf(letters, "%c%s", flag->letter,
					       flag->takes_value ? ":" : "");
	}
	return longs;
}

static bool takes_key(const struct flag *flag)
{
	return flag->row && flag->row->secret;
}

bool read_command_line(struct builder *builder, const struct invocation *invocation, GError **error)
{
	g_autoptr(GStringChunk) names = g_string_chunk_new(4096);
	g_autoptr(GArray) flags = list_flags(names);
	g_autoptr(GString) letters = g_string_new("+:");
	g_autofree struct option *longs = getopt_tables(flags, letters);
	char **argv = invocation->argv;
	int argc = (int)g_strv_length(argv);

	optind = 0;
	for (;;) {
		const char *word = argv[MIN(MAX(optind, 1), argc)];
		int code = getopt_long_only(argc, argv, letters->str, longs, NULL);

		if (code == -1)
			break;
		if (code == ':')
			return fail(error, "%s needs a value", quote(word).text);

		const struct flag *flag = flag_of(flags, g_str_equal(word, "-?") ? 'h' : code);

		if (!flag)
			return refuse_flag(flags, word, error);
		/* getopt takes an optional value only after '='. */
		if (flag->row && !optarg && code >= LONG_FLAG && optind < argc &&
		    parse_bool(argv[optind], &(bool){ false }, NULL))
			optarg = argv[optind++];
		if (!run_flag(builder, flag, code < LONG_FLAG, optarg, invocation->directory,
			      error))
			return false;
		if (invocation->wipe_keys && takes_key(flag))
			memset(optarg, 'x', strlen(optarg));
	}
	if (optind < argc && g_ascii_isdigit(*argv[optind])) /* it may be part of a key */
		return fail(error, "argument %d is a number that belongs to no flag", optind);
	return optind >= argc || fail(error, "unexpected argument %s; a config file goes after -F",
				      quote(argv[optind]).text);
}

static void describe(GString *out, const char *flags, const char *help)
{
	g_auto(GStrv) words = g_strsplit(help, " ", 0);
	size_t column = strlen(flags) + 2;

	g_string_append_printf(out, "  %s", flags);
	for (char **word = words; *word; word++) {
		if (word == words ? column >= HELP_COLUMN : column + strlen(*word) >= HELP_WIDTH) {
			g_string_append_c(out, '\n');
			column = 0;
		}
		g_string_append_printf(out, "%*s %s", (int)(HELP_COLUMN - MIN(column, HELP_COLUMN)),
				       "", *word);
		column = MAX(column, HELP_COLUMN) + 1 + strlen(*word);
	}
	g_string_append_c(out, '\n');
}

char *config_usage(void)
{
	GString *out = g_string_new("Usage: ibsmd [FLAG]...\nAn InfiniBand subnet manager.\n\n");

	describe(
		out, "-F, --config FILE",
		"Read YAML (*.yaml) or an opensm.conf. Otherwise /etc/ibsmd/ibsmd.yaml, or OpenSM's files in their usual places.");
	describe(out, "    --check-config",
		 "Check the flags and all files, with no fabric, and exit.");
	for_each_option (row) {
		if (!row->help || (!row->letter && !g_str_equal(row->name, "device") &&
				   !g_str_equal(row->name, "port")))
			continue;

		g_autofree char *name = row->flag ? g_strdup(row->flag) : long_name(row, '-');
		g_autofree char *letter =
			row->letter ? g_strdup_printf("-%c,", row->letter) : g_strdup("");
		g_autofree char *flags =
			g_strdup_printf("%3s --%s %s", letter, name, row->type->placeholder ?: "");

		if (row->letter == 'D')
			describe(out, "    --log-level WORD",
				 "Log from error, warning, info or debug upward; -v is debug.");
		else
			describe(out, flags, row->help);
	}
	describe(out, "-h, --help", "Print this and exit.");
	describe(out, "    --version", "Print the version and exit.");
	g_string_append(
		out,
		"\nEvery option of ibsmd.yaml(5) is also a flag, as in --sweep-interval 500ms, and every flag of\nOpenSM is recognised.\n");
	return g_string_free(out, false);
}

/* Which files are read, in what order, and what it means when one is missing. */
#include "config/builder.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "routing/table_dump.h"
#include "routing/topology.h"

#define DEFAULT_YAML "/etc/ibsmd/ibsmd.yaml"
#define USUAL_PLACE "OpenSM's usual place"

/* Debian and NVIDIA; Red Hat; a build from source. */
static const char *const opensm_directories[] = { "/etc/opensm", "/etc/rdma",
						  "/usr/local/etc/opensm" };

/* A link that leads nowhere, or a folder that we may not enter, is for reading to report. */
static bool is_there(const char *path)
{
	struct stat status;

	return !lstat(path, &status) || (errno != ENOENT && errno != ENOTDIR);
}

static char *find_usual(const struct builder *builder, const char *name)
{
	const char *root = builder->config->provenance->invocation.root;

	for (size_t i = 0; i < G_N_ELEMENTS(opensm_directories); i++) {
		g_autofree char *path = g_build_filename(root, opensm_directories[i], name, NULL);

		if (is_there(path))
			return g_steal_pointer(&path);
	}
	return NULL;
}

static void note_missing_partitions(struct builder *builder, const char *path, const char *fault)
{
	g_free(builder->config->provenance->doubt);
	builder->config->provenance->doubt = g_strdup_printf("%s: %s", path, fault);
}

static bool holds_options(parser_fn *parse)
{
	return parse == parse_yaml || parse == parse_opensm_conf;
}

/* Whether the name stands as a word of its own, outside comments. */
static bool has_setting(const char *text, const char *name)
{
	const char *at = text, *checked = text;
	bool in_comment = false;

	for (; (at = strcasestr(at, name)); at++) {
		for (; checked < at; checked++)
			in_comment = *checked == '#' || (in_comment && !strchr("\r\n", *checked));
		if (!in_comment && (at == text || strchr(" \t\r\n{,\"", at[-1])) &&
		    strchr(" \t:=\"", at[strlen(name)]))
			return true;
	}
	return false;
}

/* The parsers of other files would take a key for a name or a number, and quote it in an error. */
static bool check_keyless(const char *path, const char *text, GError **error)
{
	for_each_option (row)
		if (row->secret && has_setting(text, row->name))
			return fail(error,
				    "%s: sets %s, so it is a config file, which goes after -F",
				    path, row->name);
	return true;
}

static bool parse_file(struct builder *builder, const char *path, parser_fn *parse, GError **error)
{
	g_autofree char *text = read_text(path, FILE_SIZE_MAX, error);

	if (!text || (!holds_options(parse) && !check_keyless(path, text, error)))
		return false;
	g_ptr_array_add(builder->config->files, g_strdup(path));
	if (!text[strspn(text, " \t\r\n")] && g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
		builder_warn(builder, "%s: is empty", path);
		if (holds_options(parse))
			note_missing_partitions(builder, path, "is empty");
	}
	return parse(builder, path, text, error);
}

/* The policy keeps the text. Here it is only checked, against a fabric of no switches. */
static bool keep_table_dump(struct builder *builder, const char *file, GError **error)
{
	char *text = read_text(file, TABLE_DUMP_SIZE_MAX, error);

	if (!text)
		return false;
	g_ptr_array_add(builder->config->files, g_strdup(file));
	builder->policy->routing.table_dump = g_bytes_new_take(text, strlen(text));

	struct graph *nothing = graph_new(0, 0, 0);

	graph_finalise(nothing);

	bool sound = table_dump_load(builder->policy->routing.table_dump, nothing, NULL, error);

	graph_unref(nothing);
	return sound || fail_in(error, file, 0);
}

/* Only doctor reads it, so a fault in it is no reason to leave a fabric down. */
static bool check_expected_topology(struct builder *builder, GError **error)
{
	const char *file = builder->config->expected_topology;

	if (!file || builder->config->action != CONFIG_CHECK)
		return true;

	struct topology *topology = topology_load(file, error);

	if (!topology)
		return false;
	topology_free(topology);
	g_ptr_array_add(builder->config->files, g_strdup(file));
	return true;
}

/* A file that an option names. */
struct named_file {
	const char *option;
	char **path;
	parser_fn *parse; /* NULL for the table dump */
	bool wanted;
	const char *usual_name;
	bool null_is_usual; /* OpenSM reads the usual file even if its key says (null) */
	bool rare;	    /* few sites have it, so its absence is not worth a warning */
	bool cosmetic;	    /* no fault in it is a reason to leave a fabric down */
};

/* A generated opensm.conf names files whether or not the site has them. */
static bool read_named(struct builder *builder, const struct named_file *file, GError **error)
{
	struct origin *origin = builder_origin(builder, file->option);
	bool unnamed = origin->source == FROM_DEFAULT || (!*file->path && file->null_is_usual);

	if (!file->wanted)
		return true;
	if (unnamed && file->usual_name && !builder->yaml_file) {
		*file->path = find_usual(builder, file->usual_name);
		if (*file->path)
			origin_set(origin, FROM_OPENSM_CONF, USUAL_PLACE);
	}
	if (!*file->path)
		return true;
	if (origin->source == FROM_OPENSM_CONF && !is_there(*file->path)) {
		if (!file->rare)
			builder_warn(builder, "%s: %s does not exist; going on without it",
				     origin->place, *file->path);
		if (file->path == &builder->partition_file)
			note_missing_partitions(builder, *file->path, "does not exist");
		g_clear_pointer(file->path, g_free);
		return true;
	}
	return file->parse ? parse_file(builder, *file->path, file->parse, error) :
			     keep_table_dump(builder, *file->path, error);
}

/* What YAML states in place clashes with a file, unless opensm.conf names one that is absent. */
static bool choose(struct builder *builder, const char *option, char **path, const char *stated_in,
		   const char *what, GError **error)
{
	const struct origin *origin = builder_origin(builder, option);

	if (!stated_in || !*path)
		return true;
	if (origin->source == FROM_OPENSM_CONF && !is_there(*path)) {
		g_clear_pointer(path, g_free);
		return true;
	}
	return fail(error, "%s: %s has %s, and so has %s; keep them in one place", origin->place,
		    *path, what, stated_in);
}

/* A YAML file hides OpenSM's files. It must not take a site's partitions away unnoticed. */
static bool check_hidden_partitions(const struct builder *builder, GError **error)
{
	if (!builder->yaml_file || builder->config->provenance->partitions_from)
		return true;

	g_autofree char *hidden = find_usual(builder, "partitions.conf");

	return !hidden ||
	       fail(error,
		    "%s: states no partitions, but there are some in %s; add 'partition_file: %s', or a partitions section",
		    builder->yaml_file, hidden, hidden);
}

/* OpenSM reads this file unasked and we never do, so a site that has one is told. */
static void report_unread_file(struct builder *builder)
{
	const struct setting setting = { FROM_OPENSM_CONF, DIALECT_OPENSM, USUAL_PLACE };
	g_autofree char *path = builder->yaml_file ? NULL : find_usual(builder, "torus-2QoS.conf");

	if (path)
		set_opensm_key(builder, "torus_config", path, &setting, NULL);
}

static bool read_named_files(struct builder *builder, GError **error)
{
	struct config *config = builder->config;
	const struct named_file files[] = {
		{ "partition_file", &builder->partition_file, parse_partitions_conf, true,
		  "partitions.conf", true },
		{ "qos.policy_file", &builder->qos_policy_file, parse_qos_policy,
		  builder->policy->qos ||
			  builder_origin(builder, "qos.policy_file")->source >= FROM_YAML,
		  "qos-policy.conf" },
		{ "node_name_map", &config->node_name_map, parse_node_name_map, true,
		  "ib-node-name-map", true, .cosmetic = true },
		{ "prefix_routes_file", &builder->prefix_routes_file, parse_prefix_routes, true,
		  "prefix-routes.conf", .rare = true },
		{ "root_guid_file", &builder->root_guid_file, parse_root_guids, true },
		{ "compute_guid_file", &builder->compute_guid_file, parse_compute_guids, true },
		{ "io_guid_file", &builder->io_guid_file, parse_io_guids, true },
		{ "lfts_file", &config->table_dump_file, NULL,
		  builder_routes_with(builder, "file") },
	};

	if (!choose(builder, "partition_file", &builder->partition_file,
		    config->provenance->partitions_from, "partitions", error) ||
	    !choose(builder, "qos.policy_file", &builder->qos_policy_file,
		    config->provenance->qos_rules_from, "QoS rules", error))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
		g_autoptr(GError) fault = NULL;

		if (!read_named(builder, &files[i], files[i].cosmetic ? &fault : error) && !fault)
			return false;
		if (fault)
			builder_warn(builder, "%s; going on without it", fault->message);
	}
	if (builder_routes_with(builder, "file") &&
	    builder_origin(builder, "routing_engine")->source >= FROM_YAML &&
	    !config->table_dump_file)
		return fail(error,
			    "%s: the file engine needs a table dump; name one with -U or lfts_file",
			    builder_origin(builder, "routing_engine")->place);
	report_unread_file(builder);
	return check_hidden_partitions(builder, error) && check_expected_topology(builder, error);
}

/* Call it after each file, while the origins still tell which keys that one has set. */
static void warn_of_public_keys(struct builder *builder, const char *path, enum source source)
{
	struct stat status;

	if (stat(path, &status) || !(status.st_mode & S_IROTH))
		return;
	for_each_option (row)
		if (option_holds_key(row, builder->config) &&
		    builder_origin(builder, row->name)->source == source)
			builder_warn(
				builder,
				"%s: has keys, and every user may read it; run chmod o-r on it",
				path);
}

static bool read_options(struct builder *builder, const char *path, enum source source,
			 GError **error)
{
	if (!path)
		return true;
	if (!parse_file(builder, path, source == FROM_YAML ? parse_yaml : parse_opensm_conf, error))
		return false;
	warn_of_public_keys(builder, path, source);
	return true;
}

static bool read_files(struct builder *builder, GError **error)
{
	if (!builder->yaml_file && !builder->opensm_conf) {
		g_autofree char *yaml = g_build_filename(
			builder->config->provenance->invocation.root, DEFAULT_YAML, NULL);

		if (is_there(yaml))
			builder->yaml_file = g_steal_pointer(&yaml);
		else
			builder->opensm_conf = find_usual(builder, "opensm.conf");
	}
	return read_options(builder, builder->opensm_conf, FROM_OPENSM_CONF, error) &&
	       read_options(builder, builder->yaml_file, FROM_YAML, error) &&
	       read_named_files(builder, error);
}

static bool read_environment(struct builder *builder, const struct invocation *invocation,
			     GError **error)
{
	static const struct {
		const char *variable, *option;
	} variables[] = { { "OSM_CACHE_DIR", "state_dir" },
			  { "RUNTIME_DIRECTORY", "runtime_dir" } };

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
		const char *value =
			g_environ_getenv(invocation->environment, variables[i].variable);
		struct setting setting = { FROM_ENVIRONMENT, DIALECT_NATIVE, variables[i].variable,
					   invocation->directory };

		if (value && *value &&
		    !builder_set(builder, option_named(variables[i].option), value, &setting,
				 error))
			return fail_in(error, setting.place, 0);
	}
	return true;
}

const struct config *config_invoke(const struct invocation *invocation, GError **error)
{
	auto_builder builder;

	builder_init(&builder);
	builder.config->provenance->invocation = (struct invocation){
		g_strdupv(invocation->argv),
		g_strdupv(invocation->environment),
		g_strdup(invocation->directory),
		g_strdup(invocation->root),
	};
	if (!read_command_line(&builder, invocation, error))
		return NULL;
	if (builder.config->action < CONFIG_HELP &&
	    !(read_environment(&builder, invocation, error) && read_files(&builder, error)))
		return NULL;
	return builder_finish(&builder, error);
}

const struct config *config_load(char *const *argv, GError **error)
{
	g_auto(GStrv) environment = g_get_environ();
	g_autofree char *directory = g_get_current_dir();

	return config_invoke(&(struct invocation){ (char **)argv, environment, directory, "/",
						   .wipe_keys = true },
			     error);
}

const struct config *config_from_yaml(const char *text, GError **error)
{
	g_autofree char *copy = g_strdup(text);
	auto_builder builder;

	builder_init(&builder);
	g_clear_pointer(&builder.config->state_dir, g_free);
	return parse_yaml(&builder, "ibsmd.yaml", copy, error) ? builder_finish(&builder, error) :
								 NULL;
}

#define WOULD_OPEN \
	", and going on would open the fabric to every host; restore the partitions, or to do without them state the default one with all as full members"

bool config_states_partitions(const struct config *config)
{
	return config->provenance->partitions_from;
}

bool config_may_replace(const struct config *config, const struct policy *previous, GError **error)
{
	const struct provenance *provenance = config->provenance;

	return !provenance->doubt || provenance->partitions_from || !previous ||
	       !policy_isolates(previous) || fail(error, "%s" WOULD_OPEN, provenance->doubt);
}

static void keep_restart_options(struct config *config, const struct config *running)
{
	for_each_option (row) {
		if (!row->restart)
			continue;

		g_autofree char *was = option_text(row, running, NULL),
				*now = option_text(row, config, NULL);
		struct origin *origin = &config->provenance->origins[row - option_rows];
		const struct origin *old = &running->provenance->origins[row - option_rows];
		void *field = option_field(row, config, NULL);

		if (g_str_equal(was, now))
			continue;
		g_ptr_array_add(config->warnings,
				g_strdup_printf("the change of %s takes effect at the next start",
						row->name));
		if (row->type->clear) { /* of these options, only text owns memory */
			row->type->clear(field);
			*(char **)field = g_strdup(*(char **)option_field(row, running, NULL));
		} else {
			memcpy(field, option_field(row, running, NULL), row->type->size);
		}
		origin_set(origin, old->source, old->place);
	}
}

const struct config *config_reload(const struct config *running, GError **error)
{
	const struct provenance *before = running->provenance;

	if (!before->invocation.argv)
		return config_ref(running);

	struct config *config = (struct config *)config_invoke(&before->invocation, error);

	if (!config)
		return NULL;
	if (!config->provenance->partitions_from && policy_isolates(running->policy)) {
		fail(error, "%s: %s" WOULD_OPEN, before->partitions_from,
		     is_there(before->partitions_from) ? "no longer gives the partitions" :
							 "does not exist");
		config_unref(config);
		return NULL;
	}
	/* The policy in force may be inherited, and have partitions that our files never had. */
	if (!config->provenance->doubt)
		config->provenance->doubt =
			g_strdup("no file states the partitions that are in force");
	keep_restart_options(config, running);
	return config;
}

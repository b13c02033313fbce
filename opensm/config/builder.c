/* The life of a config: defaults, values from each source in turn, the last checks, and its end. */
#include "config/builder.h"

#include <string.h>

void *option_field(const struct option_row *row, const struct config *config,
		   const struct policy *policy)
{
	return (row->home == HOME_CONFIG ? (char *)config : (char *)policy) + row->offset;
}

static void *builder_field(struct builder *builder, const struct option_row *row)
{
	if (row->home == HOME_BUILDER)
		return (char *)builder + row->offset;
	return option_field(row, builder->config, builder->policy);
}

char *option_text(const struct option_row *row, const struct config *config,
		  const struct policy *policy)
{
	GString *text = g_string_new(NULL);

	row->type->format(row, option_field(row, config, policy), text);
	return g_string_free(text, false);
}

static void clear_field(const struct option_row *row, void *field)
{
	if (row->type->clear)
		row->type->clear(field);
}

/* Room for the value of any type. */
union value {
	uint64_t number;
	void *pointer;
};

char *option_default(const struct option_row *row)
{
	GString *text = g_string_new(NULL);
	union value value = { 0 };

	row->type->parse(row, row->fallback ?: "", &value, NULL);
	row->type->format(row, &value, text);
	clear_field(row, &value);
	return g_string_free(text, false);
}

bool option_holds_key(const struct option_row *row, const struct config *config)
{
	if (!row->secret)
		return false;

	g_autofree char *value = option_text(row, config, NULL), *usual = option_default(row);

	return !g_str_equal(value, usual);
}

bool config_has_keys(const struct config *config)
{
	for_each_option (row)
		if (option_holds_key(row, config))
			return true;
	return false;
}

static void clear_config(void *data)
{
	struct config *config = data;
	struct provenance *provenance = config->provenance;

	for_each_option (row) {
		if (row->home == HOME_CONFIG)
			clear_field(row, option_field(row, config, NULL));
		g_free(provenance->origins[row - option_rows].place);
	}
	g_strfreev(provenance->invocation.argv);
	g_strfreev(provenance->invocation.environment);
	g_free(provenance->invocation.directory);
	g_free(provenance->invocation.root);
	g_free(provenance->origins);
	g_free(provenance->partitions_from);
	g_free(provenance->qos_rules_from);
	g_free(provenance->doubt);
	g_free(provenance);
	g_ptr_array_unref(config->warnings);
	g_ptr_array_unref(config->files);
	g_clear_pointer(&config->node_names, g_hash_table_unref);
	g_clear_pointer(&config->node_locations, g_hash_table_unref);
	clear_api_credentials(&config->api);
	policy_unref(config->policy);
}

const struct config *config_ref(const struct config *config)
{
	return g_atomic_rc_box_acquire((struct config *)config);
}

void config_unref(const struct config *config)
{
	if (config)
		g_atomic_rc_box_release_full((struct config *)config, clear_config);
}

void builder_init(struct builder *builder)
{
	struct config *config = g_atomic_rc_box_new0(struct config);

	*builder = (struct builder){
		.config = config,
		.policy = policy_new(),
		.partitions_by_pkey = g_hash_table_new(NULL, NULL),
		.reported = g_hash_table_new(g_str_hash, g_str_equal),
		.partitions_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.mgids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	config->policy = builder->policy;
	config->warnings = g_ptr_array_new_with_free_func(g_free);
	config->files = g_ptr_array_new_with_free_func(g_free);
	config->provenance = g_new0(struct provenance, 1);
	config->provenance->origins = g_new0(struct origin, option_count);
	for_each_option (row)
		row->type->parse(row, row->fallback ?: "", builder_field(builder, row), NULL);
}

void builder_clear(struct builder *builder)
{
	for_each_option (row)
		if (row->home == HOME_BUILDER)
			clear_field(row, builder_field(builder, row));
	g_free(builder->yaml_file);
	g_free(builder->opensm_conf);
	g_hash_table_unref(builder->partitions_by_pkey);
	g_hash_table_unref(builder->partitions_by_name);
	g_hash_table_unref(builder->mgids);
	g_hash_table_unref(builder->reported);
	config_unref(builder->config);
}

struct origin *builder_origin(const struct builder *builder, const char *option)
{
	return &builder->config->provenance->origins[option_named(option) - option_rows];
}

void origin_set(struct origin *origin, enum source source, const char *place)
{
	g_free(origin->place);
	*origin = (struct origin){ source, g_strdup(place) };
}

/* The value as its type reads it. */
static char *spell_out(const struct option_row *row, const char *text,
		       const struct setting *setting, GError **error)
{
	int word = row->choices ? find_word(text, row->choices, NULL, NULL) : -1;

	if (setting->dialect == DIALECT_OPENSM && row->translate)
		return row->translate(text, error);
	if (row->type != &type_path || !*text)
		return g_strdup(text);
	if (word >= 0) /* a log's place; the first is the default */
		return g_strdup(word ? row->choices[word] : "");
	if (g_path_is_absolute(text) || !setting->directory)
		return g_strdup(text);
	return g_build_filename(setting->directory, text, NULL);
}

static void warn_of_engines(struct builder *builder, const char *list, const char *place)
{
	g_auto(GStrv) names = split_engines(list);

	builder->names_adaptive_engine = routing_names_adaptive(names);
	for (char **name = names; *name; name++) {
		if (same_word(*name, "no_fallback"))
			builder_warn(
				builder,
				"%s: no_fallback is not supported: if no engine that is named suits the fabric, auto routes it, free of credit loops",
				place);
		else if (is_foreign_engine(*name))
			builder_warn(
				builder,
				"%s: the routing engine %s is not supported: auto is used in its place",
				place, *name);
	}
}

bool builder_set(struct builder *builder, const struct option_row *row, const char *text,
		 const struct setting *setting, GError **error)
{
	struct origin *origin = &builder->config->provenance->origins[row - option_rows];
	g_autofree char *value = spell_out(row, text, setting, error);
	union value parsed = { 0 };
	bool sound = value && row->type->parse(row, value, &parsed, error);

	if (!sound || setting->source < origin->source) {
		clear_field(row, &parsed);
		return sound;
	}
	clear_field(row, builder_field(builder, row));
	memcpy(builder_field(builder, row), &parsed, row->type->size);
	origin_set(origin, setting->source, setting->place);
	if (row->type == &type_engines)
		warn_of_engines(builder, value, setting->place);
	return true;
}

void builder_warn(struct builder *builder, const char *format, ...)
{
	GPtrArray *warnings = builder->config->warnings;

	if (warnings->len >= WARNINGS_MAX) {
		if (warnings->len == WARNINGS_MAX)
			g_ptr_array_add(warnings, g_strdup("further warnings are left out"));
		return;
	}

	g_autofree char *text = format_arguments(format);

	if (!g_ptr_array_find_with_equal_func(warnings, text, g_str_equal, NULL))
		g_ptr_array_add(warnings, g_utf8_make_valid(text, -1));
}

bool builder_count(struct builder *builder, size_t entries, GError **error)
{
	builder->entries += entries;
	return builder->entries <= ENTRIES_MAX ||
	       fail(error, "more than %u members and other list entries in all", ENTRIES_MAX);
}

/* Gives an option the value that another implies, unless a later source has set it. */
static void imply(struct builder *builder, const char *option, unsigned value, const char *cause)
{
	struct origin *origin = builder_origin(builder, option),
		      *because = builder_origin(builder, cause);

	if (because->source < origin->source)
		return;
	*(unsigned *)builder_field(builder, option_named(option)) = value;
	origin_set(origin, because->source, because->place);
}

bool builder_routes_with(const struct builder *builder, const char *engine)
{
	char **engines = builder->policy->routing.engines;

	return engines && g_strv_contains((const char *const *)engines, engine);
}

static bool states_vl_tables(const struct policy *policy)
{
	for (const struct vl_settings *vls = policy->vls; vls < policy->vls + QOS_KINDS; vls++)
		if (vls->sl2vl || vls->vlarb_high || vls->vlarb_low)
			return true;
	return false;
}

/* Without QoS every SL is 0, as in OpenSM. Returns whether any other was asked for. */
static bool finish_partition_sls(struct builder *builder)
{
	bool asked = false;

	for (guint i = 0; i < builder->policy->partitions->len; i++) {
		struct partition *partition = builder->policy->partitions->pdata[i];

		asked |= partition->sl;
		partition->sl *= builder->policy->qos;
		for (guint j = 0; j < partition->groups->len; j++) {
			uint8_t *sl = &g_array_index(partition->groups, struct policy_group, j).sl;

			asked |= *sl;
			*sl *= builder->policy->qos;
		}
	}
	return asked;
}

static void finish_qos(struct builder *builder)
{
	struct policy *policy = builder->policy;
	bool assigns =
		finish_partition_sls(builder) || states_vl_tables(policy) || policy->qos_rules->len;

	if (assigns && !policy->qos)
		builder_warn(
			builder,
			"SLs, VL tables or QoS rules are given but have no effect, since QoS is off; turn it on with -Q or qos.enabled");
	if (builder_routes_with(builder, "nue") && builder->nue_lanes)
		imply(builder, "max_lanes", MIN(builder->nue_lanes, option_named("max_lanes")->max),
		      "nue_max_num_vls");

	unsigned lanes = routing_default_lanes(policy->routing.engines);

	/* Lanes would change what a QoS policy means, unless it has torus-2QoS's two classes. */
	if (assigns && policy->qos)
		lanes = builder_routes_with(builder, "torus-2QoS") ? ROUTES_MAX_LANES / 2 : 1;
	if (lanes > 1 && builder_origin(builder, "max_lanes")->source == FROM_DEFAULT)
		imply(builder, "max_lanes", lanes, "routing_engine");
}

/* NVIDIA's manager writes both keys into every file, so it is the engine that decides. */
static void finish_adaptive(struct builder *builder)
{
	const struct origin *engine = builder_origin(builder, "routing_engine");
	struct origin *origin = builder_origin(builder, "adaptive_routing");
	bool has_mode = builder_origin(builder, "ar_mode")->source != FROM_DEFAULT;

	if (!builder->names_adaptive_engine || origin->source != FROM_DEFAULT)
		return;
	if (!has_mode && builder_origin(builder, "adaptive_sl_mask")->source == FROM_DEFAULT) {
		builder_warn(builder,
			     "%s: routes are static unless adaptive_routing is true as well",
			     engine->place);
	} else if ((!has_mode || builder->ar_mode) && builder->policy->adaptive_sls) {
		builder->policy->routing.adaptive = true;
		origin_set(origin, engine->source, engine->place);
	}
}

bool names_yaml(const char *path)
{
	const char *dot = strrchr(path, '.') ?: "";

	return same_word(dot, ".yaml") || same_word(dot, ".yml");
}

/* The unit's ProtectSystem=strict leaves it these folders. Started by hand, ibsmd may have more. */
static void warn_of_log_folder(struct builder *builder, const char *log)
{
	static const char *const writable[] = { "/var/log/ibsmd/", "/var/lib/ibsmd/", "/run/ibsmd/",
						"/dev/" };
	const char *place = builder_origin(builder, "log_file")->place;
	g_autofree char *path = g_canonicalize_filename(log, "/");

	for (size_t i = 0; i < G_N_ELEMENTS(writable); i++)
		if (g_str_has_prefix(path, writable[i]))
			return;
	builder_warn(
		builder,
		"%s: the systemd unit cannot write the log_file %s, and would log to the journal; put it in /var/log/ibsmd, or leave log_file out",
		place, quote(log).text);
}

/* -f is one typo away from -F, and would write into the file and run without it. */
static bool check_log_file(struct builder *builder, GError **error)
{
	const char *log = builder->config->log_file ?: "";

	if (builder->config->action == CONFIG_CHECK && strchr(log, '/'))
		warn_of_log_folder(builder, log);
	return !(g_str_has_suffix(log, ".conf") || names_yaml(log)) ||
	       fail(error, "%s: will not log into %s; a config file goes after -F",
		    builder_origin(builder, "log_file")->place, quote(log).text);
}

/* At level 0 a port tells its key to anyone. Above 1 it cannot be identified without it. */
static bool finish_port_keys(struct builder *builder, GError **error)
{
	struct config *config = builder->config;

	if (!config->m_key_per_port)
		return true;
	if (!config->m_key_secrets)
		return fail(
			error,
			"%s: m_key_per_port needs m_key_secrets, the same on all managers; make one with `openssl rand -hex 32`",
			builder_origin(builder, "m_key_per_port")->place);
	if (config->m_key_protection > M_KEY_HIDDEN)
		return fail(
			error,
			"%s: with m_key_per_port the protection level must be 1, since at %u a key would have to be sent before it is known who gets it",
			builder_origin(builder, "m_key_protection")->place,
			config->m_key_protection);
	if (!config->m_key_protection &&
	    builder_origin(builder, "m_key_per_port")->source == FROM_OPENSM_CONF)
		builder_warn(
			builder,
			"%s: m_key_per_port sets protection level 1, not 2 as in NVIDIA's manager: hosts can read all but the keys",
			builder_origin(builder, "m_key_per_port")->place);
	config->m_key_protection = M_KEY_HIDDEN;
	return true;
}

static bool check_options(struct builder *builder, GError **error)
{
	const struct config *config = builder->config;

	if (policy_drops_sl(builder->policy, builder->policy->sm_sl))
		return fail(
			error,
			"%s: sl2vl drops SL %u, on which hosts reach the SA; change it or sm_sl",
			builder_origin(builder, "qos.enabled")->place, builder->policy->sm_sl);
	if (!builder->policy->subnet_prefix || builder->policy->subnet_prefix >> 56 == 0xff)
		return fail(error, "%s: the subnet prefix can be neither 0 nor multicast (0xff...)",
			    builder_origin(builder, "subnet_prefix")->place);
	if (!config->m_key && !config->m_key_per_port && config->m_key_protection)
		builder_warn(builder, "%s: the protection level has no effect without an m_key",
			     builder_origin(builder, "m_key_protection")->place);
	return true;
}

const struct config *builder_finish(struct builder *builder, GError **error)
{
	if (builder->no_enforcement)
		imply(builder, "partition_enforcement", ENFORCE_OFF, "no_part_enforce");
	if (builder->perfmgr)
		imply(builder, "counter_interval", builder->perfmgr_interval_ms, "perfmgr");
	else if (builder_origin(builder, "perfmgr")->source != FROM_DEFAULT)
		imply(builder, "clear_stuck_counters", false, "perfmgr");
	if (!builder->config->provenance->partitions_from) {
		struct partition *all =
			policy_add_partition(builder->policy, "Default", PKEY_DEFAULT);
		struct policy_group broadcast = broadcast_group(PKEY_DEFAULT, SCOPE_LINK_LOCAL);

		partition_add_member(all, SELECT_ALL, 0, MEMBER_FULL);
		g_array_append_val(all->groups, broadcast);
	}
	finish_qos(builder);
	finish_adaptive(builder);
	finish_congestion(builder);
	if (!finish_port_keys(builder, error) || !check_options(builder, error) ||
	    !check_log_file(builder, error) || !finish_listeners(builder, error))
		return NULL;
	policy_finalise(builder->policy);
	return g_steal_pointer(&builder->config);
}

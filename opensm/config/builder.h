/* A config while it is being loaded, and the parsers that fill it. Private to this folder. */
#pragma once

#include "config/config.h"
#include "config/options.h"
#include "policy/rules.h"

/* Later ones override earlier ones, in whatever order they are read. */
enum source { FROM_DEFAULT, FROM_OPENSM_CONF, FROM_YAML, FROM_ENVIRONMENT, FROM_COMMAND_LINE };

struct origin {
	enum source source;
	char *place; /* `FILE:LINE`, a flag or a variable; NULL for a default */
};

void origin_set(struct origin *origin, enum source source, const char *place);

/* How a process was started: all that is needed to read its config again. */
struct invocation {
	char **argv, **environment;
	char *directory;
	char *root;	/* what the usual places, such as /etc/opensm, are under */
	bool wipe_keys; /* overwrite them in argv, which ps shows to every user */
};

struct provenance {
	struct invocation invocation; /* all NULL after config_from_yaml() */
	struct origin *origins;	      /* by option */
	char *partitions_from;	      /* the file that states them, if one does */
	char *qos_rules_from;
	char *doubt; /* why there may be no partitions by accident */
};

/* Limits on what files may add up to, since groups and aliases multiply. */
enum { ENTRIES_MAX = 4000000, QOS_RULES_MAX = 4096, WARNINGS_MAX = 200 };

struct builder {
	struct config *config;
	struct policy *policy;
	char *yaml_file, *opensm_conf;

	char *partition_file, *qos_policy_file, *prefix_routes_file;
	char *root_guid_file, *compute_guid_file, *io_guid_file;
	unsigned nue_lanes, perfmgr_interval_ms;
	unsigned ar_mode;
	bool no_enforcement, perfmgr, names_adaptive_engine;

	GHashTable *partitions_by_pkey, *partitions_by_name, *mgids;
	GHashTable *reported; /* keys that we have said we lack */
	unsigned unknown_keys;
	size_t entries;
};

/* Starts with every default. */
void builder_init(struct builder *builder);
void builder_clear(struct builder *builder);
#define auto_builder __attribute__((cleanup(builder_clear))) struct builder

/* Where a value comes from. Relative paths start at `directory`, if there is one. */
struct setting {
	enum source source;
	enum dialect dialect;
	const char *place, *directory;
};

/* Checks the value even if one from a later source stands. The error names no place. */
bool builder_set(struct builder *builder, const struct option_row *row, const char *text,
		 const struct setting *setting, GError **error);
struct origin *builder_origin(const struct builder *builder, const char *option);
/* The same text is kept once. */
void builder_warn(struct builder *builder, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Counts entries of lists against ENTRIES_MAX. */
bool builder_count(struct builder *builder, size_t entries, GError **error);
bool builder_routes_with(const struct builder *builder, const char *engine);
/* Works out what depends on several options, and hands the config over. */
const struct config *builder_finish(struct builder *builder, GError **error);

/* The field of an option of HOME_CONFIG or HOME_POLICY. */
void *option_field(const struct option_row *row, const struct config *config,
		   const struct policy *policy);
/* Its value as YAML; "" if it is not set. */
char *option_text(const struct option_row *row, const struct config *config,
		  const struct policy *policy);

char *option_default(const struct option_row *row);
/* Whether it is a key, and not the default, which everyone knows. */
bool option_holds_key(const struct option_row *row, const struct config *config);

/* Whether a file is YAML, which only its name decides. */
bool names_yaml(const char *path);
const struct config *config_invoke(const struct invocation *invocation, GError **error);
bool read_command_line(struct builder *builder, const struct invocation *invocation,
		       GError **error);

/* Parsers of whole files. They cut up `text`; `file` is for messages and relative paths. */
typedef bool parser_fn(struct builder *builder, const char *file, char *text, GError **error);

parser_fn parse_yaml, parse_opensm_conf, parse_partitions_conf, parse_qos_policy,
	parse_node_name_map, parse_root_guids, parse_compute_guids, parse_io_guids,
	parse_prefix_routes;

/* congestion.c */
char *from_port_mask(const char *text, GError **error);
char *from_port_control(const char *text, GError **error);
/* A key that opensm.conf has once for each SL, as `KEY SL VALUE`. */
bool set_for_one_sl(struct builder *builder, const struct option_row *row, const char *text,
		    const struct setting *setting, GError **error);
void finish_congestion(struct builder *builder);

/* listeners.c */
parser_fn parse_api_token, parse_api_users;
/* Checks the options of the HTTP ports, and reads the API's files. */
bool finish_listeners(struct builder *builder, GError **error);
void clear_api_credentials(struct api_settings *api);

/* Honours one of OpenSM's keys, passes over it, warns of it or refuses it. */
bool set_opensm_key(struct builder *builder, const char *key, const char *value,
		    const struct setting *setting, GError **error);

/* The settings of one manager, parsed whole and checked. Immutable and reference-counted. */
#pragma once

#include <glib.h>

#include "config/listeners.h"
#include "mad_engine.h"
#include "policy/policy.h"

/* What the command line asks for. The last two read no file, and leave every default. */
enum config_action { CONFIG_RUN, CONFIG_CHECK, CONFIG_HELP, CONFIG_VERSION };

/* What the SA allows a requester. Unless it is enabled, the rest has no effect. */
struct trust_model {
	bool enabled;
	bool allows_proxies, allows_aliases;		      /* without the SA key */
	unsigned max_groups, max_services, max_subscriptions; /* of one port; 0: the SA's own */
};

/* The lower of one of those limits and the SA's own. */
static inline unsigned trust_model_limit(const struct trust_model *model, unsigned limit,
					 unsigned own)
{
	return model->enabled && limit ? MIN(limit, own) : own;
}

struct config {
	enum config_action action;
	GPtrArray *warnings; /* of char *: one line each, to be said once per load */
	GPtrArray *files;    /* of char *: those that were read */

	/* The port */
	uint64_t port_guid; /* 0: choose one */
	char *device;
	unsigned device_port;

	/* The process */
	char *log_file;		/* NULL: standard error */
	unsigned log_level;	/* enum severity */
	unsigned log_format;	/* enum log_format */
	char *webhook_url;	/* NULL: none */
	unsigned webhook_level; /* enum severity */
	char *state_dir;	/* OSM_CACHE_DIR overrides the default */
	char *runtime_dir;	/* RUNTIME_DIRECTORY overrides the default */
	char *pid_file;
	bool background;
	bool once;
	char *console_group;
	char *metrics_listen; /* NULL: no listener */
	struct api_settings api;

	/* Election */
	unsigned priority;
	uint64_t sm_key;
	bool reregister_on_takeover;
	GArray *allowed_managers; /* of uint64_t port GUIDs; NULL: any */

	/* Watching the fabric */
	bool observe;	       /* only that: never a manager, and no Set */
	unsigned observe_rate; /* SMPs a second */
	struct mad_limits mad;
	unsigned sweep_interval_ms;   /* 0: no light sweep */
	unsigned counter_interval_ms; /* 0: no polling of counters */
	bool clear_stuck_counters;
	bool flap_damping;
	bool use_mfttop;
	GHashTable *node_names;	    /* uint64_t node GUID to name; may be NULL */
	GHashTable *node_locations; /* the same, to where the node is */
	char *node_name_map;	    /* the file that those came from */
	char *table_dump_file;	    /* the same for policy->routing.table_dump */
	char *expected_topology;    /* a saved ibnetdiscover file, for doctor */

	/* Keys */
	uint64_t sa_key;
	struct trust_model trust_model;
	uint64_t m_key;
	bool m_key_per_port;
	char **m_key_secrets; /* the first is in use with m_key_per_port; NULL: none */
	unsigned m_key_protection;
	unsigned m_key_lease_s;
	uint64_t cc_key;

	GArray *virtual_guid_hosts; /* of struct guid_binding (policy/rules.h); may be NULL */

	const struct policy *policy;
	struct provenance *provenance; /* private */
};

/*
 * Reads the command line, the environment and every file that they name. An error is one line
 * that starts with the place: `FILE:LINE: cause`. Keys in argv are overwritten.
 */
const struct config *config_load(char *const *argv, GError **error);
/*
 * Reads the same again. Options that need a restart keep their running values, with a warning.
 * Partitions that have vanished from the files, rather than been changed, are an error.
 */
const struct config *config_reload(const struct config *running, GError **error);
/* YAML text alone, with no file or environment read; "" gives the defaults. */
const struct config *config_from_yaml(const char *text, GError **error);
const struct config *config_ref(const struct config *config);
void config_unref(const struct config *config);

/* Whether any key differs from its default. */
bool config_has_keys(const struct config *config);
/* False if it has the open default partition only because no file says anything else. */
bool config_states_partitions(const struct config *config);
/*
 * False if the config must not follow `previous`, the policy in force or in the ledger (NULL if
 * none): that one isolates ports, and this one states no partitions, either on a reload or with a
 * file that is empty or absent.
 */
bool config_may_replace(const struct config *config, const struct policy *previous, GError **error);

/* The text of --help. */
char *config_usage(void);

/*
 * The option table. One row drives YAML, opensm.conf, the command line, validation, `config show`,
 * --help and the manual's reference.
 */
#pragma once

#include "config/text.h"

struct builder;
struct option_row;

/* Where a value was written, which for a few types decides how it reads. */
enum dialect { DIALECT_NATIVE, DIALECT_OPENSM };

struct option_type {
	size_t size;
	const char *placeholder; /* NULL: a flag takes no value */
	/* `field` is clear. */
	bool (*parse)(const struct option_row *row, const char *text, void *field, GError **error);
	/* As YAML; nothing if it is not set. */
	void (*format)(const struct option_row *row, const void *field, GString *out);
	void (*clear)(void *field); /* NULL if it owns no memory */
	bool is_list;		    /* of items between commas, or in YAML a sequence */
	/* In the recorded policy. `parse` must take what `format` gives, less [ ] and ". */
	bool travels_as_text;
};

/* The structure that has the field. Options of the builder only steer the loading. */
enum option_home { HOME_CONFIG, HOME_POLICY, HOME_BUILDER };

struct option_row {
	const char *name; /* a dot stands for nesting in YAML */
	const struct option_type *type;
	enum option_home home;
	size_t offset;
	const char *fallback; /* the default, as text; NULL: not set */
	const char *help;     /* NULL: it exists in OpenSM's dialect only */

	unsigned min, max;
	unsigned bare_ms; /* durations: what a bare number counts */
	bool in_seconds;  /* durations: the field, `min` and `max` count these, not ms */
	const char *const
		*choices; /* ends with NULL; for paths and lists, words that stand in for one */

	const char *key;  /* in opensm.conf */
	const char *flag; /* OpenSM's long flag, if it is not the name */
	char letter;
	bool hex_flag; /* OpenSM's flags read the value as hexadecimal, with or without 0x */
	/* Turns OpenSM's form of a value into ours; NULL with the error. */
	char *(*translate)(const char *text, GError **error);

	bool secret, restart;
	bool gates_section; /* YAML that has others of its section, and not this, implies it */
};

extern const struct option_row option_rows[];
extern const size_t option_count;

#define for_each_option(row) \
	for (const struct option_row *row = option_rows; row < option_rows + option_count; row++)

const struct option_row *option_named(const char *name);
/* For the types whose field is a bool or an unsigned. */
bool option_in_range(const struct option_row *row, unsigned value);

/* The words of a list of routing engines; some may be empty. */
char **split_engines(const char *list);
/* One of NVIDIA's that we lack. They all pick routes by the topology, so auto stands in. */
bool is_foreign_engine(const char *name);

extern const struct option_type type_bool, type_number, type_duration, type_time_code, type_choice,
	type_id, type_text, type_path, type_guids, type_bindings, type_engines, type_secrets,
	type_sl2vl, type_arbitration;
extern const struct option_type type_ports, type_by_sl, type_delays, type_prefix_routes;

/* For the types whose field is a GArray or GBytes. */
void clear_array(void *field);
void clear_bytes(void *field);

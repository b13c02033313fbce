/* What every command of ibsmctl shares: the global options, JSON, and how to fail. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "glib_extras.h"

enum exit_code {
	EXIT_FINE = 0,
	EXIT_UNHEALTHY = 1, /* it ran, and the answer is bad news: findings, no path, not up */
	EXIT_USAGE = 2,	    /* a bad command line or input file, or no such node */
	EXIT_NO_DAEMON = 3,
	EXIT_DENIED = 4,  /* this user may not */
	EXIT_REFUSED = 5, /* the daemon would not or could not do it */
};

/* The domain of errors whose code is an enum exit_code. */
#define CLI_ERROR g_quark_from_static_string("ibsmctl")

struct cli {
	const char *socket; /* as given; NULL: look for it */
	bool json;
	bool colour;
};

/* Set by Ctrl-C in the interactive mode, where it ends only the running command. */
extern volatile sig_atomic_t cli_interrupted;

/* Reports and frees an error. Returns its exit code: EXIT_USAGE outside CLI_ERROR. */
int cli_fail(const struct cli *cli, GError *error);
/* Steals the value. */
void cli_print_json(json_t *value);

/* A member of an object, or "", 0 or false. */

static inline const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key)) ?: "";
}

static inline long long number_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static inline bool flag_at(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static inline double real_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

/* For g_ptr_array_sort() on strings: h2 before h10. */
static inline int natural_order(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

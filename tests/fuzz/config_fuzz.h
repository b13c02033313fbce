/* What the fuzzers of the config parsers check: whatever is accepted survives YAML and the ledger.
 */
#pragma once

#include <string.h>

#include "config/builder.h"
#include "config/codec.h"
#include "config/show.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void assert_same_policy(const struct policy *a, const struct policy *b)
{
	g_autoptr(GBytes) left = policy_encode(a), right = policy_encode(b);

	g_assert(g_bytes_equal(left, right));
}

/* Takes the reference. */
static inline void check_outcome(const struct config *config, GError *error)
{
	g_assert(!config != !error);
	if (error) {
		g_assert(g_utf8_validate(error->message, -1, NULL) &&
			 !strchr(error->message, '\n'));
		g_error_free(error);
		return;
	}

	g_autofree char *yaml = config_to_yaml(config);
	g_autoptr(GBytes) bytes = policy_encode(config->policy);
	const struct policy *decoded = policy_decode(bytes);
	const struct config *again = decoded ? config_from_yaml(yaml, &error) : NULL;

	g_assert_no_error(error);
	g_assert(again);
	assert_same_policy(config->policy, decoded);
	assert_same_policy(config->policy, again->policy);
	policy_unref(decoded);
	config_unref(again);
	config_unref(config);
}

static inline void fuzz_parser(parser_fn *parse, const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
	GError *error = NULL;
	auto_builder builder;

	builder_init(&builder);

	const struct config *config =
		parse(&builder, "file", text, &error) ? builder_finish(&builder, &error) : NULL;

	check_outcome(config, error);
}

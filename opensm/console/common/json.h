/* The values of small replies, which are built as trees. */
#pragma once

#include <glib.h>
#include <inttypes.h>
#include <jansson.h>

static inline json_t *json_guid(uint64_t guid)
{
	return json_sprintf("0x%016" PRIx64, guid);
}

/* Any bytes; NULL gives null. */
static inline json_t *json_foreign_text(const char *text)
{
	g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;

	return valid ? json_string(valid) : json_null();
}

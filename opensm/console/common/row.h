/*
 * Writes the rows of a reply: flat JSON objects, one to a line. A reply may have a million, so
 * they go straight into the output with no tree in between. Keys are literals that need no escape,
 * and the functions that take them are inline so that their lengths are known when compiling.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* The pieces, which Prometheus' text format shares. */

/* GLib's own append is a general insert, and costs more than all the rest of a row. */
static inline void append_bytes(GString *out, const char *bytes, size_t count)
{
	if (out->len + count >= out->allocated_len) {
		g_string_append_len(out, bytes, (gssize)count);
		return;
	}
	memcpy(out->str + out->len, bytes, count);
	out->len += count;
	out->str[out->len] = 0;
}

static inline void append_text(GString *out, const char *text)
{
	append_bytes(out, text, strlen(text));
}

/* `text` is valid UTF-8. Control characters other than newlines become spaces. */
void append_quoted(GString *out, const char *text);
void append_number(GString *out, uint64_t number);
/* As a string: "0x" and so many digits. */
void append_hex(GString *out, uint64_t number, unsigned digits);

static inline void row_begin(GString *out)
{
	append_text(out, "{");
}

static inline void row_end(GString *out)
{
	append_text(out, "}\n");
}

static inline void row_key(GString *out, const char *key)
{
	if (out->str[out->len - 1] == '{')
		append_text(out, "\"");
	else
		append_text(out, ",\"");
	append_text(out, key);
	append_text(out, "\":");
}

static inline void row_text(GString *out, const char *key, const char *text)
{
	row_key(out, key);
	append_quoted(out, text);
}

/* Any bytes, from a file or a message. */
void row_foreign_text(GString *out, const char *key, const char *text);

static inline void row_number(GString *out, const char *key, uint64_t number)
{
	row_key(out, key);
	append_number(out, number);
}

static inline void row_flag(GString *out, const char *key, bool flag)
{
	row_key(out, key);
	append_text(out, flag ? "true" : "false");
}

static inline void row_hex(GString *out, const char *key, uint64_t number, unsigned digits)
{
	row_key(out, key);
	append_hex(out, number, digits);
}

static inline void row_guid(GString *out, const char *key, uint64_t guid)
{
	row_hex(out, key, guid, 16);
}

/*
 * Splits a row of a reply where it lies. The protocol keeps rows flat and compact so that a
 * million of them need no tree: this is over ten times as fast as building one.
 */
#pragma once

#include <stdbool.h>

enum { FIELDS_MAX = 32 };

struct fields {
	unsigned count;
	struct {
		const char *key, *value;
		unsigned key_length;
		bool is_text;
	} at[FIELDS_MAX];
};

/* Stops quietly at anything that the daemon does not write. */
void fields_split(struct fields *fields, char *line);
/* Strings without quotes and escapes, other values as written; NULL if there is no such key. */
const char *field(const struct fields *fields, const char *key);
/* A number, or a string of "0x" and digits; 0 if there is no such key. */
unsigned long long field_number(const struct fields *fields, const char *key);
bool field_is(const struct fields *fields, const char *key, const char *value);

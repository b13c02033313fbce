#include "console/common/fields.h"

#include <stdlib.h>
#include <string.h>

/* From just inside a string to just after it, leaving its text at the start. NULL if unclosed. */
static char *unquote(char *at)
{
	while (*at && *at != '"' && *at != '\\')
		at++;

	char *to = at;

	for (; *at && *at != '"'; at++) {
		if (*at == '\\' && at[1])
			*to++ = *++at == 'n' ? '\n' : *at;
		else
			*to++ = *at;
	}
	if (!*at)
		return NULL;
	*to = 0;
	return at + 1;
}

static char *skip_plain(char *at)
{
	while (*at && *at != ',' && *at != '}')
		at++;
	return at;
}

void fields_split(struct fields *fields, char *line)
{
	char *at = *line == '{' ? line + 1 : line;

	for (fields->count = 0; fields->count < FIELDS_MAX && *at == '"'; fields->count++) {
		const char *key = ++at;

		at = unquote(at);
		if (!at || *at++ != ':')
			return;
		fields->at[fields->count].key_length = at - key - strlen("\":");

		bool is_text = *at == '"';
		const char *value = at + is_text;

		at = is_text ? unquote(at + 1) : skip_plain(at);
		if (!at || !*at)
			return;
		*at++ = 0;
		fields->at[fields->count].key = key;
		fields->at[fields->count].value = value;
		fields->at[fields->count].is_text = is_text;
	}
}

const char *field(const struct fields *fields, const char *key)
{
	size_t length = strlen(key);

	for (unsigned i = 0; i < fields->count; i++)
		if (fields->at[i].key_length == length && *fields->at[i].key == *key &&
		    !strcmp(fields->at[i].key, key))
			return fields->at[i].value;
	return NULL;
}

unsigned long long field_number(const struct fields *fields, const char *key)
{
	return strtoull(field(fields, key) ?: "", NULL, 0);
}

bool field_is(const struct fields *fields, const char *key, const char *value)
{
	const char *found = field(fields, key);

	return found && !strcmp(found, value);
}

/* What all parsers share: files, lines, words, numbers, and errors that name a place. */
#pragma once

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "glib_extras.h"

enum {
	FILE_SIZE_MAX = 32 << 20,
	TABLE_DUMP_SIZE_MAX = 1 << 30,
	NAME_LENGTH_MAX = 128,
};

/* Sets the error and returns false. */
bool fail(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Puts `FILE:LINE: ` before the error, and returns false. Line 0 is the whole file. */
bool fail_in(GError **error, const char *file, unsigned line);

static inline bool fail_errno(GError **error, const char *action, const char *object)
{
	fail(error, "cannot %s %s: %s", action, object, g_strerror(errno));
	return false;
}

/* A user's text for a message, by value: in quotes, on one line, short, and without keys. */
struct quoted {
	char text[208];
};

struct quoted quote(const char *text);

/* A file's text without a byte order mark or no-break spaces. */
char *read_text(const char *path, size_t limit, GError **error);

/* Where the next line starts, after LF, CRLF or CR; or the end of the text. */
const char *line_after(const char *line);

/* Cuts text into lines, in place. */
struct lines {
	char *rest;
	unsigned number;
	char *comment; /* what follows the '#' on the last line, or NULL */
};

/* The next line that has more than blanks and a comment, without those; NULL at the end. */
char *next_line(struct lines *lines);
/* Cuts off the next word; "" at the end. */
char *next_word(char **rest);
/* Cuts off what is before the separator, stripped. After the last item *rest is NULL. */
char *next_item(char **rest, char separator);
/* Takes off a pair of double quotes, in place. */
char *unquote(char *text);

/* Whatever the letter case, and with '-' for '_'. */
bool same_word(const char *a, const char *b);

/* Finds the name that a misspelt word is closest to. Start with .word alone. */
struct guess {
	const char *word, *best;
	unsigned distance;
};

void guess_consider(struct guess *guess, const char *name);
/* "unknown WHAT 'word'; did you mean 'best'?" */
bool fail_unknown(GError **error, const char *what, const struct guess *guess);
/* The place of a word in a list that ends with NULL; else -1, and an error with a suggestion. */
int find_word(const char *word, const char *const *names, const char *what, GError **error);
/* The same in a table whose keys are names in lower case; else NULL. */
void *find_named(GHashTable *table, const char *word, const char *what, GError **error);

/* Decimal, or hexadecimal after 0x. */
bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value, GError **error);
bool parse_unsigned(const char *text, unsigned min, unsigned max, unsigned *value, GError **error);
bool parse_bool(const char *text, bool *value, GError **error);
bool parse_guid(const char *text, uint64_t *guid, GError **error);
/* Gives it without the membership bit. */
bool parse_pkey(const char *text, uint16_t *pkey, GError **error);
/* Names reach logs and terminals: they are UTF-8, without control characters, and not too long. */
bool check_name(const char *name, GError **error);

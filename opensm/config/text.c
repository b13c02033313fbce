/* Reading files, lines, words and numbers, and wording the errors in them. */
#include "config/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "ib/mad.h"

enum { QUOTED_CHARACTERS = 48, GUESS_LENGTH_MAX = 64, GUESS_DISTANCE_MAX = 2 };

bool fail(GError **error, const char *format, ...)
{
	g_autofree char *message = format_arguments(format);

	g_set_error_literal(error, g_quark_from_static_string("config"), 0, message);
	return false;
}

bool fail_in(GError **error, const char *file, unsigned line)
{
	g_autofree char *name = g_utf8_make_valid(file, -1);

	if (line)
		g_prefix_error(error, "%s:%u: ", name, line);
	else
		g_prefix_error(error, "%s: ", name);
	return false;
}

/*
 * How much of a text may be shown. A lost separator or a stray indent can join a key's line to
 * any other, so a text ends at "key" if a digit follows it anywhere. P_Keys and Q_Keys are public.
 */
static size_t public_length(const char *text)
{
	for (const char *at = text; (at = strcasestr(at, "key")); at++) {
		const char *owner = at - (at > text && (at[-1] == '_' || at[-1] == '-'));

		if ((owner == text || !strchr("pPqQ", owner[-1])) && strpbrk(at, G_CSET_DIGITS))
			return at + strlen("key") - text;
	}
	return strlen(text);
}

struct quoted quote(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, 256));
	struct quoted quoted = { "'" };
	char *to = quoted.text + 1;
	const char *at = valid, *end = valid + public_length(valid);

	for (unsigned count = 0; at < end && count < QUOTED_CHARACTERS;
	     at = g_utf8_next_char(at), count++) {
		gunichar character = g_utf8_get_char(at);

		to += g_unichar_to_utf8(g_unichar_isprint(character) ? character : ' ', to);
	}
	g_stpcpy(to, *at ? "...'" : "'");
	return quoted;
}

static bool fail_to_read(GError **error)
{
	int cause = errno;

	g_set_error_literal(error, G_FILE_ERROR, (int)g_file_error_from_errno(cause),
			    g_strerror(cause));
	return false;
}

/* A pipe is refused: it could stall the manager, and would be empty at the next reload. */
static bool read_all(int fd, size_t limit, GString *text, GError **error)
{
	struct stat status;
	char chunk[1 << 16];
	ssize_t got = 0;

	if (fstat(fd, &status))
		return fail_to_read(error);
	if (S_ISFIFO(status.st_mode))
		return fail(error, "is a pipe, which cannot be read again on reload; use a file");
	while ((size_t)status.st_size <= limit && text->len <= limit &&
	       (got = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)))) > 0) {
		if (memchr(chunk, 0, got))
			return fail(
				error,
				"has NUL bytes, so it is binary or UTF-16; save it as UTF-8 text");
		g_string_append_len(text, chunk, got);
	}
	if (got < 0)
		return fail_to_read(error);
	if ((size_t)status.st_size > limit || text->len > limit)
		return fail(error, "is larger than the limit of %zu MiB", limit >> 20);
	return true;
}

/* Text pasted from a web page has no-break spaces, which nobody can see. */
static void plain_spaces(GString *text)
{
	char *to = text->str;

	for (const char *from = text->str; *from; from++) {
		bool no_break = from[0] == '\xc2' && from[1] == '\xa0';

		*to++ = (char)(no_break ? ' ' : *from);
		from += no_break;
	}
	g_string_truncate(text, to - text->str);
}

char *read_text(const char *path, size_t limit, GError **error)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	g_autoptr(GString) text = g_string_new(NULL);
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	bool whole = fd < 0 ? fail_to_read(error) : read_all(fd, limit, text, error);

	if (fd >= 0)
		close(fd);
	if (!whole) {
		fail_in(error, path, 0);
		return NULL;
	}
	if (g_str_has_prefix(text->str, byte_order_mark))
		g_string_erase(text, 0, sizeof(byte_order_mark) - 1);
	plain_spaces(text);
	return g_string_free(g_steal_pointer(&text), false);
}

static char *strip(char *text)
{
	while (g_ascii_isspace(*text))
		text++;
	return g_strchomp(text);
}

/* A '#' between double quotes is part of a name. */
static char *cut_comment(char *line)
{
	for (char *at = line; (at = strpbrk(at, "#\"")); at++) {
		if (*at == '#') {
			*at = '\0';
			return strip(at + 1);
		}
		at = strchr(at + 1, '"') ?: at;
	}
	return NULL;
}

const char *line_after(const char *line)
{
	line += strcspn(line, "\r\n");
	return line + (line[0] == '\r' && line[1] == '\n' ? 2 : *line != '\0');
}

char *next_line(struct lines *lines)
{
	while (*lines->rest) {
		char *line = lines->rest, *end = line + strcspn(line, "\r\n");

		lines->rest = (char *)line_after(end);
		lines->number++;
		*end = '\0';
		lines->comment = cut_comment(line);
		line = strip(line);
		if (*line)
			return line;
	}
	return NULL;
}

char *next_word(char **rest)
{
	char *word = *rest + strspn(*rest, " \t"), *end = word + strcspn(word, " \t");

	*rest = end + strspn(end, " \t");
	*end = '\0';
	return word;
}

char *next_item(char **rest, char separator)
{
	return strip(strsep(rest, (char[]){ separator, '\0' }));
}

char *unquote(char *text)
{
	size_t length = strlen(text);

	if (length < 2 || text[0] != '"' || text[length - 1] != '"')
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

static int plain(char letter)
{
	return letter == '-' ? '_' : g_ascii_tolower(letter);
}

bool same_word(const char *a, const char *b)
{
	while (*a && plain(*a) == plain(*b)) {
		a++;
		b++;
	}
	return !*a && !*b;
}

/* Characters added, dropped, changed or swapped: the optimal string alignment distance. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[GUESS_LENGTH_MAX + 1][GUESS_LENGTH_MAX + 1];

	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
					 cost[i - 1][j - 1] + (plain(a[i - 1]) != plain(b[j - 1])));
			if (i > 1 && j > 1 && plain(a[i - 1]) == plain(b[j - 2]) &&
			    plain(a[i - 2]) == plain(b[j - 1]))
				cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
		}
	}
	return cost[a_length][b_length];
}

void guess_consider(struct guess *guess, const char *name)
{
	size_t length = strnlen(guess->word, GUESS_LENGTH_MAX + 1), name_length = strlen(name);
	unsigned allowed = length < 5 ? 1 : GUESS_DISTANCE_MAX;

	if (MAX(length, name_length) > MIN(GUESS_LENGTH_MAX, MIN(length, name_length) + allowed))
		return;

	unsigned distance = edit_distance(guess->word, length, name, name_length);

	if (distance <= allowed && (!guess->best || distance < guess->distance)) {
		guess->best = name;
		guess->distance = distance;
	}
}

bool fail_unknown(GError **error, const char *what, const struct guess *guess)
{
	if (!guess->best)
		return fail(error, "unknown %s %s", what, quote(guess->word).text);
	return fail(error, "unknown %s %s; did you mean %s?", what, quote(guess->word).text,
		    quote(guess->best).text);
}

void *find_named(GHashTable *table, const char *word, const char *what, GError **error)
{
	g_autofree char *lower = g_ascii_strdown(word, -1);
	void *found = g_hash_table_lookup(table, lower);
	struct guess guess = { word };
	GHashTableIter each;

	if (found)
		return found;
	g_hash_table_iter_init(&each, table);
	for (void *name; g_hash_table_iter_next(&each, &name, NULL);)
		guess_consider(&guess, name);
	fail_unknown(error, what, &guess);
	return NULL;
}

int find_word(const char *word, const char *const *names, const char *what, GError **error)
{
	struct guess guess = { word };

	for (int i = 0; names[i]; i++)
		if (same_word(word, names[i]))
			return i;
	if (!error)
		return -1;
	for (int i = 0; names[i]; i++)
		guess_consider(&guess, names[i]);

	g_autofree char *all = g_strjoinv(", ", (char **)names);

	if (guess.best)
		fail_unknown(error, what, &guess);
	else
		fail(error, "unknown %s %s; expected one of: %s", what, quote(word).text, all);
	return -1;
}

bool parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *value, GError **error)
{
	bool hex = text[0] == '0' && g_ascii_tolower(text[1]) == 'x';
	const char *digits = hex ? text + 2 : text;
	guint64 number;

	if (!*digits || digits[strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789")])
		return fail(error, "%s is not a number", quote(text).text);
	/* GUIDs start with zeros, so one with a digit too many would still fit. */
	if (hex && strlen(digits) > 2 * sizeof(*value))
		return fail(error, "%s has more than 16 hexadecimal digits", quote(text).text);
	if (!g_ascii_string_to_unsigned(digits, hex ? 16 : 10, min, max, &number, NULL))
		return fail(error, "%s is out of range (%" PRIu64 " to %" PRIu64 ")",
			    quote(text).text, min, max);
	if (!hex && text[0] == '0' && number > 7)
		return fail(
			error,
			"%s could be octal, decimal or hexadecimal; drop the leading 0, or write 0x",
			quote(text).text);
	*value = number;
	return true;
}

bool parse_unsigned(const char *text, unsigned min, unsigned max, unsigned *value, GError **error)
{
	uint64_t number = 0;

	if (!parse_number(text, min, max, &number, error))
		return false;
	*value = number;
	return true;
}

bool parse_bool(const char *text, bool *value, GError **error)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off",
					     "on",    "0",    "1",  NULL };
	int found = find_word(text, words, NULL, NULL);

	if (found < 0)
		return fail(error, "%s is neither true nor false", quote(text).text);
	*value = found % 2;
	return true;
}

bool parse_guid(const char *text, uint64_t *guid, GError **error)
{
	return parse_number(text, 1, UINT64_MAX, guid, NULL) ||
	       fail(error,
		    "%s is not a GUID; write 0x and up to 16 hexadecimal digits, not all zero",
		    quote(text).text);
}

bool parse_pkey(const char *text, uint16_t *pkey, GError **error)
{
	uint64_t number = 0;

	if (!parse_number(text, 1, UINT16_MAX, &number, NULL) || !(number & PKEY_BASE))
		return fail(error,
			    "%s is not a P_Key; those are 0x0001 to 0x7fff, or 0x8001 to 0xffff",
			    quote(text).text);
	*pkey = number & PKEY_BASE;
	return true;
}

bool check_name(const char *name, GError **error)
{
	if (strlen(name) > NAME_LENGTH_MAX)
		return fail(error, "the name %s is longer than %u bytes", quote(name).text,
			    NAME_LENGTH_MAX);
	if (!g_utf8_validate(name, -1, NULL))
		return fail(error, "the name %s is not UTF-8; save the file as that",
			    quote(name).text);
	for (const char *at = name; *at; at = g_utf8_next_char(at))
		if (g_unichar_iscntrl(g_utf8_get_char(at)))
			return fail(error, "the name %s has a control character", quote(name).text);
	return true;
}

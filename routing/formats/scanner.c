/* The lines, words and numbers of a dump. */
#include "scanner.h"

#include <string.h>

#include "glib_extras.h"

enum { DECIMAL_DIGITS_MAX = 9, HEX_DIGITS_MAX = 16 };

static const char byte_order_mark[] = "\xef\xbb\xbf";
static const char no_break_space[] = "\xc2\xa0"; /* what a web page makes of blanks */

bool scanner_init(struct scanner *scanner, const char *text, size_t size, const char *origin,
		  GError **error)
{
	if (!size)
		text = "";
	*scanner = (struct scanner){
		.origin = origin, .next = text, .end = text + size, .error = error
	};
	if (memchr(text, 0, size))
		return scan_fail(scanner, "not plain text (it has NUL bytes); if it is UTF-16 or "
					  "compressed, save it as UTF-8");
	return true;
}

static bool take(struct scanner *scanner, const char *word)
{
	const char *at = scanner->at;

	for (; *word; word++, at++)
		if (at == scanner->line_end || g_ascii_tolower(*at) != g_ascii_tolower(*word))
			return false;
	scanner->at = at;
	return true;
}

static bool is_blank(char c)
{
	return c == ' ' || c == '\t';
}

/* What `grep --color` and its like leave in a saved file. */
static bool take_colour_code(struct scanner *scanner)
{
	if (!take(scanner, "\033["))
		return false;
	while (scanner->at < scanner->line_end && !g_ascii_isalpha(*scanner->at++))
		continue;
	return true;
}

bool scan_done(struct scanner *scanner)
{
	while (scanner->at < scanner->line_end) {
		if (is_blank(*scanner->at))
			scanner->at++;
		else if (g_ascii_isgraph(*scanner->at) ||
			 !(take(scanner, no_break_space) || take_colour_code(scanner)))
			return false;
	}
	return true;
}

bool scan_line(struct scanner *scanner)
{
	const char *stop = scanner->next;

	if (stop == scanner->end)
		return false;
	while (stop < scanner->end && *stop != '\n' && *stop != '\r')
		stop++;
	scanner->at = scanner->next;
	scanner->line_end = stop;
	while (scanner->line_end > scanner->at && is_blank(scanner->line_end[-1]))
		scanner->line_end--;

	if (stop < scanner->end && *stop == '\r')
		stop++;
	if (stop < scanner->end && *stop == '\n')
		stop++;
	scanner->next = stop;
	scanner->line++;
	take(scanner, byte_order_mark);
	return true;
}

bool scan_word(struct scanner *scanner, const char *word)
{
	return !scan_done(scanner) && take(scanner, word);
}

bool scan_past(struct scanner *scanner, const char *word)
{
	const char *start = scanner->at;

	for (; scanner->at < scanner->line_end; scanner->at++)
		if (take(scanner, word))
			return true;
	scanner->at = start;
	return false;
}

static bool scan_digits(struct scanner *scanner, int base, int digits_max, uint64_t *value)
{
	const char *at = scanner->at;
	uint64_t sum = 0;

	for (; at < scanner->line_end; at++) {
		int digit = g_ascii_xdigit_value(*at);

		if (digit < 0 || digit >= base)
			break;
		sum = sum * base + digit;
	}
	if (at == scanner->at || at - scanner->at > digits_max)
		return false;
	scanner->at = at;
	*value = sum;
	return true;
}

bool scan_decimal(struct scanner *scanner, unsigned *value)
{
	uint64_t wide;

	if (scan_done(scanner) || !scan_digits(scanner, 10, DECIMAL_DIGITS_MAX, &wide))
		return false;
	*value = wide;
	return true;
}

bool scan_hex(struct scanner *scanner, uint64_t *value)
{
	const char *start = scanner->at;

	scan_word(scanner, "0x");
	if (scan_digits(scanner, 16, HEX_DIGITS_MAX, value))
		return true;
	scanner->at = start;
	return false;
}

char *scan_quoted(struct scanner *scanner, char quote, bool to_last)
{
	if (scan_done(scanner) || *scanner->at != quote)
		return NULL;

	const char *start = scanner->at + 1;
	size_t left = scanner->line_end - start;
	const char *stop = to_last ? memrchr(start, quote, left) : memchr(start, quote, left);

	if (!stop)
		return NULL;
	scanner->at = stop + 1;
	return g_strndup(start, stop - start);
}

bool scan_fail(const struct scanner *scanner, const char *format, ...)
{
	g_autofree char *cause = format_arguments(format);
	GQuark domain = g_quark_from_static_string("dump");

	if (scanner->line)
		g_set_error(scanner->error, domain, 0, "%s:%u: %s", scanner->origin, scanner->line,
			    cause);
	else
		g_set_error(scanner->error, domain, 0, "%s: %s", scanner->origin, cause);
	return false;
}

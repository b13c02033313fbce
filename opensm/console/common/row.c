#include "console/common/row.h"

/* Makes room for so many more bytes, and returns where they go. */
static char *reserve(GString *out, size_t count)
{
	size_t length = out->len;

	if (length + count >= out->allocated_len)
		g_string_truncate(g_string_set_size(out, length + count), length);
	return out->str + length;
}

static void end_at(GString *out, char *end)
{
	*end = 0;
	out->len = end - out->str;
}

void append_quoted(GString *out, const char *text)
{
	char *to = reserve(out, 2 * strlen(text) + 2);

	*to++ = '"';
	for (unsigned char byte; (byte = *text); text++) {
		if (byte == '"' || byte == '\\' || byte == '\n')
			*to++ = '\\';
		*to++ = (char)(byte >= ' ' ? byte : byte == '\n' ? 'n' : ' ');
	}
	*to++ = '"';
	end_at(out, to);
}

void append_number(GString *out, uint64_t number)
{
	unsigned digits = 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		digits++;

	char *to = reserve(out, digits);

	end_at(out, to + digits);
	for (; digits--; number /= 10)
		to[digits] = (char)('0' + number % 10);
}

void append_hex(GString *out, uint64_t number, unsigned digits)
{
	append_text(out, "\"0x");

	char *to = reserve(out, digits + 1);

	to[digits] = '"';
	end_at(out, to + digits + 1);
	for (; digits--; number >>= 4)
		to[digits] = "0123456789abcdef"[number & 15];
}

void row_foreign_text(GString *out, const char *key, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	row_text(out, key, valid);
}

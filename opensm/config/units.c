/* Times, MTUs and rates, to and from text. */
#include "config/units.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "ib/rate.h"
#include "policy/policy.h"

enum { TIME_CODE_NEVER = 20 };
#define TIME_CODE_UNIT_MS 0.004096

static const struct unit {
	const char *name;
	double ms;
} units[] = { { "h", 3600000 }, { "min", 60000 }, { "m", 60000 }, { "s", 1000 },
	      { "sec", 1000 },	{ "ms", 1 },	  { "us", 0.001 } };

/* Digits with at most one point. Returns what follows them and any blanks, or NULL. */
static const char *parse_decimal(const char *text, double *number)
{
	size_t length = strspn(text, "0123456789.");
	g_autofree char *digits = g_strndup(text, length);
	char *end;

	*number = g_ascii_strtod(digits, &end);
	return length && !*end ? text + length + strspn(text + length, " \t") : NULL;
}

bool parse_duration(const char *text, unsigned bare_ms, double *ms, GError **error)
{
	uint64_t count = 0;
	double number;
	const char *suffix = parse_decimal(text, &number);

	if (parse_number(text, 0, UINT64_MAX, &count, NULL)) {
		*ms = (double)count * bare_ms;
		return true;
	}
	for (size_t i = 0; suffix && i < G_N_ELEMENTS(units); i++) {
		if (same_word(suffix, units[i].name)) {
			*ms = number * units[i].ms;
			return true;
		}
	}
	return fail(error, "%s is not a time; write one like 500ms, 10s or 2min", quote(text).text);
}

void format_duration(GString *out, uint64_t ms)
{
	const struct unit *unit = units;

	while (ms % (uint64_t)unit->ms)
		unit++;
	g_string_append_printf(out, "%" PRIu64 "%s", ms / (uint64_t)unit->ms, ms ? unit->name : "");
}

bool parse_time_code(const char *text, unsigned *code, GError **error)
{
	double ms = 0;

	if (parse_number(text, 0, UINT64_MAX, &(uint64_t){ 0 }, NULL))
		return parse_unsigned(text, 0, TIME_CODE_MAX, code, error);
	if (!parse_duration(text, 0, &ms, error))
		return false;

	double nearest = round(log2(ms / TIME_CODE_UNIT_MS));

	if (nearest < 0 || nearest >= TIME_CODE_NEVER)
		return fail(error, "%s is out of range (4us to 2s, or a code up to %u)",
			    quote(text).text, TIME_CODE_MAX);
	*code = (unsigned)nearest;
	return true;
}

void format_time_code(GString *out, unsigned code)
{
	double ms = ldexp(TIME_CODE_UNIT_MS, (int)code);

	if (code >= TIME_CODE_NEVER)
		g_string_append_printf(out, "%u", code);
	else if (ms < 10)
		g_string_append_printf(out, "%.0fus", ms * 1000);
	else
		g_string_append_printf(out, "%.0fms", ms);
}

bool parse_mtu(const char *text, unsigned *code, GError **error)
{
	unsigned number = 0;

	parse_unsigned(text, 1, UINT16_MAX, &number, NULL);
	for (unsigned mtu = MTU_256; mtu <= MTU_4096; mtu++) {
		if (number == mtu || number == mtu_bytes(mtu)) {
			*code = mtu;
			return true;
		}
	}
	return fail(error,
		    "%s is not an MTU; those are 256, 512, 1024, 2048 and 4096 (codes 1 to 5)",
		    quote(text).text);
}

bool parse_rate(const char *text, bool codes, unsigned *code, GError **error)
{
	static const char *const suffixes[] = { "", "g", "gbps", "gb/s", NULL };
	double gbps;
	const char *suffix = parse_decimal(text, &gbps);

	if (codes && parse_unsigned(text, RATE_CODE_MIN, RATE_CODE_MAX, code, NULL))
		return true;
	if (suffix && find_word(suffix, suffixes, NULL, NULL) >= 0) {
		for (unsigned rate = RATE_CODE_MIN; rate <= RATE_CODE_MAX; rate++) {
			if (fabs(rate_code_mbps(rate) - gbps * 1000) < 1) {
				*code = rate;
				return true;
			}
		}
	}
	return fail(error, "%s is not an InfiniBand rate; write %sGb/s, such as 10, 56, 100 or 400",
		    quote(text).text, codes ? "a code from 2 to 24, or " : "");
}

void format_rate(GString *out, unsigned code)
{
	unsigned mbps = rate_code_mbps(code);

	g_string_append_printf(out, "%u%s", mbps / 1000, mbps % 1000 ? ".5" : "");
}

void format_text(GString *out, const char *text)
{
	static const char safe[] = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "/._-";
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	if (*text && *text != '-' && !text[strspn(text, safe)] && !same_word(text, "null")) {
		g_string_append(out, text);
		return;
	}
	g_string_append_c(out, '"');
	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (character == '"' || character == '\\')
			g_string_append_printf(out, "\\%c", *at);
		else if (character == ' ' || g_unichar_isalnum(character) ||
			 g_unichar_ispunct(character))
			g_string_append_unichar(out, character);
		else
			g_string_append_printf(out, "\\U%08x", character);
	}
	g_string_append_c(out, '"');
}

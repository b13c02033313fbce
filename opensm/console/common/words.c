#include "console/common/words.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

struct phrase span_text(uint64_t span_ms)
{
	static const struct {
		uint64_t ms;
		const char *name;
	} units[] = {
		{ 86400000, "d" }, { 3600000, "h" }, { 60000, "min" }, { 1000, "s" }, { 1, "ms" }
	};
	struct phrase phrase;
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(units) && span_ms < units[i].ms)
		i++;

	int length = snprintf(phrase.text, sizeof(phrase.text), "%" PRIu64 " %s",
			      span_ms / units[i].ms, units[i].name);
	uint64_t rest = units[i].ms > 1000 ? span_ms % units[i].ms / units[i + 1].ms : 0;

	if (rest)
		snprintf(phrase.text + length, sizeof(phrase.text) - length, " %" PRIu64 " %s",
			 rest, units[i + 1].name);
	return phrase;
}

struct phrase scaled_text(uint64_t amount, const char *unit)
{
	struct phrase phrase;
	const char *prefix = " kMGTPE";
	unsigned tenths = 0;

	for (; amount >= 1000; amount /= 1000, prefix++)
		tenths = amount % 1000 / 100;
	if (*prefix == ' ')
		snprintf(phrase.text, sizeof(phrase.text), "%u%s%s", (unsigned)amount,
			 *unit ? " " : "", unit);
	else
		snprintf(phrase.text, sizeof(phrase.text), "%u.%u %c%s", (unsigned)amount, tenths,
			 *prefix, unit);
	return phrase;
}

struct phrase count_text(uint64_t count, const char *noun, const char *ending)
{
	struct phrase phrase;
	char digits[21];
	int left = snprintf(digits, sizeof(digits), "%" PRIu64, count), length = 0;

	for (const char *at = digits; *at; at++) {
		phrase.text[length++] = *at;
		if (--left && left % 3 == 0)
			phrase.text[length++] = ',';
	}
	snprintf(phrase.text + length, sizeof(phrase.text) - length, " %s%s", noun,
		 count == 1 ? "" : ending);
	return phrase;
}

struct phrase clock_text(uint64_t wall_ms)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local((gint64)(wall_ms / 1000));
	g_autofree char *text = time ? g_date_time_format(time, "%F %R") : NULL;
	struct phrase phrase;

	g_strlcpy(phrase.text, text ?: "?", sizeof(phrase.text));
	return phrase;
}

/* How each type of option is read and printed. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "config/options.h"
#include "config/policy_syntax.h"
#include "config/units.h"
#include "ib/guid.h"
#include "ib/rate.h"
#include "policy/policy.h"

enum { ENGINES_MAX = 32, GUIDS_PER_LINE = 4 };
enum { SECRETS_MAX = 8, SECRET_DIGITS_MIN = 32, SECRET_DIGITS_MAX = 128 };

bool option_in_range(const struct option_row *row, unsigned value)
{
	if (row->type == &type_choice)
		return value < g_strv_length((char **)row->choices);
	if (row->type == &type_time_code)
		return value <= TIME_CODE_MAX;
	return row->type == &type_bool ? value <= 1 : value >= row->min && value <= row->max;
}

static bool read_bool(const struct option_row *row, const char *text, void *field, GError **error)
{
	return parse_bool(text, field, error);
}

static void print_bool(const struct option_row *row, const void *field, GString *out)
{
	g_string_append(out, *(const bool *)field ? "true" : "false");
}

const struct option_type type_bool = { sizeof(bool), NULL, read_bool, print_bool };

static bool read_number(const struct option_row *row, const char *text, void *field, GError **error)
{
	if (!*text && !row->fallback) {
		*(unsigned *)field = row->min ? 0 : UNSET;
		return true;
	}
	return parse_unsigned(text, row->min, row->max, field, error);
}

/* A number that need not be given is out of its range until it is. */
static void print_number(const struct option_row *row, const void *field, GString *out)
{
	unsigned value = *(const unsigned *)field;

	if (option_in_range(row, value))
		g_string_append_printf(out, "%u", value);
}

const struct option_type type_number = { sizeof(unsigned), "N", read_number, print_number };

static unsigned field_ms(const struct option_row *row)
{
	return row->in_seconds ? 1000 : 1;
}

static bool read_duration(const struct option_row *row, const char *text, void *field,
			  GError **error)
{
	double ms = 0;

	if (!parse_duration(text, row->bare_ms, &ms, error))
		return false;

	double value = ceil(ms / field_ms(row) - 1e-6);

	if (value >= row->min && value <= row->max) {
		*(unsigned *)field = (unsigned)value;
		return true;
	}

	g_autoptr(GString) range = g_string_new(NULL);

	format_duration(range, (uint64_t)row->min * field_ms(row));
	g_string_append(range, " to ");
	format_duration(range, (uint64_t)row->max * field_ms(row));
	return fail(error, "%s is out of range (%s)", quote(text).text, range->str);
}

static void print_duration(const struct option_row *row, const void *field, GString *out)
{
	format_duration(out, (uint64_t)field_ms(row) * *(const unsigned *)field);
}

const struct option_type type_duration = { sizeof(unsigned), "TIME", read_duration,
					   print_duration };

static bool read_time_code(const struct option_row *row, const char *text, void *field,
			   GError **error)
{
	return parse_time_code(text, field, error);
}

static void print_time_code(const struct option_row *row, const void *field, GString *out)
{
	format_time_code(out, *(const unsigned *)field);
}

const struct option_type type_time_code = { sizeof(unsigned), "TIME", read_time_code,
					    print_time_code };

static bool read_choice(const struct option_row *row, const char *text, void *field, GError **error)
{
	int found = find_word(text, row->choices, "value", error);

	*(unsigned *)field = MAX(found, 0);
	return found >= 0;
}

static void print_choice(const struct option_row *row, const void *field, GString *out)
{
	g_string_append(out, row->choices[*(const unsigned *)field]);
}

const struct option_type type_choice = { sizeof(unsigned), "WORD", read_choice, print_choice };

/* A mistyped key is nearly the key, and errors reach those who may not see it. */
static bool read_id(const struct option_row *row, const char *text, void *field, GError **error)
{
	return parse_number(text, 0, UINT64_MAX, field, NULL) ||
	       fail(error, "%s is not a 64-bit number; write 0x and up to 16 hexadecimal digits",
		    row->secret ? "the value" : quote(text).text);
}

static void print_id(const struct option_row *row, const void *field, GString *out)
{
	g_string_append_printf(out, "0x%016" PRIx64, *(const uint64_t *)field);
}

const struct option_type type_id = { sizeof(uint64_t), "HEX", read_id, print_id };

static bool read_string(const struct option_row *row, const char *text, void *field, GError **error)
{
	for (const char *at = text; *at; at++)
		if (g_ascii_iscntrl(*at))
			return fail(error, "%s has a control character", quote(text).text);
	*(char **)field = *text ? g_strdup(text) : NULL;
	return true;
}

static void print_string(const struct option_row *row, const void *field, GString *out)
{
	if (*(char *const *)field)
		format_text(out, *(char *const *)field);
}

static void clear_string(void *field)
{
	g_clear_pointer((char **)field, g_free);
}

const struct option_type type_text = { sizeof(char *), "TEXT", read_string, print_string,
				       clear_string };
const struct option_type type_path = { sizeof(char *), "PATH", read_string, print_string,
				       clear_string };

static bool read_guids(const struct option_row *row, const char *text, void *field, GError **error)
{
	g_autofree char *copy = g_strdup(text);
	GArray **guids = field;

	if (row->choices && find_word(text, row->choices, NULL, NULL) >= 0) {
		*guids = g_array_new(false, false, sizeof(uint64_t));
		return true;
	}
	for (char *rest = copy; rest;) {
		const char *item = next_item(&rest, ',');
		uint64_t guid = 0;

		if (!*item)
			continue;
		if (!parse_guid(item, &guid, error))
			return false;
		if (!*guids)
			*guids = g_array_new(false, false, sizeof(guid));
		g_array_append_val(*guids, guid);
	}
	return true;
}

static void print_guids(const struct option_row *row, const void *field, GString *out)
{
	const GArray *guids = *(GArray *const *)field;

	if (!guids || !guids->len) {
		g_string_append(out, guids ? "none" : "");
		return;
	}
	g_string_append_c(out, '[');
	for (guint i = 0; i < guids->len; i++) {
		if (i)
			g_string_append(out, i % GUIDS_PER_LINE ? ", " : ",\n  ");
		print_id(row, &g_array_index(guids, uint64_t, i), out);
	}
	g_string_append_c(out, ']');
}

void clear_array(void *field)
{
	g_clear_pointer((GArray **)field, g_array_unref);
}

const struct option_type type_guids = { sizeof(GArray *), "GUID,...",  read_guids,
					print_guids,	  clear_array, true };

static bool read_bindings(const struct option_row *row, const char *text, void *field,
			  GError **error)
{
	g_autofree char *copy = g_strdelimit(g_ascii_strdown(text, -1), "\t", ' ');
	GArray **bindings = field;

	for (char *rest = copy; rest;) {
		const char *item = next_item(&rest, ',');
		g_auto(GStrv) sides = g_strsplit(item, " on ", 2);
		struct guid_binding binding = { 0 };

		if (!*item)
			continue;
		if (!sides[1])
			return fail(error, "expected GUIDS on HOSTS, not %s", quote(item).text);
		if (!parse_guid_range(g_strstrip(sides[0]), &binding.guids, error) ||
		    !parse_guid_range(g_strstrip(sides[1]), &binding.hosts, error))
			return false;
		*bindings = *bindings ?: g_array_new(false, false, sizeof(binding));
		g_array_append_val(*bindings, binding);
	}
	return true;
}

static void print_guid_range(const struct range *range, GString *out)
{
	print_id(NULL, &range->first, out);
	if (range->last != range->first)
		print_id(NULL, &range->last, g_string_append_c(out, '-'));
}

static void print_bindings(const struct option_row *row, const void *field, GString *out)
{
	const GArray *bindings = *(GArray *const *)field;

	for (guint i = 0; bindings && i < bindings->len; i++) {
		const struct guid_binding *binding =
			&g_array_index(bindings, struct guid_binding, i);

		print_guid_range(&binding->guids, g_string_append(out, i ? ",\n  " : "["));
		print_guid_range(&binding->hosts, g_string_append(out, " on "));
	}
	g_string_append(out, bindings ? "]" : "");
}

const struct option_type type_bindings = { sizeof(GArray *), "'GUIDS on HOSTS,...'",
					   read_bindings,    print_bindings,
					   clear_array,	     true };

char **split_engines(const char *list)
{
	return g_strsplit_set(list, ", \t", ENGINES_MAX);
}

bool is_foreign_engine(const char *name)
{
	static const char *const theirs[] = { "ar_dor",	 "ar_torus", "ar_minhop", "dfp",   "dfp2",
					      "kdor-hc", "kdor-ghc", "pqft",	  "chain", NULL };

	return find_word(name, theirs, NULL, NULL) >= 0;
}

static bool read_engines(const struct option_row *row, const char *text, void *field,
			 GError **error)
{
	g_auto(GStrv) names = split_engines(text);
	g_autoptr(GStrvBuilder) engines = g_strv_builder_new();

	if (!*text)
		return true;
	for (char **name = names; *name; name++) {
		g_autofree char *lower = g_ascii_strdown(*name, -1);
		const char *engine = same_word(lower, "torus-2QoS") ? "torus-2QoS" : lower;

		/* No engine here falls back on one that has credit loops. */
		if (!*engine || same_word(engine, "no_fallback"))
			continue;
		if (is_foreign_engine(engine))
			engine = "auto";
		if (!routing_knows_engine(engine))
			return fail(
				error,
				"unknown routing engine %s; leave it out for auto, or see ibsmd.yaml(5)",
				quote(*name).text);
		g_strv_builder_add(engines, engine);
	}

	g_auto(GStrv) list = g_strv_builder_end(engines);

	if (!*list)
		return fail(error, "%s names no routing engine", quote(text).text);
	if (list[1] || !g_str_equal(*list, "auto")) /* auto alone is the default, NULL */
		*(char ***)field = g_steal_pointer(&list);
	return true;
}

static void print_engines(const struct option_row *row, const void *field, GString *out)
{
	char **engines = *(char **const *)field;
	g_autofree char *joined = engines ? g_strjoinv(",", engines) : NULL;

	format_text(out, joined ?: "auto");
}

static void clear_words(void *field)
{
	g_clear_pointer((char ***)field, g_strfreev);
}

const struct option_type type_engines = { sizeof(char **), "NAME,...",	read_engines,
					  print_engines,   clear_words, true };

/* Every host can test guesses at a secret against its own key, so a short one is no secret. */
static bool read_secrets(const struct option_row *row, const char *text, void *field,
			 GError **error)
{
	g_autofree char *copy = g_ascii_strdown(text, -1);
	g_autoptr(GStrvBuilder) secrets = g_strv_builder_new();
	unsigned count = 0;

	if (!*text)
		return true;
	for (char *rest = copy; rest;) {
		const char *item = next_item(&rest, ',');
		const char *digits = item + (g_str_has_prefix(item, "0x") ? 2 : 0);
		size_t length = strspn(digits, G_CSET_DIGITS "abcdef");

		if (++count > SECRETS_MAX)
			return fail(error, "more than %u secrets", SECRETS_MAX);
		if (digits[length] || length < SECRET_DIGITS_MIN || length > SECRET_DIGITS_MAX)
			return fail(
				error,
				"secret %u is not %u to %u hexadecimal digits; make one with `openssl rand -hex 32`",
				count, SECRET_DIGITS_MIN, SECRET_DIGITS_MAX);
		g_strv_builder_add(secrets, digits);
	}
	*(char ***)field = g_strv_builder_end(secrets);
	return true;
}

static void print_secrets(const struct option_row *row, const void *field, GString *out)
{
	char **secrets = *(char **const *)field;
	g_autofree char *joined = secrets ? g_strjoinv(", ", secrets) : NULL;

	if (joined)
		g_string_append_printf(out, "[%s]", joined);
}

const struct option_type type_secrets = { sizeof(char **), "HEX,...",	read_secrets,
					  print_secrets,   clear_words, true };

static bool read_vl(char *item, GByteArray *table, GError **error)
{
	unsigned vl = 0;

	if (!parse_unsigned(item, 0, VL_DROP, &vl, error))
		return false;
	g_byte_array_append(table, &(uint8_t){ vl }, 1);
	return table->len <= SL_COUNT || fail(error, "more than %u VLs, one for each SL", SL_COUNT);
}

static bool read_weight(char *item, GByteArray *table, GError **error)
{
	unsigned vl = 0, weight = 0;

	if (!strchr(item, ':'))
		return fail(error, "expected VL:WEIGHT, not %s", quote(item).text);
	if (!parse_unsigned(next_item(&item, ':'), 0, DATA_VLS_MAX - 1, &vl, error) ||
	    !parse_unsigned(g_strstrip(item), 0, UINT8_MAX, &weight, error))
		return false;
	g_byte_array_append(table, (uint8_t[]){ vl, weight }, 2);
	return table->len <= 2 * VL_ARBITRATION_MAX ||
	       fail(error, "more than %u entries", VL_ARBITRATION_MAX);
}

/* SLs that a short SL2VL table leaves out go to VL 0. */
static bool read_table(const struct option_row *row, const char *text, void *field, GError **error)
{
	g_autoptr(GByteArray) table = g_byte_array_new();
	g_autofree char *copy = g_strdup(text);
	bool sl2vl = row->type == &type_sl2vl;

	for (char *rest = copy; rest;) {
		char *item = next_item(&rest, ',');

		if ((*item || rest) && !(sl2vl ? read_vl : read_weight)(item, table, error))
			return false;
	}
	while (sl2vl && table->len && table->len < SL_COUNT)
		g_byte_array_append(table, &(uint8_t){ 0 }, 1);
	if (table->len)
		*(GBytes **)field = g_byte_array_free_to_bytes(g_steal_pointer(&table));
	return true;
}

static void print_table(const struct option_row *row, const void *field, GString *out)
{
	GBytes *table = *(GBytes *const *)field;
	bool sl2vl = row->type == &type_sl2vl;
	size_t size = 0;

	if (!table)
		return;

	const uint8_t *bytes = g_bytes_get_data(table, &size);

	g_string_append_c(out, sl2vl ? '[' : '"');
	for (size_t i = 0; i < size; i++)
		g_string_append_printf(out, "%s%u",
				       !i		   ? "" :
				       sl2vl || i % 2 == 0 ? ", " :
							     ":",
				       bytes[i]);
	g_string_append_c(out, sl2vl ? ']' : '"');
}

void clear_bytes(void *field)
{
	g_clear_pointer((GBytes **)field, g_bytes_unref);
}

const struct option_type type_sl2vl = { sizeof(GBytes *), "VL,...",    read_table,
					print_table,	  clear_bytes, true };
const struct option_type type_arbitration = { sizeof(GBytes *), "VL:WEIGHT,...", read_table,
					      print_table,	clear_bytes,	 true };

/* The options of congestion control: their types, and the control maps that YAML implies. */
#include <string.h>

#include "config/builder.h"
#include "ib/congestion.h"

/* "1-18, 20", "all" or "none". The field is a mask as on the wire, or NULL for none. */
static bool read_ports(const struct option_row *row, const char *text, void *field, GError **error)
{
	g_autofree char *copy = g_strdup(same_word(text, "all") ? "0-254" : text);
	uint8_t mask[CC_MASK_SIZE] = { 0 };

	if (same_word(text, "none"))
		return true;
	for (char *rest = copy; rest;) {
		char *last_text = next_item(&rest, ','), *first_text = next_item(&last_text, '-');
		unsigned first = 0, last = 0;

		if (!parse_unsigned(first_text, 0, CC_MASK_PORTS - 1, &first, error) ||
		    !parse_unsigned(last_text ? g_strstrip(last_text) : first_text, first,
				    CC_MASK_PORTS - 1, &last, error))
			return false;
		for (unsigned number = first; number <= last; number++)
			wire_set(mask, CC_MASK_PORT(number), 1);
	}
	*(GBytes **)field = g_bytes_new(mask, sizeof(mask));
	return true;
}

static void print_ports(const struct option_row *row, const void *field, GString *out)
{
	GBytes *bytes = *(GBytes *const *)field;
	const uint8_t *mask = bytes ? g_bytes_get_data(bytes, NULL) : NULL;
	const char *separator = "[";

	for (unsigned number = 0; mask && number < CC_MASK_PORTS; number++) {
		unsigned first = number;

		if (!wire_get(mask, CC_MASK_PORT(number)))
			continue;
		while (number + 1 < CC_MASK_PORTS && wire_get(mask, CC_MASK_PORT(number + 1)))
			number++;
		g_string_append_printf(out, "%s%u", separator, first);
		if (number > first)
			g_string_append_printf(out, "-%u", number);
		separator = ", ";
	}
	g_string_append(out, mask ? "]" : "none");
}

const struct option_type type_ports = {
	sizeof(GBytes *),	"PORT,...", read_ports, print_ports, clear_bytes, true,
	.travels_as_text = true
};

char *from_port_mask(const char *text, GError **error)
{
	const char *digits = text + (g_ascii_strncasecmp(text, "0x", 2) ? 0 : 2);
	size_t length = strspn(digits, G_CSET_DIGITS "abcdefABCDEF");

	if (!length || digits[length] || length * 4 > CC_MASK_PORTS) {
		fail(error, "%s is not a mask of up to %u hexadecimal digits", quote(text).text,
		     CC_MASK_PORTS / 4);
		return NULL;
	}

	GString *ports = g_string_new(NULL);

	for (unsigned number = 0; number < length * 4; number++)
		if (g_ascii_xdigit_value(digits[length - 1 - number / 4]) >> number % 4 & 1)
			g_string_append_printf(ports, "%s%u", ports->len ? "," : "", number);
	return g_string_free(ports->len ? ports : g_string_assign(ports, "none"), false);
}

char *from_port_control(const char *text, GError **error)
{
	unsigned bits = 0;

	if (!parse_unsigned(text, 0, UINT16_MAX, &bits, error))
		return NULL;
	return g_strdup(bits & 1 ? "true" : "false");
}

/* "150" for all SLs, or "0:150, 1:75". The field has SL_COUNT uint16_t. */
static bool read_by_sl(const struct option_row *row, const char *text, void *field, GError **error)
{
	g_autofree char *copy = g_strdup(text);
	uint16_t values[SL_COUNT] = { 0 };

	for (char *rest = copy; rest;) {
		char *item = next_item(&rest, ',');
		bool for_all = !strchr(item, ':');
		unsigned sl = 0, value = 0;

		if (for_all && strchr(text, ','))
			return fail(error, "expected SL:VALUE, not %s", quote(item).text);
		if ((!for_all &&
		     !parse_unsigned(next_item(&item, ':'), 0, SL_COUNT - 1, &sl, error)) ||
		    !parse_unsigned(g_strstrip(item), 0, row->max, &value, error))
			return false;
		do
			values[sl++] = value;
		while (for_all && sl < SL_COUNT);
	}
	*(GBytes **)field = g_bytes_new(values, sizeof(values));
	return true;
}

static void print_by_sl(const struct option_row *row, const void *field, GString *out)
{
	static const uint16_t zeros[SL_COUNT];
	GBytes *bytes = *(GBytes *const *)field;
	const uint16_t *values = bytes ? g_bytes_get_data(bytes, NULL) : zeros;
	const char *separator = "\"";

	if (!memcmp(values, values + 1, (SL_COUNT - 1) * sizeof(*values))) {
		g_string_append_printf(out, "%u", values[0]);
		return;
	}
	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		if (values[sl]) {
			g_string_append_printf(out, "%s%u:%u", separator, sl, values[sl]);
			separator = ", ";
		}
	g_string_append_c(out, '"');
}

const struct option_type type_by_sl = {
	sizeof(GBytes *),	"SL:N,...", read_by_sl, print_by_sl, clear_bytes, true,
	.travels_as_text = true
};

bool set_for_one_sl(struct builder *builder, const struct option_row *row, const char *text,
		    const struct setting *setting, GError **error)
{
	const uint16_t *values =
		g_bytes_get_data(*(GBytes **)option_field(row, NULL, builder->policy), NULL);
	g_autoptr(GString) all = g_string_new(NULL);
	g_autofree char *copy = g_strdup(text);
	char *rest = copy, *sl_text = next_word(&rest), *value_text = next_word(&rest);

	if (!*value_text || *rest || strpbrk(text, ",:"))
		return fail(error, "expected an SL and a value, not %s", quote(text).text);
	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		g_string_append_printf(all, "%u:%u,", sl, values[sl]);
	g_string_append_printf(all, "%s:%s", sl_text, value_text);
	return builder_set(builder, row, all->str, setting, error);
}

/* Up to row->max of SHIFT:MULTIPLIER. The field has a uint16_t for each. */
static bool read_delays(const struct option_row *row, const char *text, void *field, GError **error)
{
	g_autoptr(GByteArray) delays = g_byte_array_new();
	g_autofree char *copy = g_strdup(text);

	for (char *rest = copy; rest;) {
		char *item = next_item(&rest, ',');
		unsigned shift = 0, multiplier = 0;

		if (!*item && !rest)
			break;
		if (!strchr(item, ':'))
			return fail(error, "expected SHIFT:MULTIPLIER, not %s", quote(item).text);
		if (!parse_unsigned(next_item(&item, ':'), 0, CC_SHIFT_MAX, &shift, error) ||
		    !parse_unsigned(g_strstrip(item), 0, CC_MULTIPLIER_MAX, &multiplier, error))
			return false;

		uint16_t delay = shift << CC_MULTIPLIER_BITS | multiplier;

		g_byte_array_append(delays, (const uint8_t *)&delay, sizeof(delay));
		if (delays->len > row->max * sizeof(delay))
			return fail(error, "too many delays: the most is %u", row->max);
	}
	if (delays->len)
		*(GBytes **)field = g_byte_array_free_to_bytes(g_steal_pointer(&delays));
	return true;
}

static void print_delays(const struct option_row *row, const void *field, GString *out)
{
	GBytes *bytes = *(GBytes *const *)field;
	size_t size = 0;
	const uint16_t *delays = bytes ? g_bytes_get_data(bytes, &size) : NULL;

	for (size_t i = 0; i < size / sizeof(*delays); i++)
		g_string_append_printf(out, "%s%u:%u", i ? ", " : "\"",
				       delays[i] >> CC_MULTIPLIER_BITS,
				       delays[i] & CC_MULTIPLIER_MAX);
	g_string_append(out, size ? "\"" : "");
}

const struct option_type type_delays = { sizeof(GBytes *),
					 "SHIFT:MULTIPLIER,...",
					 read_delays,
					 print_delays,
					 clear_bytes,
					 true,
					 .travels_as_text = true };

#define SWITCHES(name) \
	"congestion_control.switches." name, "congestion_control.switches.control_map"
#define ADAPTERS(name) \
	"congestion_control.adapters." name, "congestion_control.adapters.control_map"

/* A device takes an option only if a control map has one of these bits. */
static const struct gate {
	const char *option, *map;
	unsigned bits;
} gates[] = {
	{ SWITCHES("victim_ports"), CCS_SETS_VICTIM_MASK },
	{ SWITCHES("starvation_ports"), CCS_SETS_CREDIT_MASK },
	{ SWITCHES("threshold"), CCS_SETS_THRESHOLD },
	{ SWITCHES("packet_size"), CCS_SETS_THRESHOLD },
	{ SWITCHES("starvation_threshold"), CCS_SETS_STARVATION },
	{ SWITCHES("starvation_return_delay"), CCS_SETS_STARVATION },
	{ SWITCHES("marking_rate"), CCS_SETS_MARKING_RATE },
	{ ADAPTERS("ccti_timer"), UINT16_MAX },
	{ ADAPTERS("ccti_increase"), UINT16_MAX },
	{ ADAPTERS("trigger_threshold"), UINT16_MAX },
	{ ADAPTERS("ccti_min"), UINT16_MAX },
};

void finish_congestion(struct builder *builder)
{
	for (const struct gate *gate = gates; gate < gates + G_N_ELEMENTS(gates); gate++) {
		const struct option_row *row = option_named(gate->option);
		const struct origin *origin = builder_origin(builder, gate->option);
		unsigned *map = option_field(option_named(gate->map), NULL, builder->policy);
		g_autofree char *value = option_text(row, NULL, builder->policy),
				*usual = option_default(row);

		if (origin->source >= FROM_YAML &&
		    builder_origin(builder, gate->map)->source < origin->source)
			*map |= gate->bits;
		if (builder->policy->congestion.enabled && !(*map & gate->bits) &&
		    !g_str_equal(value, usual))
			builder_warn(builder,
				     "%s: has no effect, since the control map leaves it out",
				     origin->place);
	}
}

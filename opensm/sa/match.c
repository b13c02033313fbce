/* Compares records with a request's components. */
#include "sa/match.h"

static bool selects(const struct pattern *pattern, unsigned bit)
{
	return pattern_has(pattern, bit) && pattern_has(pattern, bit - 1);
}

static enum selector selector_at(const struct pattern *pattern, unsigned bit)
{
	return selects(pattern, bit) ?
		       wire_get(pattern->wanted, SELECTOR_OF(pattern->components[bit].field)) :
		       SELECT_BEST;
}

static uint32_t magnitude(enum match_rule rule, unsigned code)
{
	return rule == MATCH_RATE ? rate_code_mbps(code) : code;
}

static bool is_selected(const struct pattern *pattern, unsigned bit, unsigned code)
{
	const struct component *component = &pattern->components[bit];
	uint32_t asked = magnitude(component->rule, wire_get(pattern->wanted, component->field));
	uint32_t has = magnitude(component->rule, code);

	switch (selector_at(pattern, bit)) {
	case SELECT_GREATER:
		return has > asked;
	case SELECT_LESS:
		return has < asked;
	case SELECT_EXACTLY:
		return has == asked;
	default:
		return true;
	}
}

static bool code_exists(enum match_rule rule, unsigned code)
{
	return rule == MATCH_MTU ? mtu_is_valid(code) : rule != MATCH_RATE || rate_code_mbps(code);
}

bool pattern_is_absurd(const struct pattern *pattern, unsigned bit)
{
	const struct component *component = &pattern->components[bit];

	return selector_at(pattern, bit) != SELECT_BEST &&
	       !code_exists(component->rule, wire_get(pattern->wanted, component->field));
}

void pattern_select(const struct pattern *pattern, unsigned bit, unsigned most, uint8_t *record)
{
	const struct component *component = &pattern->components[bit];
	enum match_rule rule = component->rule;
	unsigned best = most;

	if (selects(pattern, bit) && !is_selected(pattern, bit, most))
		for (unsigned code = 0; code < 1U << wire_width(component->field); code++)
			if (code_exists(rule, code) && is_selected(pattern, bit, code) &&
			    magnitude(rule, code) < magnitude(rule, most) &&
			    (best == most || magnitude(rule, code) > magnitude(rule, best)))
				best = code;
	set_exactly(record, component->field, best);
}

static bool value_fits(const struct pattern *pattern, unsigned bit, uint64_t has)
{
	const struct component *component = &pattern->components[bit];
	uint64_t asked = wire_get(pattern->wanted, component->field);

	switch (component->rule) {
	case MATCH_PKEY:
		return !((has ^ asked) & PKEY_BASE);
	case MATCH_LID:
		return fabric_endpoint_at(pattern->fabric, has) ==
		       fabric_endpoint_at(pattern->fabric, asked);
	case MATCH_CAPABILITIES:
		return (pattern->modifier & PIR_MATCH_ALL_CAPABILITIES ? has & asked : has) ==
		       asked;
	case MATCH_BITS:
		return (has & asked) == asked;
	case MATCH_MTU:
	case MATCH_RATE:
	case MATCH_LIFETIME:
		return is_selected(pattern, bit, has);
	default:
		return has == asked;
	}
}

static bool fits(const struct pattern *pattern, unsigned bit, const uint8_t *record)
{
	const struct component *component = &pattern->components[bit];
	unsigned offset = wire_offset(component->field), size = wire_width(component->field) / 8;

	if (component->rule == MATCH_TEXT)
		return !strncmp((const char *)record + offset,
				(const char *)pattern->wanted + offset, size);
	if (size > sizeof(uint64_t))
		return !memcmp(record + offset, pattern->wanted + offset, size);
	return value_fits(pattern, bit, wire_get(record, component->field));
}

int pattern_mismatch(const struct pattern *pattern, uint64_t bits, const uint8_t *record)
{
	bits &= pattern->mask & (SA_BIT(pattern->component_count) - 1);
	for (; bits; bits &= bits - 1) {
		int bit = __builtin_ctzll(bits);

		if (pattern->components[bit].field && !fits(pattern, bit, record))
			return bit;
	}
	return MATCHED;
}

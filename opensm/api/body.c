#include "api/body.h"

#include "config/text.h"

static bool has_type(const json_t *value, enum body_type type)
{
	switch (type) {
	case BODY_TEXT:
		return json_is_string(value);
	case BODY_FLAG:
		return json_is_boolean(value);
	case BODY_INTEGER:
		return json_is_integer(value);
	case BODY_NUMBER:
		return json_is_number(value);
	default:
		return json_is_array(value);
	}
}

json_t *body_optional(struct exchange *exchange, const char *key, enum body_type type)
{
	static const char *const names[] = { "a string", "true or false", "a whole number",
					     "a number", "an array" };
	json_t *value = json_object_get(exchange->body, key);

	if (has_type(value, type))
		return value;
	if (value && !json_is_null(value))
		exchange_fail(exchange, API_BAD_REQUEST, "\"%s\" must be %s", key, names[type]);
	return NULL;
}

json_t *body_required(struct exchange *exchange, const char *key, enum body_type type)
{
	json_t *value = body_optional(exchange, key, type);

	if (!value)
		exchange_fail(exchange, API_BAD_REQUEST, "\"%s\" is missing", key);
	return value;
}

void body_allow_only(struct exchange *exchange, const char *const *keys)
{
	for (void *at = json_object_iter(exchange->body); at && !exchange->failed;
	     at = json_object_iter_next(exchange->body, at)) {
		if (g_strv_contains(keys, json_object_iter_key(at)))
			continue;

		g_autofree char *known = g_strjoinv(", ", (char **)keys);

		exchange_fail(exchange, API_BAD_REQUEST, "unknown key %s; this request takes: %s",
			      quote(json_object_iter_key(at)).text, known);
	}
}

bool query_flag(struct exchange *exchange, const char *name)
{
	const char *text = g_hash_table_lookup(exchange->query, name);
	bool value = false;

	if (text && !parse_bool(text, &value, NULL))
		exchange_fail(exchange, API_BAD_REQUEST, "%s must be true or false", name);
	return value;
}

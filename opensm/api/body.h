/* Reads a request's body and query. Whatever is wrong there fails the exchange, with the cause. */
#pragma once

#include "api/exchange.h"

enum body_type { BODY_TEXT, BODY_FLAG, BODY_INTEGER, BODY_NUMBER, BODY_LIST };

/* NULL if the key is missing or null, or if its value has another type. */
json_t *body_optional(struct exchange *exchange, const char *key, enum body_type type);
json_t *body_required(struct exchange *exchange, const char *key, enum body_type type);
/* Refuses any other key: a misspelt one would get a default that opens more than was meant. */
void body_allow_only(struct exchange *exchange, const char *const *keys);

/* False if it is not given. */
bool query_flag(struct exchange *exchange, const char *name);

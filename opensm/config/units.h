/* Quantities as people write them, and the codes that InfiniBand has for them. */
#pragma once

#include "config/text.h"

/* `500ms`, `1.5s`, `2min`; a bare number counts in `bare_ms`. */
bool parse_duration(const char *text, unsigned bare_ms, double *ms, GError **error);
void format_duration(GString *out, uint64_t ms);

/* A duration, taken to the nearest 4.096 us * 2^code; or the bare code. */
bool parse_time_code(const char *text, unsigned *code, GError **error);
void format_time_code(GString *out, unsigned code);

/* Bytes, or the code. */
bool parse_mtu(const char *text, unsigned *code, GError **error);
/* Gb/s. With `codes`, as in OpenSM's files, a number that can be a rate code is one. */
bool parse_rate(const char *text, bool codes, unsigned *code, GError **error);
void format_rate(GString *out, unsigned code);

/* Text as a YAML scalar that reads back the same. */
void format_text(GString *out, const char *text);

/* Quantities as people read them, by value: `span_text(ms).text` lasts for the statement. */
#pragma once

#include <stdint.h>

struct phrase {
	char text[48];
};

struct phrase span_text(uint64_t span_ms);		      /* 3 h 12 min */
struct phrase clock_text(uint64_t wall_ms);		      /* 2026-03-01 14:30, in local time */
struct phrase scaled_text(uint64_t amount, const char *unit); /* 1.2 GB */
/* With commas in the number, and `ending` after the noun unless there is one: 1,620 switches. */
struct phrase count_text(uint64_t count, const char *noun, const char *ending);

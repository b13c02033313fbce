/* Aligned tables and coloured text on standard output. */
#pragma once

#include "cli.h"

enum tone { TONE_PLAIN, TONE_GOOD, TONE_WARN, TONE_BAD, TONE_DIM, TONE_BOLD };

struct table;

/*
 * Headings are separated by tabs; one that starts with '>' aligns its column to the right. If all
 * are empty, as in "\t", no heading line is printed.
 */
struct table *table_new(const struct cli *cli, const char *headings);
/* These add the next cell; rows fill from left to right. Control characters are replaced. */
void table_text(struct table *table, enum tone tone, const char *text);
void table_cell(struct table *table, enum tone tone, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* Has the rows printed in natural order of their first cell, and otherwise as they were added. */
void table_sort(struct table *table);
/* Prints the table and frees it. */
void table_print(struct table *table);

/* printf() in a tone. */
void print_toned(const struct cli *cli, enum tone tone, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* A copy of any bytes that is safe for a terminal. Newlines stay. */
char *clean_text(const char *text);
/* The tone of a word such as "active", "flapping" or "warning". */
enum tone tone_of(const char *word);

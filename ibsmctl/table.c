#include "table.h"

#include <stdio.h>
#include <string.h>

#include "console/common/row.h"

enum { GAP = 2, FLUSH_BYTES = 64 * 1024 };

static const char *const tone_codes[] = {
	[TONE_GOOD] = "\033[32m", [TONE_WARN] = "\033[33m", [TONE_BAD] = "\033[1;31m",
	[TONE_DIM] = "\033[2m",	  [TONE_BOLD] = "\033[1m",
};
static const char tone_end[] = "\033[0m";

struct text_cell {
	uint32_t offset; /* in the table's text */
	uint32_t length;
	uint16_t width;
	uint8_t tone;
};

struct table_column {
	unsigned width;
	bool right;
};

/* Consecutive rows with the same first cell. */
struct run {
	guint first, end;
};

struct table {
	bool colour, sorted;
	unsigned column_count, heading_rows;
	struct table_column *columns;
	GString *text;
	struct text_cell *cells;
	size_t cell_count, cell_room;
};

/* Format characters include those that reorder text, and could hide one name behind another. */
static bool is_harmless(gunichar character)
{
	return !g_unichar_iscntrl(character) && g_unichar_type(character) != G_UNICODE_FORMAT;
}

/* Returns the width on a terminal. */
static unsigned append_clean(GString *out, const char *text, bool keep_newlines)
{
	size_t plain = 0;

	while (text[plain] >= ' ' && text[plain] <= '~')
		plain++;
	append_bytes(out, text, plain);
	if (!text[plain])
		return plain;

	g_autofree char *valid = g_utf8_make_valid(text + plain, -1);
	unsigned width = plain;

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar character = g_utf8_get_char(at);

		if (!is_harmless(character) && !(keep_newlines && character == '\n'))
			character = '?';
		g_string_append_unichar(out, character);
		width += g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
	}
	return width;
}

char *clean_text(const char *text)
{
	GString *clean = g_string_new(NULL);

	append_clean(clean, text, true);
	return g_string_free(clean, false);
}

enum tone tone_of(const char *word)
{
	static const struct {
		const char *word;
		enum tone tone;
	} tones[] = {
		{ "ok", TONE_GOOD },	   { "active", TONE_GOOD },	 { "up", TONE_GOOD },
		{ "down", TONE_DIM },	   { "no-link", TONE_DIM },	 { "unseen", TONE_DIM },
		{ "master", TONE_GOOD },   { "gains", TONE_GOOD },	 { "standby", TONE_PLAIN },
		{ "info", TONE_PLAIN },	   { "note", TONE_BOLD },	 { "debug", TONE_DIM },
		{ "warning", TONE_WARN },  { "absent", TONE_WARN },	 { "withheld", TONE_BAD },
		{ "degraded", TONE_WARN }, { "errors", TONE_WARN },	 { "drained", TONE_WARN },
		{ "disabled", TONE_WARN }, { "discovering", TONE_WARN },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(tones); i++)
		if (!strcmp(word, tones[i].word))
			return tones[i].tone;
	return TONE_BAD;
}

struct table *table_new(const struct cli *cli, const char *headings)
{
	struct table *table = g_new0(struct table, 1);
	g_auto(GStrv) names = g_strsplit(*headings ? headings : ">", "\t", -1);

	table->colour = cli->colour;
	table->column_count = g_strv_length(names);
	table->columns = g_new0(struct table_column, table->column_count);
	table->text = g_string_new(NULL);
	table->heading_rows = headings[strspn(headings, "\t>")] != 0;
	for (unsigned i = 0; i < table->column_count; i++) {
		table->columns[i].right = *headings && *names[i] == '>';
		if (table->heading_rows)
			table_text(table, TONE_BOLD, names[i] + table->columns[i].right);
	}
	return table;
}

void table_text(struct table *table, enum tone tone, const char *text)
{
	struct table_column *column = &table->columns[table->cell_count % table->column_count];
	size_t offset = table->text->len;
	unsigned width = append_clean(table->text, text, false);

	width = MIN(width, UINT16_MAX);
	if (table->cell_count == table->cell_room) {
		table->cell_room = 2 * table->cell_room + table->column_count;
		table->cells = g_renew(struct text_cell, table->cells, table->cell_room);
	}
	table->cells[table->cell_count++] =
		(struct text_cell){ offset, table->text->len - offset, width, tone };
	g_string_append_c(table->text, 0);
	column->width = MAX(column->width, width);
}

void table_cell(struct table *table, enum tone tone, const char *format, ...)
{
	g_autofree char *text = format_arguments(format);

	table_text(table, tone, text);
}

void table_sort(struct table *table)
{
	table->sorted = true;
}

static const char *first_text(const struct table *table, size_t row)
{
	return table->text->str + table->cells[row * table->column_count].offset;
}

static int compare_runs(const void *a, const void *b, void *table)
{
	return strverscmp(first_text(table, ((const struct run *)a)->first),
			  first_text(table, ((const struct run *)b)->first));
}

static GArray *order_rows(struct table *table, guint row_count)
{
	GArray *runs = g_array_new(false, false, sizeof(struct run));

	for (struct run run = { .end = table->heading_rows }; run.end < row_count;) {
		run.first = run.end++;
		while (run.end < row_count &&
		       (!table->sorted ||
			!strcmp(first_text(table, run.first), first_text(table, run.end))))
			run.end++;
		g_array_append_val(runs, run);
	}
	g_array_sort_with_data(runs, compare_runs, table);
	return runs;
}

/* Spaces are owed until there is text after them, so that no line ends in any. */
static void lay_out_row(const struct table *table, size_t row, GString *out)
{
	const struct text_cell *cell = &table->cells[row * table->column_count];
	size_t owed = 0;

	for (unsigned i = 0; i < table->column_count; i++, cell++) {
		const struct table_column *column = &table->columns[i];
		const char *code = table->colour ? tone_codes[cell->tone] : NULL;
		size_t slack = column->width - cell->width;

		owed += column->right ? slack : 0;
		if (cell->length) {
			for (; owed; owed--)
				g_string_append_c(out, ' ');
			append_text(out, code ?: "");
			append_bytes(out, table->text->str + cell->offset, cell->length);
			append_text(out, code ? tone_end : "");
		}
		owed += (column->right ? 0 : slack) + GAP;
	}
	g_string_append_c(out, '\n');
	if (out->len >= FLUSH_BYTES) {
		fwrite(out->str, 1, out->len, stdout);
		g_string_truncate(out, 0);
	}
}

void table_print(struct table *table)
{
	while (table->cell_count % table->column_count)
		table_text(table, TONE_PLAIN, "");

	g_autoptr(GArray) runs = order_rows(table, table->cell_count / table->column_count);
	g_autoptr(GString) out = g_string_new(NULL);

	if (table->heading_rows && runs->len)
		lay_out_row(table, 0, out);
	for (guint i = 0; i < runs->len && !cli_interrupted; i++) {
		const struct run *run = &g_array_index(runs, struct run, i);

		for (guint row = run->first; row < run->end; row++)
			lay_out_row(table, row, out);
	}
	fwrite(out->str, 1, out->len, stdout);
	g_string_free(table->text, true);
	g_free(table->cells);
	g_free(table->columns);
	g_free(table);
}

void print_toned(const struct cli *cli, enum tone tone, const char *format, ...)
{
	const char *code = cli->colour ? tone_codes[tone] : NULL;
	g_autofree char *text = format_arguments(format);
	g_autofree char *clean = clean_text(text);

	printf("%s%s%s", code ?: "", clean, code ? tone_end : "");
}

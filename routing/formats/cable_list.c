/*
 * Reads a design as a spreadsheet saves it: a row for each cable, with a name and a port for each
 * end. docs/inventory.md describes it.
 */
#include <string.h>

#include "cable_list.h"

enum { COLUMNS_MAX = 64, TITLE_LINES_MAX = 20 };
enum { PORT_MAX = 254, NAME_BYTES_MAX = 256, ADAPTER_PORTS_MAX = 2 };

struct list_reader {
	struct scanner in;
	struct topology *topology;
	GHashTable *by_name;	  /* in lower case */
	unsigned port_columns[2]; /* each follows that of a name */
};

/* Blanks around it, and the quotes of a cell that has them, are dropped. */
static char *scan_cell(struct scanner *in, char separator)
{
	GString *cell = g_string_new(NULL);

	for (bool quoted = false; in->at < in->line_end;) {
		char letter = *in->at++;

		if (letter == separator && !quoted)
			break;
		if (letter == '"')
			quoted = !quoted;
		else
			g_string_append_c(cell, letter);
	}
	g_string_replace(cell, "\xc2\xa0", " ", 0);
	return g_strstrip(g_string_free(cell, false));
}

/* By the separator that gives the most cells. There are COLUMNS_MAX, some of them NULL. */
static GStrv scan_row(const struct scanner *line)
{
	GStrv best = NULL;

	for (const char *separator = ",;\t"; *separator; separator++) {
		GStrv cells = g_new0(char *, COLUMNS_MAX + 1);
		struct scanner in = *line;

		for (unsigned i = 0; i < COLUMNS_MAX && in.at < in.line_end; i++)
			cells[i] = scan_cell(&in, *separator);
		if (best && g_strv_length(best) >= g_strv_length(cells)) {
			g_strfreev(cells);
		} else {
			g_strfreev(best);
			best = cells;
		}
	}
	return best;
}

/* A heading has two cells such as "Port", "From port" or "SrcPort". */
static bool take_heading(struct list_reader *reader)
{
	g_auto(GStrv) cells = scan_row(&reader->in);
	unsigned columns[COLUMNS_MAX], count = 0;

	for (unsigned i = 1; cells[i]; i++) {
		g_autofree char *text = g_ascii_strdown(cells[i], -1);
		const char *word = strstr(text, "port");

		if (word && (word == text || !g_ascii_isalpha(word[-1]) || !word[strlen("port")]))
			columns[count++] = i;
	}
	if (count == 2)
		memcpy(reader->port_columns, columns, sizeof(reader->port_columns));
	return count == 2;
}

/* "7" or "P7"; or an adapter such as "mlx5_0", which goes into the name; or nothing. */
static struct topology_node *read_end(struct list_reader *reader, char *const *cells, unsigned side,
				      unsigned *port)
{
	unsigned column = reader->port_columns[side];
	const char *host = cells[column - 1] ?: "", *text = cells[column] ?: "";
	const char *digits = text + (g_ascii_tolower(*text) == 'p' && g_ascii_isdigit(text[1]));
	bool adapter = g_ascii_isalpha(*digits) && !strchr(digits, '/');
	g_autofree char *name = g_strconcat(host, adapter ? " " : NULL, text, NULL);
	guint64 number = 1;

	if (!*host || strlen(name) > NAME_BYTES_MAX || !g_utf8_validate(name, -1, NULL)) {
		scan_fail(&reader->in,
			  "expected a name in column %u, of at most %d bytes of UTF-8; "
			  "a row is NAME,PORT,NAME,PORT",
			  column, NAME_BYTES_MAX);
		return NULL;
	}
	if (*text && !adapter &&
	    !g_ascii_string_to_unsigned(digits, 10, 1, PORT_MAX, &number, NULL)) {
		scan_fail(&reader->in,
			  "expected a port from 1 to %d, as `ibsmctl ports` numbers it, or an "
			  "adapter such as mlx5_0, in column %u",
			  PORT_MAX, column + 1);
		return NULL;
	}

	g_autofree char *key = g_ascii_strdown(name, -1);
	struct topology *topology = reader->topology;
	struct topology_node *node = g_hash_table_lookup(reader->by_name, key);

	if (!node) {
		node = topology_add(topology, NODE_CA, topology_made_up_guid(topology->node_count),
				    1, name);
		g_hash_table_insert(reader->by_name, g_steal_pointer(&key), node);
	}
	*port = number;
	topology_widen(topology, node, number);
	if (number > ADAPTER_PORTS_MAX) {
		node->type = NODE_SWITCH;
		node->ports[0].guid = node->guid;
	}
	return node;
}

/* A first cell such as "#12" or "#N/A" makes none, unless it is where a name should be. */
static bool is_comment(const struct list_reader *reader, char **cells)
{
	return *cells[0] == '#' && (reader->port_columns[0] == 1 || cells[0][1] == ' ' ||
				    g_strv_length(cells) < reader->port_columns[1]);
}

static bool read_row(struct list_reader *reader)
{
	g_auto(GStrv) cells = scan_row(&reader->in);
	g_autofree char *all = g_strjoinv("", cells);
	struct topology_node *nodes[2];
	unsigned ports[2];

	if (!*all || is_comment(reader, cells))
		return true;
	for (unsigned side = 0; side < 2; side++)
		if (!(nodes[side] = read_end(reader, cells, side, &ports[side])))
			return false;
	if (nodes[0] == nodes[1] && ports[0] == ports[1])
		return scan_fail(&reader->in, "both ends are the same port");
	if (!end_is_free(&reader->in, nodes[0], ports[0], nodes[1], ports[1]) ||
	    !end_is_free(&reader->in, nodes[1], ports[1], nodes[0], ports[0]))
		return false;
	topology_link(nodes[0], ports[0], nodes[1], ports[1], (struct link_mode){ 0 });
	return within_limits(&reader->in, reader->topology, 0);
}

bool read_cable_list(const struct scanner *in, struct topology *topology)
{
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct list_reader reader = { *in, topology, names, { 1, 3 } };
	bool headed = false;

	while (!headed && reader.in.line < TITLE_LINES_MAX && scan_line(&reader.in))
		headed = take_heading(&reader);
	if (!headed)
		reader.in = *in;
	while (scan_line(&reader.in))
		if (!read_row(&reader))
			return false;
	return topology->node_count ||
	       scan_fail(in, "no cables found; a row is NAME,PORT,NAME,PORT");
}

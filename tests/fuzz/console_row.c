/*
 * Any text survives the daemon's row writer and the client's splitter; any line splits safely, and
 * is safe as the name of a node to look for.
 */
#include <jansson.h>
#include <string.h>

#include "console/common/fields.h"
#include "console/common/naming.h"
#include "console/common/row.h"
#include "console/common/topology_rows.h"
#include "core/events.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void offer_one(const void *name, struct search *search)
{
	search_offer(search, name, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *line = g_strndup((const char *)data, size);
	g_autofree char *text = printable(data, size);
	g_autoptr(GString) out = g_string_new(NULL);
	struct fields fields;

	fields_split(&fields, line);
	read_node_row(&fields, &(struct node_row){ 0 });
	read_cable_row(&fields, &(struct cable_row){ 0 });

	g_autoptr(GArray) itself = search_nodes(offer_one, text, text, true).guids;

	g_assert_cmpuint(itself->len, ==, 1);
	g_array_unref(search_nodes(offer_one, "MF0;leaf1:MQM8700/U1", text, size % 2).guids);

	row_begin(out);
	row_text(out, "node", text);
	row_number(out, "port", size);
	row_end(out);

	json_t *row = json_loads(out->str, 0, NULL);

	g_assert_cmpstr(json_string_value(json_object_get(row, "node")), ==, text);
	json_decref(row);
	fields_split(&fields, out->str);
	g_assert_cmpstr(field(&fields, "node"), ==, text);
	g_assert_cmpuint(field_number(&fields, "port"), ==, size);
	return 0;
}

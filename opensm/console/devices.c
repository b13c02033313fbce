/* The `inventory` commands: models and firmware with the odd ones out, and the cables' labels. */
#include "console/commands.h"
#include "console/common/topology_rows.h"
#include "console/lookup.h"
#include "console/places.h"
#include "plan/graph.h"
#include "survey/inventory.h"

/* A model is rare if another of its type is so many times as common. */
enum { RARITY = 10 };
enum { NODES_PER_STEP = 128, NAMES_SHOWN = 3 };

struct make {
	unsigned count;
	const struct lot *usual; /* the largest whose firmware is known; of equals, the newest */
};

/* The devices of one type, model and firmware. */
struct lot {
	enum end_kind kind;
	const struct device *first;
	struct make *make;
	unsigned count;
	GString *names; /* of the first few */
};

struct stock {
	struct call *call; /* NULL once that has ended */
	struct pass *pass;
	struct inventory *inventory;
	GHashTableIter next_device;
	GHashTable *makes, *lots_by_key;
	GPtrArray *lots;
	const struct lot *commonest[END_SWITCH + 1]; /* one of the commonest make of each type */
};

static void free_lot(void *lot)
{
	g_string_free(((struct lot *)lot)->names, true);
	g_free(lot);
}

static void free_stock(void *arg)
{
	struct stock *stock = arg;

	stock->call = NULL;
	if (stock->pass) {
		pass_stop(stock->pass);
		return;
	}
	inventory_free(stock->inventory);
	g_hash_table_unref(stock->makes);
	g_hash_table_unref(stock->lots_by_key);
	g_ptr_array_unref(stock->lots);
	g_free(stock);
}

static void reading_ended(struct pass *pass)
{
	struct stock *stock = pass->creator;

	g_hash_table_iter_init(&stock->next_device, stock->inventory->devices);
	if (stock->call)
		call_wake(stock->call);
	else
		free_stock(stock);
}

/* An aggregation node is a part of its switch. */
static bool is_stocked(const struct node *node)
{
	return node && node->present && plan_end_kind(node) != END_HELPER;
}

static void read_if_stocked(struct pass *pass, struct node *node)
{
	const struct stock *stock = pass->creator;

	if (!stock->call || !is_stocked(node))
		return;
	if (!call_is(stock->call, "inventory-cables"))
		read_firmware(pass, node);
	else if (!stock->call->named || is_selected(stock->call, node->guid, stock->call->port))
		read_modules(pass, node);
}

static void take_stock(struct call *call, call_step_fn *then)
{
	if (!select_nodes(call))
		return;

	g_autoptr(GPtrArray) nodes = fabric_present_nodes(call->sm->fabric);
	struct stock *stock = call_keep(call, g_new(struct stock, 1), free_stock);

	*stock = (struct stock){
		.call = call,
		.inventory = inventory_new(),
		.makes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
		.lots_by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.lots = g_ptr_array_new_with_free_func(free_lot),
	};
	stock->inventory->port = call->port;
	pass_keep(&stock->pass, inventory_read(stock->inventory, call->sm, nodes, read_if_stocked,
					       reading_ended, stock));
	call_sleep(call, 0, then);
}

static struct lot *lot_of(struct stock *stock, const struct node *node, const struct device *device)
{
	enum end_kind kind = plan_end_kind(node);
	g_autofree char *version = firmware_text(device);
	g_autofree char *make =
		g_strdup_printf("%d %x %x", kind, device->vendor_id, device->device_id);
	g_autofree char *key = g_strjoin(" ", make, device->problem ?: version, NULL);
	struct lot *lot = g_hash_table_lookup(stock->lots_by_key, key);

	if (lot)
		return lot;
	if (!g_hash_table_contains(stock->makes, make))
		g_hash_table_insert(stock->makes, g_strdup(make), g_new0(struct make, 1));
	lot = g_new(struct lot, 1);
	*lot = (struct lot){ kind, device, g_hash_table_lookup(stock->makes, make), 0,
			     g_string_new(NULL) };
	g_hash_table_insert(stock->lots_by_key, g_steal_pointer(&key), lot);
	g_ptr_array_add(stock->lots, lot);
	return lot;
}

static int firmware_order(const struct lot *a, const struct lot *b)
{
	int order = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(a->first->firmware) && !order; i++)
		order = guid_order(a->first->firmware[i], b->first->firmware[i]);
	return order;
}

static void count_device(struct stock *stock, const struct node *node, const struct device *device)
{
	struct lot *lot = lot_of(stock, node, device);
	const struct lot *usual = lot->make->usual, **commonest = &stock->commonest[lot->kind];

	if (lot->count < NAMES_SHOWN)
		g_string_append_printf(lot->names, "%s%s", lot->count ? ", " : "", node->name);
	else if (lot->count == NAMES_SHOWN)
		g_string_append(lot->names, ", ...");
	lot->count++;
	lot->make->count++;
	if (!device->problem &&
	    (!usual || (guid_order(lot->count, usual->count) ?: firmware_order(lot, usual)) > 0))
		lot->make->usual = lot;
	if (!*commonest || lot->make->count > (*commonest)->make->count)
		*commonest = lot;
}

/* How a lot stands out, for g_free(); NULL if it does not. */
static char *oddity(const struct stock *stock, const struct lot *lot)
{
	const struct lot *usual = lot->make->usual, *commonest = stock->commonest[lot->kind];
	g_autofree char *version = usual ? firmware_text(usual->first) : NULL;
	g_autofree char *model = commonest ? device_model(commonest->first) : NULL;

	if (usual && lot != usual && !lot->first->problem)
		return g_strdup_printf("%s than the usual %s",
				       firmware_order(lot, usual) < 0 ? "older" : "newer", version);
	if (commonest && lot->make->count * RARITY <= commonest->make->count)
		return g_strdup_printf("a rare model; the usual is %s", model);
	return NULL;
}

static void row_lot(GString *out, const struct lot *lot, const char *odd)
{
	g_autofree char *model = device_model(lot->first), *version = firmware_text(lot->first);

	row_text(out, "type", end_kind_name(lot->kind));
	row_text(out, "model", model);
	row_number(out, "vendor_id", lot->first->vendor_id);
	row_number(out, "device_id", lot->first->device_id);
	if (lot->first->problem)
		row_text(out, "unread", lot->first->problem);
	else
		row_text(out, "firmware", version);
	if (odd)
		row_text(out, "odd", odd);
}

static void write_next_lot(struct call *call)
{
	const struct stock *stock = call->state;

	if (call->cursor == stock->lots->len)
		return;

	const struct lot *lot = stock->lots->pdata[call->cursor++];
	g_autofree char *odd = oddity(stock, lot);

	row_begin(call->out);
	row_lot(call->out, lot, odd);
	row_number(call->out, "count", lot->count);
	if (odd)
		row_text(call->out, "examples", lot->names->str);
	row_end(call->out);
	call->step = write_next_lot;
}

static const struct device *device_of(const struct call *call, const struct node *node)
{
	return g_hash_table_lookup(((struct stock *)call->state)->inventory->devices, &node->guid);
}

static void write_device(struct call *call, struct node *node)
{
	const struct device *device = device_of(call, node);
	const struct lot *lot = device ? lot_of(call->state, node, device) : NULL;
	g_autofree char *odd = lot ? oddity(call->state, lot) : NULL;

	if (!lot || (!odd && call_flag(call, "problems")))
		return;
	row_begin(call->out);
	row_text(call->out, "node", node->name);
	row_guid(call->out, "node_guid", node->guid);
	row_lot(call->out, lot, odd);
	if (*device->board)
		row_text(call->out, "psid", device->board);
	row_location(call->out, "location", call->sm, node->guid);
	row_end(call->out);
}

static void count_devices(struct call *call)
{
	struct stock *stock = call->state;
	const struct device *device;

	for (unsigned i = 0; i < NODES_PER_STEP; i++) {
		if (!g_hash_table_iter_next(&stock->next_device, NULL, (void **)&device)) {
			if (call_is(call, "inventory"))
				call->step = write_next_lot;
			else
				call_visit(call, write_device, NULL);
			return;
		}

		const struct node *node = fabric_node(call->sm->fabric, device->guid);

		if (node)
			count_device(stock, node, device);
	}
	call->step = count_devices;
}

void show_inventory(struct call *call)
{
	take_stock(call, count_devices);
}

/* A port with no link is listed if a cable is plugged in: that may be the one to replace. */
static void write_modules(struct call *call, struct node *node)
{
	const struct device *device = device_of(call, node);

	for_each_port (port, node) {
		if (!device || !is_listed(call, port) || port->number > device->port_count)
			continue;

		const struct module *module = &device->modules[port->number];

		if (!module->form && !call->port &&
		    (!port->peer || plan_end_kind(port->peer->node) == END_HELPER))
			continue;
		row_begin(call->out);
		row_port(call->out, port);
		if (port->peer)
			row_peer(call->out, port->peer);
		if (module->form) {
			row_text(call->out, "form", module->form);
			row_text(call->out, "vendor", module->vendor);
			row_text(call->out, "part", module->part);
			row_text(call->out, "serial", module->serial);
		} else {
			row_text(call->out, "unread", module->problem);
		}
		row_location(call->out, "location", call->sm, node->guid);
		row_end(call->out);
	}
}

static void list_modules(struct call *call)
{
	call_visit(call, write_modules, NULL);
}

void show_inventory_cables(struct call *call)
{
	take_stock(call, list_modules);
}

/*
 * The `partition-check` command reads the P_Key tables and the enforcement bits back from the
 * devices, and compares them with the rights. It neither uses nor changes the model's copies.
 */
#include "apply/reconciler.h"
#include "console/commands.h"
#include "console/common/words.h"
#include "console/lookup.h"
#include "console/partitions.h"
#include "plan/pkeys.h"
#include "plan/vports.h"
#include "policy/tenant_table.h"
#include "sweep/sweeper.h"

/* A table may be read in the middle of a change, so only what stays wrong is reported. */
enum { READINGS = 3, READ_AGAIN_MS = 100 };

struct check {
	struct call *call;
	struct pass *pass;
	unsigned readings, tables, unguarded;
	GHashTable *unfinished; /* a set of struct reading */
	GHashTable *suspects;	/* GUIDs of nodes */
	json_t *findings;
};

/* A port's own table, or with an index that of one of its virtual ports. */
struct table {
	struct port *port;
	unsigned index;
};

struct reading {
	struct table table;
	unsigned capacity, blocks_left;
	bool failed;
	uint16_t keys[];
};

static guint table_hash(const void *table)
{
	return g_direct_hash(((const struct table *)table)->port) +
	       ((const struct table *)table)->index;
}

static gboolean table_equal(const void *one, const void *other)
{
	const struct table *a = one, *b = other;

	return a->port == b->port && a->index == b->index;
}

/* Whose rights it should hold. NULL if a cable or a guest has gone since the SMP was sent. */
static const struct endpoint *owner_of(struct table table)
{
	const struct port *end = table.port->end ? table.port : table.port->peer;

	if (!port_reachable(table.port) || !table.index)
		return port_reachable(table.port) ? port_endpoint(end) : NULL;

	const struct vport *vport = port_vport(end->end->fabric, end, table.index);

	return vport && vport_is_live(vport) ? &vport->endpoint : NULL;
}

/* The call's state. A pass that has begun outlives a call that is given up. */
static void free_check(void *arg)
{
	struct check *check = arg;

	check->call = NULL;
	if (check->pass) {
		pass_stop(check->pass);
		return;
	}
	g_hash_table_unref(check->unfinished);
	g_hash_table_unref(check->suspects);
	json_decref(check->findings);
	g_free(check);
}

static void add_finding(struct check *check, struct table table, const char *problem, uint16_t pkey,
			const char *text)
{
	const struct endpoint *owner = owner_of(table);
	struct label place = table.index ? endpoint_label(owner) : port_label(table.port);
	json_t *row = json_pack("{ss so ss ss ss}", "node", endpoint_label(owner).text, "port_guid",
				json_guid(owner->guid), "table", place.text, "problem", problem,
				"text", text);

	if (pkey)
		json_object_set_new(row, "pkey", json_sprintf("0x%04x", pkey));
	json_array_append_new(check->findings, row);
	guid_set_add(check->suspects, owner->port->node->guid);
}

static void judge_table(struct check *check, const struct sm *sm, const struct reading *reading)
{
	struct table table = reading->table;
	const struct endpoint *owner = owner_of(table);
	struct policy_port member = sm_policy_port(sm, owner);
	g_autoptr(GArray) rights = g_array_new(false, false, sizeof(uint16_t));
	const uint16_t *held = reading->keys;
	unsigned capacity = reading->capacity;

	if (table.index)
		vport_wanted_pkeys(sm, as_vport(owner), rights);
	else
		policy_pkeys(sm->policy, &member, rights);
	if (!table.port->end)
		add_guests_pkeys(sm, owner->port, rights);

	const uint16_t *granted = (const uint16_t *)rights->data;
	uint16_t first = policy_first_pkey(sm->policy, &member, rights, held[0]);

	for (unsigned i = 0; i < capacity; i++)
		if (held[i] & PKEY_BASE &&
		    membership_reach(keys_membership(&held[i], 1, held[i] & PKEY_BASE)) >
			    keys_membership(granted, rights->len, held[i] & PKEY_BASE))
			add_finding(check, table, "extra", held[i],
				    "holds a key that it has no right to");
	for (guint i = 0; i < rights->len; i++)
		if (keys_membership(held, capacity, granted[i] & PKEY_BASE) <
		    keys_membership(&granted[i], 1, granted[i] & PKEY_BASE))
			add_finding(check, table, "missing", granted[i],
				    "lacks a key that it should hold");
	if (table.port->end && (first ^ held[0]) & PKEY_BASE &&
	    keys_membership(held, capacity, first & PKEY_BASE))
		add_finding(check, table, "index0", first, "has another key at index 0");
}

static void got_block(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	struct check *check = pass->arg;
	struct table table = { port, request->tag };
	struct reading *reading = g_hash_table_lookup(check->unfinished, &table);
	unsigned first = (uint16_t)request->modifier * PKEY_BLOCK_SIZE;

	reading->failed |= reply->outcome != MAD_OK;
	for (unsigned i = 0; !reading->failed && i < PKEY_BLOCK_SIZE; i++)
		reading->keys[first + i] = wire_get(reply->data, WIRE_BYTES(2 * i, 2));
	if (--reading->blocks_left)
		return;
	if (owner_of(table) && reading->failed)
		add_finding(check, table, "unread", 0, "does not show its P_Key table");
	else if (owner_of(table))
		judge_table(check, pass->sm, reading);
	g_hash_table_remove(check->unfinished, &table);
}

/* With a `vport`, its table rather than the port's. */
static void read_table(struct pass *pass, struct port *port, const struct vport *vport)
{
	struct check *check = pass->arg;
	struct table table = { port, vport ? vport->endpoint.index : 0 };
	uint16_t attribute = vport ? ATTR_VPORT_PKEY_TABLE : ATTR_PKEY_TABLE;
	unsigned capacity = vport ? vport_pkey_capacity(vport) : port_pkey_capacity(port);
	unsigned blocks = (capacity + PKEY_BLOCK_SIZE - 1) / PKEY_BLOCK_SIZE;

	if (!blocks || g_hash_table_contains(check->unfinished, &table))
		return;

	struct reading *reading = g_malloc0(sizeof(*reading) + (size_t)blocks * SMP_DATA_SIZE);

	*reading = (struct reading){ table, capacity, blocks };
	g_hash_table_add(check->unfinished, reading);
	check->tables += !check->readings;
	for (unsigned block = 0; block < blocks; block++)
		pass_send(pass, port,
			  &(struct smp_request){
				  .method = METHOD_GET,
				  .attribute = attribute,
				  .modifier = block_modifier(
					  port, attribute,
					  vport ? vport_block_number(vport, block) : block),
				  .tag = table.index },
			  got_block);
}

static bool claims_enforcement(const struct switch_state *sw)
{
	return wire_get(sw->info, SI_CAN_ENFORCE_INBOUND) ||
	       wire_get(sw->info, SI_CAN_ENFORCE_OUTBOUND);
}

static void got_port_info(struct pass *pass, struct port *port, const struct smp_request *request,
			  const struct smp_reply *reply)
{
	struct check *check = pass->arg;
	enum enforcement wanted = pkeys_enforcement(pass->sm, port);
	struct table table = { port };

	if (!owner_of(table))
		return;
	if (reply->outcome != MAD_OK)
		add_finding(check, table, "unread", 0, "does not show whether it enforces");
	else if (!((wanted & ENFORCE_INBOUND && !wire_get(reply->data, PI_ENFORCE_INBOUND)) ||
		   (wanted & ENFORCE_OUTBOUND && !wire_get(reply->data, PI_ENFORCE_OUTBOUND))))
		return;
	else if (claims_enforcement(port->node->sw))
		add_finding(check, table, "unenforced", 0, "lets every key through");
	else
		check->unguarded += !check->readings;
}

static void read_node(struct pass *pass, struct node *node)
{
	struct check *check = pass->arg;

	for_each_port (port, node) {
		if (!port->end || !port->end->reachable || !port_carries_traffic(port))
			continue;

		struct port *guard = pkeys_guard(pass->sm, port);

		read_table(pass, port, NULL);
		for_each_vport (vport, pass->sm->fabric, port)
			if (vport_is_live(vport) && port_takes_vport_sets(port))
				read_table(pass, port, vport);
		check->unguarded += !guard && !node->sw && !check->readings;
		if (!guard)
			continue;
		read_table(pass, guard, NULL);
		pass_get(pass, guard, ATTR_PORT_INFO, port_modifier(guard), got_port_info);
	}
}

static void write_findings(struct call *call)
{
	const struct check *check = call->state;

	if (call->cursor == json_array_size(check->findings))
		return;
	call_row(call, json_incref(json_array_get(check->findings, call->cursor++)));
	call->step = write_findings;
}

/* The sweep reads the tables again, and so puts them right. */
static void repair(struct call *call, struct node *node)
{
	for_each_port (port, node) {
		if (!port->end)
			continue;
		port_doubt_pkeys(port);
		for_each_vport (vport, call->sm->fabric, port)
			vport->pkey_blocks_known = 0;
		if (pkeys_guard(call->sm, port)) {
			port->peer->stale = true;
			port->peer->accepted = 0;
			node_request_setup(port->peer->node);
			sweeper_read_node(call->manager->sweeper, port->peer->node);
		}
	}
	node_request_setup(node);
	sweeper_read_node(call->manager->sweeper, node);
}

static void conclude(struct call *call)
{
	const struct check *check = call->state;
	size_t count = json_array_size(check->findings);
	bool open = default_is_open(call->sm->policy);
	json_t *warnings = json_array();

	if (open)
		json_array_append_new(warnings, json_string(DEFAULT_IS_OPEN));
	if (check->unguarded)
		json_array_append_new(
			warnings,
			json_sprintf("no switch enforces the keys of %s, so root there can use any",
				     count_text(check->unguarded, "host port", "s").text));
	call->result = json_pack("{si si si sb so}", "tables", check->tables, "problems",
				 (int)count, "unenforced", check->unguarded, "isolated",
				 !count && !open, "warnings", warnings);
	call_say(call, "read %s back: %s%s", count_text(check->tables, "P_Key table", "s").text,
		 count ? count_text(count, "problem", "s").text : "all hold just what they should",
		 count ? ", which a sweep will now try to put right" : "");
	call_visit(call, repair, write_findings);
}

static call_step_fn read_tables;

static void reading_ended(struct pass *pass)
{
	struct check *check = pass->arg;
	struct call *call = check->call;
	GHashTableIter each;
	const uint64_t *guid;

	if (!call) {
		free_check(check);
		return;
	}
	g_array_set_size(call->nodes, 0);
	g_hash_table_iter_init(&each, check->suspects);
	while (g_hash_table_iter_next(&each, (void **)&guid, NULL))
		g_array_append_vals(call->nodes, guid, 1);
	if (++check->readings < READINGS && call->nodes->len)
		call_sleep(call, READ_AGAIN_MS, read_tables);
	else
		call_wake(call);
}

static void read_tables(struct call *call)
{
	struct check *check = call->state;
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();

	for (guint i = 0; i < call->nodes->len; i++) {
		struct node *node =
			fabric_node(call->sm->fabric, g_array_index(call->nodes, uint64_t, i));

		if (node && node->present)
			g_ptr_array_add(nodes, node);
	}
	json_array_clear(check->findings);
	g_hash_table_remove_all(check->suspects);
	pass_keep(&check->pass, pass_start(call->sm, nodes, read_node, reading_ended, check))
		->patient = true;
	call_sleep(call, 0, conclude);
}

void do_partition_check(struct call *call)
{
	if (!select_nodes(call))
		return;

	struct check *check = call_keep(call, g_new0(struct check, 1), free_check);

	check->call = call;
	check->unfinished = g_hash_table_new_full(table_hash, table_equal, g_free, NULL);
	check->suspects = guid_set_new();
	check->findings = json_array();
	call_visit(call, NULL, NULL); /* lists all nodes, if none was named */
	call->step = read_tables;
}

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
#include "policy/tenant_table.h"
#include "sweep/sweeper.h"

/* A table may be read in the middle of a change, so only what stays wrong is reported. */
enum { READINGS = 3, READ_AGAIN_MS = 100 };

struct check {
	struct call *call;
	struct pass *pass;
	unsigned readings, tables, unguarded;
	GHashTable *unfinished; /* struct reading, by port */
	GHashTable *suspects;	/* GUIDs of nodes */
	json_t *findings;
};

struct reading {
	unsigned blocks_left;
	bool failed;
	uint16_t keys[];
};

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

/* `port` is an end port, or the switch port that faces one. */
static void add_finding(struct check *check, const struct port *port, const char *problem,
			uint16_t pkey, const char *text)
{
	const struct port *end = port->end ? port : port->peer;
	json_t *row = json_pack("{ss so ss ss ss}", "node", port_label(end).text, "port_guid",
				json_guid(port_endpoint(end)->guid), "table", port_label(port).text,
				"problem", problem, "text", text);

	if (pkey)
		json_object_set_new(row, "pkey", json_sprintf("0x%04x", pkey));
	json_array_append_new(check->findings, row);
	g_hash_table_add(check->suspects, g_memdup2(&end->node->guid, sizeof(uint64_t)));
}

static void judge_table(struct check *check, const struct sm *sm, struct port *port,
			const uint16_t *held)
{
	struct policy_port member =
		sm_policy_port(sm, port_endpoint(port->end ? port : port->peer));
	g_autoptr(GArray) rights = g_array_new(false, false, sizeof(uint16_t));
	unsigned capacity = port_pkey_capacity(port);

	policy_pkeys(sm->policy, &member, rights);

	const uint16_t *granted = (const uint16_t *)rights->data;
	uint16_t first = policy_first_pkey(sm->policy, &member, rights, held[0]);

	for (unsigned i = 0; i < capacity; i++)
		if (held[i] & PKEY_BASE &&
		    membership_reach(keys_membership(&held[i], 1, held[i] & PKEY_BASE)) >
			    keys_membership(granted, rights->len, held[i] & PKEY_BASE))
			add_finding(check, port, "extra", held[i],
				    "holds a key that it has no right to");
	for (guint i = 0; i < rights->len; i++)
		if (keys_membership(held, capacity, granted[i] & PKEY_BASE) <
		    keys_membership(&granted[i], 1, granted[i] & PKEY_BASE))
			add_finding(check, port, "missing", granted[i],
				    "lacks a key that it should hold");
	if (port->end && (first ^ held[0]) & PKEY_BASE &&
	    keys_membership(held, capacity, first & PKEY_BASE))
		add_finding(check, port, "index0", first, "has another key at index 0");
}

/* A cable may have gone since the SMP was sent. */
static bool is_still_there(const struct port *port)
{
	return port_reachable(port) && (port->end || (port->peer && port->peer->end));
}

static void got_block(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	struct check *check = pass->arg;
	struct reading *reading = g_hash_table_lookup(check->unfinished, port);
	unsigned first = request->tag * PKEY_BLOCK_SIZE;

	reading->failed |= reply->outcome != MAD_OK;
	for (unsigned i = 0; !reading->failed && i < PKEY_BLOCK_SIZE; i++)
		reading->keys[first + i] = wire_get(reply->data, WIRE_BYTES(2 * i, 2));
	if (--reading->blocks_left)
		return;
	if (is_still_there(port) && reading->failed)
		add_finding(check, port, "unread", 0, "does not show its P_Key table");
	else if (is_still_there(port))
		judge_table(check, pass->sm, port, reading->keys);
	g_hash_table_remove(check->unfinished, port);
}

static void read_table(struct pass *pass, struct port *port)
{
	struct check *check = pass->arg;
	unsigned blocks = (port_pkey_capacity(port) + PKEY_BLOCK_SIZE - 1) / PKEY_BLOCK_SIZE;

	if (!blocks || g_hash_table_contains(check->unfinished, port))
		return;

	struct reading *reading = g_malloc0(sizeof(*reading) + (size_t)blocks * SMP_DATA_SIZE);

	reading->blocks_left = blocks;
	g_hash_table_insert(check->unfinished, port, reading);
	check->tables += !check->readings;
	for (unsigned block = 0; block < blocks; block++)
		pass_send(pass, port,
			  &(struct smp_request){
				  .method = METHOD_GET,
				  .attribute = ATTR_PKEY_TABLE,
				  .modifier = block_modifier(port, ATTR_PKEY_TABLE, block),
				  .tag = block },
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

	if (!is_still_there(port))
		return;
	if (reply->outcome != MAD_OK)
		add_finding(check, port, "unread", 0, "does not show whether it enforces");
	else if (!((wanted & ENFORCE_INBOUND && !wire_get(reply->data, PI_ENFORCE_INBOUND)) ||
		   (wanted & ENFORCE_OUTBOUND && !wire_get(reply->data, PI_ENFORCE_OUTBOUND))))
		return;
	else if (claims_enforcement(port->node->sw))
		add_finding(check, port, "unenforced", 0, "lets every key through");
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

		read_table(pass, port);
		check->unguarded += !guard && !node->sw && !check->readings;
		if (!guard)
			continue;
		read_table(pass, guard);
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
	check->unfinished = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	check->suspects = g_hash_table_new_full(guid_hash, g_int64_equal, g_free, NULL);
	check->findings = json_array();
	call_visit(call, NULL, NULL); /* lists all nodes, if none was named */
	call->step = read_tables;
}

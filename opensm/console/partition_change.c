/* The commands that change partitions: from a request to a struct tenant_change, and its answer. */
#include <string.h>

#include "config/policy_syntax.h"
#include "config/units.h"
#include "console/commands.h"
#include "console/common/host_list.h"
#include "console/common/words.h"
#include "console/partitions.h"
#include "mcast/groups.h"
#include "tenants/tenants.h"

/* Orchestrators give up after 10 s. A change of many ports gets a millisecond more for each. */
enum { PATIENCE_MS = 8000 };
enum { GUIDS_MAX = 1 << 18, WHO_BYTES_MAX = 128, GUID_DIGITS = 16 };

struct change_call {
	struct tenant_change change;
	struct tenant_request *request;
	char *who;
};

static void free_change_call(void *arg)
{
	struct change_call *state = arg;

	g_clear_pointer(&state->request, tenant_request_free);
	g_array_unref(state->change.guids);
	g_free(state->who);
	g_free(state);
}

/* 0x and hexadecimal digits; or all 16 of them, as orchestrators write them, colons or not. */
static bool read_guid(const char *text, uint64_t *guid)
{
	bool marked = !g_ascii_strncasecmp(text, "0x", 2);
	unsigned digits = 0;

	*guid = 0;
	for (text += marked ? 2 : 0; *text; text++) {
		if (*text == ':' && !marked)
			continue;
		if (!g_ascii_isxdigit(*text) || ++digits > GUID_DIGITS)
			return false;
		*guid = *guid << 4 | g_ascii_xdigit_value(*text);
	}
	return *guid && (marked || digits == GUID_DIGITS);
}

static bool fail_as_guid(GError **error, const char *text)
{
	return fail(error,
		    "%s is not a GUID; write 0x and up to 16 hexadecimal digits, not all zero",
		    quote(text).text);
}

/*
 * Of struct graph_end. The routes' graph lacks hosts that are left out, which can be removed too.
 * So can an adapter that has been replaced.
 */
static GArray *list_adapters(const struct call *call)
{
	GArray *ends = g_array_new(false, false, sizeof(struct graph_end));
	bool removing = call_is(call, "partition-remove");

	for_each_node (node, call->sm->fabric)
		for_each_port (port, node) {
			if (node->sw || !port->end || !port_endpoint(port)->guid)
				continue;

			struct graph_end end = { .guid = port_endpoint(port)->guid,
						 .node_guid = node->guid,
						 .kind = END_HOST,
						 .absent = !node->present && !removing };

			g_strlcpy(end.name, node->name, sizeof(end.name));
			g_array_append_val(ends, end);
		}
	return ends;
}

/* Whether the first port is in a tenant that the second is not in, other than `except`. */
static bool has_other_tenant(const struct sm *sm, uint64_t first, uint64_t second, uint16_t except)
{
	for_each_membership (member, sm->tenant_table, first)
		if (member->pkey != except &&
		    !tenant_member(sm->tenant_table, member->pkey, second))
			return true;
	return false;
}

/* Root on a host chooses its adapters' names, and so may pass one off as part of another host. */
static bool is_one_host(const struct call *call, const struct job_host *host, uint16_t joined,
			GError **error)
{
	const struct sm *sm = call->sm;
	const uint64_t *guids = (const uint64_t *)host->guids->data;

	for (guint i = 1; i < host->guids->len; i++) {
		const struct port *first = fabric_port(sm->fabric, guids[0]),
				  *other = fabric_port(sm->fabric, guids[i]);

		if (first && other && first->node != other->node &&
		    (has_other_tenant(sm, guids[0], guids[i], joined) ||
		     has_other_tenant(sm, guids[i], guids[0], joined)))
			return fail(
				error,
				"%s (0x%016" PRIx64 ") and %s (0x%016" PRIx64
				") are in different tenants, so one may have taken the other's name; name the ports by GUID",
				port_label(first).text, guids[0], port_label(other).text, guids[i]);
	}
	return true;
}

static bool add_hosts(const struct call *call, GPtrArray *names, GArray *guids, GError **error)
{
	g_autoptr(GPtrArray) unknown = g_ptr_array_new();
	g_autoptr(GArray) ends = list_adapters(call);
	struct graph graph = { .ends = (struct graph_end *)ends->data, .end_count = ends->len };

	g_ptr_array_add(names, NULL);

	g_autoptr(GPtrArray) hosts = hosts_find(&graph, (char **)names->pdata, unknown);
	g_autofree char *text = unknown->len ? hosts_unknown_text(unknown) : NULL;
	uint16_t joined = tenants_look_up(call->sm->policy, call->sm->tenant_table,
					  call_string(call, "partition"));

	for (guint i = 0; i < hosts->len; i++) {
		const struct job_host *host = hosts->pdata[i];

		if (!call_is(call, "partition-remove") && !is_one_host(call, host, joined, error))
			return false;
		g_array_append_vals(guids, host->guids->data, host->guids->len);
	}
	return !text || fail(error, "%s; name ports that are not here yet by GUID", text);
}

/* A host list may have GUIDs among its names. */
static bool read_host_list(const char *list, GPtrArray *names, GArray *guids, GError **error)
{
	g_auto(GStrv) items = host_list_expand(list, error);
	uint64_t guid;

	for (GStrv item = items; item && *item; item++) {
		if (read_guid(*item, &guid))
			g_array_append_val(guids, guid);
		else if (!g_ascii_strncasecmp(*item, "0x", 2))
			return fail_as_guid(error, *item);
		else
			g_ptr_array_add(names, g_strdup(*item));
	}
	return items;
}

static bool read_members(struct call *call, GArray *guids, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	json_t *item;
	uint64_t guid;
	size_t i;

	json_array_foreach (json_object_get(call->request, "guids"), i, item) {
		if (!read_guid(json_string_value(item), &guid))
			return fail_as_guid(error, json_string_value(item));
		g_array_append_val(guids, guid);
	}
	json_array_foreach (json_object_get(call->request, "hosts"), i, item)
		if (guids->len + names->len <= GUIDS_MAX &&
		    !read_host_list(json_string_value(item), names, guids, error))
			return false;
	if (guids->len + names->len > GUIDS_MAX)
		return fail(error, "a change may name at most %u members", GUIDS_MAX);
	return !names->len || add_hosts(call, names, guids, error);
}

static unsigned flag_or_unset(const struct call *call, const char *key)
{
	return json_object_get(call->request, key) ? call_flag(call, key) : UNSET;
}

static bool read_settings(struct call *call, struct tenant_change *change, GError **error)
{
	const char *pkey = call_string(call, "pkey"), *rate = call_string(call, "rate");
	const char *membership = call_string(call, "membership");
	int64_t sl = call_integer(call, "sl", -1), mtu = call_integer(call, "mtu", -1);
	g_autofree char *mtu_text = g_strdup_printf("%" G_GINT64_FORMAT, mtu);
	enum membership kind = MEMBER_NONE;
	uint16_t key = UNSET;

	change->mtu = change->rate = UNSET;
	if ((pkey && !parse_pkey(pkey, &key, error)) ||
	    (mtu >= 0 && !parse_mtu(mtu_text, &change->mtu, error)) ||
	    (rate && !parse_rate(rate, false, &change->rate, error)) ||
	    (membership && !parse_membership(membership, false, &kind, error)))
		return false;
	change->pkey = key;
	change->membership = kind ?: UNSET;
	change->sl = sl < 0 ? UNSET : (unsigned)sl;
	change->ipoib = flag_or_unset(call, "ipoib");
	change->index0 = flag_or_unset(call, "index0");
	return sl < SL_COUNT || fail(error, "an SL is a number from 0 to %u", SL_COUNT - 1);
}

static json_t *list_warnings(struct call *call, const struct tenant_request *request)
{
	const struct sm *sm = call->sm;
	const struct tenant *tenant = tenant_find(sm->tenant_table, request->pkey);
	const struct tenant_member *own =
		tenant_member(sm->tenant_table, request->pkey, sm->transport->port_guid);
	json_t *warnings = json_array();

	if (!tenant || request->change.action == TENANT_REMOVE)
		return warnings;

	const char *texts[] = {
		default_is_open(sm->policy) ? DEFAULT_IS_OPEN : NULL,
		tenant->settings.sl && !sm->policy->qos ? "QoS is off, so its SL counts as 0" :
							  NULL,
		own && own->index0 ? "the master's own port keeps its index 0" : NULL,
		tenant->settings.ipoib && !groups_find(call->manager->groups,
						       tenant_group(sm->policy, tenant).mgid) ?
			"no MLID is free for its IPoIB broadcast group" :
			NULL,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		if (texts[i])
			json_array_append_new(warnings, json_string(texts[i]));
	return warnings;
}

static void report_success(struct call *call, const struct tenant_request *request)
{
	const struct tenant_change *change = &request->change;
	g_autoptr(GString) text = g_string_new(NULL);
	unsigned absent = 0;

	for (guint i = 0; change->action != TENANT_REMOVE && i < change->guids->len; i++)
		absent += guid_is_absent(call->sm, g_array_index(change->guids, uint64_t, i));
	call->result = json_pack("{si si si si so}", "added", request->added, "removed",
				 request->removed, "changed", request->changed, "absent", absent,
				 "warnings", list_warnings(call, request));
	if (request->name) {
		json_object_update_new(call->result,
				       json_pack("{ss so}", "partition", request->name, "pkey",
						 json_sprintf("0x%04x", request->pkey)));
		g_string_printf(text, "%s%s (0x%04x): ",
				request->created		? "created " :
				change->action == TENANT_DELETE ? "deleted " :
								  "",
				request->name, request->pkey);
	}

	const struct {
		unsigned count;
		const char *what;
	} counts[] = { { request->added, "added" },
		       { request->removed, "removed" },
		       { request->changed, "changed" },
		       { absent, "not on the fabric" } };
	const char *separator = "";

	for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
		if (!counts[i].count)
			continue;
		g_string_append_printf(text, "%s%s %s", separator,
				       count_text(counts[i].count, "port", "s").text,
				       counts[i].what);
		separator = ", ";
	}
	call_say(call, "%s%s", text->str,
		 *separator			  ? "" :
		 change->action == TENANT_SET	  ? "set" :
		 request->created		  ? "no members yet" :
		 change->action == TENANT_RESTORE ? "no member is withheld" :
						    "no member has changed");
}

static void answer(struct call *call)
{
	static const enum call_fault faults[] = {
		[TENANT_ERROR_INVALID] = FAULT_USAGE,
		[TENANT_ERROR_NOT_FOUND] = FAULT_NOT_FOUND,
		[TENANT_ERROR_CONFLICT] = FAULT_REFUSED,
		[TENANT_ERROR_NOT_MASTER] = FAULT_NOT_MASTER,
		[TENANT_ERROR_INCOMPLETE] = FAULT_INCOMPLETE,
	};
	struct change_call *state = call->state;
	const struct tenant_request *request = state->request;

	if (request->state == REQUEST_QUEUED)
		call_fail(call, FAULT_NOT_MASTER,
			  "the fabric is still being set up, and nothing was changed; try again");
	else if (request->state != REQUEST_ENDED)
		call_fail(
			call, FAULT_INCOMPLETE,
			"the change is made, but %s; the manager keeps trying, and the command may be repeated",
			request->state == REQUEST_STORING ? "is not known to be stored" :
			request->obstacle		  ?:
							    "its ports have not all answered");
	else if (request->error)
		call_fail(call, faults[request->error->code], "%s", request->error->message);
	else
		report_success(call, request);
	g_clear_pointer(&state->request, tenant_request_free);
}

static enum tenant_action action_of(const struct call *call)
{
	static const char *const commands[] = {
		[TENANT_CREATE] = "partition-create", [TENANT_ADD] = "partition-add",
		[TENANT_SET] = "partition-set",	      [TENANT_REMOVE] = "partition-remove",
		[TENANT_DELETE] = "partition-delete", [TENANT_RESTORE] = "partition-restore",
	};
	enum tenant_action action = TENANT_CREATE;

	while (action < TENANT_RESTORE && !call_is(call, commands[action]))
		action++;
	return action;
}

void do_partition_change(struct call *call)
{
	struct change_call *state =
		call_keep(call, g_new0(struct change_call, 1), free_change_call);
	g_autofree char *by = printable(call_string(call, "by") ?: "", WHO_BYTES_MAX);
	g_autoptr(GError) error = NULL;

	state->who = *by ? g_strdup_printf("%s for %s", call->who, by) : g_strdup(call->who);
	state->change = (struct tenant_change){
		.action = action_of(call),
		.who = state->who,
		.partition = call_string(call, "partition"),
		.may_create = call_flag(call, "create"),
		.replaces = call_flag(call, "replace"),
		.name = call_string(call, "name"),
		.guids = g_array_new(false, false, sizeof(uint64_t)),
	};
	if (!read_settings(call, &state->change, &error) ||
	    !read_members(call, state->change.guids, &error)) {
		call_fail(call, FAULT_USAGE, "%s", error->message);
		return;
	}
	call_sleep(call, PATIENCE_MS + state->change.guids->len, answer);
	state->request = tenants_request(call->manager->tenants, &state->change, call_wake, call);
}

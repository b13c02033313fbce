/* The listings of what hosts have registered with the SA: groups, members and services. */
#include <arpa/inet.h>
#include <string.h>

#include "console/commands.h"
#include "ib/sa.h"
#include "mcast/groups.h"
#include "model/vport.h"
#include "sa/sa.h"

static void row_owner(struct call *call, uint64_t port_guid)
{
	const struct endpoint *base = fabric_base_endpoint(call->sm->fabric, port_guid);

	row_text(call->out, "node", base ? endpoint_label(base).text : "");
	row_guid(call->out, "port_guid", port_guid);
}

static const char *purpose(const uint8_t *mgid)
{
	unsigned signature = wire_get(mgid, MGID_SIGNATURE);

	if (signature == SIGNATURE_IPV4)
		return mgid_is_broadcast(mgid) ? "IPoIB broadcast" : "IPv4";
	return signature == SIGNATURE_IPV6 ? "IPv6" : "other";
}

/* call->state is the MGID of the last group that was written. */
void show_groups(struct call *call)
{
	const struct group *group = groups_next(call->manager->groups, call->state);

	if (!group)
		return;
	row_begin(call->out);
	row_text(call->out, "mgid", gid_label(group->terms.mgid).text);
	row_hex(call->out, "mlid", group->mlid, 4);
	row_hex(call->out, "pkey", group->terms.pkey, 4);
	row_hex(call->out, "qkey", group->terms.qkey, 8);
	row_number(call->out, "mtu", mtu_bytes(group->terms.mtu));
	row_number(call->out, "rate_mbps", rate_code_mbps(group->terms.rate));
	row_number(call->out, "sl", group->terms.sl);
	row_number(call->out, "members", group->members.length);
	row_text(call->out, "purpose", purpose(group->terms.mgid));
	row_flag(call->out, "permanent", group->permanent);
	row_end(call->out);

	call_keep(call, g_memdup2(group->terms.mgid, GID_SIZE), g_free);
	call->step = show_groups;
}

struct listed_member {
	uint64_t port_guid;
	uint8_t join_state;
	bool proxy, alias;
};

static void copy_member(void *members, const struct member *member)
{
	struct listed_member copy = { member->port_guid, member->join_state, member->proxy,
				      member->guid != member->port_guid };

	g_array_append_val(members, copy);
}

static void write_member(struct call *call)
{
	static const char *const roles[] = { "full", "listener", "sender", "full-sender" };
	const GArray *members = call->state;

	if (call->cursor == members->len)
		return;

	const struct listed_member *member =
		&g_array_index(members, struct listed_member, call->cursor++);
	g_autoptr(GString) joined = g_string_new(NULL);

	for (size_t bit = 0; bit < G_N_ELEMENTS(roles); bit++)
		if (member->join_state & 1U << bit)
			g_string_append_printf(joined, "%s%s", joined->len ? "," : "", roles[bit]);
	row_begin(call->out);
	row_owner(call, member->port_guid);
	row_text(call->out, "joined", joined->str);
	row_flag(call->out, "proxy", member->proxy);
	row_flag(call->out, "alias", member->alias);
	row_end(call->out);
	call->step = write_member;
}

struct mlid_search {
	guint64 mlid;
	const struct group *found;
	unsigned count;
};

static void match_mlid(void *arg, const struct group *group)
{
	struct mlid_search *search = arg;

	if (group->mlid == search->mlid && !search->count++)
		search->found = group;
}

static const struct group *find_group(const struct groups *groups, const char *text)
{
	uint8_t mgid[GID_SIZE];
	char *end;
	struct mlid_search search = { g_ascii_strtoull(text, &end, 0) };

	if (inet_pton(AF_INET6, text, mgid) == 1)
		return groups_find(groups, mgid);
	if (!*end)
		groups_each(groups, match_mlid, &search);
	return search.count == 1 ? search.found : NULL;
}

void show_members(struct call *call)
{
	const char *text = call_string(call, "group");
	const struct group *group = find_group(call->manager->groups, text);

	if (!group) {
		call_fail(call, FAULT_NOT_FOUND,
			  "no single group has the MGID or MLID '%s'; `ibsmctl groups` lists them",
			  text);
		return;
	}
	call_keep(call,
		  g_array_sized_new(false, false, sizeof(struct listed_member),
				    group->members.length),
		  (GDestroyNotify)g_array_unref);
	group_each_member(group, copy_member, call->state);
	call->step = write_member;
}

/* call->state is the last service that was written. */
void show_services(struct call *call)
{
	struct sa_service service;

	if (!sa_service_after(call->manager->sa, call->state, &service))
		return;
	row_begin(call->out);
	row_text(call->out, "name", service.name);
	row_guid(call->out, "id", service.id);
	row_text(call->out, "gid", gid_label(service.gid).text);
	row_owner(call, service.port_guid);
	row_hex(call->out, "pkey", service.pkey, 4);
	if (!service.forever)
		row_number(call->out, "lease_s", service.lease_left_s);
	row_end(call->out);

	call_keep(call, g_memdup2(&service, sizeof(service)), g_free);
	call->step = show_services;
}

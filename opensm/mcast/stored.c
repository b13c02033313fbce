/*
 * Groups and members in the ledger. The fields below are the stored format; a reader ignores
 * bytes past those that it knows. The last field of each is left out where it says nothing new:
 * a payer that asked for all the sustaining memberships, and a requester that is the member.
 *
 * LEDGER_GROUP   key: MGID                         value: GROUP_*
 * LEDGER_MEMBER  key: MGID, the GUID of PortGID    value: MEMBER_*
 */
#include "mcast/private.h"
#include "mcast/restore.h"

enum {
	GROUP_MLID = WIRE_BYTES(0, 2),
	GROUP_PKEY = WIRE_BYTES(2, 2),
	GROUP_QKEY = WIRE_BYTES(4, 4),
	GROUP_SL = WIRE_BITS(8, 0, 4),
	GROUP_FLOW_LABEL = WIRE_BITS(8, 4, 20),
	GROUP_HOP_LIMIT = WIRE_BYTES(11, 1),
	GROUP_TRAFFIC_CLASS = WIRE_BYTES(12, 1),
	GROUP_MTU = WIRE_BYTES(13, 1),
	GROUP_RATE = WIRE_BYTES(14, 1),
	GROUP_LIFETIME = WIRE_BITS(15, 2, 6),
	GROUP_SCOPE = WIRE_BITS(16, 4, 4),
	GROUP_SIZE = 17,
	GROUP_PAYER = WIRE_BYTES(GROUP_SIZE, 8),
	GROUP_LONG_SIZE = GROUP_SIZE + 8,

	MEMBER_KEY_GUID = WIRE_BYTES(GID_SIZE, 8),
	MEMBER_KEY_SIZE = GID_SIZE + 8,
	MEMBER_PORT_GUID = WIRE_BYTES(0, 8),
	MEMBER_PROXY = WIRE_BITS(8, 0, 1),
	MEMBER_JOIN_STATE = WIRE_BITS(8, 4, 4),
	MEMBER_SIZE = 9,
	MEMBER_REQUESTER = WIRE_BYTES(MEMBER_SIZE, 8),
	MEMBER_LONG_SIZE = MEMBER_SIZE + 8,
};

void store_group(struct groups *groups, const struct group *group, bool exists)
{
	const struct policy_group *terms = &group->terms;
	uint8_t value[GROUP_LONG_SIZE] = {};

	if (!exists) {
		ledger_delete(groups->sm->ledger, LEDGER_GROUP, terms->mgid, GID_SIZE);
		return;
	}
	wire_set(value, GROUP_MLID, group->mlid);
	wire_set(value, GROUP_PKEY, terms->pkey);
	wire_set(value, GROUP_QKEY, terms->qkey);
	wire_set(value, GROUP_SL, terms->sl);
	wire_set(value, GROUP_FLOW_LABEL, terms->flow_label);
	wire_set(value, GROUP_HOP_LIMIT, group->hop_limit);
	wire_set(value, GROUP_TRAFFIC_CLASS, terms->traffic_class);
	wire_set(value, GROUP_MTU, terms->mtu);
	wire_set(value, GROUP_RATE, terms->rate);
	wire_set(value, GROUP_LIFETIME, group->lifetime);
	wire_set(value, GROUP_SCOPE, terms->scope);
	wire_set(value, GROUP_PAYER, group->payer_guid);
	ledger_put(groups->sm->ledger, LEDGER_GROUP, terms->mgid, GID_SIZE, value,
		   group->names_payer ? GROUP_LONG_SIZE : GROUP_SIZE);
}

static void write_member_key(const struct member *member, uint8_t key[MEMBER_KEY_SIZE])
{
	memcpy(key, member->group->terms.mgid, GID_SIZE);
	wire_set(key, MEMBER_KEY_GUID, member->guid);
}

bool member_is_stored(const struct groups *groups, const struct member *member)
{
	uint8_t key[MEMBER_KEY_SIZE] = {};

	write_member_key(member, key);
	return ledger_get(groups->sm->ledger, LEDGER_MEMBER, key, sizeof(key), NULL);
}

void record_membership(struct groups *groups, const struct member *member)
{
	uint8_t key[MEMBER_KEY_SIZE] = {}, value[MEMBER_LONG_SIZE] = {};

	write_member_key(member, key);
	if (!member->join_state) {
		ledger_delete(groups->sm->ledger, LEDGER_MEMBER, key, sizeof(key));
		return;
	}
	wire_set(value, MEMBER_PORT_GUID, member->port_guid);
	wire_set(value, MEMBER_PROXY, member->proxy);
	wire_set(value, MEMBER_JOIN_STATE, member->join_state);
	wire_set(value, MEMBER_REQUESTER, member->requester_guid);
	ledger_put(groups->sm->ledger, LEDGER_MEMBER, key, sizeof(key), value,
		   member->requester_guid == member->port_guid ? MEMBER_SIZE : MEMBER_LONG_SIZE);
}

static bool load_group(void *groups, const struct ledger_record *record)
{
	const uint8_t *value = record->value;

	if (record->key_size != GID_SIZE || record->value_size < GROUP_SIZE)
		return false;

	struct group group = {
		.terms.pkey = wire_get(value, GROUP_PKEY),
		.terms.qkey = wire_get(value, GROUP_QKEY),
		.terms.sl = wire_get(value, GROUP_SL),
		.terms.flow_label = wire_get(value, GROUP_FLOW_LABEL),
		.terms.traffic_class = wire_get(value, GROUP_TRAFFIC_CLASS),
		.terms.mtu = wire_get(value, GROUP_MTU),
		.terms.rate = wire_get(value, GROUP_RATE),
		.terms.scope = wire_get(value, GROUP_SCOPE),
		.hop_limit = wire_get(value, GROUP_HOP_LIMIT),
		.lifetime = wire_get(value, GROUP_LIFETIME),
		.mlid = wire_get(value, GROUP_MLID),
	};

	memcpy(group.terms.mgid, record->key, GID_SIZE);
	group.names_payer = record->value_size >= GROUP_LONG_SIZE;
	if (group.names_payer)
		group.payer_guid = wire_get(value, GROUP_PAYER);
	if (wire_get(group.terms.mgid, MGID_MARK) != MGID_MULTICAST ||
	    !(group.terms.pkey & PKEY_BASE) || !mtu_is_valid(group.terms.mtu) ||
	    !rate_code_mbps(group.terms.rate) || !mlid_is_open_to(groups, &group))
		return false;
	group_add(groups, &group);
	return true;
}

/* Members come in the order of their MGIDs, so one walk through the groups finds them all. */
struct member_loader {
	struct groups *groups;
	GTreeNode *at;
};

static struct group *walk_to(struct member_loader *loader, const uint8_t *mgid)
{
	for (; loader->at; loader->at = g_tree_node_next(loader->at)) {
		int order = memcmp(g_tree_node_key(loader->at), mgid, GID_SIZE);

		if (order >= 0)
			return order ? NULL : g_tree_node_value(loader->at);
	}
	return NULL;
}

static bool load_member(void *arg, const struct ledger_record *record)
{
	struct member_loader *loader = arg;

	if (record->key_size != MEMBER_KEY_SIZE || record->value_size < MEMBER_SIZE)
		return false;

	struct member member = {
		.group = walk_to(loader, record->key),
		.guid = wire_get(record->key, MEMBER_KEY_GUID),
		.port_guid = wire_get(record->value, MEMBER_PORT_GUID),
		.join_state = wire_get(record->value, MEMBER_JOIN_STATE),
		.proxy = wire_get(record->value, MEMBER_PROXY),
	};

	if (!member.group || !member.join_state)
		return false;
	if (member.proxy && record->value_size >= MEMBER_LONG_SIZE)
		member.requester_guid = wire_get(record->value, MEMBER_REQUESTER);
	groups_join(loader->groups, &member);
	return true;
}

void load_groups(struct groups *groups)
{
	groups->quiet = true;
	restore(groups->sm, LEDGER_GROUP, "multicast groups", load_group, groups);
	restore(groups->sm, LEDGER_MEMBER, "multicast members", load_member,
		&(struct member_loader){ groups, g_tree_node_first(groups->by_mgid) });
	groups->quiet = false;
}

/* MCMemberRecords as queries see them: one per group or, if trusted, one per member. */
#include "sa/private.h"

#define MEMBER_BITS (SA_BIT(MCM_JOIN_STATE_BIT) | SA_BIT(MCM_PROXY_BIT))

/* The PortGID is not compared here: offer_memberships() finds the member by it. */
static const struct component components[] = {
	[MCM_MGID_BIT] = { WIRE_BYTES(MCM_MGID, GID_SIZE) },
	[MCM_QKEY_BIT] = { MCM_QKEY },
	[MCM_MLID_BIT] = { MCM_MLID },
	[MCM_MTU_BIT] = { MCM_MTU, MATCH_MTU },
	[MCM_TRAFFIC_CLASS_BIT] = { MCM_TRAFFIC_CLASS },
	[MCM_PKEY_BIT] = { MCM_PKEY, MATCH_PKEY },
	[MCM_RATE_BIT] = { MCM_RATE, MATCH_RATE },
	[MCM_LIFETIME_BIT] = { MCM_LIFETIME, MATCH_LIFETIME },
	[MCM_SL_BIT] = { MCM_SL },
	[MCM_FLOW_LABEL_BIT] = { MCM_FLOW_LABEL },
	[MCM_HOP_LIMIT_BIT] = { MCM_HOP_LIMIT },
	[MCM_SCOPE_BIT] = { MCM_SCOPE },
	[MCM_JOIN_STATE_BIT] = { MCM_JOIN_STATE, MATCH_BITS },
	[MCM_PROXY_BIT] = { MCM_PROXY },
};

void group_record(const struct group *group, uint8_t *record)
{
	const struct policy_group *terms = &group->terms;

	memset(record, 0, MCMEMBER_RECORD_SIZE);
	memcpy(record + MCM_MGID, terms->mgid, GID_SIZE);
	wire_set(record, MCM_QKEY, terms->qkey);
	wire_set(record, MCM_MLID, group->mlid);
	set_exactly(record, MCM_MTU, terms->mtu);
	wire_set(record, MCM_TRAFFIC_CLASS, terms->traffic_class);
	wire_set(record, MCM_PKEY, terms->pkey);
	set_exactly(record, MCM_RATE, terms->rate);
	set_exactly(record, MCM_LIFETIME, group->lifetime);
	wire_set(record, MCM_SL, terms->sl);
	wire_set(record, MCM_FLOW_LABEL, terms->flow_label);
	wire_set(record, MCM_HOP_LIMIT, group->hop_limit);
	wire_set(record, MCM_SCOPE, wire_get(terms->mgid, MGID_SCOPE));
}

void member_record(const struct sm *sm, const struct member *member, uint8_t *record)
{
	group_record(member->group, record);
	gid_set(record + MCM_PORT_GID, sm->policy->subnet_prefix, member->guid);
	wire_set(record, MCM_JOIN_STATE, member->join_state);
	wire_set(record, MCM_PROXY, member->proxy);
	wire_set(record, MCM_PROXY_FOR_SAQUERY, member->proxy);
}

/* A limited member of the partition does not learn of the other limited ones. */
static bool sees_member(const struct request *request, const struct member *member)
{
	const struct sm *sm = request->sm;
	uint16_t pkey = member->group->terms.pkey;

	if (endpoint_pkey(sm, request->requester, pkey) & PKEY_FULL)
		return true;

	const struct endpoint *base = fabric_base_endpoint(sm->fabric, member->port_guid);

	return base && endpoints_share(sm, request->requester, base, pkey);
}

static void offer_member(void *arg, const struct member *member)
{
	struct query *query = arg;
	const struct request *request = &query->request;
	uint8_t record[MCMEMBER_RECORD_SIZE];

	request->sa->work++;
	member_record(request->sm, member, record);
	if (!sees_member(request, member) ||
	    pattern_mismatch(&request->pattern, MEMBER_BITS, record) != MATCHED)
		return;
	if (!request->trusted)
		group_record(member->group, record);
	query_add(query, record);
}

static bool group_matches(const struct request *request, const struct group *group, uint8_t *record)
{
	group_record(group, record);
	return endpoint_pkey(request->sm, request->requester, group->terms.pkey) &&
	       pattern_mismatch(&request->pattern, ~MEMBER_BITS, record) == MATCHED;
}

static void offer_group(struct query *query, const struct group *group)
{
	uint8_t record[MCMEMBER_RECORD_SIZE];

	if (!group_matches(&query->request, group, record))
		return;
	if (query->request.trusted)
		group_each_member(group, offer_member, query);
	else
		query_add(query, record);
}

/* A port's memberships include those of its aliases. */
static void offer_membership(void *arg, const struct member *member)
{
	struct query *query = arg;
	const struct request *request = &query->request;
	uint8_t record[MCMEMBER_RECORD_SIZE];

	request->sa->work++;
	if (member->guid == wire_get(request->pattern.wanted + MCM_PORT_GID, GID_GUID) &&
	    group_matches(request, member->group, record))
		offer_member(query, member);
}

static void offer_memberships(struct query *query)
{
	const struct request *request = &query->request;
	const uint8_t *gid = request->pattern.wanted + MCM_PORT_GID;
	const struct endpoint *base = sa_base_of(request->sa, wire_get(gid, GID_GUID));

	if (base && gid_is_local(request->sm, gid))
		groups_each_membership(request->sa->groups, base->guid, offer_membership, query);
}

static bool list_groups(struct query *query)
{
	const struct request *request = &query->request;
	const struct groups *groups = request->sa->groups;

	if (pattern_has(&request->pattern, MCM_PORT_GID_BIT)) {
		offer_memberships(query);
		return false;
	}

	bool named = pattern_has(&request->pattern, MCM_MGID_BIT);
	const struct group *group =
		named ? groups_find(groups, request->pattern.wanted + MCM_MGID) :
			groups_next(groups, query->after);

	if (!group)
		return false;
	memcpy(query->after, group->terms.mgid, GID_SIZE);
	offer_group(query, group);
	return !named;
}

const struct record_type mcmember_records = {
	"MCMemberRecord",    SA_MCMEMBER_RECORD,  MCMEMBER_RECORD_SIZE,	     COMPONENTS(components),
	.step = list_groups, .set = mcmember_set, .remove = mcmember_delete,
};

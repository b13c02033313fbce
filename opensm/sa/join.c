/* Decides who may create, join and leave a multicast group, and explains each refusal. */
#include <stdio.h>

#include "sa/private.h"

#define NAMING_BITS (SA_BIT(MCM_MGID_BIT) | SA_BIT(MCM_PORT_GID_BIT) | SA_BIT(MCM_JOIN_STATE_BIT))
#define CREATING_BITS                                                                  \
	(SA_BIT(MCM_QKEY_BIT) | SA_BIT(MCM_TRAFFIC_CLASS_BIT) | SA_BIT(MCM_PKEY_BIT) | \
	 SA_BIT(MCM_SL_BIT) | SA_BIT(MCM_FLOW_LABEL_BIT))
#define AGREEING_BITS \
	(CREATING_BITS | SA_BIT(MCM_MTU_BIT) | SA_BIT(MCM_RATE_BIT) | SA_BIT(MCM_HOP_LIMIT_BIT))

static const struct event_type join_refused = { "join_refused", SEVERITY_WARNING, RATE_LIMITED };
static const struct event_type leave_refused = { "leave_refused", SEVERITY_INFO, RATE_LIMITED };

/* One join or leave. */
struct join_request {
	const struct request *request;
	struct groups *groups;
	uint8_t mgid[GID_SIZE];
	const struct endpoint *base; /* the member's; the requester's until that is known */
	struct member asked;	     /* its group is NULL if there is none */
	struct member *held;
};

/* Refuses, with an event that reads "join refused: PORT " and then the formatted text. */
G_GNUC_PRINTF(3, 4)
static enum sa_status deny(const struct join_request *join, enum sa_status status,
			   const char *format, ...)
{
	const struct request *request = join->request;
	bool joining = request->method == METHOD_SET, proxied = join->base != request->requester;
	g_autofree char *why = format_arguments(format);

	request->sa->counters.joins_refused += joining;
	emit(request->sm->events, joining ? &join_refused : &leave_refused, join->base->port,
	     "%s refused: %s %s%s%s", joining ? "join" : "leave", endpoint_label(join->base).text,
	     why, proxied ? "; the request came from " : "",
	     proxied ? endpoint_label(request->requester).text : "");
	return status;
}

static enum sa_status identify(const struct request *request, struct join_request *join)
{
	const uint8_t *wanted = request->pattern.wanted, *gid = wanted + MCM_PORT_GID;
	const struct endpoint *base = sa_base_of(request->sa, wire_get(gid, GID_GUID));

	*join = (struct join_request){ request, request->sa->groups, .base = request->requester };
	memcpy(join->mgid, wanted + MCM_MGID, GID_SIZE);
	if (~request->pattern.mask & NAMING_BITS)
		return deny(join, SA_INSUFFICIENT_COMPONENTS,
			    "did not name all of MGID, PortGID and JoinState (mask 0x%" PRIx64 ")",
			    request->pattern.mask);
	if (!gid_is_local(request->sm, gid))
		return deny(join, SA_INVALID_GID,
			    "named %s for %s, but this subnet's prefix is 0x%016" PRIx64,
			    gid_label(gid).text, gid_label(join->mgid).text,
			    request->sm->policy->subnet_prefix);
	if (!request_sees(request, base))
		return deny(join, SA_INVALID,
			    "named %s for %s, which is no port that it shares a partition with",
			    gid_label(gid).text, gid_label(join->mgid).text);
	join->base = base;
	join->asked = (struct member){ groups_find(join->groups, join->mgid),
				       wire_get(gid, GID_GUID),
				       base->guid,
				       wire_get(wanted, MCM_JOIN_STATE),
				       base != request->requester,
				       request->requester->guid };
	if (!join->asked.join_state)
		return deny(join, SA_INVALID, "gave JoinState 0 for %s",
			    gid_label(join->mgid).text);
	join->held = groups_member(join->groups, join->asked.group, join->asked.guid);
	if (join->held && join->asked.proxy && !join->held->proxy)
		return deny(join, SA_INVALID,
			    "joined %s by itself, so no other port may alter that",
			    gid_label(join->mgid).text);
	return SA_OK;
}

static enum sa_status check_partition(const struct join_request *join, uint16_t pkey)
{
	const struct request *request = join->request;

	if (!endpoint_belongs(request->sm, join->base, pkey))
		return deny(
			join, SA_INVALID,
			"is not in partition 0x%04x, which %s belongs to; add it to the partition",
			pkey & PKEY_BASE, gid_label(join->mgid).text);
	if (join->asked.proxy &&
	    !endpoints_share(request->sm, request->requester, join->base, pkey))
		return deny(join, SA_INVALID,
			    "does not share partition 0x%04x, which %s belongs to, with its proxy",
			    pkey & PKEY_BASE, gid_label(join->mgid).text);
	return SA_OK;
}

static struct label value_label(const struct component *component, const uint8_t *record)
{
	unsigned value = wire_get(record, component->field);
	struct label label;

	if (component->rule == MATCH_MTU && mtu_is_valid(value))
		snprintf(label.text, sizeof(label.text), "%u", mtu_bytes(value));
	else if (component->rule == MATCH_RATE && rate_code_mbps(value))
		snprintf(label.text, sizeof(label.text), "%g Gb/s", rate_code_mbps(value) / 1e3);
	else
		snprintf(label.text, sizeof(label.text), value < 10 ? "%u" : "0x%x", value);
	return label;
}

/* `having` is the verb of the refusal: "asked for MTU 4096, but MGID has 2048". */
static enum sa_status check_terms(const struct join_request *join, const uint8_t *record,
				  const char *having)
{
	static const char *const names[] = {
		[MCM_QKEY_BIT] = "Q_Key",
		[MCM_MTU_BIT] = "MTU",
		[MCM_TRAFFIC_CLASS_BIT] = "traffic class",
		[MCM_PKEY_BIT] = "P_Key",
		[MCM_RATE_BIT] = "rate",
		[MCM_SL_BIT] = "SL",
		[MCM_FLOW_LABEL_BIT] = "flow label",
		[MCM_HOP_LIMIT_BIT] = "hop limit",
	};
	static const char *const selectors[] = { "above ", "below ", "", "" };
	const struct pattern *pattern = &join->request->pattern;
	int bit = pattern_mismatch(pattern, AGREEING_BITS, record);

	if (bit == MATCHED)
		return SA_OK;

	const struct component *component = &pattern->components[bit];
	bool selected = bit == MCM_MTU_BIT || bit == MCM_RATE_BIT;

	return deny(join, SA_INVALID, "asked for %s %s%s, but %s %s %s", names[bit],
		    selected ? selectors[wire_get(pattern->wanted, SELECTOR_OF(component->field))] :
			       "",
		    value_label(component, pattern->wanted).text, gid_label(join->mgid).text,
		    having, value_label(component, record).text);
}

static enum sa_status check_link(const struct join_request *join, const struct policy_group *terms)
{
	struct link_mode mode = port_mode(join->base->port);
	uint32_t needed_mbps = rate_code_mbps(terms->rate);

	if (join->base->port->node->sw)
		return SA_OK;
	if (link_mtu(join->base->port) < terms->mtu)
		return deny(join, SA_INVALID,
			    "has a link MTU of %u, %s needs %u; lower the partition's mtu",
			    mtu_bytes(link_mtu(join->base->port)), gid_label(join->mgid).text,
			    mtu_bytes(terms->mtu));
	if (link_nominal_mbps(mode) < needed_mbps)
		return deny(join, SA_INVALID, "runs at %g Gb/s (%s), %s needs %g Gb/s; %s",
			    link_nominal_mbps(mode) / 1e3, mode_label(mode).text,
			    gid_label(join->mgid).text, needed_mbps / 1e3,
			    link_nominal_mbps(link_best_mode(join->base->port)) >= needed_mbps ?
				    "check its cable" :
				    "lower the partition's rate");
	return SA_OK;
}

static enum sa_status check_group(const struct join_request *join, const struct group *group,
				  const char *having)
{
	uint8_t record[MCMEMBER_RECORD_SIZE];

	group_record(group, record);

	enum sa_status status =
		check_partition(join, group->terms.pkey) ?: check_terms(join, record, having);

	return status ?: check_link(join, &group->terms);
}

static enum sa_status check_room(const struct join_request *join)
{
	struct join_room room = groups_room(join->groups, join->mgid, &join->asked);
	const char *verb = join->asked.group ? "join" : "create";
	const char *payer = join->asked.proxy ? "its proxy" : "it";

	switch (room.lack) {
	case ROOM_NO_MLID:
		return deny(join, SA_NO_RESOURCES,
			    "cannot create %s: all %u MLIDs that the switches hold are in use",
			    gid_label(join->mgid).text, room.limit);
	case ROOM_MLID_SHARE:
	case ROOM_MEMBERSHIP_SHARE:
		return deny(
			join, SA_NO_RESOURCES,
			"cannot %s %s: %s has used up its share of %u %s, the limit for one port at present; it must leave some groups",
			verb, gid_label(join->mgid).text, payer, room.limit,
			room.lack == ROOM_MLID_SHARE ? "MLIDs" : "memberships");
	case ROOM_PORT_FULL:
		return deny(
			join, SA_NO_RESOURCES,
			"cannot join %s: it is in %u groups%s, the limit for one port; it must leave some",
			gid_label(join->mgid).text, room.limit,
			join->asked.proxy ? " by proxy" : "");
	case ROOM_ALL_FULL:
		return deny(join, SA_NO_RESOURCES,
			    "cannot join %s: the subnet has %u memberships, which is the limit",
			    gid_label(join->mgid).text, room.limit);
	default:
		return SA_OK;
	}
}

/*
 * For a group that does not exist. IPoIB senders routinely try such groups without meaning to
 * create them, so their refusals are counted and not logged.
 */
static enum sa_status check_creator(const struct join_request *join)
{
	const struct request *request = join->request;
	unsigned join_state = join->asked.join_state;
	bool sustains = join_state & JOIN_SUSTAINS, ipoib = mgid_is_ipoib(join->mgid);
	bool has_terms = !(~request->pattern.mask & CREATING_BITS);
	enum sa_status status = sustains && !has_terms ? SA_INSUFFICIENT_COMPONENTS : SA_INVALID;

	if (ipoib && !groups_broadcast(join->groups, join->mgid))
		return deny(
			join, status,
			"asked for %s, but partition 0x%04x has no IPoIB broadcast group; turn ipoib on for it",
			gid_label(join->mgid).text,
			(unsigned)wire_get(join->mgid, MGID_IPOIB_PKEY) & PKEY_BASE);
	if (sustains && has_terms)
		return SA_OK;
	if (!(join_state & JOIN_RECEIVES) || (ipoib && sustains)) {
		request->sa->counters.joins_unheard++;
		return status;
	}
	return deny(join, status, "asked for %s, which does not exist; creating it takes %s",
		    gid_label(join->mgid).text,
		    sustains ? "Q_Key, P_Key, SL, traffic class and flow label" :
			       "JoinState 1 or 8");
}

static enum sa_status check_mgid(const struct join_request *join)
{
	const uint8_t *mgid = join->mgid;

	if (wire_get(mgid, MGID_MARK) != MGID_MULTICAST ||
	    wire_get(mgid, MGID_FLAGS) > MGID_TRANSIENT)
		return deny(join, SA_INVALID, "cannot create %s: an MGID begins with ff0 or ff1",
			    gid_label(mgid).text);
	if (wire_get(mgid, MGID_SIGNATURE) == SIGNATURE_SA &&
	    wire_get(mgid, MGID_SCOPE) == SCOPE_LINK_LOCAL)
		return deny(
			join, SA_INVALID,
			"cannot create %s: the SA assigns such MGIDs, to those who ask for MGID 0",
			gid_label(mgid).text);
	return SA_OK;
}

/* The terms asked for, with the best MTU and rate that the selectors and the port allow. */
static void terms_from_request(const struct join_request *join, struct group *group)
{
	const struct pattern *pattern = &join->request->pattern;
	const uint8_t *wanted = pattern->wanted;
	uint8_t best[MCMEMBER_RECORD_SIZE] = {};

	pattern_select(pattern, MCM_MTU_BIT, link_mtu(join->base->port), best);
	pattern_select(pattern, MCM_RATE_BIT,
		       rate_code(link_nominal_mbps(port_mode(join->base->port))), best);
	pattern_select(pattern, MCM_LIFETIME_BIT, join->request->sm->policy->subnet_timeout, best);
	*group = (struct group){
		.terms.qkey = wire_get(wanted, MCM_QKEY),
		.terms.flow_label = wire_get(wanted, MCM_FLOW_LABEL),
		.terms.pkey = wire_get(wanted, MCM_PKEY),
		.terms.mtu = wire_get(best, MCM_MTU),
		.terms.rate = wire_get(best, MCM_RATE),
		.terms.sl = groups_first_lane_sl(join->groups, wire_get(wanted, MCM_SL)),
		.terms.traffic_class = wire_get(wanted, MCM_TRAFFIC_CLASS),
		.terms.scope = wire_get(join->mgid, MGID_SCOPE),
		.lifetime = wire_get(best, MCM_LIFETIME),
	};
	if (pattern_has(pattern, MCM_HOP_LIMIT_BIT))
		group->hop_limit = wire_get(wanted, MCM_HOP_LIMIT);
}

static enum sa_status choose_terms(const struct join_request *join, struct group *group)
{
	const struct group *broadcast = groups_broadcast(join->groups, join->mgid);

	if (broadcast) {
		*group = (struct group){ broadcast->terms, broadcast->hop_limit,
					 broadcast->lifetime };
		return check_group(join, group, "must have its broadcast group's");
	}
	terms_from_request(join, group);
	return check_group(join, group, "can only have");
}

static enum sa_status create(struct join_request *join)
{
	const struct pattern *pattern = &join->request->pattern;
	bool unnamed = gid_is_zero(join->mgid);
	enum sa_status status = check_creator(join) ?: unnamed ? SA_OK : check_mgid(join);
	struct group group;

	if (status)
		return status;
	if (unnamed)
		groups_choose_mgid(join->groups,
				   pattern_has(pattern, MCM_SCOPE_BIT) ?
					   wire_get(pattern->wanted, MCM_SCOPE) :
					   SCOPE_LINK_LOCAL,
				   join->mgid);
	status = choose_terms(join, &group) ?: check_room(join);
	if (status)
		return status;
	memcpy(group.terms.mgid, join->mgid, GID_SIZE);
	group.payer_guid = join->asked.requester_guid;
	join->asked.group = groups_create(join->groups, &group);
	return SA_OK;
}

/* The reply keeps the prefix that the client used. */
static void answer(const struct join_request *join, const struct member *member, uint8_t *record)
{
	member_record(join->request->sm, member, record);
	memcpy(record + MCM_PORT_GID, join->request->pattern.wanted + MCM_PORT_GID, GID_SIZE);
}

enum sa_status mcmember_set(const struct request *request, uint8_t *record)
{
	struct join_request join;
	enum sa_status status = identify(request, &join);

	if (status)
		return status;
	if (join.asked.group)
		status = check_group(&join, join.asked.group, "has") ?: check_room(&join);
	else
		status = create(&join);
	if (status)
		return status;
	answer(&join, groups_join(join.groups, &join.asked), record);
	request->sa->counters.joins++;
	return SA_OK;
}

enum sa_status mcmember_delete(const struct request *request, uint8_t *record)
{
	struct join_request join;
	enum sa_status status = identify(request, &join);

	if (status)
		return status;
	if (!join.held)
		return deny(&join, SA_INVALID, "is no member of %s", gid_label(join.mgid).text);

	unsigned held = join.held->join_state, leaving = join.asked.join_state;

	if (leaving & ~held)
		return deny(&join, SA_INVALID,
			    "holds JoinState %u in %s, which does not include %u", held,
			    gid_label(join.mgid).text, leaving);
	status = join.asked.proxy ? check_partition(&join, join.held->group->terms.pkey) : SA_OK;
	if (status)
		return status;

	answer(&join, join.held, record);
	wire_set(record, MCM_JOIN_STATE, held & ~leaving);
	groups_leave(join.groups, join.held, leaving);
	request->sa->counters.leaves++;
	return SA_OK;
}

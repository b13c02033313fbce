/* Members, multicast groups and QoS criteria, for both YAML and OpenSM's files. */
#include "config/policy_syntax.h"

#include <arpa/inet.h>
#include <string.h>

#include "config/units.h"
#include "ib/rate.h"

enum { GROUPS_MAX = LID_MULTICAST_MAX - LID_MULTICAST_MIN + 1, QOS_CLASS_MAX = 0xfff };
static const char *const opensm_keywords[] = { "",    "ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS",
					       "ALL", "SELF",	 "ALL_VCAS" };

const char *opensm_keyword(enum port_selector selector)
{
	return opensm_keywords[selector];
}

enum port_selector keyword_selector(const char *word)
{
	for_each_keyword (selector)
		if (same_word(word, opensm_keywords[selector]) ||
		    same_word(word, selector_name(selector)))
			return selector;
	return SELECT_GUID;
}

void guess_keyword(struct guess *guess)
{
	for_each_keyword (selector) {
		guess_consider(guess, opensm_keywords[selector]);
		guess_consider(guess, selector_name(selector));
	}
}

bool parse_membership(const char *text, bool abbreviated, enum membership *membership,
		      GError **error)
{
	const char *const names[] = { membership_name(MEMBER_LIMITED), membership_name(MEMBER_FULL),
				      membership_name(MEMBER_BOTH), NULL };

	for (unsigned i = 0; abbreviated && *text && names[i]; i++)
		if (!g_ascii_strncasecmp(text, names[i], strlen(text)))
			text = names[i];

	int found = find_word(text, names, "membership", error);

	*membership = MEMBER_LIMITED + MAX(found, 0);
	return found >= 0;
}

struct partition *builder_partition_named(const struct builder *builder, const char *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);

	return g_hash_table_lookup(builder->partitions_by_name, lower);
}

struct partition *builder_partition_keyed(const struct builder *builder, uint16_t pkey)
{
	return g_hash_table_lookup(builder->partitions_by_pkey, GUINT_TO_POINTER(pkey));
}

void builder_key_partition(struct builder *builder, struct partition *partition, uint16_t pkey)
{
	partition->pkey = pkey;
	g_hash_table_insert(builder->partitions_by_pkey, GUINT_TO_POINTER(pkey), partition);
}

struct partition *builder_add_partition(struct builder *builder, const char *name, uint16_t pkey)
{
	struct partition *partition = policy_add_partition(builder->policy, name, pkey);

	if (pkey)
		builder_key_partition(builder, partition, pkey);
	if (*name && !builder_partition_named(builder, name))
		g_hash_table_insert(builder->partitions_by_name, g_ascii_strdown(name, -1),
				    partition);
	return partition;
}

bool parse_group_setting(struct group_settings *settings, enum group_setting which,
			 const char *text, enum dialect dialect, GError **error)
{
	static const unsigned most[GROUP_SETTINGS] = {
		[GROUP_SL] = SL_COUNT - 1,	    [GROUP_SCOPE] = 15,
		[GROUP_QKEY] = UINT32_MAX,	    [GROUP_TRAFFIC_CLASS] = UINT8_MAX,
		[GROUP_FLOW_LABEL] = (1 << 20) - 1,
	};
	unsigned *value = &settings->values[which];

	settings->given |= 1U << which;
	if (which == GROUP_MTU)
		return parse_mtu(text, value, error);
	if (which == GROUP_RATE)
		return parse_rate(text, dialect == DIALECT_OPENSM, value, error);
	if (!parse_unsigned(text, which == GROUP_SCOPE, most[which], value, error))
		return false;
	if (which == GROUP_SCOPE)
		settings->scopes |= 1U << *value;
	return true;
}

bool parse_mgid(const char *text, uint8_t *mgid, GError **error)
{
	return (inet_pton(AF_INET6, text, mgid) == 1 && mgid[0] == 0xff) ||
	       fail(error, "%s is not a multicast GID, such as ff12:401b::16", quote(text).text);
}

static unsigned setting_or(const struct group_settings *settings, enum group_setting which,
			   unsigned otherwise)
{
	return settings->given & 1U << which ? settings->values[which] : otherwise;
}

static bool is_broadcast(const uint8_t *mgid, uint16_t pkey)
{
	return !memcmp(mgid + 2, broadcast_group(pkey, 0).mgid + 2, GID_SIZE - 2);
}

/* An IP group carries its partition's P_Key, and runs as the broadcast group does. */
static bool fit_ip_group(const struct partition *partition, struct policy_group *group,
			 const struct group_settings *settings, GError **error)
{
	unsigned stated = wire_get(group->mgid, MGID_IPOIB_PKEY) & PKEY_BASE;

	if (stated && stated != partition->pkey)
		return fail(error, "the MGID has P_Key 0x%04x in it, but the partition's is 0x%04x",
			    stated, partition->pkey);
	wire_set(group->mgid, MGID_IPOIB_PKEY, group->pkey);
	if (is_broadcast(group->mgid, partition->pkey))
		return true;

	const struct policy_group *broadcast = (const struct policy_group *)partition->groups->data;

	if (!partition->groups->len || !is_broadcast(broadcast->mgid, partition->pkey))
		return fail(error, "an IP group needs ipoib on its partition");
	group->mtu = broadcast->mtu;
	group->rate = broadcast->rate;
	group->qkey = broadcast->qkey;
	return (setting_or(settings, GROUP_MTU, group->mtu) == group->mtu &&
		setting_or(settings, GROUP_RATE, group->rate) == group->rate) ||
	       fail(error,
		    "an IP group must have the MTU and rate of its partition's broadcast group");
}

/* A group may be stated again, as when each line of a partition says ipoib. The first stands. */
static bool keep_group(struct builder *builder, struct partition *partition,
		       const struct policy_group *group, GError **error)
{
	char text[INET6_ADDRSTRLEN];
	const struct partition *owner = g_hash_table_lookup(
		builder->mgids, inet_ntop(AF_INET6, group->mgid, text, sizeof(text)));

	if (owner)
		return owner == partition ||
		       fail(error, "the group %s is in partition 0x%04x already", text,
			    owner->pkey);
	if (g_hash_table_size(builder->mgids) == GROUPS_MAX)
		return fail(error,
			    "more than %u multicast groups, which is all the MLIDs there are",
			    GROUPS_MAX);
	g_hash_table_insert(builder->mgids, g_strdup(text), partition);
	g_array_append_vals(partition->groups, group, 1);
	return true;
}

bool add_group(struct builder *builder, struct partition *partition, const uint8_t *mgid,
	       const struct group_settings *settings, GError **error)
{
	struct policy_group group = broadcast_group(partition->pkey, SCOPE_LINK_LOCAL);

	if (mgid)
		memcpy(group.mgid, mgid, GID_SIZE);

	unsigned signature = wire_get(group.mgid, MGID_SIGNATURE);
	unsigned scopes = settings->scopes ?: 1U << wire_get(group.mgid, MGID_SCOPE);

	if (signature != SIGNATURE_IPV4 && signature != SIGNATURE_IPV6)
		group.qkey = 0;
	else if (!fit_ip_group(partition, &group, settings, error))
		return false;
	group.mtu = setting_or(settings, GROUP_MTU, group.mtu);
	group.rate = setting_or(settings, GROUP_RATE, group.rate);
	group.qkey = setting_or(settings, GROUP_QKEY, group.qkey);
	group.sl = settings->values[GROUP_SL];
	group.traffic_class = settings->values[GROUP_TRAFFIC_CLASS];
	group.flow_label = settings->values[GROUP_FLOW_LABEL];
	for (group.scope = 0; scopes >> group.scope; group.scope++) {
		wire_set(group.mgid, MGID_SCOPE, group.scope);
		if (scopes >> group.scope & 1 && !keep_group(builder, partition, &group, error))
			return false;
	}
	return true;
}

static bool parse_range(const char *text, uint64_t min, uint64_t max, struct range *range,
			GError **error)
{
	g_autofree char *copy = g_strdup(text);
	char *rest = copy, *first = next_item(&rest, '-');

	return parse_number(first, min, max, &range->first, error) &&
	       parse_number(rest ? g_strstrip(rest) : first, range->first, max, &range->last,
			    error);
}

bool add_range(struct builder *builder, GArray **ranges, enum rule_list kind, const char *text,
	       GError **error)
{
	bool pkeys = kind == LIST_PKEYS || kind == LIST_ALLOWED_PKEYS;
	uint64_t max = pkeys ? UINT16_MAX : kind == LIST_QOS_CLASSES ? QOS_CLASS_MAX : UINT64_MAX;
	struct range range = { 0 };

	if (!parse_range(text, 0, max, &range, error) || !builder_count(builder, 1, error))
		return false;
	if (pkeys && range.first < PKEY_FULL && range.last >= PKEY_FULL) {
		ranges_add(ranges, range.first, PKEY_BASE);
		range.first = PKEY_FULL;
	}
	max = pkeys ? PKEY_BASE : max;
	ranges_add(ranges, range.first & max, range.last & max);
	return true;
}

bool parse_guid_range(const char *text, struct range *range, GError **error)
{
	return parse_range(text, 1, UINT64_MAX, range, NULL) ||
	       fail(error, "%s is neither a GUID nor a rising range of them", quote(text).text);
}

bool add_guid_range(struct builder *builder, struct port_selection *set, const char *text,
		    GError **error)
{
	struct range range = { 0 };

	if (!parse_guid_range(text, &range, error))
		return false;
	g_array_append_val(set->guids, range);
	return builder_count(builder, 1, error);
}

bool add_member(struct builder *builder, struct partition *partition, const char *text,
		enum membership membership, GError **error)
{
	enum port_selector selector = keyword_selector(text);
	struct range guids = { 0 };

	if (selector == SELECT_GUID && strchr(text, '-')) {
		if (!parse_guid_range(text, &guids, error))
			return false;
		partition_add_range(partition, guids, membership);
	} else {
		if (selector == SELECT_GUID && !parse_guid(text, &guids.first, error))
			return false;
		partition_add_member(partition, selector, guids.first, membership);
	}
	return builder_count(builder, 1, error);
}

bool add_port_name(struct builder *builder, struct port_selection *set, const char *text,
		   GError **error)
{
	const char *slash = strrchr(text, '/');
	unsigned number = 0;

	if (!slash || g_ascii_toupper(slash[1]) != 'P' ||
	    !parse_unsigned(slash + 2, 0, 254, &number, NULL))
		return fail(error, "%s is not a port's name, such as 'node12 HCA-1/P1'",
			    quote(text).text);

	char *name = g_strdup_printf("%.*s/P%u", (int)(slash - text), text, number);

	g_ptr_array_add(set->names, name);
	return check_name(name, error) && builder_count(builder, 1, error);
}

bool add_partition_members(struct builder *builder, struct port_selection *set, const char *name,
			   GError **error)
{
	uint16_t pkey = PKEY_DEFAULT; /* that partition exists even if no file states it */

	if (!same_word(name, "Default") || builder_partition_named(builder, name)) {
		const struct partition *partition =
			find_named(builder->partitions_by_name, name, "partition", error);

		if (!partition)
			return false;
		pkey = partition->pkey;
	}
	ranges_add(&set->pkeys, pkey, pkey);
	return builder_count(builder, 1, error);
}

bool add_selection(struct builder *builder, struct port_selection **set,
		   const struct port_selection *other, GError **error)
{
	if (!builder_count(builder, 1UL + other->guids->len + other->pkeys->len + other->names->len,
			   error))
		return false;
	if (!*set)
		*set = port_selection_new();
	(*set)->selectors |= other->selectors;
	g_array_append_vals((*set)->guids, other->guids->data, other->guids->len);
	g_array_append_vals((*set)->pkeys, other->pkeys->data, other->pkeys->len);
	for (guint i = 0; i < other->names->len; i++)
		g_ptr_array_add((*set)->names, g_strdup(other->names->pdata[i]));
	return true;
}

struct qos_rule *builder_add_rule(struct builder *builder, GError **error)
{
	if (builder->policy->qos_rules->len < QOS_RULES_MAX)
		return policy_add_rule(builder->policy);
	fail(error, "more than %u QoS rules", QOS_RULES_MAX);
	return NULL;
}

bool parse_rule_setting(struct qos_rule *rule, enum rule_setting which, const char *text,
			enum dialect dialect, GError **error)
{
	switch (which) {
	case RULE_SL:
		return parse_unsigned(text, 0, SL_COUNT - 1, &rule->sl, error);
	case RULE_MTU:
		return parse_mtu(text, &rule->mtu, error);
	case RULE_RATE:
		return parse_rate(text, dialect == DIALECT_OPENSM, &rule->rate, error);
	default:
		return parse_time_code(text, &rule->lifetime, error);
	}
}

enum ulp { ULP_SDP, ULP_RDS, ULP_ISER, ULP_NVME, ULP_LUSTRE, ULP_IPOIB, ULP_SRP, ULP_ANY };
enum { SDP_SERVICES = 0x10000, RDMA_CM_TCP_SERVICES = 0x1060000 };

static bool match_tcp_ports(struct qos_rule *rule, enum ulp ulp, const GArray *tcp_ports,
			    GError **error)
{
	static const struct range usual_ports[] = {
		[ULP_SDP] = { 0, UINT16_MAX }, [ULP_RDS] = { 18634, 18634 },
		[ULP_ISER] = { 3260, 3260 },   [ULP_NVME] = { 4420, 4420 },
		[ULP_LUSTRE] = { 987, 987 },
	};
	const struct range *ports =
		tcp_ports ? (const struct range *)tcp_ports->data : &usual_ports[ulp];
	uint64_t base = ulp == ULP_SDP ? SDP_SERVICES : RDMA_CM_TCP_SERVICES;

	for (guint i = 0; i < (tcp_ports ? tcp_ports->len : 1); i++) {
		if (ports[i].last > UINT16_MAX)
			return fail(error, "a TCP port is at most %u", UINT16_MAX);
		ranges_add(&rule->lists[LIST_SERVICE_IDS], base + ports[i].first,
			   base + ports[i].last);
	}
	return true;
}

bool match_ulp(struct qos_rule *rule, const char *ulp, const GArray *tcp_ports, GError **error)
{
	static const char *const names[] = { "sdp",   "rds", "iser", "nvme", "lustre",
					     "ipoib", "srp", "any",  NULL };
	int found = find_word(ulp, names, "ULP", error);

	if (found < 0)
		return false;
	if (found < ULP_IPOIB)
		return match_tcp_ports(rule, found, tcp_ports, error);
	if (tcp_ports)
		return fail(error, "%s has no TCP ports", names[found]);
	if (found == ULP_IPOIB && !rule->lists[LIST_PKEYS])
		ranges_add(&rule->lists[LIST_PKEYS], PKEY_DEFAULT, PKEY_DEFAULT);
	return found != ULP_SRP || rule->ports[SIDE_DESTINATION] ||
	       fail(error, "srp is known only by its targets: name their ports");
}

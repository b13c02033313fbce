/* PathRecords: between endpoints by the routes in force and the policy, and to multicast groups. */
#include "sa/private.h"

enum { DESTINATIONS_PER_STEP = 64 };
/* A HopLimit above 1 makes a host send the GRH, by which an adapter finds the virtual port. */
enum { VPORT_HOP_LIMIT = 2 };
enum { ROUTED_HOP_LIMIT = 255 };

/* Not compared: ServiceID, QoSClass and the GRH's fields, which are hints, and the two ends. */
const struct component path_components[] = {
	[PR_RAW_BIT] = { PR_RAW },
	[PR_PKEY_BIT] = { PR_PKEY, MATCH_PKEY },
	[PR_SL_BIT] = { PR_SL },
	[PR_MTU_BIT] = { PR_MTU, MATCH_MTU },
	[PR_RATE_BIT] = { PR_RATE, MATCH_RATE },
	[PR_LIFETIME_BIT] = { PR_LIFETIME, MATCH_LIFETIME },
};

/* The codes from 28 Gb/s up came with 2x links and HDR; an older adapter's driver rejects them. */
enum { FIRST_NEW_RATE_CODE = 19 };

static bool knows_new_rates(const struct port *port)
{
	struct link_mode mode = port_mode(port);

	return port_can2(port, CAP2_WIDTH_2X | CAP2_HDR | CAP2_NDR | CAP2_XDR) ||
	       mode.speed >= SPEED_HDR || mode.width == 2;
}

static unsigned path_rate(const struct port *a, const struct port *b, uint32_t mbps)
{
	unsigned code = rate_code(mbps);

	if (code >= FIRST_NEW_RATE_CODE && !(knows_new_rates(a) && knows_new_rates(b)))
		while (code >= FIRST_NEW_RATE_CODE)
			code = rate_code(rate_code_mbps(code) - 1);
	return code;
}

/*
 * `asked` holds the hints, and `path` the LIDs and the P_Key asked for, or 0. Completes `path`, or
 * says why there is none.
 */
static const char *trace(const struct sm *sm, const struct endpoint *source,
			 const struct endpoint *destination, struct path_query *asked,
			 struct sa_path *path)
{
	struct route_path route;
	struct path_qos terms;
	unsigned next_key = 0;

	asked->pkey = endpoints_share_next(sm, source, destination, path->pkey, &next_key);
	if (!asked->pkey)
		return path->pkey ? "they do not share this partition with one as a full member" :
				    "they share no partition with one as a full member";
	if (!routes_path(sm->routes, path->slid, path->dlid, &route))
		return "the tables in force hold no route between them";
	if (sm->policy->qos) {
		asked->source = sm_policy_port(sm, source);
		asked->destination = sm_policy_port(sm, destination);
	}
	asked->lane = route.lane;
	asked->lanes = sm->sl_stride;
	while (!policy_path(sm->policy, asked, &terms)) {
		asked->pkey = endpoints_share_next(sm, source, destination, path->pkey, &next_key);
		if (!asked->pkey)
			return "the QoS policy does not allow this path";
	}
	if (terms.rate_limit)
		route.rate_mbps = MIN(route.rate_mbps, rate_code_mbps(terms.rate_limit));
	path->pkey = path->pkey ?: asked->pkey;
	path->sl = terms.sl;
	path->mtu = terms.mtu_limit ? MIN(route.mtu, terms.mtu_limit) : route.mtu;
	path->rate = path_rate(source->port, destination->port, route.rate_mbps);
	path->lifetime = source == destination ? 0 : terms.lifetime;
	return NULL;
}

const char *sa_path(struct sa *sa, const struct endpoint *source,
		    const struct endpoint *destination, uint16_t pkey, struct sa_path *path)
{
	struct path_query asked = {};

	if (!sa->sm->serving)
		return "this manager is not serving";
	if (!source->in_service || !destination->in_service)
		return source->in_service ? "the destination is not in service" :
					    "the source is not in service";
	*path = (struct sa_path){ source->lid, destination->lid, pkey };
	return trace(sa->sm, source, destination, &asked, path);
}

static inline uint64_t given(const struct pattern *pattern, unsigned bit, wire_field field)
{
	return pattern_has(pattern, bit) ? wire_get(pattern->wanted, field) : 0;
}

static void put_ends(uint8_t *record, const struct path_end *source, uint16_t slid, uint16_t dlid)
{
	gid_set(record + PR_SGID, source->prefix, source->named->guid);
	wire_set(record, PR_SLID, slid);
	wire_set(record, PR_DLID, dlid);
	wire_set(record, PR_REVERSIBLE, 1);
}

void path_offer(struct query *query, const struct path_end *source,
		const struct path_end *destination, unsigned index)
{
	const struct pattern *pattern = &query->request.pattern;
	struct path_query asked = {
		.service_id = given(pattern, PR_SERVICE_ID_BIT, PR_SERVICE_ID),
		.qos_class = given(pattern, PR_QOS_CLASS_BIT, PR_QOS_CLASS),
		.sl = given(pattern, PR_SL_BIT, PR_SL),
		.has_service_id = pattern_has(pattern, PR_SERVICE_ID_BIT),
		.has_qos_class = pattern_has(pattern, PR_QOS_CLASS_BIT),
		.has_sl = pattern_has(pattern, PR_SL_BIT),
	};
	/* The first paths pair the n-th LID of each end, so that no two of them share a LID. */
	unsigned column = index % destination->lid_count, shift = index / destination->lid_count;
	struct sa_path path = { source->lid + (column + shift) % source->lid_count,
				destination->lid + column, given(pattern, PR_PKEY_BIT, PR_PKEY) };
	uint8_t record[PATH_RECORD_SIZE] = {};

	query->request.sa->work++;
	if (trace(query->request.sm, source->base, destination->base, &asked, &path))
		return;
	put_ends(record, source, path.slid, path.dlid);
	gid_set(record + PR_DGID, destination->prefix, destination->named->guid);
	if (destination->far_gid) {
		memcpy(record + PR_DGID, destination->far_gid, GID_SIZE);
		wire_set(record, PR_HOP_LIMIT, ROUTED_HOP_LIMIT);
	}
	wire_set(record, PR_PKEY, path.pkey);
	wire_set(record, PR_SL, path.sl);
	if (!destination->far_gid && (as_vport(source->base) || as_vport(destination->base)))
		wire_set(record, PR_HOP_LIMIT, VPORT_HOP_LIMIT);
	if (index >= MIN(source->lid_count, destination->lid_count))
		wire_set(record, PR_PREFERENCE, PREFERENCE_SHARES_LID);
	pattern_select(pattern, PR_MTU_BIT, path.mtu, record);
	pattern_select(pattern, PR_RATE_BIT, path.rate, record);
	pattern_select(pattern, PR_LIFETIME_BIT, path.lifetime, record);
	query_offer(query, record);
}

static void offer_pair(struct query *query, const struct path_end *source,
		       const struct path_end *destination)
{
	unsigned most = given(&query->request.pattern, PR_PATH_COUNT_BIT, PR_PATH_COUNT);
	unsigned paths = source->lid_count * destination->lid_count, before = query->count;

	most = query->single ? 1 : most ?: paths;
	for (unsigned i = 0; i < paths && query->count - before < most; i++)
		path_offer(query, source, destination, i);
}

/* An end that the request left open goes on to its port's aliases. NULL after the last. */
static const struct endpoint *next_name(const struct query *query, const struct path_end *end)
{
	if (!end->with_aliases || query_is_over(query))
		return NULL;
	return fabric_next_alias(query->request.sm->fabric, end->named);
}

static void offer_ends(struct query *query, const struct path_end *source,
		       const struct path_end *destination)
{
	if (!query->request.sa->counters.aliases) {
		offer_pair(query, source, destination);
		return;
	}
	for (struct path_end from = *source; from.named; from.named = next_name(query, &from))
		for (struct path_end to = *destination; to.named; to.named = next_name(query, &to))
			offer_pair(query, &from, &to);
}

static struct path_end all_lids_of(const struct sm *sm, const struct endpoint *base)
{
	return (struct path_end){ base, base, sm->policy->subnet_prefix, base->lid,
				  1U << base->lmc };
}

bool path_end_by_gid(const struct request *request, const uint8_t *gid, struct path_end *end)
{
	const struct endpoint *named =
		fabric_endpoint(request->sm->fabric, wire_get(gid, GID_GUID));
	const struct endpoint *base = endpoint_base(named);

	if (!gid_is_local(request->sm, gid) || !request_sees(request, base))
		return false;
	*end = all_lids_of(request->sm, base);
	end->named = named;
	end->prefix = wire_get(gid, GID_PREFIX);
	return true;
}

/* How a request names one end of its paths. */
struct naming {
	uint8_t gid_bit, gid_offset, lid_bit;
	wire_field lid;
};

static const struct naming source_naming = { PR_SGID_BIT, PR_SGID, PR_SLID_BIT, PR_SLID };
static const struct naming destination_naming = { PR_DGID_BIT, PR_DGID, PR_DLID_BIT, PR_DLID };

static bool is_named(const struct pattern *pattern, const struct naming *naming)
{
	return pattern_has(pattern, naming->gid_bit) || pattern_has(pattern, naming->lid_bit);
}

static inline bool find_end(const struct request *request, const struct naming *naming,
			    struct path_end *end)
{
	const struct pattern *pattern = &request->pattern;
	bool by_gid = pattern_has(pattern, naming->gid_bit);

	if (by_gid && !path_end_by_gid(request, pattern->wanted + naming->gid_offset, end))
		return false;
	if (!pattern_has(pattern, naming->lid_bit))
		return by_gid;

	uint16_t lid = wire_get(pattern->wanted, naming->lid);
	const struct endpoint *base = fabric_endpoint_at(pattern->fabric, lid);

	if (by_gid ? base != fabric_endpoint_at(pattern->fabric, end->lid) :
		     !request_sees(request, base))
		return false;
	if (!by_gid)
		*end = all_lids_of(request->sm, base);
	end->lid = lid;
	end->lid_count = 1;
	return true;
}

static const struct group *find_group(const struct request *request)
{
	const struct pattern *pattern = &request->pattern;
	unsigned mlid = given(pattern, PR_DLID_BIT, PR_DLID);

	if (!pattern_has(pattern, PR_DGID_BIT))
		return groups_at(request->sa->groups, mlid);

	const struct group *group = groups_find(request->sa->groups, pattern->wanted + PR_DGID);

	return group && (!pattern_has(pattern, PR_DLID_BIT) || group->mlid == mlid) ? group : NULL;
}

static void offer_group(struct query *query)
{
	const struct request *request = &query->request;
	const struct group *group = find_group(request);
	struct path_end source = all_lids_of(request->sm, request->requester);
	uint8_t record[PATH_RECORD_SIZE] = {};

	if (!group || (is_named(&request->pattern, &source_naming) &&
		       !find_end(request, &source_naming, &source)))
		return;

	const struct policy_group *terms = &group->terms;

	if (!endpoint_pkey(request->sm, request->requester, terms->pkey) ||
	    !endpoint_pkey(request->sm, source.base, terms->pkey))
		return;
	put_ends(record, &source, source.lid, group->mlid);
	memcpy(record + PR_DGID, terms->mgid, GID_SIZE);
	wire_set(record, PR_FLOW_LABEL, terms->flow_label);
	wire_set(record, PR_HOP_LIMIT, group->hop_limit);
	wire_set(record, PR_TRAFFIC_CLASS, terms->traffic_class);
	wire_set(record, PR_PKEY, terms->pkey);
	wire_set(record, PR_SL, terms->sl);
	set_exactly(record, PR_MTU, terms->mtu);
	set_exactly(record, PR_RATE, terms->rate);
	set_exactly(record, PR_LIFETIME, group->lifetime);
	query_offer(query, record);
}

static bool names_group(const struct pattern *pattern)
{
	return pattern_has(pattern, PR_DGID_BIT) ?
		       wire_get(pattern->wanted + PR_DGID, MGID_MARK) == MGID_MULTICAST :
		       given(pattern, PR_DLID_BIT, PR_DLID) > LID_UNICAST_MAX;
}

/* For a DGID in another subnet: the paths to the first router that has any. */
static void offer_routers(struct query *query, const struct path_end *source)
{
	const struct request *request = &query->request;
	const struct pattern *pattern = &request->pattern;
	const uint8_t *gid = pattern->wanted + PR_DGID;
	g_autoptr(GPtrArray) routers = routers_to(request->sa, wire_get(gid, GID_PREFIX));
	unsigned before = query->count;

	for (guint i = 0; i < routers->len && query->count == before; i++) {
		struct path_end end = all_lids_of(request->sm, routers->pdata[i]);

		end.far_gid = gid;
		if (pattern_has(pattern, PR_DLID_BIT)) {
			end.lid = wire_get(pattern->wanted, PR_DLID);
			end.lid_count = 1;
		}
		if (request_sees(request, end.base) &&
		    fabric_endpoint_at(pattern->fabric, end.lid) == end.base)
			offer_ends(query, source, &end);
	}
}

/* False once the source has had all its destinations. */
static bool offer_destinations(struct query *query, const struct path_end *source)
{
	const struct request *request = &query->request;
	struct path_end destination;

	if (pattern_has(&request->pattern, PR_DGID_BIT) &&
	    !gid_is_local(request->sm, request->pattern.wanted + PR_DGID)) {
		offer_routers(query, source);
		return false;
	}
	if (is_named(&request->pattern, &destination_naming)) {
		if (find_end(request, &destination_naming, &destination))
			offer_ends(query, source, &destination);
		return false;
	}

	/* A step is measured in work, since with an LMC or aliases one port has many paths. */
	for (uint64_t end = request->sa->work + DESTINATIONS_PER_STEP; request->sa->work < end;) {
		const struct endpoint *base = query_next_endpoint(query, &query->lids);

		if (!base)
			return false;
		destination = all_lids_of(request->sm, base);
		destination.with_aliases = true;
		offer_ends(query, source, &destination);
	}
	return true;
}

static bool list_paths(struct query *query)
{
	const struct request *request = &query->request;
	struct path_end source;

	if (names_group(&request->pattern)) {
		offer_group(query);
		return false;
	}
	if (is_named(&request->pattern, &source_naming))
		return find_end(request, &source_naming, &source) &&
		       offer_destinations(query, &source);

	struct lid_cursor sources = query->sources;
	const struct endpoint *base = query_next_endpoint(query, &sources);

	if (!base)
		return false;
	source = all_lids_of(request->sm, base);
	source.with_aliases = true;
	query->sources.next = source.lid;
	if (!offer_destinations(query, &source)) {
		query->sources = sources;
		query->lids.next = 1;
	}
	return true;
}

enum sa_status path_check(const struct pattern *pattern)
{
	if (pattern_has(pattern, PR_SERVICE_ID_BIT) != pattern_has(pattern, PR_SERVICE_ID_BIT + 1))
		return SA_INSUFFICIENT_COMPONENTS;
	if (pattern_is_absurd(pattern, PR_MTU_BIT) || pattern_is_absurd(pattern, PR_RATE_BIT))
		return SA_INVALID;
	return SA_OK;
}

static enum sa_status open_paths(struct query *query)
{
	query->single = query->request.method == METHOD_GET;
	return path_check(&query->request.pattern);
}

const struct record_type path_records = {
	"PathRecord",	    SA_PATH_RECORD,	PATH_RECORD_SIZE, COMPONENTS(path_components),
	.open = open_paths, .step = list_paths,
};

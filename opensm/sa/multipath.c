/* MultiPathRecords: paths between sets of GIDs, answered with PathRecords. */
#include "sa/private.h"

/* As many as one MAD holds. */
enum { GIDS_MAX = (SA_DATA_SIZE - MPR_GIDS) / GID_SIZE };

static const uint8_t *asked_of(const struct query *query)
{
	return query->request.packet->mad + SA_HEADER_SIZE;
}

/* Turns the pattern into that of a PathRecord with no ends. */
static void translate(const uint8_t *asked, struct pattern *pattern)
{
	uint64_t mask = (pattern->mask & (SA_BIT(MPR_SHARED_BITS) - 1)) << PR_RAW_BIT;

	mask |= pattern_has(pattern, MPR_SERVICE_ID_HIGH_BIT) ? SA_BIT(PR_SERVICE_ID_BIT) : 0;
	mask |= pattern_has(pattern, MPR_SERVICE_ID_LOW_BIT) ? SA_BIT(PR_SERVICE_ID_BIT + 1) : 0;
	pattern->mask = mask;
	memcpy(pattern->wanted + wire_offset(PR_RAW), asked, MPR_SHARED_SIZE);
	wire_set(pattern->wanted, PR_SERVICE_ID,
		 wire_get(asked, MPR_SERVICE_ID_HIGH) << wire_width(MPR_SERVICE_ID_LOW) |
			 wire_get(asked, MPR_SERVICE_ID_LOW));
}

static enum sa_status open_multipaths(struct query *query)
{
	struct pattern *pattern = &query->request.pattern;
	const uint8_t *asked = asked_of(query);
	unsigned sources = wire_get(asked, MPR_SOURCE_COUNT);
	unsigned destinations = wire_get(asked, MPR_DESTINATION_COUNT);

	if (!pattern_has(pattern, MPR_SOURCE_COUNT_BIT) ||
	    !pattern_has(pattern, MPR_DESTINATION_COUNT_BIT))
		return SA_INSUFFICIENT_COMPONENTS;
	if (!sources || !destinations || sources + destinations > GIDS_MAX)
		return SA_INVALID;
	translate(asked, pattern);
	return path_check(pattern);
}

/* Every pair gets its best path before any gets its second. */
static bool list_multipaths(struct query *query)
{
	const struct pattern *pattern = &query->request.pattern;
	const uint8_t *asked = asked_of(query);
	unsigned sources = wire_get(asked, MPR_SOURCE_COUNT);
	unsigned count = sources + wire_get(asked, MPR_DESTINATION_COUNT);
	unsigned most = pattern_has(pattern, PR_PATH_COUNT_BIT) ?
				wire_get(pattern->wanted, PR_PATH_COUNT) :
				0;
	struct path_end ends[GIDS_MAX];

	most = most ?: PATH_COUNT_MAX;
	for (size_t i = 0; i < count; i++)
		if (!path_end_by_gid(&query->request, asked + MPR_GIDS + i * GID_SIZE, &ends[i])) {
			query->status = SA_INVALID_GID;
			return false;
		}
	for (unsigned rank = 0; rank < most; rank++)
		for (unsigned from = 0; from < sources; from++)
			for (unsigned to = sources; to < count && query->count < most; to++)
				if (rank < 1U * ends[from].lid_count * ends[to].lid_count)
					path_offer(query, &ends[from], &ends[to], rank);
	return false;
}

const struct record_type multipath_records = {
	"MultiPathRecord",
	SA_MULTIPATH_RECORD,
	PATH_RECORD_SIZE,
	COMPONENTS(path_components),
	.only_method = METHOD_GET_MULTI,
	.open = open_multipaths,
	.step = list_multipaths,
};

/*
 * Finds the spine groups from the top down, by vote, so that missing and stray cables do not
 * matter.
 */
#include "spine_groups.h"

/* An uplink counts if more than one in this many of a group's switches have it. */
enum { UPLINK_SHARE = 3 };

static uint32_t commonest(const uint32_t *votes, unsigned count, unsigned needed)
{
	uint32_t best = NO_GROUP;

	for (unsigned i = 0; i < count && count - i >= needed; i++) {
		unsigned same = 0;

		for (unsigned j = i; j < count; j++)
			same += votes[j] == votes[i];
		if (same >= needed) {
			needed = same + 1;
			best = votes[i];
		}
	}
	return best;
}

/*
 * A switch joins the group that most of the groups above it already have below them: `claims` holds
 * that, by group. Switches with nothing above them, such as the spines of a dragonfly+, join the
 * group of those that they are cabled to.
 */
static void place_switch(struct spine_groups *groups, const struct network *net, uint32_t sw,
			 uint32_t *claims)
{
	uint32_t above[PORT_LIMIT], votes[PORT_LIMIT], beside[PORT_LIMIT];
	unsigned above_count = 0, vote_count = 0, beside_count = 0;

	for_each_link (link, net, sw) {
		uint32_t group = groups->of_switch[link->peer];

		if (group == NO_GROUP || network_is_parallel(net, sw, link))
			continue;
		if (groups->levels[link->peer] == groups->levels[sw]) {
			beside[beside_count++] = group;
			continue;
		}
		above[above_count++] = group;
		if (claims[group])
			votes[vote_count++] = claims[group];
	}

	uint32_t group = above_count ? commonest(votes, vote_count, (above_count + 2) / 3) :
				       commonest(beside, beside_count, 1);

	groups->of_switch[sw] = group == NO_GROUP ? groups->count++ : group;
	for (unsigned i = 0; i < above_count; i++)
		claims[above[i]] = claims[above[i]] ?: groups->of_switch[sw];
}

/*
 * Breadth first along the cables within the level, so that each switch has neighbours with a group.
 */
static void place_level(struct spine_groups *groups, const struct network *net, unsigned level,
			uint32_t *claims)
{
	g_autofree uint32_t *queue = g_new(uint32_t, net->size);
	g_autofree bool *queued = g_new0(bool, net->size);
	uint32_t head = 0, tail = 0;

	for (uint32_t first = 0; first < net->size; first++) {
		if (groups->levels[first] != level || queued[first])
			continue;
		queued[first] = true;
		for (queue[tail++] = first; head < tail; head++) {
			place_switch(groups, net, queue[head], claims);
			for_each_link (link, net, queue[head]) {
				if (groups->levels[link->peer] != level || queued[link->peer])
					continue;
				queued[link->peer] = true;
				queue[tail++] = link->peer;
			}
		}
	}
}

/* A link that leads up. */
struct up_cable {
	uint32_t from_group;
	uint32_t link;
	struct uplink uplink;
};

static int compare_uplinks(const void *a, const void *b)
{
	const struct up_cable *x = a, *y = b;

	if (x->from_group != y->from_group)
		return (int)x->from_group - (int)y->from_group;
	return x->uplink.cable - y->uplink.cable ?: (int)x->uplink.group - (int)y->uplink.group;
}

static GArray *list_up_cables(const struct spine_groups *groups, const struct network *net)
{
	GArray *up_cables = g_array_new(false, false, sizeof(struct up_cable));
	g_autofree uint8_t *cables = g_new0(uint8_t, groups->count);

	for (uint32_t sw = 0; sw < net->size; sw++) {
		for_each_link (link, net, sw) {
			if (groups->levels[link->peer] <= groups->levels[sw])
				continue;

			uint32_t group = groups->of_switch[link->peer];
			struct up_cable up_cable = { groups->of_switch[sw],
						     link - net->links,
						     { group, cables[group]++, link->cost } };

			g_array_append_val(up_cables, up_cable);
		}
		for_each_link (link, net, sw)
			cables[groups->of_switch[link->peer]] = 0;
	}
	g_array_sort(up_cables, compare_uplinks);
	return up_cables;
}

static void add_uplink(struct spine_groups *groups, const struct up_cable *first,
		       const struct up_cable *end)
{
	struct spine_group *group = &groups->list[first->from_group];
	struct uplink uplink = first->uplink;

	if (group->uplink_count == NO_UPLINK)
		return;
	for (const struct up_cable *up_cable = first; up_cable < end; up_cable++) {
		uplink.cost = MIN(uplink.cost, up_cable->uplink.cost);
		groups->uplink_of_link[up_cable->link] = group->uplink_count;
	}
	group->uplinks = g_renew(struct uplink, group->uplinks, group->uplink_count + 1);
	group->uplinks[group->uplink_count++] = uplink;
}

static void find_uplinks(struct spine_groups *groups, const struct network *net)
{
	g_autoptr(GArray) up_cables = list_up_cables(groups, net);
	g_autofree uint32_t *members = g_new0(uint32_t, groups->count);
	const struct up_cable *all = (const struct up_cable *)up_cables->data;

	for (uint32_t sw = 0; sw < net->size; sw++)
		members[groups->of_switch[sw]]++;
	for (unsigned first = 0, end = 0; first < up_cables->len; first = end) {
		while (end < up_cables->len && !compare_uplinks(&all[first], &all[end]))
			end++;
		if ((end - first) * UPLINK_SHARE > members[all[first].from_group])
			add_uplink(groups, all + first, all + end);
	}
}

struct spine_groups *spine_groups_new(const struct network *net, const uint8_t *levels)
{
	struct spine_groups *groups = g_new0(struct spine_groups, 1);
	g_autofree uint32_t *claims = g_new0(uint32_t, net->size + 1);

	groups->levels = levels;
	groups->count = 1;
	groups->of_switch = g_new0(uint32_t, net->size);
	for (uint32_t sw = 0; sw < net->size; sw++) {
		groups->of_switch[sw] = NO_GROUP;
		groups->top_level = MAX(groups->top_level, levels[sw]);
	}
	for (unsigned level = groups->top_level; level; level--)
		place_level(groups, net, level, claims);
	for (uint32_t sw = 0; sw < net->size; sw++)
		if (!levels[sw])
			groups->of_switch[sw] = 0;
	groups->list = g_new0(struct spine_group, groups->count);
	groups->uplink_of_link = memset(g_malloc(net->link_count + 1), NO_UPLINK, net->link_count);
	find_uplinks(groups, net);
	return groups;
}

void spine_groups_free(struct spine_groups *groups)
{
	for (uint32_t i = 0; i < groups->count; i++)
		g_free(groups->list[i].uplinks);
	g_free(groups->list);
	g_free(groups->of_switch);
	g_free(groups->uplink_of_link);
	g_free(groups);
}

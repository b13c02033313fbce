/* Finds planes from the top down, by vote, so that missing and stray cables do not matter. */
#include "planes.h"

enum { NO_PLANE = UINT32_MAX };

/* A way is kept if more than one in this many of a plane's switches have it. */
enum { WAY_SHARE = 3 };

static uint32_t commonest(const uint32_t *votes, unsigned count, unsigned needed)
{
	uint32_t best = NO_PLANE;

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
 * `claims` has, by plane, the plane below that first led to it. Switches with nothing above them,
 * such as the spines of a dragonfly+, join the plane of those that they are cabled to.
 */
static void place_switch(struct planes *planes, const struct net *net, uint32_t sw,
			 uint32_t *claims)
{
	uint32_t above[PORT_LIMIT], votes[PORT_LIMIT], beside[PORT_LIMIT];
	unsigned above_count = 0, vote_count = 0, beside_count = 0;

	for_each_link (link, net, sw) {
		uint32_t plane = planes->of_switch[link->peer];

		if (plane == NO_PLANE || net_is_parallel(net, sw, link))
			continue;
		if (planes->levels[link->peer] == planes->levels[sw]) {
			beside[beside_count++] = plane;
			continue;
		}
		above[above_count++] = plane;
		if (claims[plane])
			votes[vote_count++] = claims[plane];
	}

	uint32_t plane = above_count ? commonest(votes, vote_count, (above_count + 2) / 3) :
				       commonest(beside, beside_count, 1);

	planes->of_switch[sw] = plane == NO_PLANE ? planes->count++ : plane;
	for (unsigned i = 0; i < above_count; i++)
		claims[above[i]] = claims[above[i]] ?: planes->of_switch[sw];
}

/* Along the cables within the level, so that each switch meets neighbours that are placed. */
static void place_level(struct planes *planes, const struct net *net, unsigned level,
			uint32_t *claims)
{
	g_autofree uint32_t *queue = g_new(uint32_t, net->size);
	g_autofree bool *queued = g_new0(bool, net->size);
	uint32_t head = 0, tail = 0;

	for (uint32_t first = 0; first < net->size; first++) {
		if (planes->levels[first] != level || queued[first])
			continue;
		queued[first] = true;
		for (queue[tail++] = first; head < tail; head++) {
			place_switch(planes, net, queue[head], claims);
			for_each_link (link, net, queue[head]) {
				if (planes->levels[link->peer] != level || queued[link->peer])
					continue;
				queued[link->peer] = true;
				queue[tail++] = link->peer;
			}
		}
	}
}

/* A link that leads up. */
struct ascent {
	uint32_t from_plane;
	uint32_t link;
	struct way way;
};

static int compare_ways(const void *a, const void *b)
{
	const struct ascent *x = a, *y = b;

	if (x->from_plane != y->from_plane)
		return (int)x->from_plane - (int)y->from_plane;
	return x->way.cable - y->way.cable ?: (int)x->way.plane - (int)y->way.plane;
}

static GArray *list_ascents(const struct planes *planes, const struct net *net)
{
	GArray *ascents = g_array_new(false, false, sizeof(struct ascent));
	g_autofree uint8_t *cables = g_new0(uint8_t, planes->count);

	for (uint32_t sw = 0; sw < net->size; sw++) {
		for_each_link (link, net, sw) {
			if (planes->levels[link->peer] <= planes->levels[sw])
				continue;

			uint32_t plane = planes->of_switch[link->peer];
			struct ascent ascent = { planes->of_switch[sw],
						 link - net->links,
						 { plane, cables[plane]++, link->cost } };

			g_array_append_val(ascents, ascent);
		}
		for_each_link (link, net, sw)
			cables[planes->of_switch[link->peer]] = 0;
	}
	g_array_sort(ascents, compare_ways);
	return ascents;
}

static void add_way(struct planes *planes, const struct ascent *first, const struct ascent *end)
{
	struct plane *plane = &planes->list[first->from_plane];
	struct way way = first->way;

	if (plane->way_count == NO_WAY)
		return;
	for (const struct ascent *ascent = first; ascent < end; ascent++) {
		way.cost = MIN(way.cost, ascent->way.cost);
		planes->way_of_link[ascent->link] = plane->way_count;
	}
	plane->ways = g_renew(struct way, plane->ways, plane->way_count + 1);
	plane->ways[plane->way_count++] = way;
}

static void find_ways(struct planes *planes, const struct net *net)
{
	g_autoptr(GArray) ascents = list_ascents(planes, net);
	g_autofree uint32_t *members = g_new0(uint32_t, planes->count);
	const struct ascent *all = (const struct ascent *)ascents->data;

	for (uint32_t sw = 0; sw < net->size; sw++)
		members[planes->of_switch[sw]]++;
	for (unsigned first = 0, end = 0; first < ascents->len; first = end) {
		while (end < ascents->len && !compare_ways(&all[first], &all[end]))
			end++;
		if ((end - first) * WAY_SHARE > members[all[first].from_plane])
			add_way(planes, all + first, all + end);
	}
}

struct planes *planes_new(const struct net *net, const uint8_t *levels)
{
	struct planes *planes = g_new0(struct planes, 1);
	g_autofree uint32_t *claims = g_new0(uint32_t, net->size + 1);

	planes->levels = levels;
	planes->count = 1;
	planes->of_switch = g_new0(uint32_t, net->size);
	for (uint32_t sw = 0; sw < net->size; sw++) {
		planes->of_switch[sw] = NO_PLANE;
		planes->top_level = MAX(planes->top_level, levels[sw]);
	}
	for (unsigned level = planes->top_level; level; level--)
		place_level(planes, net, level, claims);
	for (uint32_t sw = 0; sw < net->size; sw++)
		if (!levels[sw])
			planes->of_switch[sw] = 0;
	planes->list = g_new0(struct plane, planes->count);
	planes->way_of_link = memset(g_malloc(net->link_count + 1), NO_WAY, net->link_count);
	find_ways(planes, net);
	return planes;
}

void planes_free(struct planes *planes)
{
	for (uint32_t i = 0; i < planes->count; i++)
		g_free(planes->list[i].ways);
	g_free(planes->list);
	g_free(planes->of_switch);
	g_free(planes->way_of_link);
	g_free(planes);
}

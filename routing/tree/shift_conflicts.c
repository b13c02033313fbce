/*
 * Counts how far apart in name order the compute nodes under one switch are, over a sample of
 * switches.
 */
#include "shift_conflicts.h"

enum { SENDERS_MAX = 1024, PAIRS_WANTED = 200000 };

static int compare_shares(const void *a, const void *b)
{
	const struct shift_conflict *x = a, *y = b;

	return (x->share < y->share) - (x->share > y->share) ?: (int)x->distance - (int)y->distance;
}

static uint32_t list_senders(const struct network *net, const struct distances *distances,
			     uint32_t sw, unsigned level, uint32_t *senders)
{
	uint32_t count = 0;

	for (uint32_t h = 0; h < net->compute_count && count < SENDERS_MAX; h++)
		if (distance_hops(distances, sw, net->hosts[h]->sw) == level)
			senders[count++] = h;
	return count;
}

struct shift_conflicts *shift_conflicts_new(const struct network *net,
					    const struct distances *distances,
					    const uint8_t *levels, unsigned level, unsigned limit)
{
	uint32_t total = net->compute_count, senders[SENDERS_MAX];
	g_autofree uint32_t *pairs = g_new0(uint32_t, total + 1);
	uint64_t members = 0, all_pairs = 0, effort = 0;

	for (uint32_t sw = 0; sw < net->size && effort < PAIRS_WANTED; sw++) {
		if (levels[sw] != level)
			continue;

		uint32_t count = list_senders(net, distances, sw, level, senders);

		for (uint32_t i = 0; i < count; i++)
			for (uint32_t j = 0; j < i; j++)
				pairs[MIN(senders[i] - senders[j],
					  total - senders[i] + senders[j])]++;
		members += count;
		all_pairs += (uint64_t)count * count - count;
		effort += total + count * count / 2;
	}

	struct shift_conflicts *conflicts =
		g_malloc0(sizeof(*conflicts) + total * sizeof(struct shift_conflict));

	conflicts->crowd = (float)all_pairs / (float)MAX(members, 1);
	for (uint32_t distance = 1; distance < total; distance++)
		if (pairs[distance])
			conflicts->list[conflicts->count++] =
				(struct shift_conflict){ distance,
							 (float)pairs[distance] / (float)members };
	qsort(conflicts->list, conflicts->count, sizeof(struct shift_conflict), compare_shares);
	conflicts->count = MIN(conflicts->count, limit);
	return conflicts;
}

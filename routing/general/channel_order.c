/*
 * The best order is a minimum feedback arc set, which is NP-hard. Sifting is the usual local search
 * for it: each link in turn moves to the place where the most traffic over its turns goes forward.
 */
#include "channel_order.h"

#include "tree/ranks.h"

enum { SWEEPS = 2 };
enum { KEY_SHIFT = 24 }; /* leaves room between any two links */

/* The switch with the least hops to all others. */
static uint32_t find_centre(const struct network *net, const struct distances *distances)
{
	uint64_t least = UINT64_MAX;
	uint32_t centre = 0;

	for (uint32_t sw = 0; sw < net->size; sw++) {
		uint64_t hops = 0;

		for (uint32_t other = 0; other < net->size; other++)
			hops += distance_hops(distances, sw, other);
		if (hops < least) {
			least = hops;
			centre = sw;
		}
	}
	return centre;
}

/* Ties go by GUID, which scatters them as well as any rule. */
static uint32_t *rank_around(const struct network *net, const struct distances *distances,
			     uint32_t root)
{
	g_autofree uint32_t *prior = g_new(uint32_t, net->size);

	for (uint32_t sw = 0; sw < net->size; sw++)
		prior[sw] = distance_hops(distances, root, sw) * net->size + sw;
	return ranks_new(net, NULL, prior);
}

bool *order_up_and_down(struct cdg *cdg, const struct distances *distances)
{
	const struct network *net = cdg->net;
	uint32_t centre = find_centre(net, distances);
	g_autofree uint32_t *ranks = rank_around(net, distances, centre);
	g_autofree uint64_t *keys = g_new0(uint64_t, net->link_count + 1);
	bool *preferred = g_new0(bool, net->graph->port_count);

	for (uint32_t sw = 0; sw < net->size; sw++)
		for_each_link (link, net, sw)
			keys[link - net->links] = ranks[link->peer] < ranks[sw] ?
							  net->size - ranks[sw] :
							  net->size + ranks[sw];
	for (unsigned lane = 0; lane < cdg->lanes; lane++)
		cdg_order_by(cdg, lane, keys);
	for (uint32_t sw = 0; sw < net->size; sw++) {
		const struct link *closer[PORT_LIMIT];
		unsigned count = list_next_hops(distances, net, sw, centre, closer);

		if (count)
			preferred[net->graph->switches[sw].first_port +
				  closer[switch_salt(net, sw) % count]->port] = true;
	}
	return preferred;
}

/* What a link gains by moving past another. */
struct swap_gain {
	uint64_t key;
	float gain;
};

struct sieve {
	const struct cdg *cdg;
	unsigned lane;
	const float *wanted;
	uint64_t *keys; /* by link */

	/* For the link at hand: the steps in order, and the keys that it must stay between. */
	struct swap_gain steps[2 * PORT_LIMIT];
	unsigned count;
	uint64_t low, high;
};

static void note_turn(struct sieve *s, const uint8_t *turn, uint32_t other, bool comes_before)
{
	uint64_t key = s->keys[other];
	float wanted = s->wanted[turn - s->cdg->used];
	unsigned at = s->count;

	if (*turn >> s->lane & 1) {
		s->low = comes_before ? MAX(s->low, key) : s->low;
		s->high = comes_before ? s->high : MIN(s->high, key);
	} else if (wanted > 0) {
		for (s->count++; at && s->steps[at - 1].key > key; at--)
			s->steps[at] = s->steps[at - 1];
		s->steps[at] = (struct swap_gain){ key, comes_before ? wanted : -wanted };
	}
}

static void sift_link(struct sieve *s, const struct link *link)
{
	const struct network *net = s->cdg->net;
	uint64_t *key = &s->keys[link - net->links], from = 0;
	float sum = 0, best = -G_MAXFLOAT;

	s->count = 0;
	s->low = 0;
	s->high = (net->link_count + 1ULL) << KEY_SHIFT;
	for_each_link (out, net, link->peer)
		note_turn(s, cdg_turn(s->cdg, link, out), out - net->links, false);
	for_each_link (other, net, net->links[link->back].peer)
		note_turn(s, cdg_turn(s->cdg, &net->links[other->back], link), other->back, true);
	s->steps[s->count] = (struct swap_gain){ s->high };
	for (const struct swap_gain *step = s->steps; step <= s->steps + s->count; step++) {
		uint64_t low = MAX(from, s->low), high = MIN(step->key, s->high);

		if (low + 1 < high && sum > best) {
			best = sum;
			*key = low + (high - low) / 2;
		}
		from = step->key;
		sum += step->gain;
	}
}

void order_by_sifting(struct cdg *cdg, unsigned lane, const float *wanted)
{
	const struct network *net = cdg->net;
	g_autofree uint64_t *keys = g_new(uint64_t, net->link_count + 1);
	struct sieve sieve = { cdg, lane, wanted, keys };

	for (uint32_t l = 0; l < net->link_count; l++)
		keys[l] = (cdg->order[l][lane] + 1ULL) << KEY_SHIFT;
	for (unsigned sweep = 0; sweep < SWEEPS; sweep++)
		for (uint32_t l = 0; l < net->link_count; l++)
			sift_link(&sieve, &net->links[l]);
	cdg_order_by(cdg, lane, keys);
}

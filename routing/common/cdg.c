/*
 * A turn against the order is added by the method of Pearce and Kelly ("A Dynamic Topological Sort
 * Algorithm for Directed Acyclic Graphs", 2006): only the links between its two ends in the order
 * are searched, and those found swap places among themselves. Whole lanes are sorted by Kahn's
 * algorithm.
 */
#include "cdg.h"

enum direction { BACKWARD, FORWARD };

struct trial_turn {
	uint8_t *used;
	uint8_t bit;
};

struct ranked_link {
	uint64_t key;
	uint32_t link;
};

struct cdg *cdg_new(const struct network *net, unsigned lanes)
{
	struct cdg *cdg = g_new0(struct cdg, 1);
	size_t turns = 0;

	cdg->net = net;
	cdg->lanes = lanes;
	cdg->order = g_malloc0_n(net->link_count + 1, sizeof(*cdg->order));
	cdg->first_turn = g_new(size_t, net->link_count + 1);
	for (uint32_t l = 0; l < net->link_count; l++) {
		cdg->first_turn[l] = turns;
		turns += network_degree(net, net->links[l].peer);
	}
	cdg->first_turn[net->link_count] = turns;
	cdg->used = g_malloc0(turns + 1);
	cdg->refused = g_malloc0(turns + 1);
	cdg->trial = g_array_new(false, false, sizeof(struct trial_turn));
	cdg->found[BACKWARD] = g_array_new(false, false, sizeof(struct ranked_link));
	cdg->found[FORWARD] = g_array_new(false, false, sizeof(struct ranked_link));
	cdg->visits = g_new0(uint32_t, net->link_count + 1);
	return cdg;
}

void cdg_free(struct cdg *cdg)
{
	g_free(cdg->order);
	g_free(cdg->first_turn);
	g_free(cdg->used);
	g_free(cdg->refused);
	g_array_unref(cdg->trial);
	g_array_unref(cdg->found[BACKWARD]);
	g_array_unref(cdg->found[FORWARD]);
	g_free(cdg->visits);
	g_free(cdg);
}

void cdg_forget_turns(struct cdg *cdg)
{
	memset(cdg->used, 0, cdg->first_turn[cdg->net->link_count]);
	memset(cdg->refused, 0, cdg->first_turn[cdg->net->link_count]);
}

static int compare_places(const void *a, const void *b)
{
	const struct ranked_link *x = a, *y = b;

	return (x->key > y->key) - (x->key < y->key) ?: (x->link > y->link) - (x->link < y->link);
}

void cdg_order_by(struct cdg *cdg, unsigned lane, const uint64_t *keys)
{
	uint32_t count = cdg->net->link_count;
	g_autofree struct ranked_link *places = g_new(struct ranked_link, count + 1);

	for (uint32_t l = 0; l < count; l++)
		places[l] = (struct ranked_link){ keys[l], l };
	qsort(places, count, sizeof(*places), compare_places);
	for (uint32_t i = 0; i < count; i++)
		cdg->order[places[i].link][lane] = i;
}

static bool sort_lane(struct cdg *cdg, unsigned lane)
{
	const struct network *net = cdg->net;
	g_autofree uint32_t *waiting = g_new0(uint32_t, net->link_count + 1);
	g_autofree uint32_t *queue = g_new(uint32_t, net->link_count + 1);
	uint32_t count = 0;

	for (const struct link *in = net->links; in < net->links + net->link_count; in++)
		for_each_link (out, net, in->peer)
			waiting[out - net->links] += *cdg_turn(cdg, in, out) >> lane & 1;
	for (uint32_t l = 0; l < net->link_count; l++)
		if (!waiting[l])
			queue[count++] = l;
	for (uint32_t i = 0; i < count; i++) {
		const struct link *in = &net->links[queue[i]];

		cdg->order[queue[i]][lane] = i;
		for_each_link (out, net, in->peer)
			if (*cdg_turn(cdg, in, out) >> lane & 1 && !--waiting[out - net->links])
				queue[count++] = out - net->links;
	}
	return count == net->link_count;
}

bool cdg_sort(struct cdg *cdg)
{
	for (unsigned lane = 0; lane < cdg->lanes; lane++)
		if (!sort_lane(cdg, lane))
			return false;
	return true;
}

static void visit(struct cdg *cdg, GArray *found, unsigned lane, uint32_t link)
{
	struct ranked_link place = { cdg->order[link][lane], link };

	cdg->visits[link] = cdg->visit;
	g_array_append_val(found, place);
}

/* Lists the links that `from` leads to, or is led to by, short of `bound`. False if it is met. */
static bool search(struct cdg *cdg, unsigned lane, enum direction direction, uint32_t from,
		   uint32_t bound)
{
	const struct network *net = cdg->net;
	GArray *found = g_array_set_size(cdg->found[direction], 0);
	uint32_t limit = cdg->order[bound][lane];

	visit(cdg, found, lane, from);
	for (unsigned i = 0; i < found->len; i++) {
		const struct link *at =
			&net->links[g_array_index(found, struct ranked_link, i).link];
		uint32_t sw = direction == FORWARD ? at->peer : net->links[at->back].peer;

		cdg->steps += network_degree(net, sw);
		for_each_link (link, net, sw) {
			uint32_t next = direction == FORWARD ? link - net->links : link->back;
			const uint8_t *used = direction == FORWARD ?
						      cdg_turn(cdg, at, link) :
						      cdg_turn(cdg, &net->links[next], at);

			if (!(*used >> lane & 1) || cdg->visits[next] == cdg->visit)
				continue;
			if (next == bound)
				return false;
			if ((cdg->order[next][lane] < limit) == (direction == FORWARD))
				visit(cdg, found, lane, next);
		}
	}
	g_array_sort(found, compare_places);
	return true;
}

/*
 * Gives the places of all links found to those found backward first, then to those found forward.
 */
static void swap_places(struct cdg *cdg, unsigned lane)
{
	const struct ranked_link *early = (const struct ranked_link *)cdg->found[BACKWARD]->data;
	const struct ranked_link *late = (const struct ranked_link *)cdg->found[FORWARD]->data;
	unsigned earlies = cdg->found[BACKWARD]->len, lates = cdg->found[FORWARD]->len;

	for (unsigned e = 0, l = 0, i = 0; i < earlies + lates; i++) {
		bool from_early = l == lates || (e < earlies && early[e].key < late[l].key);

		cdg->order[i < earlies ? early[i].link : late[i - earlies].link][lane] =
			from_early ? early[e++].key : late[l++].key;
	}
}

bool cdg_add(struct cdg *cdg, unsigned lane, const struct link *in, const struct link *out,
	     bool reorder)
{
	struct trial_turn turn = { cdg_turn(cdg, in, out), 1U << lane };
	uint8_t *refused = cdg->refused + (turn.used - cdg->used);
	uint32_t from = in - cdg->net->links, to = out - cdg->net->links;

	if (*turn.used & turn.bit)
		return true;
	if (cdg->order[from][lane] > cdg->order[to][lane]) {
		if (!reorder || *refused & turn.bit)
			return false;
		cdg->visit++;
		if (!search(cdg, lane, FORWARD, to, from)) {
			*refused |= cdg->trial->len ? 0 : turn.bit;
			return false;
		}
		search(cdg, lane, BACKWARD, from, to);
		swap_places(cdg, lane);
	}
	*turn.used |= turn.bit;
	g_array_append_val(cdg->trial, turn);
	return true;
}

bool cdg_end_trial(struct cdg *cdg, bool keep)
{
	for (unsigned i = 0; !keep && i < cdg->trial->len; i++) {
		const struct trial_turn *turn = &g_array_index(cdg->trial, struct trial_turn, i);

		*turn->used &= ~turn->bit;
	}
	if (cdg->trial->len)
		g_array_set_size(cdg->trial, 0);
	return keep;
}

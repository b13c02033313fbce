/*
 * Names the headings at one switch and carries them through the fabric. Opposite sides of a square
 * of cables have the same heading, and adjacent sides lie in different dimensions; a link whose
 * other headings are ruled out has the one that is left. The coordinates then prove the guess.
 */
#include "grid.h"

enum {
	NO_HEADING = 0xff,
	HEADINGS_MAX = 2 * GRID_DIMENSIONS_MAX,
	STARTS_MAX = 32,
	STRAGGLER_ROUNDS = 4
};

struct grid_survey {
	const struct network *net;
	struct grid *grid;
	GQueue pending; /* switches with a newly named link */
};

/* Of parallel cables, the first stands for all. */
#define for_each_bundle(it, net, sw) \
	for_each_link (it, net, sw)  \
		if (!network_is_parallel(net, sw, it))

static uint8_t *heading(const struct grid_survey *survey, const struct link *link)
{
	return &survey->grid->headings[link - survey->net->links];
}

static void name_direction(struct grid_survey *survey, uint32_t sw, uint32_t peer, unsigned name)
{
	for_each_link (link, survey->net, sw)
		if (link->peer == peer)
			*heading(survey, link) = name;
	g_queue_push_tail(&survey->pending, GUINT_TO_POINTER(sw));
}

static void name_link(struct grid_survey *survey, uint32_t sw, const struct link *link,
		      unsigned name)
{
	if (*heading(survey, link) != NO_HEADING)
		return;
	name_direction(survey, sw, link->peer, name);
	name_direction(survey, link->peer, sw, name ^ 1);
}

/* The side opposite `a` in the square that two links of a switch span, or NULL. */
static const struct link *opposite_side(const struct network *net, uint32_t sw,
					const struct link *a, const struct link *b)
{
	const struct link *other = net->links + net->first_link[a->peer];
	const struct link *end = other + network_degree(net, a->peer);

	for_each_link (side, net, b->peer) {
		while (other < end && other->peer < side->peer)
			other++;
		if (other < end && other->peer == side->peer && side->peer != sw)
			return side;
	}
	return NULL;
}

/* Only where all squares are whole does each link lack one with at most one other. */
static bool name_start(struct grid_survey *survey, uint32_t sw)
{
	const struct network *net = survey->net;
	struct grid *grid = survey->grid;

	for_each_bundle (link, net, sw) {
		const struct link *behind = NULL;

		for_each_bundle (other, net, sw) {
			if (other == link || opposite_side(net, sw, link, other))
				continue;
			if (behind)
				return false;
			behind = other;
		}
		if (*heading(survey, link) != NO_HEADING)
			continue;
		if (grid->dimensions == GRID_DIMENSIONS_MAX)
			return false;
		name_link(survey, sw, link, 2 * grid->dimensions);
		if (behind)
			name_link(survey, sw, behind, 2 * grid->dimensions + 1);
		grid->dimensions++;
	}
	return true;
}

static void carry_names(struct grid_survey *survey, uint32_t sw)
{
	const struct network *net = survey->net;

	for_each_bundle (link, net, sw) {
		uint64_t possible = (1ULL << 2 * survey->grid->dimensions) - 1;

		for_each_bundle (other, net, sw) {
			unsigned name = *heading(survey, other);

			if (other == link || name == NO_HEADING)
				continue;

			const struct link *side = opposite_side(net, sw, other, link);

			possible &= ~(side ? 3ULL << (name & ~1U) : 1ULL << name);
			if (side)
				name_link(survey, link->peer, side, name);
		}
		if (__builtin_popcountll(possible) == 1)
			name_link(survey, sw, link, __builtin_ctzll(possible));
	}
}

static int32_t common_divisor(int32_t a, int32_t b)
{
	while (b) {
		int32_t rest = a % b;

		a = b;
		b = rest;
	}
	return a;
}

/* Two ways to a switch differ by whole turns round the rings, which tells their sizes. */
static void walk_places(const struct grid_survey *survey, uint32_t start, bool *placed)
{
	const struct network *net = survey->net;
	struct grid *grid = survey->grid;
	g_autofree uint32_t *queue = g_new(uint32_t, net->size);

	uint32_t count = 1;

	queue[0] = start;
	placed[start] = true;
	for (uint32_t i = 0; i < count; i++) {
		for_each_link (link, net, queue[i]) {
			unsigned name = *heading(survey, link);
			int32_t place[GRID_DIMENSIONS_MAX], *known = grid->places[link->peer];

			if (name == NO_HEADING)
				continue;
			memcpy(place, grid->places[queue[i]], sizeof(place));
			place[name / 2] += name % 2 ? -1 : 1;
			if (!placed[link->peer]) {
				memcpy(known, place, sizeof(place));
				placed[link->peer] = true;
				queue[count++] = link->peer;
			}
			for (unsigned d = 0; d < grid->dimensions; d++)
				grid->sizes[d] =
					common_divisor(grid->sizes[d], abs(place[d] - known[d]));
		}
	}
}

static bool count_from_zero(struct grid *grid, uint32_t switches)
{
	double volume = 1;

	for (unsigned d = 0; d < grid->dimensions; d++) {
		int32_t low = 0, high = 0;

		for (uint32_t sw = 0; sw < switches; sw++) {
			low = MIN(low, grid->places[sw][d]);
			high = MAX(high, grid->places[sw][d]);
		}
		grid->wraps[d] = grid->sizes[d];
		if (!grid->wraps[d])
			grid->sizes[d] = high - low + 1;
		else if (grid->sizes[d] < 3)
			return false;
		for (uint32_t sw = 0; sw < switches; sw++)
			grid->places[sw][d] = (grid->places[sw][d] - low) % grid->sizes[d];
		volume *= grid->sizes[d];
	}
	return volume >= switches && volume <= 2.0 * switches;
}

/* NO_HEADING unless the places are next to each other. A stray cable may wrap a mesh round. */
static unsigned heading_between(const struct grid *grid, const int32_t *from, const int32_t *to)
{
	unsigned name = NO_HEADING;

	for (unsigned d = 0; d < grid->dimensions; d++) {
		int32_t step = to[d] - from[d], round = grid->sizes[d] - 1;

		if (!step)
			continue;
		if (name != NO_HEADING || (abs(step) != 1 && abs(step) != round))
			return NO_HEADING;
		name = 2 * d + (abs(step) == 1 ? step < 0 : step > 0);
	}
	return name;
}

static bool fits(const struct grid_survey *survey, const bool *placed, uint32_t sw)
{
	const struct grid *grid = survey->grid;

	for (uint32_t other = 0; other < survey->net->size; other++)
		if (placed[other] &&
		    !memcmp(grid->places[other], grid->places[sw], sizeof(*grid->places)))
			return false;
	for_each_link (link, survey->net, sw)
		if (placed[link->peer] &&
		    heading_between(grid, grid->places[sw], grid->places[link->peer]) == NO_HEADING)
			return false;
	return true;
}

static bool place_beside(const struct grid_survey *survey, const bool *placed, uint32_t sw,
			 uint32_t peer)
{
	struct grid *grid = survey->grid;

	for (unsigned name = 0; name < 2 * grid->dimensions; name++) {
		int32_t size = grid->sizes[name / 2],
			at = grid->places[peer][name / 2] + (name % 2 ? -1 : 1);

		memcpy(grid->places[sw], grid->places[peer], sizeof(*grid->places));
		grid->places[sw][name / 2] = (at + size) % size;
		if ((grid->wraps[name / 2] || (at >= 0 && at < size)) && fits(survey, placed, sw))
			return true;
	}
	return false;
}

/* A switch that has lost all its squares takes a vacant place beside its neighbours. */
static bool place_stragglers(const struct grid_survey *survey, bool *placed)
{
	const struct network *net = survey->net;

	for (unsigned round = 0; round < STRAGGLER_ROUNDS; round++) {
		for (uint32_t sw = 0; sw < net->size; sw++) {
			for_each_link (link, net, sw) {
				if (placed[sw] || !placed[link->peer])
					continue;
				placed[sw] = place_beside(survey, placed, sw, link->peer);
				if (!placed[sw])
					return false;
			}
		}
	}
	return !memchr(placed, false, net->size);
}

static bool prove_headings(const struct grid_survey *survey)
{
	const struct network *net = survey->net;
	struct grid *grid = survey->grid;
	uint64_t volume = 1, expected = 0, bundles = 0;

	for (uint32_t sw = 0; sw < net->size; sw++) {
		uint64_t seen = 0;

		for_each_link (link, net, sw) {
			unsigned name =
				heading_between(grid, grid->places[sw], grid->places[link->peer]);

			if (name == NO_HEADING ||
			    (seen >> name & 1 && !network_is_parallel(net, sw, link)))
				return false;
			*heading(survey, link) = name;
			seen |= 1ULL << name;
		}
		bundles += __builtin_popcountll(seen);
	}
	for (unsigned d = 0; d < grid->dimensions; d++)
		volume *= grid->sizes[d];
	for (unsigned d = 0; d < grid->dimensions; d++)
		expected += 2 * (grid->wraps[d] ? volume : volume - volume / grid->sizes[d]);
	grid->whole = bundles == expected;
	return true;
}

static struct grid *survey_from(const struct network *net, uint32_t start)
{
	struct grid *grid = g_new0(struct grid, 1);
	struct grid_survey survey = { net, grid, G_QUEUE_INIT };
	g_autofree bool *placed = g_new0(bool, net->size);

	grid->places = g_malloc0_n(net->size, sizeof(*grid->places));
	grid->headings = memset(g_malloc(net->link_count + 1), NO_HEADING, net->link_count);

	bool found = name_start(&survey, start);

	while (found && survey.pending.length)
		carry_names(&survey, GPOINTER_TO_UINT(g_queue_pop_head(&survey.pending)));
	g_queue_clear(&survey.pending);
	if (found)
		walk_places(&survey, start, placed);
	if (found && count_from_zero(grid, net->size) && place_stragglers(&survey, placed) &&
	    prove_headings(&survey))
		return grid;
	grid_free(grid);
	return NULL;
}

static unsigned count_neighbours(const struct network *net, uint32_t sw)
{
	unsigned count = 0;

	for_each_bundle (link, net, sw)
		count++;
	return count;
}

struct grid *grid_find(const struct network *net)
{
	struct grid *grid = NULL;
	unsigned most = 0, starts = 0;

	for (uint32_t sw = 0; sw < net->size; sw++)
		most = MAX(most, count_neighbours(net, sw));
	if (!most || most > HEADINGS_MAX)
		return NULL;
	for (uint32_t sw = 0; !grid && sw < net->size && starts < STARTS_MAX; sw++) {
		if (count_neighbours(net, sw) == most) {
			grid = survey_from(net, sw);
			starts++;
		}
	}
	return grid;
}

void grid_free(struct grid *grid)
{
	if (!grid)
		return;
	g_free(grid->places);
	g_free(grid->headings);
	g_free(grid);
}

char *grid_describe(const struct grid *grid)
{
	GString *text = g_string_new(NULL);
	unsigned pairs = 0;
	bool wraps = false;

	for (unsigned d = 0; d < grid->dimensions; d++) {
		if (grid->sizes[d] == 2)
			pairs++;
		else
			g_string_append_printf(text, "%dx", grid->sizes[d]);
		wraps |= grid->wraps[d];
	}
	for (unsigned left = pairs, taken; left; left -= taken) {
		taken = wraps && left > 1 ? 2 : 1;
		g_string_append_printf(text, "%ux", 2 * taken);
	}
	g_string_truncate(text, text->len - 1);
	if (grid->dimensions == 1)
		g_string_printf(text, "%s of %d switches", wraps ? "ring" : "chain",
				grid->sizes[0]);
	else if (pairs == grid->dimensions)
		g_string_printf(text, "hypercube of %u dimensions", pairs);
	else
		g_string_append(text, wraps ? " torus" : " mesh");
	if (!grid->whole)
		g_string_append(text, ", with parts missing");
	return g_string_free(text, false);
}

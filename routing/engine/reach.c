/* A breadth-first search from many switches at once, with one bit for each. */
#include "reach.h"

#include "routing/parallel.h"

enum { SLICE_WORDS = 4, SLICE_BITS = SLICE_WORDS * 64 };

typedef uint64_t bits __attribute__((vector_size(SLICE_WORDS * 8), aligned(8)));
typedef uint16_t eight_keys __attribute__((vector_size(16), aligned(2)));

enum side { LOWER, HIGHER, SIDES };

/* The targets that a switch reaches. */
struct sets {
	bits known;
	bits newest[SIDES];  /* in the last round: all, and those by rising ranks alone */
	bits through[SIDES]; /* in this round, by the side of the neighbour */
};

struct job {
	const struct net *net;
	struct reach *reach;
};

static bool any(const bits *set)
{
	return (*set)[0] | (*set)[1] | (*set)[2] | (*set)[3];
}

static void record(uint16_t *keys, const bits *set, uint16_t key)
{
	const eight_keys bit = { 1, 2, 4, 8, 16, 32, 64, 128 };

	for (size_t word = 0; word < SLICE_WORDS; word++) {
		eight_keys *at = (eight_keys *)(keys + word * 64);

		for (uint64_t rest = (*set)[word]; rest; rest >>= 8, at++)
			*at |= (eight_keys)((bit & (uint16_t)rest) == bit) & key;
	}
}

static void tell_neighbours(const struct job *job, struct sets *sets, uint32_t sw)
{
	const uint32_t *ranks = job->reach->ranks;

	for_each_link (link, job->net, sw) {
		enum side side = ranks && ranks[link->peer] < ranks[sw];

		sets[link->peer].through[side] |= sets[sw].newest[side];
	}
}

static bool learn(struct sets *at, uint16_t *keys, unsigned hops)
{
	bits falling = at->through[LOWER] & ~at->known;

	at->newest[HIGHER] = at->through[HIGHER] & ~at->known & ~falling;
	at->newest[LOWER] = at->newest[HIGHER] | falling;
	at->known |= at->newest[LOWER];
	if (!any(&at->newest[LOWER]))
		return false;
	record(keys, &at->newest[HIGHER], 2 * hops);
	record(keys, &falling, 2 * hops + 1);
	return true;
}

/* Adds the keys for up to SLICE_BITS targets to blank `keys`, which have `stride` for a switch. */
static void search(const struct job *job, const uint32_t *targets, uint32_t count, uint16_t *keys,
		   size_t stride)
{
	uint32_t size = job->net->size;
	g_autofree struct sets *sets = g_new0(struct sets, size);
	bool more = true;

	for (uint32_t i = 0; i < count; i++)
		sets[targets[i]].through[HIGHER][i / 64] = 1ULL << i % 64;
	for (unsigned hops = 0; more; hops++) {
		more = false;
		for (uint32_t sw = 0; sw < size; sw++)
			more |= learn(&sets[sw], keys + sw * stride, hops);
		for (uint32_t sw = 0; sw < size; sw++)
			if (any(&sets[sw].newest[LOWER]))
				tell_neighbours(job, sets, sw);
	}
}

/* Room for so many keys, in whole cache lines. record() writes eight at a time. */
static size_t stride_for(uint32_t count)
{
	return (count + 31UL) / 32 * 32;
}

static void search_slice(void *context, uint32_t slice)
{
	const struct job *job = context;
	uint32_t size = job->net->size, first = slice * SLICE_BITS;

	search(job, job->reach->columns + first, MIN(size - first, SLICE_BITS),
	       job->reach->rows[0] + first, stride_for(size));
}

static struct reach *reach_outline(const struct net *net, uint32_t *ranks, uint32_t width)
{
	struct reach *reach = g_atomic_rc_box_new0(struct reach);

	reach->rows = g_new0(uint16_t *, net->size);
	reach->columns = g_new0(uint32_t, net->size);
	reach->width = width;
	reach->ranks = ranks;
	reach->memory = g_ptr_array_new_with_free_func(g_free);
	return reach;
}

struct reach *reach_new(const struct net *net, uint32_t *ranks)
{
	struct job job = { net, reach_outline(net, ranks, net->size) };
	uint16_t *keys = g_new0(uint16_t, stride_for(net->size) * net->size);

	g_ptr_array_add(job.reach->memory, keys);
	for (uint32_t sw = 0; sw < net->size; sw++) {
		job.reach->rows[sw] = keys + sw * stride_for(net->size);
		job.reach->columns[sw] = sw;
	}
	parallel_for((net->size + SLICE_BITS - 1) / SLICE_BITS, 16UL * net->link_count,
		     search_slice, &job);
	return job.reach;
}

bool reach_is_upset(const struct reach *reach, const struct net *net, uint32_t sw,
		    const struct reach *before, const struct change *change)
{
	if (change->rewired[sw])
		return true;
	for_each_link (link, net, sw)
		if (reach_mask(reach, sw, link->peer) !=
		    reach_mask(before, change->was[sw], change->was[link->peer]))
			return true;
	return false;
}

/*
 * Marks the columns in which a switch's key no longer follows from those of its neighbours. Where
 * every key does, a column is right, so only switches that were upset need this test.
 */
static void mark_stale_columns(const struct job *job, uint32_t sw, uint16_t *restrict stale)
{
	const struct reach *reach = job->reach;
	size_t width = reach->width;
	/* With the last bit flipped, so that of two equally short routes the odd key is less. */
	g_autofree uint16_t *least = memset(g_new(uint16_t, width), 0xff, width * sizeof(*least));

	for_each_link (link, job->net, sw) {
		const uint16_t *keys = reach->rows[link->peer];
		uint16_t rising = reach_mask(reach, sw, link->peer) & 1;

		for (size_t column = 0; column < width; column++) {
			uint16_t key = keys[column] & rising ? UINT16_MAX :
							       (keys[column] & ~1) + 2 + rising;

			least[column] = MIN(least[column], key);
		}
	}
	least[reach->columns[sw]] = 1;
	for (size_t column = 0; column < width; column++)
		stale[column] |= least[column] ^ 1 ^ reach->rows[sw][column];
}

/* A row is copied when it first differs from the home's. */
static void search_again(const struct job *job, const uint32_t *targets, uint32_t count,
			 const int32_t *was)
{
	struct reach *reach = job->reach;
	size_t stride = stride_for(count);
	g_autofree uint16_t *keys = g_new0(uint16_t, stride * job->net->size);

	search(job, targets, count, keys, stride);
	for (uint32_t sw = 0; sw < job->net->size; sw++) {
		for (uint32_t i = 0; i < count; i++) {
			if (reach_key(reach, sw, targets[i]) == keys[sw * stride + i])
				continue;
			if (reach->rows[sw] == reach->home->rows[was[sw]]) {
				reach->rows[sw] =
					g_memdup2(reach->rows[sw], reach->width * sizeof(*keys));
				g_ptr_array_add(reach->memory, reach->rows[sw]);
			}
			reach->rows[sw][reach->columns[targets[i]]] = keys[sw * stride + i];
		}
	}
}

struct reach *reach_repair(const struct net *net, uint32_t *ranks, struct reach *home,
			   const struct change *from_home)
{
	struct reach *reach = reach_outline(net, ranks, home->width);
	struct job job = { net, reach };
	g_autofree uint16_t *stale = g_new0(uint16_t, home->width);
	g_autofree uint32_t *targets = g_new(uint32_t, net->size);
	uint32_t count = 0;

	reach->home = reach_ref(home);
	for (uint32_t sw = 0; sw < net->size; sw++) {
		reach->rows[sw] = home->rows[from_home->was[sw]];
		reach->columns[sw] = home->columns[from_home->was[sw]];
	}
	for (uint32_t sw = 0; sw < net->size; sw++)
		if (reach_is_upset(reach, net, sw, home, from_home))
			mark_stale_columns(&job, sw, stale);
	for (uint32_t sw = 0; sw < net->size; sw++)
		if (stale[reach->columns[sw]])
			targets[count++] = sw;
	for (uint32_t first = 0; first < count; first += SLICE_BITS)
		search_again(&job, targets + first, MIN(count - first, SLICE_BITS), from_home->was);
	return reach;
}

struct reach *reach_ref(struct reach *reach)
{
	return g_atomic_rc_box_acquire(reach);
}

static void clear_reach(void *memory)
{
	struct reach *reach = memory;

	g_ptr_array_unref(reach->memory);
	reach_unref(reach->home);
	g_free(reach->rows);
	g_free(reach->columns);
	g_free(reach->ranks);
}

void reach_unref(struct reach *reach)
{
	if (reach)
		g_atomic_rc_box_release_full(reach, clear_reach);
}

unsigned reach_choices(const struct reach *reach, const struct net *net, uint32_t sw,
		       uint32_t target, const struct link **choices)
{
	unsigned count = 0;

	for_each_link (link, net, sw) {
		choices[count] = link;
		count += reach_leads(reach, sw, link, target);
	}
	return count;
}

void reach_sort(const struct reach *reach, uint32_t size, uint32_t target, uint32_t *nearest)
{
	g_autofree uint32_t *first = g_new0(uint32_t, size + 1);

	/* With every turn allowed, distances are the same both ways. */
	for (uint32_t sw = 0; sw < size; sw++)
		first[reach_hops(reach, target, sw) + 1]++;
	for (uint32_t hops = 1; hops < size; hops++)
		first[hops] += first[hops - 1];
	for (uint32_t sw = 0; sw < size; sw++)
		nearest[first[reach_hops(reach, target, sw)]++] = sw;
}

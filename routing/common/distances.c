/* All-pairs distances by bit-parallel breadth-first search: 256 targets at a time, one bit each. */
#include "distances.h"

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

struct distance_job {
	const struct network *net;
	struct distances *distances;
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

static void tell_neighbours(const struct distance_job *job, struct sets *sets, uint32_t sw)
{
	const uint32_t *ranks = job->distances->ranks;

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
static void search(const struct distance_job *job, const uint32_t *targets, uint32_t count,
		   uint16_t *keys, size_t stride)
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
	const struct distance_job *job = context;
	uint32_t size = job->net->size, first = slice * SLICE_BITS;

	search(job, job->distances->columns + first, MIN(size - first, SLICE_BITS),
	       job->distances->rows[0] + first, stride_for(size));
}

static struct distances *distances_alloc(const struct network *net, uint32_t *ranks, uint32_t width)
{
	struct distances *distances = g_atomic_rc_box_new0(struct distances);

	distances->rows = g_new0(uint16_t *, net->size);
	distances->columns = g_new0(uint32_t, net->size);
	distances->width = width;
	distances->ranks = ranks;
	distances->memory = g_ptr_array_new_with_free_func(g_free);
	return distances;
}

struct distances *distances_new(const struct network *net, uint32_t *ranks)
{
	struct distance_job job = { net, distances_alloc(net, ranks, net->size) };
	uint16_t *keys = g_new0(uint16_t, stride_for(net->size) * net->size);

	g_ptr_array_add(job.distances->memory, keys);
	for (uint32_t sw = 0; sw < net->size; sw++) {
		job.distances->rows[sw] = keys + sw * stride_for(net->size);
		job.distances->columns[sw] = sw;
	}
	parallel_for((net->size + SLICE_BITS - 1) / SLICE_BITS, 16UL * net->link_count,
		     search_slice, &job);
	return job.distances;
}

bool neighbours_changed(const struct distances *distances, const struct network *net, uint32_t sw,
			const struct distances *before, const struct graph_diff *change)
{
	if (change->rewired[sw])
		return true;
	for_each_link (link, net, sw)
		if (distance_mask(distances, sw, link->peer) !=
		    distance_mask(before, change->was[sw], change->was[link->peer]))
			return true;
	return false;
}

/*
 * Marks the columns in which a switch's key does not follow from those of its neighbours. A column
 * in which every key does is correct, so only switches whose neighbours changed need this test.
 */
static void mark_stale_columns(const struct distance_job *job, uint32_t sw,
			       uint16_t *restrict stale)
{
	const struct distances *distances = job->distances;
	size_t width = distances->width;
	/* With the last bit flipped, so that of two equally short routes the odd key is less. */
	g_autofree uint16_t *least = memset(g_new(uint16_t, width), 0xff, width * sizeof(*least));

	for_each_link (link, job->net, sw) {
		const uint16_t *keys = distances->rows[link->peer];
		uint16_t rising = distance_mask(distances, sw, link->peer) & 1;

		for (size_t column = 0; column < width; column++) {
			uint16_t key = keys[column] & rising ? UINT16_MAX :
							       (keys[column] & ~1) + 2 + rising;

			least[column] = MIN(least[column], key);
		}
	}
	least[distances->columns[sw]] = 1;
	for (size_t column = 0; column < width; column++)
		stale[column] |= least[column] ^ 1 ^ distances->rows[sw][column];
}

/* A row is copied when it first differs from the baseline's. */
static void search_again(const struct distance_job *job, const uint32_t *targets, uint32_t count,
			 const int32_t *was)
{
	struct distances *distances = job->distances;
	size_t stride = stride_for(count);
	g_autofree uint16_t *keys = g_new0(uint16_t, stride * job->net->size);

	search(job, targets, count, keys, stride);
	for (uint32_t sw = 0; sw < job->net->size; sw++) {
		for (uint32_t i = 0; i < count; i++) {
			if (distance_key(distances, sw, targets[i]) == keys[sw * stride + i])
				continue;
			if (distances->rows[sw] == distances->baseline->rows[was[sw]]) {
				distances->rows[sw] = g_memdup2(distances->rows[sw],
								distances->width * sizeof(*keys));
				g_ptr_array_add(distances->memory, distances->rows[sw]);
			}
			distances->rows[sw][distances->columns[targets[i]]] = keys[sw * stride + i];
		}
	}
}

struct distances *distances_repair(const struct network *net, uint32_t *ranks,
				   struct distances *baseline,
				   const struct graph_diff *from_baseline)
{
	struct distances *distances = distances_alloc(net, ranks, baseline->width);
	struct distance_job job = { net, distances };
	g_autofree uint16_t *stale = g_new0(uint16_t, baseline->width);
	g_autofree uint32_t *targets = g_new(uint32_t, net->size);
	uint32_t count = 0;

	distances->baseline = distances_ref(baseline);
	for (uint32_t sw = 0; sw < net->size; sw++) {
		distances->rows[sw] = baseline->rows[from_baseline->was[sw]];
		distances->columns[sw] = baseline->columns[from_baseline->was[sw]];
	}
	for (uint32_t sw = 0; sw < net->size; sw++)
		if (neighbours_changed(distances, net, sw, baseline, from_baseline))
			mark_stale_columns(&job, sw, stale);
	for (uint32_t sw = 0; sw < net->size; sw++)
		if (stale[distances->columns[sw]])
			targets[count++] = sw;
	for (uint32_t first = 0; first < count; first += SLICE_BITS)
		search_again(&job, targets + first, MIN(count - first, SLICE_BITS),
			     from_baseline->was);
	return distances;
}

struct distances *distances_ref(struct distances *distances)
{
	return g_atomic_rc_box_acquire(distances);
}

static void clear_distances(void *memory)
{
	struct distances *distances = memory;

	g_ptr_array_unref(distances->memory);
	distances_unref(distances->baseline);
	g_free(distances->rows);
	g_free(distances->columns);
	g_free(distances->ranks);
}

void distances_unref(struct distances *distances)
{
	if (distances)
		g_atomic_rc_box_release_full(distances, clear_distances);
}

unsigned list_next_hops(const struct distances *distances, const struct network *net, uint32_t sw,
			uint32_t target, const struct link **choices)
{
	unsigned count = 0;

	for_each_link (link, net, sw) {
		choices[count] = link;
		count += leads_closer(distances, sw, link, target);
	}
	return count;
}

void sort_by_distance(const struct distances *distances, uint32_t size, uint32_t target,
		      uint32_t *nearest)
{
	g_autofree uint32_t *first = g_new0(uint32_t, size + 1);

	/* With every turn allowed, distances are the same both ways. */
	for (uint32_t sw = 0; sw < size; sw++)
		first[distance_hops(distances, target, sw) + 1]++;
	for (uint32_t hops = 1; hops < size; hops++)
		first[hops] += first[hops - 1];
	for (uint32_t sw = 0; sw < size; sw++)
		nearest[first[distance_hops(distances, target, sw)]++] = sw;
}

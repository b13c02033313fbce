#include "key_watch.h"

struct sim *sim;
GHashTable *seen_by;

static bool has_manager(const struct sim_port *port)
{
	for (guint i = 0; i < sim->managers->len; i++)
		if (((struct sim_manager *)sim->managers->pdata[i])->port == port)
			return true;
	return false;
}

static void assert_opens_no_other(const struct sim_port *host, GHashTable *words)
{
	for_each_sim_port (port)
		if (port != host && key_of(port) && key_of(port) != SHARED_KEY &&
		    g_hash_table_contains(words, &(uint64_t){ key_of(port) }))
			ck_abort_msg("seed %" PRIu64 ": %s has seen the key of %s", sim->seed,
				     host->node->name, port->node->name);
}

bool watch(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	if (to->node->spec.type == NODE_SWITCH || has_manager(to))
		return true;

	GHashTable *words = g_hash_table_lookup(seen_by, to);

	if (!words) {
		words = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
		g_hash_table_insert(seen_by, to, words);
	}
	ck_assert(!memmem(mad, MAD_SIZE, FIRST, 8) && !memmem(mad, MAD_SIZE, SECOND, 8));
	for (size_t at = 0; at + sizeof(uint64_t) <= MAD_SIZE; at += 4) {
		uint64_t word = wire_get(mad + at, WIRE_BYTES(0, 8));

		if (word && !g_hash_table_contains(words, &word))
			g_hash_table_add(words, g_memdup2(&word, sizeof(word)));
	}
	assert_opens_no_other(to, words);
	return true;
}

static void assert_nothing_leaked(void)
{
	for (guint i = 0; i < sim->hosts->len; i++)
		if (g_hash_table_contains(seen_by, sim_host(sim, i)))
			assert_opens_no_other(sim_host(sim, i),
					      g_hash_table_lookup(seen_by, sim_host(sim, i)));
}

void build(uint64_t seed)
{
	sim = sim_from_shape("ft2:3,2,2", seed);
	seen_by = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
	sim->tap = watch;
}

void finish(void)
{
	assert_nothing_leaked();
	g_hash_table_unref(seen_by);
	sim_free(sim);
}

uint64_t expected_key(const char *secret, const struct sim_port *port)
{
	g_autoptr(GHmac) hmac = g_hmac_new(G_CHECKSUM_SHA256, (guchar *)secret, strlen(secret));
	uint8_t input[17] = { 0 }, digest[32];
	gsize size = sizeof(digest);

	wire_set(input, WIRE_BYTES(0, 8), port->guid);
	if (port->number) {
		wire_set(input, WIRE_BYTES(8, 8), port->peer->node->spec.guid);
		input[16] = port->peer->number;
	}
	g_hmac_update(hmac, input, sizeof(input));
	g_hmac_get_digest(hmac, digest, &size);
	return wire_get(digest, WIRE_BYTES(0, 8));
}

void assert_keyed_by(const char *secret)
{
	sim_assert_settles(sim);
	for_each_sim_port (port) {
		if (port->node->off || (port->number && !port->peer))
			continue;
		ck_assert_msg(key_of(port) == expected_key(secret, port), "seed %" PRIu64 ": %s",
			      sim->seed, port->node->name);
		ck_assert_uint_eq(wire_get(port->info, PI_M_KEY_PROTECTION), 1);
	}
	assert_nothing_leaked();
}

struct sim_manager *start(const char *yaml)
{
	struct sim_manager *master = sim_start_with_state(sim_host(sim, 0), yaml);

	ck_assert(ha_set_priority(master->manager->ha, 5, NULL));
	sim_assert_settles(sim);
	return master;
}

struct sim_manager *add_standby(const char *yaml)
{
	struct sim_manager *standby = sim_start(sim_host(sim, 5), yaml);

	ck_assert(sim_wait(sim, 10000, ha_self(standby->manager->ha).replica == REPLICA_IN_STEP));
	sim_run(sim, 2000);
	ck_assert_uint_eq(standby->manager->sm.state, SM_STANDBY);
	return standby;
}

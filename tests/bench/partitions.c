/*
 * Time and memory for many partitions, and the SMPs of a reload that moves one member.
 *
 *	partitions PARTITIONS HOSTS [SHAPE]
 *
 * Each host is in the default partition and three others. With a shape that has that many hosts,
 * the policy is also put on the modelled fabric.
 */
#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>

#include "config/builder.h"
#include "config/codec.h"
#include "config/show.h"
#include "sim/sim.h"

enum { PARTITIONS_PER_HOST = 3, FIRST_GUID = 0x1000, SETTLE_LIMIT_MS = 600000 };

static uint64_t host_guid(struct sim *sim, unsigned host)
{
	return sim ? sim_host(sim, host)->guid : FIRST_GUID + host;
}

static char *partitions_conf(struct sim *sim, unsigned partitions, unsigned hosts, bool moved)
{
	GString *text = g_string_new(NULL);

	for (unsigned pkey = 1; pkey <= partitions; pkey++) {
		g_string_append_printf(text, "tenant%u=%u, ipoib, defmember=full:", pkey, pkey);
		for (unsigned shift = 0; shift < PARTITIONS_PER_HOST; shift++)
			for (unsigned host = (pkey + shift) % partitions; host < hosts;
			     host += partitions)
				if (!moved || host != hosts - 1 || shift)
					g_string_append_printf(text, " 0x%016" PRIx64 ",",
							       host_guid(sim, host));
		g_string_append(text, ";\n");
	}
	return g_string_free(text, false);
}

static const struct config *load(char *consumed)
{
	g_autofree char *text = consumed;
	auto_builder builder;

	builder_init(&builder);
	if (!parse_partitions_conf(&builder, "partitions.conf", text, NULL))
		g_error("the generated file does not load");
	return builder_finish(&builder, NULL);
}

static void lap(const char *what, gint64 *since_us)
{
	printf("%-28s %9.2f ms\n", what, (double)(g_get_monotonic_time() - *since_us) / 1000);
	*since_us = g_get_monotonic_time();
}

static size_t heap_in_use(void)
{
	return mallinfo2().uordblks + mallinfo2().hblkhd;
}

static void measure_policy(unsigned partitions, unsigned hosts)
{
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));
	size_t heap = heap_in_use();
	char *text = partitions_conf(NULL, partitions, hosts, false);
	gint64 since_us = g_get_monotonic_time();
	const struct config *config = load(text);

	lap("read partitions.conf", &since_us);
	heap = heap_in_use() - heap;
	for (unsigned host = 0; host < hosts; host++)
		policy_pkeys(config->policy,
			     &(struct policy_port){ host_guid(NULL, host), NODE_CA }, keys);
	lap("keys of every host", &since_us);

	g_autofree char *yaml = config_to_yaml(config);

	lap("convert", &since_us);
	config_unref(config_from_yaml(yaml, NULL));
	lap("read YAML", &since_us);

	g_autoptr(GBytes) bytes = policy_encode(config->policy);

	policy_unref(policy_decode(bytes));
	lap("encode and decode", &since_us);
	printf("%u keys, %zu KiB in memory, %zu KiB encoded\n", keys->len, heap >> 10,
	       g_bytes_get_size(bytes) >> 10);
	config_unref(config);
}

static char *yaml_for(struct sim *sim, unsigned partitions, unsigned hosts, bool moved)
{
	const struct config *config = load(partitions_conf(sim, partitions, hosts, moved));
	g_autofree char *yaml = config_to_yaml(config);

	config_unref(config);
	return g_strconcat("sweep_interval: 0\ncounter_interval: 0\n", yaml, NULL);
}

static void settle(struct sim *sim, const char *what, gint64 *since_us)
{
	const char *flaw = sim_settle(sim, SETTLE_LIMIT_MS);

	if (flaw)
		g_error("%s: %s", what, flaw);
	lap(what, since_us);
	printf("  %" PRIu64 " Gets, %" PRIu64 " Sets; of P_Key tables %" PRIu64 " and %" PRIu64
	       "\n",
	       sim->counts.gets, sim->counts.sets, sim->counts.gets_of[SIM_KIND(ATTR_PKEY_TABLE)],
	       sim->counts.sets_of[SIM_KIND(ATTR_PKEY_TABLE)]);
	sim->counts = (struct sim_counts){ 0 };
}

static void measure_fabric(const char *shape, unsigned partitions, unsigned hosts)
{
	struct sim *sim = sim_from_shape(shape, 1);
	g_autofree char *before = yaml_for(sim, partitions, hosts, false);
	g_autofree char *after = yaml_for(sim, partitions, hosts, true);
	gint64 since_us = g_get_monotonic_time();
	struct sim_manager *manager = sim_start(sim_host(sim, 0), before);

	settle(sim, "bring-up, with the model", &since_us);
	sim_reconfigure(manager, after);
	settle(sim, "reload, with the model", &since_us);
	sim_free(sim);
}

int main(int argc, char **argv)
{
	unsigned partitions = 0, hosts = 0;

	if (argc < 3 || !parse_unsigned(argv[1], PARTITIONS_PER_HOST, 16000, &partitions, NULL) ||
	    !parse_unsigned(argv[2], 1, 1000000, &hosts, NULL)) {
		fprintf(stderr, "usage: %s PARTITIONS HOSTS [SHAPE]\n", argv[0]);
		return 2;
	}
	measure_policy(partitions, hosts);
	if (argc > 3)
		measure_fabric(argv[3], partitions, hosts);
	return 0;
}

/*
 * A fabric on which all that reaches a host without a manager is watched. The test fails
 * if any eight bytes of it are a key that another port holds, then or at the end.
 */
#pragma once

#include "core_test.h"
#include "ha/ha.h"

#define FIRST "000102030405060708090a0b0c0d0e0f"
#define SECOND "f0e0d0c0b0a090807060504030201000"
#define THIRD "0123456789abcdef0123456789abcdef"
#define KEYS(secrets) "m_key_per_port: true\nm_key_secrets: [" secrets "]\nsm_key: 0x77\n"
#define SHARED "m_key: 0x5ec4e75ec4e7\nm_key_protection: 2\nsm_key: 0x77\n"
#define SHARED_KEY 0x5ec4e75ec4e7ULL

extern struct sim *sim;
extern GHashTable *seen_by; /* of a host's port: the set of what it has been sent */

#define for_each_sim_port(port)                                                          \
	for (guint each_node = 0; each_node < sim->nodes->len; each_node++)              \
		for (struct sim_port *port = end_of(sim->nodes->pdata[each_node]); port; \
		     port = NULL)

static inline struct sim_port *end_of(struct sim_node *node)
{
	return &node->ports[node->spec.type != NODE_SWITCH];
}

static inline uint64_t key_of(const struct sim_port *port)
{
	return wire_get(port->info, PI_M_KEY);
}

bool watch(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad);
/* Three leaves, s0 to s2, with two hosts each. */
void build(uint64_t seed);
void finish(void);
uint64_t expected_key(const char *secret, const struct sim_port *port);
void assert_keyed_by(const char *secret);
struct sim_manager *start(const char *yaml);
struct sim_manager *add_standby(const char *yaml);

/* A manager on a modelled fabric, and hosts that ask it things. */
#pragma once

#include "ib/sa.h"
#include "manager/manager.h"
#include "mcast/groups.h"
#include "sa/sa.h"
#include "sim/sim.h"
#include "support/suite.h"

#define BROADCAST "ff12:401b:ffff::ffff:ffff"
#define PRIVATE_KEY 0x5ec2e7ULL

/* The masks that Linux sends. */
enum { JOIN_BROADCAST = 0x10083, JOIN_IPOIB = 0x173f7, JOIN_RDMA_CM = 0x130c7, LEAVE = 0x10003 };
enum { PATH_IPOIB = 0x340c, PATH_BY_GIDS = 0xc };
enum { NO_ANSWER = 0xffff, ANY_TRAP = 0xffff };

extern struct sim *sim;
extern struct sim_manager *master;

/* The manager runs on host 0, and has settled on return. The fixture ends it all. */
void start(const char *shape, const char *yaml);
void start_on(struct sim *fabric, const char *yaml);
/*
 * Six hosts, all limited members of the default partition but for h0 and h5. h1 and h2 are full
 * members of partition 0x10, where h5 is a limited one; h3 and h4 are in 0x20.
 */
void start_tenants(const char *more_yaml);
/* That configuration, with `second` in the place of h2. To be freed. */
char *tenants_yaml(struct sim_port *second, const char *more_yaml);

enum succession { SAME_MASTER, RESTART, FAILOVER, SUCCESSIONS };

/* As start(), ready for succeed(). A standby runs on the last host. */
void start_for(enum succession succession, const char *shape);
/* Kills the master, unless it is to stay, and settles under the next. */
void succeed(enum succession succession);

struct sim_port *host(unsigned index);
struct groups *groups(void);
const struct sa_counters *counters(void);

struct question {
	uint8_t method;
	uint16_t attribute;
	uint64_t mask, key;
	uint32_t modifier;
	uint8_t record[SA_DATA_SIZE];
};

/* The last one. */
extern struct answer {
	unsigned status; /* or NO_ANSWER */
	unsigned count;
	size_t length;
	uint8_t *mad;
} answer;

void encode(const struct question *question, uint8_t *mad);
/* These return the status. */
unsigned send_mad(struct sim_port *from, const uint8_t *mad);
unsigned ask(struct sim_port *from, const struct question *question);
unsigned set(struct sim_port *from, struct question question);
const uint8_t *record(unsigned index);
uint64_t field(wire_field which);
/* The number of records in a table, which must be delivered. */
unsigned count_of(struct sim_port *from, struct question question);
#define list(from, type, ...) count_of(from, (struct question){ .attribute = type, __VA_ARGS__ })

unsigned reports_to(const struct sim_port *port);
struct label numbered(const char *prefix, unsigned number);
void put_gid(uint8_t *gid, const struct sim_port *port);
void parse_gid(uint8_t *gid, const char *text);

struct question path_between(const struct sim_port *source, const struct sim_port *destination);
/* With the default broadcast group's terms. */
struct question joining(const struct sim_port *member, const char *mgid, uint64_t mask,
			unsigned join_state);
unsigned join(struct sim_port *member, const char *mgid, uint64_t mask, unsigned join_state);
unsigned leave(struct sim_port *member, const char *mgid, unsigned join_state);
struct group *group(const char *mgid);
struct question service(const struct sim_port *port, uint64_t id, const char *name);
struct question subscription(unsigned trap);
struct question alias(const struct sim_port *port, unsigned index, uint64_t guid);

#define SAYS(event, ...)                                                                        \
	do {                                                                                    \
		const char *words[] = { __VA_ARGS__ };                                          \
		const char *said = sim_last_event(master, event);                               \
                                                                                                \
		for (size_t word = 0; word < G_N_ELEMENTS(words); word++)                       \
			ck_assert_msg(strstr(said, words[word]), "no '%s' in: %s", words[word], \
				      said);                                                    \
	} while (0)

#define EQ(a, b) ck_assert_uint_eq(a, b)

void add_client_tests(TCase *tests);
void add_record_tests(TCase *tests);
void add_path_tests(TCase *tests);
void add_router_tests(TCase *tests);
void add_multicast_tests(TCase *tests);
void add_registry_tests(TCase *tests);
void add_load_tests(TCase *tests);
void add_share_tests(TCase *tests);
void add_trust_model_tests(TCase *tests);

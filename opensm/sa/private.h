/*
 * What the parts of the SA share. A request passes from sa.c, perhaps by way of a backlog, to its
 * record type: a query runs in query.c, and a change is acknowledged by reply.c.
 */
#pragma once

#include "mcast/groups.h"
#include "mcast/partitions.h"
#include "model/vport.h"
#include "sa/match.h"
#include "sa/registry.h"
#include "sa/sa.h"

struct sa {
	struct sm *sm;
	struct groups *groups;
	struct sa_counters counters;

	struct timer *turn;	 /* runs while anything below has work */
	struct backlog *backlog; /* requests that could not be served at once */
	struct scheduler *scheduler;
	struct acks *acks;
	uint64_t work; /* records examined so far: the unit in which CPU time is shared */

	uint64_t changer_guid; /* the requester, while its Set or Delete is applied; or 0 */

	struct services *services;
	struct registry subscriptions;
	struct reports *reports;
	struct aliases *aliases;
	GArray *routers;	  /* routers.c: their port GUIDs, in order */
	uint64_t routers_version; /* of the fabric, when those were listed */
	bool unreviewed;	  /* a registration may be of an endpoint that is not in service */
};

/* A request as it arrived. */
struct sa_packet {
	struct mad_address from;
	uint16_t requester_lid; /* its base LID */
	uint64_t received_us;
	uint8_t mad[MAD_SIZE];
};

struct request {
	struct sa *sa;
	struct sm *sm;
	const struct sa_packet *packet;
	const struct record_type *type;		/* NULL if the attribute is unknown */
	struct sa_attribute_counters *counters; /* likewise */
	struct endpoint *requester;		/* looked up again each turn */
	bool trusted;
	uint8_t method;
	struct pattern pattern;
};

/* LIDs from `next` to `last` are still to be looked at. */
struct lid_cursor {
	uint32_t next, last;
};

/* A Get, GetTable or GetMulti in progress. Between steps it holds no pointer into the model. */
struct query {
	struct request request;
	struct lid_cursor lids, sources;
	uint8_t after[INDEX_KEY_MAX]; /* for other lists: the last key seen, once `begun` */
	bool begun;
	bool single; /* the first record found is the answer */

	enum sa_status status;
	uint32_t count;
	uint8_t *table; /* the reply, once it has outgrown `small_reply` */
	size_t table_room;
	uint8_t small_reply[MAD_SIZE];
};

/* Fills `record`, which is zeroed, with the reply. */
typedef enum sa_status change_fn(const struct request *request, uint8_t *record);

/* All that is particular to an attribute. */
struct record_type {
	const char *name;
	uint16_t attribute;
	uint16_t size; /* a multiple of 8 */
	const struct component *components;
	uint8_t component_count;
	bool trusted_only;
	uint8_t only_method; /* of querying; 0 for Get and GetTable */

	/* Optional: checks a query and narrows its cursor. */
	enum sa_status (*open)(struct query *query);
	/* Lists the records of one end port. `record` is zeroed but for the port's LID. */
	void (*of_port)(struct query *query, const struct port *port, uint8_t *record);
	/* Optional: the same for a virtual port with a LID of its own. */
	void (*of_vport)(struct query *query, const struct vport *vport, uint8_t *record);
	/* Or else this lists them. A step is short, and returns false after the last. */
	bool (*step)(struct query *query);
	/*
	 * For tables that the model may lack. They are listed with their data left blank, and this
	 * names the port to ask and completes the SMP; or it fills in the data and returns NULL.
	 */
	struct port *(*locate)(struct sa *sa, uint8_t *record, struct smp_request *smp);
	void (*amend)(struct sa *sa, uint8_t *record); /* optional, once it has its data */
	uint64_t data_bits; /* the components that can be compared only once it has its data */

	change_fn *set, *remove;
};

#define COMPONENTS(table) .components = (table), .component_count = G_N_ELEMENTS(table)

extern const struct record_type class_port_info, node_records, port_info_records, link_records,
	sm_info_records, switch_info_records, lft_records, mft_records, sl2vl_records,
	vl_arbitration_records, pkey_table_records, guid_info_records, path_records,
	multipath_records, mcmember_records, service_records, inform_info, inform_info_records;

extern const struct event_type sa_refused;

/* sa.c */
enum { STALE_MS = 5000 }; /* by then every client has given up or asked again */
/* False if the sender has gone or gave a wrong SA key; the request is counted as dropped. */
bool request_open(struct sa *sa, const struct sa_packet *packet, struct request *request);
bool packet_is_stale(struct sa *sa, const struct sa_packet *packet);
void sa_wake(struct sa *sa);

/* trust_model.c */
enum sa_status check_trust_model(const struct request *request);

/* endpoints.c */
/* The endpoint at a LID, if it can have sent a request. */
struct endpoint *sa_sender(const struct sa *sa, unsigned lid);
/* The same, but where virtual ports may share a LID, the source GID tells who it is. */
struct endpoint *sa_requester(const struct sa *sa, const struct mad_address *from);
/* The base endpoint of any GUID, whether it is in service or not. */
struct endpoint *sa_base_of(const struct sa *sa, uint64_t guid);
bool sa_is_present(const struct sa *sa, uint64_t base_guid);
bool request_sees(const struct request *request, const struct endpoint *base);
bool gid_is_local(const struct sm *sm, const uint8_t *gid);

/* backlog.c: waiting requests, in a queue for each requester. */
/* How many places a port may hold in a queue. In a full queue, a few: no flood shuts it out. */
static inline unsigned places_per_port(unsigned length, unsigned normally)
{
	enum { PLACES_IN_ALL = 65536, PLACES_ASSURED = 4 };

	return length < PLACES_IN_ALL ? normally : PLACES_ASSURED;
}

struct backlog *backlog_new(unsigned per_port);
void backlog_free(struct backlog *backlog);
void backlog_clear(struct backlog *backlog);
unsigned backlog_length(const struct backlog *backlog);
bool backlog_add(struct backlog *backlog, const struct sa_packet *packet);
/* The next request in turn; false if none is waiting. */
bool backlog_take(struct backlog *backlog, struct sa_packet *packet);
/* Says what the request just taken has cost. */
void backlog_charge(struct backlog *backlog, unsigned lid, uint64_t work);
typedef uint64_t backlog_rank_fn(void *arg, unsigned lid);
/* A request of the port with the least rank; false if no rank is below `below`. */
bool backlog_take_least(struct backlog *backlog, backlog_rank_fn *rank_of, void *arg,
			uint64_t below, struct sa_packet *packet);

/* reply.c */
void reply_header(const struct request *request, enum sa_status status, uint8_t *mad);
void reply_status(const struct request *request, unsigned status);
/* Emits "WHAT refused: REQUESTER " and then the formatted text. Returns `status`. */
G_GNUC_PRINTF(4, 5)
enum sa_status refuse(const struct request *request, enum sa_status status, const char *what,
		      const char *format, ...);
struct acks *acks_new(struct sa *sa);
void acks_free(struct acks *acks);
bool acks_have_room(const struct acks *acks, unsigned lid);
/* Acknowledges a change once it is in the store and on the standbys. */
void reply_when_safe(const struct request *request, const uint8_t *record);

/* query.c */
enum { TABLE_MAX_BYTES = 64 << 20 };
void query_open(struct query *query);
/* Does about this much work. True once all records are listed, or the query has failed. */
bool query_advance(struct query *query, unsigned work);
/* It has failed, or has the one record that it needs. */
bool query_is_over(const struct query *query);
/* Returns the number of bytes sent. */
size_t query_reply(struct query *query);
void query_clear(struct query *query);
uint8_t *query_record(struct query *query, uint32_t index);
/* These add a record if it matches: in all components, in those among `bits`, or in any case. */
void query_offer(struct query *query, const uint8_t *record);
void query_offer_by(struct query *query, uint64_t bits, const uint8_t *record);
void query_add(struct query *query, const uint8_t *record);
/* These restrict the query to the LIDs of an endpoint or node; with NULL, to none. */
void query_narrow(struct query *query, const struct endpoint *endpoint);
void query_narrow_to_node(struct query *query, const struct node *node);
/* The next base endpoint that the requester sees; NULL at the end. */
struct endpoint *query_next_endpoint(struct query *query, struct lid_cursor *cursor);
void *query_next_item(struct query *query, struct index_range range, size_t key_size);

/* scheduler.c: the queries that take more than one turn of the loop. */
struct scheduler *scheduler_new(struct sa *sa);
void scheduler_free(struct scheduler *scheduler);
void scheduler_cancel(struct scheduler *scheduler);
/* Answers at once if the query is short, or else schedules it. */
void scheduler_submit(struct scheduler *scheduler, struct query *query);
/* Runs one slice; true if there is more to do. */
bool scheduler_advance(struct scheduler *scheduler);

/* blocks.c */
/*
 * The port that a record's LID and port number name; `number_field` is 0 if it has no number.
 * If the port has gone, returns NULL and zeroes the LID, which leaves the record out of the reply.
 */
struct port *record_port(const struct sa *sa, uint8_t *record, wire_field number_field);
/*
 * For `locate`: fills the record from the cache, or else `smp`. A block that the port lacks, as one
 * without a link lacks its VL tables, shows as zeros.
 */
struct port *locate_block(struct port *port, uint16_t attribute, unsigned block, uint8_t *record,
			  struct smp_request *smp);

/* vports.c */
void list_vport_node(struct query *query, const struct vport *vport, uint8_t *record);
void list_vport_info(struct query *query, const struct vport *vport, uint8_t *record);
void list_vport_pkeys(struct query *query, const struct vport *vport, uint8_t *record);
void list_vport_guids(struct query *query, const struct vport *vport, uint8_t *record);
/* For the tables of the link, which it shares with its port. */
void list_vport_link(struct query *query, const struct vport *vport, uint8_t *record);
/* The virtual port at a record's LID, if there is one. */
const struct vport *record_vport(const struct sa *sa, const uint8_t *record);

/* inventory.c: a PortInfo as the requester is to see it. */
void show_port_info(const struct query *query, const struct port *port, uint8_t *info);

/* path.c */
enum { PATH_COUNT_MAX = 127 };
struct path_end {
	const struct endpoint *base;
	const struct endpoint *named; /* the base or an alias: the reply has its GUID */
	uint64_t prefix;	      /* of the GID to reply with */
	uint16_t lid, lid_count;
	bool with_aliases;	/* the request left this end open, so each alias has paths too */
	const uint8_t *far_gid; /* if set, this end is a router, and the reply has that GID */
};
extern const struct component path_components[PR_LIFETIME_BIT + 1];
enum sa_status path_check(const struct pattern *pattern);
/* False if the GID is not that of an endpoint which the requester sees. */
bool path_end_by_gid(const struct request *request, const uint8_t *gid, struct path_end *end);
/* Offers one of the source's lid_count times the destination's lid_count paths, the best first. */
void path_offer(struct query *query, const struct path_end *source,
		const struct path_end *destination, unsigned index);

/* routers.c: the endpoints of the routers in service that lead to a prefix, the preferred first. */
GPtrArray *routers_to(struct sa *sa, uint64_t prefix);

/* mcmember.c */
void group_record(const struct group *group, uint8_t *record);
void member_record(const struct sm *sm, const struct member *member, uint8_t *record);

/* join.c */
change_fn mcmember_set, mcmember_delete;

/* service.c */
struct services *services_new(struct sa *sa);
void services_free(struct services *services);
struct registry *services_registry(struct services *services);
/* Those that an endpoint owns, and those at a GID with its GUID. */
void services_drop(struct services *services, uint64_t guid);

/* subscription.c */
extern const struct registry_type subscription_type;

/* report.c */
struct reports *reports_new(struct sa *sa);
void reports_free(struct reports *reports);
/* Traps 64 and 65. */
void report_endpoint(struct reports *reports, const struct endpoint *endpoint, bool arrived);
void report_group(struct reports *reports, const struct group *group, bool created);
void report_trap(struct reports *reports, const struct endpoint *issuer, const uint8_t *notice);

/* alias.c */
struct aliases *aliases_new(struct sa *sa);
void aliases_free(struct aliases *aliases);
/* Replaces the model's aliases by those in the ledger, or by none unless we are serving. */
void aliases_load(struct aliases *aliases);
/* Has the aliases of a port that has arrived written back to it. */
void aliases_restore(struct aliases *aliases, const struct endpoint *own);
/* Tries again the writes that were lost. */
void aliases_retry(struct aliases *aliases);

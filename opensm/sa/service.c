/*
 * ServiceRecords, with their leases and keys. A ServiceKey is never kept, only a salted hash of it.
 *
 * LEDGER_SERVICE  key: IDENTITY_*  value: the ServiceRecord with no ServiceKey, then STORED_*.
 * The registrar is left out when it is the owner.
 */
#include "mcast/quota.h"
#include "sa/private.h"

enum { SERVICES_PER_PORT = 256, PROXY_SERVICES_IN_ALL = 1 << 18, EXPIRY_BATCH_MS = 1000 };

/* What tells one service from another. The ServiceName is no part of it. */
enum {
	IDENTITY_GUID = WIRE_BYTES(0, 8), /* the two halves of ServiceGID */
	IDENTITY_PREFIX = WIRE_BYTES(8, 8),
	IDENTITY_ID = WIRE_BYTES(16, 8),
	IDENTITY_PKEY = WIRE_BYTES(24, 2), /* without the membership bit */
	IDENTITY_SIZE = 26,

	STORED_OWNER = WIRE_BYTES(SERVICE_RECORD_SIZE, 8),
	STORED_EXPIRY_MS = WIRE_BYTES(SERVICE_RECORD_SIZE + 8, 8), /* by the wall clock */
	STORED_SALT = WIRE_BYTES(SERVICE_RECORD_SIZE + 16, 8),	   /* 0: it has no key */
	STORED_HASH = SERVICE_RECORD_SIZE + 24,			   /* SHA-256 of salt and key */
	HASH_SIZE = 32,
	STORED_SIZE = STORED_HASH + HASH_SIZE,
	STORED_REGISTRAR = WIRE_BYTES(STORED_SIZE, 8),
	STORED_LONG_SIZE = STORED_SIZE + 8,
};

#define NEVER UINT64_MAX

/* Beside the registry's index by GUID, so that none of the usual lookups has to search them all. */
enum index { BY_OWNER, BY_ID, BY_NAME, BY_EXPIRY, INDEX_COUNT };
enum { INDEX_KEY_SIZE = INDEX_PREFIX_SIZE + IDENTITY_SIZE };

struct service {
	uint8_t identity[IDENTITY_SIZE];
	uint8_t keys[INDEX_COUNT][INDEX_KEY_SIZE]; /* the index's prefix, then the identity */
	uint8_t stored[STORED_LONG_SIZE];
	uint64_t expiry_ms;
};

struct services {
	struct registry registry;
	GTree *indexes[INDEX_COUNT];
	struct quota *own, *by_proxy; /* by registrar: those that it owns, and the rest */
	struct timer *expiry_timer;
	uint64_t next_expiry_ms;
};

#define DATA(offset, size)                           \
	{                                            \
		WIRE_BYTES(SR_DATA + (offset), size) \
	}
#define DATA4(offset, size)                                                                   \
	DATA(offset, size), DATA((offset) + (size), size), DATA((offset) + 2 * (size), size), \
		DATA((offset) + 3 * (size), size)

/* The key is compared by its hash. */
static const struct component components[] = {
	[SR_ID_BIT] = { SR_ID },
	[SR_GID_BIT] = { WIRE_BYTES(SR_GID, GID_SIZE) },
	[SR_PKEY_BIT] = { SR_PKEY, MATCH_PKEY },
	[SR_LEASE_BIT] = { SR_LEASE },
	[SR_NAME_BIT] = { WIRE_BYTES(SR_NAME, SR_NAME_SIZE), MATCH_TEXT },
	DATA4(0, 1),
	DATA4(4, 1),
	DATA4(8, 1),
	DATA4(12, 1),
	DATA4(16, 2),
	DATA4(24, 2),
	DATA4(32, 4),
	DATA(48, 8),
	DATA(56, 8),
};

static uint64_t now_ms(const struct services *services)
{
	return loop_now_ms(services->registry.sa->sm->loop);
}

static uint64_t owner_of(const struct service *service)
{
	return wire_get(service->stored, STORED_OWNER);
}

static uint64_t registrar_of(const uint8_t *stored)
{
	return wire_get(stored, STORED_REGISTRAR);
}

static struct quota *quota_of(const struct services *services, const uint8_t *stored)
{
	return registrar_of(stored) == wire_get(stored, STORED_OWNER) ? services->own :
									services->by_proxy;
}

static void make_identity(uint8_t *identity, const uint8_t *gid, uint64_t id, uint16_t pkey)
{
	memset(identity, 0, IDENTITY_SIZE);
	wire_set(identity, IDENTITY_GUID, wire_get(gid, GID_GUID));
	wire_set(identity, IDENTITY_PREFIX, wire_get(gid, GID_PREFIX));
	wire_set(identity, IDENTITY_ID, id);
	wire_set(identity, IDENTITY_PKEY, pkey & PKEY_BASE);
}

static void identity_of(const uint8_t *record, uint8_t *identity)
{
	make_identity(identity, record + SR_GID, wire_get(record, SR_ID),
		      wire_get(record, SR_PKEY));
}

static uint64_t name_hash(const uint8_t *record)
{
	char name[SR_NAME_SIZE + 1] = {};

	return g_str_hash(memcpy(name, record + SR_NAME, SR_NAME_SIZE));
}

/* A part of one index that holds all the services that can match. */
static struct index_range candidates(const struct request *request)
{
	const struct pattern *pattern = &request->pattern;
	GTree *by_guid = request->sa->services->registry.index;
	GTree *const *indexes = request->sa->services->indexes;

	if (pattern_has(pattern, SR_GID_BIT))
		return index_at(by_guid, wire_get(pattern->wanted + SR_GID, GID_GUID));
	if (pattern_has(pattern, SR_ID_BIT))
		return index_at(indexes[BY_ID], wire_get(pattern->wanted, SR_ID));
	if (pattern_has(pattern, SR_NAME_BIT))
		return index_at(indexes[BY_NAME], name_hash(pattern->wanted));
	return index_all(by_guid);
}

static void hash_key(const uint8_t *stored, const uint8_t *key, uint8_t *hash)
{
	GChecksum *sum = g_checksum_new(G_CHECKSUM_SHA256);
	gsize size = HASH_SIZE;

	g_checksum_update(sum, stored + wire_offset(STORED_SALT), wire_width(STORED_SALT) / 8);
	g_checksum_update(sum, key, SR_KEY_SIZE);
	g_checksum_get_digest(sum, hash, &size);
	g_checksum_free(sum);
}

static bool has_key(const struct service *service)
{
	return wire_get(service->stored, STORED_SALT);
}

static bool gives_key(const struct pattern *pattern)
{
	static const uint8_t none[SR_KEY_SIZE];

	return pattern_has(pattern, SR_KEY_BIT) &&
	       memcmp(pattern->wanted + SR_KEY, none, SR_KEY_SIZE) != 0;
}

static bool key_fits(const struct service *service, const struct pattern *pattern)
{
	uint8_t hash[HASH_SIZE];

	if (!has_key(service) || !gives_key(pattern))
		return has_key(service) == gives_key(pattern);
	hash_key(service->stored, pattern->wanted + SR_KEY, hash);
	return !memcmp(hash, service->stored + STORED_HASH, HASH_SIZE);
}

static void release_service(struct sa *sa, void *item)
{
	struct service *service = item;

	quota_charge(quota_of(sa->services, service->stored), registrar_of(service->stored), -1);
	for (enum index index = 0; index < INDEX_COUNT; index++)
		g_tree_remove(sa->services->indexes[index], service->keys[index]);
	g_free(service);
}

/* Queries pass over what has expired, so the timer need not be punctual. */
static void schedule_expiry(struct services *services, uint64_t expiry_ms)
{
	uint64_t now = now_ms(services);

	if (expiry_ms >= services->next_expiry_ms)
		return;
	services->next_expiry_ms = expiry_ms;
	timer_start(services->expiry_timer, MAX(expiry_ms, now + EXPIRY_BATCH_MS) - now);
}

static bool has_expired(struct services *services, const struct service *service)
{
	return service->expiry_ms <= now_ms(services);
}

static void drop_expired(void *arg)
{
	struct services *services = arg;
	GTree *by_expiry = services->indexes[BY_EXPIRY];

	registry_drop_range(&services->registry,
			    (struct index_range){ by_expiry, 0, now_ms(services) });

	const struct service *first = index_first(index_all(by_expiry));

	services->next_expiry_ms = NEVER;
	if (first)
		schedule_expiry(services, first->expiry_ms);
}

/* Two managers' clocks may differ: a lease never runs longer than it was granted for. */
static uint64_t expiry_of(const struct services *services, const uint8_t *stored)
{
	uint64_t lease_s = wire_get(stored, SR_LEASE), end_ms = wire_get(stored, STORED_EXPIRY_MS);
	uint64_t wall_ms = loop_wall_ms(services->registry.sa->sm->loop);

	if (lease_s == SR_FOREVER)
		return NEVER;
	return now_ms(services) + MIN(end_ms - MIN(end_ms, wall_ms), lease_s * 1000);
}

/* It takes the place of a service of the same identity. */
static struct service *add_service(struct services *services, const uint8_t *identity,
				   const uint8_t *stored)
{
	struct service *service = g_new0(struct service, 1);

	memcpy(service->identity, identity, IDENTITY_SIZE);
	memcpy(service->stored, stored, STORED_LONG_SIZE);
	quota_charge(quota_of(services, stored), registrar_of(stored), 1);
	service->expiry_ms = expiry_of(services, stored);

	const uint64_t prefixes[INDEX_COUNT] = {
		[BY_OWNER] = owner_of(service),
		[BY_ID] = wire_get(identity, IDENTITY_ID),
		[BY_NAME] = name_hash(stored),
		[BY_EXPIRY] = service->expiry_ms,
	};

	registry_add(&services->registry, service);
	for (enum index index = 0; index < INDEX_COUNT; index++) {
		wire_set(service->keys[index], INDEX_PREFIX, prefixes[index]);
		memcpy(service->keys[index] + INDEX_PREFIX_SIZE, identity, IDENTITY_SIZE);
		g_tree_insert(services->indexes[index], service->keys[index], service);
	}
	schedule_expiry(services, service->expiry_ms);
	return service;
}

static uint32_t lease_left_s(struct services *services, const struct service *service)
{
	if (service->expiry_ms == NEVER)
		return SR_FOREVER;
	return has_expired(services, service) ?
		       0 :
		       (service->expiry_ms - now_ms(services) + 999) / 1000;
}

static void show(struct services *services, const struct service *service, uint8_t *record)
{
	memcpy(record, service->stored, SERVICE_RECORD_SIZE);
	wire_set(record, SR_LEASE, lease_left_s(services, service));
}

static bool is_visible(const struct request *request, const struct service *service)
{
	const struct endpoint *owner = fabric_base_endpoint(request->sm->fabric, owner_of(service));
	uint16_t pkey = wire_get(service->stored, SR_PKEY) & PKEY_BASE;

	return owner && !has_expired(request->sa->services, service) &&
	       endpoints_share(request->sm, request->requester, owner, pkey);
}

static bool matches(const struct request *request, uint64_t bits, const struct service *service,
		    uint8_t *record)
{
	const struct pattern *pattern = &request->pattern;

	show(request->sa->services, service, record);
	return pattern_mismatch(pattern, bits, record) == MATCHED && is_visible(request, service) &&
	       (!(pattern->mask & bits & SA_BIT(SR_KEY_BIT)) || key_fits(service, pattern));
}

static bool list_services(struct query *query)
{
	struct index_range range = candidates(&query->request);
	bool by_guid = range.index == query->request.sa->services->registry.index;
	const struct service *service =
		query_next_item(query, range, by_guid ? IDENTITY_SIZE : INDEX_KEY_SIZE);
	uint8_t record[SERVICE_RECORD_SIZE];

	if (service && matches(&query->request, UINT64_MAX, service, record))
		query_add(query, record);
	return service;
}

static bool may_alter(const struct request *request, const struct service *service)
{
	if (request->requester->guid == owner_of(service) ||
	    request->requester ==
		    sa_base_of(request->sa, wire_get(service->identity, IDENTITY_GUID)))
		return true;
	return has_key(service) ? key_fits(service, &request->pattern) : request->trusted;
}

static enum sa_status deny(const struct request *request, enum sa_status status,
			   const uint8_t *record, const char *why)
{
	return refuse(request, status, "service", "cannot %s service 0x%" PRIx64 " at %s: %s",
		      request->method == METHOD_SET ? "register" : "delete",
		      wire_get(record, SR_ID), gid_label(record + SR_GID).text, why);
}

static const char another_ports[] =
	"it is another port's; altering it takes its ServiceKey or, if it has none, the SA key";

static void make_stored(const struct request *request, const struct endpoint *owner,
			uint8_t *stored)
{
	const struct pattern *pattern = &request->pattern;
	struct loop *loop = request->sm->loop;

	memcpy(stored, pattern->wanted, SERVICE_RECORD_SIZE);
	memset(stored + SR_KEY, 0, SR_KEY_SIZE);
	if (!pattern_has(pattern, SR_PKEY_BIT))
		wire_set(stored, SR_PKEY, 0);
	if (!pattern_has(pattern, SR_LEASE_BIT))
		wire_set(stored, SR_LEASE, SR_FOREVER);
	wire_set(stored, STORED_OWNER, owner->guid);
	wire_set(stored, STORED_REGISTRAR, request->requester->guid);
	if (wire_get(stored, SR_LEASE) != SR_FOREVER)
		wire_set(stored, STORED_EXPIRY_MS,
			 loop_wall_ms(loop) + wire_get(stored, SR_LEASE) * 1000);
	if (gives_key(pattern)) {
		wire_set(stored, STORED_SALT, loop_random(loop) | 1);
		hash_key(stored, pattern->wanted + SR_KEY, stored + STORED_HASH);
	}
}

/* NULL if the registrar has room for a service that replaces `old`, or else why it has none. */
static char *check_room(const struct request *request, const uint8_t *stored,
			const struct service *old)
{
	const struct services *services = request->sa->services;
	const struct trust_model *model = &request->sm->config->trust_model;
	unsigned limit = trust_model_limit(model, model->max_services, SERVICES_PER_PORT);
	const struct quota *quota = quota_of(services, stored);
	uint64_t registrar = registrar_of(stored);

	if (old && registrar_of(old->stored) == registrar &&
	    quota_of(services, old->stored) == quota)
		return NULL;
	if (quota == services->own)
		return quota_held(quota, registrar) < limit ?
			       NULL :
			       g_strdup_printf("a port may have %u services", limit);
	if (!quota_has_room(quota, registrar,
			    pool_level(PROXY_SERVICES_IN_ALL, quota_total(quota))))
		return g_strdup(
			"it has used up its share of the services that ports register for others");
	return NULL;
}

/*
 * A service is charged to its registrar. It ends when its owner leaves the fabric: that is the
 * registrar too or, if the registrar is trusted, the port that offers the service.
 */
static enum sa_status register_service(const struct request *request, uint8_t *record)
{
	struct services *services = request->sa->services;
	const uint8_t *wanted = request->pattern.wanted;
	const struct endpoint *host = sa_base_of(request->sa, wire_get(wanted + SR_GID, GID_GUID));
	const struct endpoint *owner = host && request->trusted ? host : request->requester;
	uint8_t stored[STORED_LONG_SIZE] = {}, identity[IDENTITY_SIZE];

	if (!pattern_has(&request->pattern, SR_ID_BIT) ||
	    !pattern_has(&request->pattern, SR_GID_BIT))
		return deny(request, SA_INVALID, wanted, "its mask lacks ServiceID or ServiceGID");
	make_stored(request, owner, stored);
	identity_of(stored, identity);

	const struct service *old = g_tree_lookup(services->registry.index, identity);
	g_autofree char *no_room = check_room(request, stored, old);
	uint16_t pkey = wire_get(identity, IDENTITY_PKEY);

	if (host && !request_sees(request, host))
		return deny(request, SA_INVALID_GID, wanted,
			    "it shares no partition with that port");
	if (!endpoints_share(request->sm, request->requester, host ?: request->requester, pkey))
		return deny(request, SA_INVALID, wanted, "it is not in the service's partition");
	if (old && !has_expired(services, old) && !may_alter(request, old))
		return deny(request, SA_DENIED, wanted, another_ports);
	if (no_room)
		return deny(request, SA_NO_RESOURCES, wanted, no_room);
	registry_store(&services->registry, owner, identity, stored,
		       owner == request->requester ? STORED_SIZE : STORED_LONG_SIZE);
	show(services, add_service(services, identity, stored), record);
	return SA_OK;
}

/* Matches without the lease, which has changed since it was read, and the key, a password here. */
static enum sa_status delete_service(const struct request *request, uint8_t *record)
{
	struct services *services = request->sa->services;
	const struct pattern *pattern = &request->pattern;
	uint64_t bits = ~(SA_BIT(SR_LEASE_BIT) | SA_BIT(SR_KEY_BIT));
	struct index_range range = candidates(request);
	struct service *found = NULL;
	bool guarded = false;

	if (!(pattern->mask & bits))
		return SA_INSUFFICIENT_COMPONENTS;
	for_each_indexed (at, range) {
		struct service *service = g_tree_node_value(at);

		request->sa->work++;
		if (!matches(request, bits, service, record))
			continue;
		if (!may_alter(request, service))
			guarded = true;
		else if (found)
			return SA_TOO_MANY_RECORDS;
		else
			found = service;
	}
	if (!found)
		return guarded ? deny(request, SA_DENIED, pattern->wanted, another_ports) :
				 SA_NO_RECORDS;
	show(services, found, record);
	registry_drop(&services->registry, found);
	return SA_OK;
}

const struct record_type service_records = {
	"ServiceRecord",	  SA_SERVICE_RECORD,	 SERVICE_RECORD_SIZE,
	COMPONENTS(components),	  .step = list_services, .set = register_service,
	.remove = delete_service,
};

void services_drop(struct services *services, uint64_t guid)
{
	registry_drop_range(&services->registry, index_at(services->indexes[BY_OWNER], guid));
	registry_drop_range(&services->registry, index_at(services->registry.index, guid));
}

static bool is_orphan(const struct sa *sa, const void *service)
{
	const struct endpoint *host = sa_base_of(sa, wire_get(service, IDENTITY_GUID));

	return !sa_is_present(sa, owner_of(service)) || (host && !host->in_service);
}

static bool load_service(void *sa, const struct ledger_record *record)
{
	uint8_t identity[IDENTITY_SIZE], stored[STORED_LONG_SIZE] = {};

	if (record->key_size != IDENTITY_SIZE || record->value_size < STORED_SIZE)
		return false;
	memcpy(stored, record->value, MIN(record->value_size, sizeof(stored)));
	if (record->value_size < STORED_LONG_SIZE)
		wire_set(stored, STORED_REGISTRAR, wire_get(stored, STORED_OWNER));
	identity_of(stored, identity);
	return !memcmp(identity, record->key, IDENTITY_SIZE) &&
	       add_service(((struct sa *)sa)->services, identity, stored);
}

static const struct registry_type service_type = {
	LEDGER_SERVICE, "services", IDENTITY_SIZE, load_service, release_service, is_orphan,
};

struct registry *services_registry(struct services *services)
{
	return &services->registry;
}

struct services *services_new(struct sa *sa)
{
	struct services *services = g_new(struct services, 1);

	*services =
		(struct services){ registry_new(sa, &service_type, &sa->counters.services),
				   .own = quota_new(), .by_proxy = quota_new(),
				   .expiry_timer = timer_new(sa->sm->loop, drop_expired, services),
				   .next_expiry_ms = NEVER };
	for (enum index index = 0; index < INDEX_COUNT; index++)
		services->indexes[index] = index_new(INDEX_KEY_SIZE, NULL);
	return services;
}

void services_free(struct services *services)
{
	registry_free(&services->registry);
	timer_free(services->expiry_timer);
	quota_free(services->by_proxy);
	quota_free(services->own);
	for (enum index index = 0; index < INDEX_COUNT; index++)
		g_tree_unref(services->indexes[index]);
	g_free(services);
}

bool sa_service_after(const struct sa *sa, const struct sa_service *previous,
		      struct sa_service *next)
{
	struct services *services = sa->services;
	GTreeNode *at = g_tree_node_first(services->registry.index);

	if (previous) {
		uint8_t identity[IDENTITY_SIZE];

		make_identity(identity, previous->gid, previous->id, previous->pkey);
		at = g_tree_upper_bound(services->registry.index, identity);
	}
	while (at && has_expired(services, g_tree_node_value(at)))
		at = g_tree_node_next(at);
	if (!at)
		return false;

	const struct service *service = g_tree_node_value(at);
	char *text = printable(service->stored + SR_NAME, SR_NAME_SIZE);

	*next = (struct sa_service){
		.id = wire_get(service->stored, SR_ID),
		.port_guid = owner_of(service),
		.pkey = wire_get(service->stored, SR_PKEY),
		.has_key = has_key(service),
		.forever = service->expiry_ms == NEVER,
		.lease_left_s = lease_left_s(services, service),
	};
	memcpy(next->gid, service->stored + SR_GID, GID_SIZE);
	g_strlcpy(next->name, text, sizeof(next->name));
	g_free(text);
	return true;
}

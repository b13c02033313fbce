/*
 * Subscriptions: InformInfo, and the InformInfoRecords that list them.
 *
 * LEDGER_SUBSCRIPTION  key and value: `key` and `address` in subscription.h
 */
#include "sa/subscription.h"

/* Subscribing again changes the address, and keeps the place in the log of notices. */
static void add_subscription(struct sa *sa, const uint8_t *key, const uint8_t *address)
{
	struct subscription *subscription = g_tree_lookup(sa->subscriptions.index, key);

	if (!subscription) {
		subscription = g_new(struct subscription, 1);
		memcpy(subscription->key, key, SUBSCRIPTION_KEY_SIZE);
		subscription->reader = report_reader_new(sa->reports, subscription);
		registry_add(&sa->subscriptions, subscription);
	}
	memcpy(subscription->address, address, ADDRESS_SIZE);
}

static void make_key(const struct request *request, uint32_t qpn, uint8_t *key)
{
	static const wire_field fields[] = { II_FIRST_LID, II_LAST_LID, II_TYPE, II_TRAP,
					     II_PRODUCER };
	const uint8_t *wanted = request->pattern.wanted;
	uint8_t *info = key + SUBSCRIPTION_INFO;

	wire_set(key, SUBSCRIBER_GUID, request->requester->guid);
	memcpy(info + II_GID, wanted + II_GID, GID_SIZE);
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		wire_set(info, fields[i], wire_get(wanted, fields[i]));
	wire_set(info, II_GENERIC, !!wire_get(wanted, II_GENERIC));
	wire_set(info, II_SUBSCRIBE, 1);
	wire_set(info, II_QPN, qpn);
}

static void make_address(const struct request *request, uint8_t *address)
{
	const struct mad_address *from = &request->packet->from;
	const struct pkey_table *ours = request->sm->fabric->self->pkeys;

	if (ours && from->pkey_index < ours->count)
		wire_set(address, ADDRESS_PKEY, ours->keys[from->pkey_index]);
	wire_set(address, ADDRESS_SL, from->sl);
	wire_set(address, ADDRESS_TRUSTED, request->trusted);
	wire_set(address, ADDRESS_RESPONSE_TIME,
		 wire_get(request->pattern.wanted, II_RESPONSE_TIME));
	if (!from->has_grh)
		return;
	wire_set(address, ADDRESS_HAS_GRH, 1);
	wire_set(address, ADDRESS_FLOW_LABEL, from->flow_label);
	wire_set(address, ADDRESS_TRAFFIC_CLASS, from->traffic_class);
	wire_set(address, ADDRESS_HOP_LIMIT, from->hop_limit);
	memcpy(address + ADDRESS_GID, from->gid, GID_SIZE);
}

static enum sa_status subscribe(const struct request *request)
{
	struct registry *subscriptions = &request->sa->subscriptions;
	const uint8_t *wanted = request->pattern.wanted;
	unsigned trap = wire_get(wanted, II_TRAP);
	uint8_t key[SUBSCRIPTION_KEY_SIZE] = {}, address[ADDRESS_SIZE] = {};
	const struct trust_model *model = &request->sm->config->trust_model;
	unsigned limit = trust_model_limit(model, model->max_subscriptions, SUBSCRIPTIONS_PER_PORT);

	if (wire_get(wanted, II_GENERIC) && trap_is_sensitive(trap) && !request->trusted)
		return refuse(request, SA_INVALID, "subscription",
			      "asked for trap %u, which takes the SA key", trap);
	make_key(request, request->packet->from.qpn, key);
	if (!g_tree_lookup(subscriptions->index, key) &&
	    index_count(index_at(subscriptions->index, request->requester->guid)) >= limit)
		return refuse(request, SA_NO_RESOURCES, "subscription",
			      "asked for trap %u, but has %u subscriptions, the limit for one port",
			      trap, limit);
	make_address(request, address);
	registry_store(subscriptions, request->requester, key, address, sizeof(address));
	add_subscription(request->sa, key, address);
	return SA_OK;
}

static enum sa_status unsubscribe(const struct request *request)
{
	struct registry *subscriptions = &request->sa->subscriptions;
	uint8_t key[SUBSCRIPTION_KEY_SIZE] = {};

	make_key(request, wire_get(request->pattern.wanted, II_QPN), key);

	struct subscription *subscription = g_tree_lookup(subscriptions->index, key);

	if (!subscription)
		return SA_INVALID;
	registry_drop(subscriptions, subscription);
	return SA_OK;
}

static enum sa_status set_inform_info(const struct request *request, uint8_t *record)
{
	unsigned subscribing = wire_get(request->pattern.wanted, II_SUBSCRIBE);

	memcpy(record, request->pattern.wanted, INFORM_INFO_SIZE);
	return subscribing > 1 ? SA_INVALID :
	       subscribing     ? subscribe(request) :
				 unsubscribe(request);
}

const struct record_type inform_info = { "InformInfo", SA_INFORM_INFO, INFORM_INFO_SIZE + 4,
					 .set = set_inform_info };

#define INFO(field) WIRE_AT(IIR_INFO, field)

/* The subscriber's GID is compared by the port that it names. */
static const struct component components[] = {
	[1] = { IIR_ENUM },
	[3] = { INFO(WIRE_BYTES(II_GID, GID_SIZE)) },
	{ INFO(II_FIRST_LID) },
	{ INFO(II_LAST_LID) },
	[7] = { INFO(II_GENERIC) },
	{ INFO(II_SUBSCRIBE) },
	{ INFO(II_TYPE) },
	{ INFO(II_TRAP) },
	{ INFO(II_QPN) },
	[13] = { INFO(II_RESPONSE_TIME) },
	[15] = { INFO(II_PRODUCER) },
};

/* Enum numbers a port's subscriptions in the order of their keys. */
static unsigned rank_of(GTree *index, const struct subscription *subscription)
{
	struct index_range own = index_at(index, wire_get(subscription->key, SUBSCRIBER_GUID));
	unsigned rank = 0;

	for (GTreeNode *at = index_start(own); g_tree_node_value(at) != subscription;
	     at = index_step(own, at))
		rank++;
	return rank;
}

static bool list_subscriptions(struct query *query)
{
	const struct request *request = &query->request;
	const uint8_t *gid = request->pattern.wanted + IIR_GID;
	GTree *index = request->sa->subscriptions.index;
	bool named = pattern_has(&request->pattern, IIR_GID_BIT);
	const struct subscription *subscription = query_next_item(
		query, named ? index_at(index, wire_get(gid, GID_GUID)) : index_all(index),
		SUBSCRIPTION_KEY_SIZE);
	uint8_t record[INFORM_INFO_RECORD_SIZE] = {};

	if (!subscription || (named && !gid_is_local(request->sm, gid)))
		return false;

	uint64_t guid = wire_get(subscription->key, SUBSCRIBER_GUID);

	if (!request_sees(request, fabric_base_endpoint(request->sm->fabric, guid)))
		return true;
	gid_set(record + IIR_GID, request->sm->policy->subnet_prefix, guid);
	wire_set(record, IIR_ENUM, rank_of(index, subscription));
	memcpy(record + IIR_INFO, subscription->key + SUBSCRIPTION_INFO, INFORM_INFO_SIZE);
	wire_set(record, INFO(II_RESPONSE_TIME),
		 wire_get(subscription->address, ADDRESS_RESPONSE_TIME));
	if (!request->trusted)
		wire_set(record, INFO(II_QPN), 0);
	query_offer(query, record);
	return true;
}

const struct record_type inform_info_records = {
	"InformInfoRecord",	SA_INFORM_INFO_RECORD,	    INFORM_INFO_RECORD_SIZE,
	COMPONENTS(components), .step = list_subscriptions,
};

static bool load_subscription(void *sa, const struct ledger_record *record)
{
	if (record->key_size != SUBSCRIPTION_KEY_SIZE || record->value_size < ADDRESS_SIZE)
		return false;
	add_subscription(sa, record->key, record->value);
	return true;
}

static void release_subscription(struct sa *sa, void *subscription)
{
	report_reader_free(((struct subscription *)subscription)->reader);
	g_free(subscription);
}

static bool is_orphan(const struct sa *sa, const void *subscription)
{
	return !sa_is_present(sa, wire_get(subscription, SUBSCRIBER_GUID));
}

const struct registry_type subscription_type = {
	LEDGER_SUBSCRIPTION, "subscriptions",	   SUBSCRIPTION_KEY_SIZE,
	load_subscription,   release_subscription, is_orphan,
};

/* UFM's requests about P_Keys, as the console's partition commands. */
#include "api/body.h"
#include "api/routes.h"
#include "config/text.h"
#include "console/common/fields.h"

enum { KIB = 1024 };

#define QOS_KEYS "mtu_limit", "service_level", "rate_limit"

/* As the console writes it, so that it cannot be taken for a partition's name. */
static json_t *read_pkey(struct exchange *exchange, const char *text)
{
	g_autoptr(GError) error = NULL;
	uint16_t pkey = 0;

	if (text && !parse_pkey(text, &pkey, &error))
		exchange_fail(exchange, API_BAD_REQUEST, "%s", error->message);
	return json_sprintf("0x%04x", pkey);
}

/* A command about the partition that the path names, or else the body. */
static json_t *command_for_pkey(struct exchange *exchange, const char *name)
{
	const char *text = exchange->parameters[0] ?:
				   json_string_value(body_required(exchange, "pkey", BODY_TEXT));

	return json_pack("{ss so}", "command", name, "partition", read_pkey(exchange, text));
}

static void pass_on(json_t *command, const char *key, json_t *value)
{
	if (value)
		json_object_set(command, key, value);
}

static void pass_qos_on(struct exchange *exchange, json_t *command)
{
	const json_t *mtu = body_optional(exchange, "mtu_limit", BODY_INTEGER);
	json_int_t kib = json_integer_value(mtu);

	if (kib == 2 || kib == 4)
		json_object_set_new(command, "mtu", json_integer(kib * KIB));
	else if (mtu)
		exchange_fail(exchange, API_BAD_REQUEST, "\"mtu_limit\" must be 2 or 4 (KiB)");
	pass_on(command, "sl", body_optional(exchange, "service_level", BODY_INTEGER));
	pass_on(command, "rate", body_optional(exchange, "rate_limit", BODY_NUMBER));
}

static void change_members(struct exchange *exchange, bool needs_guids, bool replace)
{
	static const char *const keys[] = { "pkey",	  "guids",	    "membership", "index0",
					    "ip_over_ib", "partition_name", QOS_KEYS,	  NULL };

	body_allow_only(exchange, keys);

	json_t *command = command_for_pkey(exchange, "partition-add");
	json_t *guids = (needs_guids ? body_required : body_optional)(exchange, "guids", BODY_LIST);

	json_object_set_new(command, "create", json_true());
	json_object_set_new(command, "replace", json_boolean(replace));
	json_object_set_new(command, "guids", json_incref(guids) ?: json_array());
	pass_on(command, "membership", body_optional(exchange, "membership", BODY_TEXT));
	pass_on(command, "index0", body_optional(exchange, "index0", BODY_FLAG));
	pass_on(command, "ipoib", body_optional(exchange, "ip_over_ib", BODY_FLAG) ?: json_true());
	pass_on(command, "name", body_optional(exchange, "partition_name", BODY_TEXT));
	pass_qos_on(exchange, command);
	exchange_ask(exchange, command, NULL, reply_with_result);
}

void add_members(struct exchange *exchange)
{
	change_members(exchange, true, false);
}

void replace_members(struct exchange *exchange)
{
	change_members(exchange, true, true);
}

void add_pkey(struct exchange *exchange)
{
	change_members(exchange, false, false);
}

void set_pkey_qos(struct exchange *exchange)
{
	body_allow_only(exchange, (const char *const[]){ "pkey", QOS_KEYS, NULL });

	json_t *command = command_for_pkey(exchange, "partition-set");

	pass_qos_on(exchange, command);
	exchange_ask(exchange, command, NULL, reply_with_result);
}

static void reply_to_removal(struct exchange *exchange)
{
	exchange_reply(exchange,
		       json_incref(exchange->result) ?:
			       json_pack("{ss}", "message", "there is no such partition"));
}

/* Clients repeat a removal until it succeeds, so it does where the partition has gone. */
static void remove_guids(struct exchange *exchange, json_t *guids)
{
	json_t *command = command_for_pkey(exchange, "partition-remove");

	pass_on(command, "guids", guids);
	exchange_try(exchange, command, reply_to_removal);
}

void remove_members_in_body(struct exchange *exchange)
{
	body_allow_only(exchange, (const char *const[]){ "pkey", "guids", NULL });
	remove_guids(exchange, body_required(exchange, "guids", BODY_LIST));
}

void remove_members_in_path(struct exchange *exchange)
{
	g_auto(GStrv) words = g_strsplit(exchange->parameters[1], ",", -1);
	json_auto_t *guids = json_array();

	for (char **word = words; *word; word++)
		json_array_append_new(guids, json_string(*word));
	remove_guids(exchange, guids);
}

void delete_pkey(struct exchange *exchange)
{
	exchange_ask(exchange, command_for_pkey(exchange, "partition-delete"), NULL,
		     reply_with_result);
}

struct listing {
	bool with_guids, with_qos;
	GHashTable *members; /* a P_Key to a GString: the items of its array "guids" */
};

static void free_items(void *items)
{
	g_string_free(items, true);
}

static void free_listing(void *arg)
{
	g_autofree struct listing *listing = arg;

	g_hash_table_unref(listing->members);
}

static struct listing *begin_listing(struct exchange *exchange)
{
	struct listing *listing = exchange->state = g_new(struct listing, 1);

	exchange->free_state = free_listing;
	listing->with_guids = query_flag(exchange, "guids_data");
	listing->with_qos = query_flag(exchange, "qos_conf");
	listing->members = g_hash_table_new_full(NULL, NULL, NULL, free_items);
	return listing;
}

static void note_member(struct exchange *exchange, char *row)
{
	struct listing *listing = exchange->state;
	struct fields member;

	fields_split(&member, row);

	void *pkey = GUINT_TO_POINTER(field_number(&member, "pkey"));
	GString *items = g_hash_table_lookup(listing->members, pkey);

	if (items)
		append_text(items, ",");
	else
		g_hash_table_insert(listing->members, pkey, items = g_string_new(NULL));
	row_begin(items);
	row_text(items, "guid", field(&member, "port_guid") + strlen("0x"));
	row_flag(items, "index0", field_is(&member, "index0", "true"));
	/* UFM knows no "both". */
	row_text(items, "membership",
		 field_is(&member, "membership", "limited") ? "limited" : "full");
	append_text(items, "}");
}

/* From such as "all=limited, self=full". The last entry that fits a port decides. */
static bool class_is_full(const char *classes, const char *class)
{
	g_auto(GStrv) entries = g_strsplit(classes, ", ", -1);
	bool full = false;

	for (char **entry = entries; *entry; entry++)
		if (g_str_has_prefix(*entry, "all=") || g_str_has_prefix(*entry, class))
			full = !g_str_has_suffix(*entry, "=limited");
	return full;
}

/* Of hosts that no GUID names. Clients take "limited" to mean that tenants are kept apart. */
static const char *default_membership(const char *classes)
{
	return class_is_full(classes, "adapters=") || class_is_full(classes, "all_vcas=") ?
		       "full" :
		       "limited";
}

static const char *text_of(const json_t *row, const char *key)
{
	return json_string_value(json_object_get(row, key)) ?: "";
}

static unsigned pkey_of(const json_t *partition)
{
	return g_ascii_strtoull(text_of(partition, "pkey"), NULL, 0);
}

static void write_partition(struct exchange *exchange, const json_t *partition)
{
	const struct listing *listing = exchange->state;
	const GString *items =
		g_hash_table_lookup(listing->members, GUINT_TO_POINTER(pkey_of(partition)));
	GString *out = exchange->reply;

	row_begin(out);
	row_text(out, "partition", text_of(partition, "partition"));
	row_flag(out, "ip_over_ib", json_is_true(json_object_get(partition, "ipoib")));
	if (pkey_of(partition) == PKEY_DEFAULT)
		row_text(out, "membership", default_membership(text_of(partition, "classes")));
	if (listing->with_qos) {
		row_key(out, "qos_conf");
		exchange_reply(
			exchange,
			json_pack("{sI sO sO}", "mtu_limit",
				  json_integer_value(json_object_get(partition, "mtu")) / KIB,
				  "service_level", json_object_get(partition, "sl"), "rate_limit",
				  json_object_get(partition, "rate")));
	}
	if (listing->with_guids) {
		row_key(out, "guids");
		append_text(out, "[");
		append_text(out, items ? items->str : "");
		append_text(out, "]");
	}
	append_text(out, "}");
}

static void write_only_partition(struct exchange *exchange)
{
	write_partition(exchange, exchange->result);
}

void get_pkey(struct exchange *exchange)
{
	bool with_guids = begin_listing(exchange)->with_guids;

	exchange_ask(exchange, command_for_pkey(exchange, "partition-members"),
		     with_guids ? note_member : NULL, write_only_partition);
}

static void write_entry(struct exchange *exchange, char *row)
{
	json_auto_t *partition = json_loads(row, 0, NULL);

	exchange_separate(exchange);
	g_string_append_printf(exchange->reply, "\"0x%x\"", pkey_of(partition));
	if (*exchange->reply->str == '{') {
		append_text(exchange->reply, ":");
		write_partition(exchange, partition);
	}
}

/* As UFM does, it gives an array of the P_Keys alone if nothing is asked about them. */
static void list_partitions(struct exchange *exchange)
{
	const struct listing *listing = exchange->state;

	append_text(exchange->reply, listing->with_guids || listing->with_qos ? "{" : "[");
	exchange_ask(exchange, json_pack("{ss}", "command", "partitions"), write_entry,
		     close_reply);
}

void get_pkeys(struct exchange *exchange)
{
	if (begin_listing(exchange)->with_guids)
		exchange_ask(exchange, json_pack("{ss}", "command", "partition-members"),
			     note_member, list_partitions);
	else
		list_partitions(exchange);
}
